"""Columns of numbers in memory or on disk, within a memory budget."""
