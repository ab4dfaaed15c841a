"""Networks as graphs of operators, and the work of one step on them."""
