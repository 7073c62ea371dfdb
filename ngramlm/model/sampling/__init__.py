"""Sampling and top-k prediction of next words."""
