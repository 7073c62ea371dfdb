"""Reads sources as blocks of records, and writes selected records back out."""
