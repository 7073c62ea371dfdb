"""Entropy-based pruning."""
