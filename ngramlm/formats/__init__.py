"""Readers and writers of model files and counts files."""
