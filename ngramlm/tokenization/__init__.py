"""Converts a block of text to sentences of tokens, according to the text options."""
