"""Scoring, filtering, prediction and generation for any `LanguageModel`."""
