"""String arrays, the vocabulary, and formatting numbers as text."""
