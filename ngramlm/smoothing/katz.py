"""Katz backoff with Good-Turing discounts (Katz 1987)."""

import math

import numpy as np

from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing
from ngramlm.util.types import Array

MAX_DISCOUNTED_COUNT = 7


def compute_ratio(n: list[int], r: int, k: int) -> float:
    """Returns the discount ratio d_r for the count of counts `n` and the limit `k`, or NaN if it is undefined.

    d_r = (r* / r - A) / (1 - A), where r* = (r + 1) n_(r+1) / n_r and A = (k + 1) n_(k+1) / n_1.
    """
    tail = (k + 1) * n[k + 1]
    denominator = r * n[r] * (n[1] - tail)
    return ((r + 1) * n[r + 1] * n[1] - tail * r * n[r]) / denominator if n[1] and denominator else math.nan


def discount_by_ratios(siblings: Siblings, ratios: tuple[float, ...]) -> Array:
    """Returns (1 - d_r) r for each n-gram with a count r up to the number of `ratios`, and 0 for the others."""
    return siblings.lookup_by_count((0.0, *(r * (1 - ratio) for r, ratio in enumerate(ratios, 1)), 0.0))


class Katz(Smoothing):
    name = "katz"
    fallback = "an absolute discount of 0.5"

    def fit(self, statistics: CountStatistics) -> Discounts:
        """Returns the ratios d_r for counts r from 1 to k, with the largest k that keeps them all between 0 and 1."""
        n = statistics.count_of_counts
        for k in range(MAX_DISCOUNTED_COUNT, 1, -1):
            ratios = tuple(compute_ratio(n, r, k) for r in range(1, k + 1))
            if (k + 1) * n[k + 1] < n[1] and all(0 < ratio < 1 for ratio in ratios):
                return Discounts(ratios)
        return Discounts(tuple(1 - 0.5 / r for r in range(1, MAX_DISCOUNTED_COUNT + 1)), is_fallback=True)

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        """p(w|h) = d_r r / c(h) for an unpruned n-gram; the leftover mass is distributed over the other words."""
        amounts = siblings.apply_pruning(discount_by_ratios(siblings, discounts))
        # A context with no discounted mass gets a pseudocount of 1, even if every word follows it.
        pseudocount = np.where(siblings.run.sum(amounts) + siblings.omitted_count == 0, 1.0, 0.0)
        return (siblings.interpolate if siblings.order == 1 else siblings.back_off)(amounts, pseudocount)
