"""The public functions and classes; the `ngramlm` package exports them lazily."""
