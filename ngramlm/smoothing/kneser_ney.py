"""Modified Kneser-Ney smoothing (Chen and Goodman 1998, section 3)."""

from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


class KneserNey(Smoothing):
    name = "kneser-ney"
    adjusts_counts = True
    has_backoff_form = True

    def __init__(self, discounts: tuple[float, ...] | None = None, fallback_discounts: tuple[float, ...] = ()) -> None:
        """`discounts` replace the estimate. `fallback_discounts` replace one that fails, without a warning."""
        self.discounts = discounts
        self.fallback_discounts = fallback_discounts or FALLBACK_DISCOUNTS
        self.fallback = "" if fallback_discounts else "the discounts 0.5, 1 and 1.5"

    def fit(self, statistics: CountStatistics) -> Discounts:
        """D_k = k - (k + 1) Y n_(k+1) / n_k for counts of 1, 2, and 3 or more; Y = n_1 / (n_1 + 2 n_2)."""
        n = statistics.count_of_counts
        if self.discounts is not None:
            return Discounts(self.discounts)
        if n[1] and n[2] and n[3]:
            # Computed as a ratio of integers, so that rounding cannot make a discount of 0 positive.
            scale = n[1] + 2 * n[2]
            discounts = tuple((k * scale * n[k] - (k + 1) * n[1] * n[k + 1]) / (scale * n[k]) for k in (1, 2, 3))
            if min(discounts) > 0:
                return Discounts(discounts)
        return Discounts(self.fallback_discounts, is_fallback=True)

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        return siblings.distribute(siblings.lookup_by_count((0.0, *discounts)))
