"""Facts about GPUs. As the lowest layer, it also holds what every reader of input shares."""
