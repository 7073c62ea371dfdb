"""Good-Turing discounting with a fixed limit k, as ngram-discount(7) in SRILM's manual defines it."""

from ngramlm.smoothing.katz import compute_ratio, discount_by_ratios
from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing


class GoodTuring(Smoothing):
    """Unlike `Katz`, it keeps k as given, and leaves a count undiscounted if its ratio is undefined or out of range."""

    name = "good-turing"

    def __init__(self, max_discounted_count: int) -> None:
        self.max_discounted_count = max_discounted_count
        self.max_histogram_count = max(self.max_histogram_count, max_discounted_count + 1)

    def fit(self, statistics: CountStatistics) -> Discounts:
        k = self.max_discounted_count
        ratios = (compute_ratio(statistics.count_of_counts, r, k) for r in range(1, k + 1))
        return Discounts(tuple(ratio if 0 < ratio <= 1 else 1.0 for ratio in ratios))

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        return siblings.distribute(discount_by_ratios(siblings, discounts))
