"""Additive smoothing; Laplace smoothing for k = 1."""

import numpy as np

from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing


class AddK(Smoothing):
    name = "add-k"
    options = ("k",)

    def __init__(self, k: float = 1.0) -> None:
        self.k = k

    def fit(self, statistics: CountStatistics) -> Discounts:
        return Discounts((self.k,))

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        """p(w|h) = (c(hw) + k) / (c(h) + kV) for a full-length history h.

        Shorter contexts are reached only by backing off, and stay uniform, so the formula holds exactly.
        """
        if siblings.orders_above:
            return Estimate(siblings.lower_probs, np.ones(len(siblings.run.offsets) - 1))
        return siblings.interpolate(pseudocount=self.k * siblings.vocabulary_size)
