"""The language model protocol and the models that implement it."""
