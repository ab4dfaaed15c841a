"""The convolution algorithms. `algorithms` lists them; the others each lower one family for one group."""
