"""Codebook quantization of probabilities and backoff weights."""
