"""The ARPA text format for back-off models."""

lazy from ngramlm.formats.arpa.reader import read
lazy from ngramlm.formats.arpa.writer import write

__all__ = ["read", "write"]
