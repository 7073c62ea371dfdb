"""Builds n-gram counts from a corpus and from imported counts."""
