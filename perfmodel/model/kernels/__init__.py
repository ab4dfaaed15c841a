"""Lowering: the kernels that a library could launch for a problem, with their work and traffic."""
