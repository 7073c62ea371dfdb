"""Estimates a backoff model from counts. Each smoothing method has a module; `estimator` applies it."""
