"""Predicts how long a neural network takes on an NVIDIA GPU, and why."""
