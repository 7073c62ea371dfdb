"""Input and output files: compression, mapping, atomic writes and temporary files."""
