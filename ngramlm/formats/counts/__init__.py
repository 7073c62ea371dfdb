"""Reads, validates and writes counts files."""
