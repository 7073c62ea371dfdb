"""Model transformations: mixing, pruning and quantization."""
