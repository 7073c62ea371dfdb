"""Kneser-Ney with one discount for each order (Kneser and Ney 1995)."""

from ngramlm.smoothing.absolute import Absolute


class OriginalKneserNey(Absolute):
    """Absolute discounting of the adjusted counts."""

    name = "kneser-ney-original"
    adjusts_counts = True
