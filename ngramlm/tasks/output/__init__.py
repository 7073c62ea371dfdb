"""Formats scores as lines, tables and plots."""
