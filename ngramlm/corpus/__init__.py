"""Builds the vocabulary of a training corpus."""
