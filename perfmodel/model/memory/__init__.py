"""The device memory that a step needs."""
