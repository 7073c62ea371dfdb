"""Additive smoothing of a single order, as ngram-discount(7) in SRILM's manual defines it."""

from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing


class Additive(Smoothing):
    """p(w|h) = (c(hw) + k) / (c(h) + kV) for a seen n-gram. Unlike in `AddK`, lower orders are not uniform."""

    name = "additive"

    def __init__(self, k: float) -> None:
        self.k = k

    def fit(self, statistics: CountStatistics) -> Discounts:
        return Discounts((self.k,))

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        return siblings.distribute(siblings.lookup_by_count((0.0, -self.k)), self.k * siblings.vocabulary_size)
