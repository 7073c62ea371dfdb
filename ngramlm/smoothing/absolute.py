"""Absolute discounting (Ney, Essen and Kneser 1994)."""

from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing


class Absolute(Smoothing):
    name = "absolute"
    options = ("discount",)
    has_backoff_form = True
    fallback = "a discount of 0.5"

    def __init__(self, discount: float | None = None) -> None:
        self.discount = discount

    def fit(self, statistics: CountStatistics) -> Discounts:
        """D = n_1 / (n_1 + 2 n_2), unless `discount` is set."""
        n = statistics.count_of_counts
        if self.discount is not None:
            return Discounts((self.discount,))
        return Discounts((n[1] / (n[1] + 2 * n[2]),)) if n[1] and n[2] else Discounts((0.5,), is_fallback=True)

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        return siblings.distribute(siblings.lookup_by_count((0.0, *discounts)))
