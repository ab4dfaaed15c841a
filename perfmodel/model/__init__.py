"""From networks and shapes to kernels, traffic and time."""
