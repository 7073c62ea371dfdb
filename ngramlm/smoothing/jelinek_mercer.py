"""Linear interpolation of relative frequencies (Jelinek and Mercer 1980)."""

from collections.abc import Sequence

import numpy as np

from ngramlm.counts.counts import NgramCounts
from ngramlm.model import weights
from ngramlm.smoothing.method import CountStatistics, Discounts, Estimate, Siblings, Smoothing
from ngramlm.util.errors import UsageError, warn
from ngramlm.util.types import Array


class JelinekMercer(Smoothing):
    """p(w|h) = sum over orders n of lambda_n c(hw) / c(h), plus lambda_0 / V.

    Orders with an unseen context are omitted, and the remaining weights are renormalized.
    """

    name = "jelinek-mercer"
    options = ("lambdas", "tune")

    def __init__(self, lambdas: Sequence[float] | None = None) -> None:
        self.lambdas = None if lambdas is None else weights.validate_weights(lambdas, "lambdas")

    def check_order(self, order: int) -> None:
        if self.lambdas is not None and len(self.lambdas) not in (order, order + 1):
            raise UsageError(f"`lambdas` needs {order} weights, unigram first, or {order + 1}, uniform weight first")
        if self.lambdas is not None and len(self.lambdas) == order:
            warn("`lambdas` gives unseen words probability zero; prepend a small uniform weight", subject="")
            self.lambdas = [0.0, *self.lambdas]

    def tune(self, counts: NgramCounts, ids: Array, uniform: Array) -> None:
        """Fits the weights to held-out sentences by expectation-maximization."""
        is_predicted = uniform[ids] > 0
        frequencies, is_seen = [uniform[ids][is_predicted]], [np.ones(np.count_nonzero(is_predicted), bool)]
        for ngram_counts, context_counts in counts.lookup_counts(ids):
            frequencies.append((ngram_counts / np.maximum(context_counts, 1))[is_predicted])
            is_seen.append(context_counts[is_predicted] > 0)
        fitted = weights.fit_weights(np.array(frequencies), np.array(is_seen))
        # The floor keeps unseen words' probability positive when the held-out text contains none.
        floored = np.maximum(fitted, 1e-6)
        self.lambdas = (floored / floored.sum()).tolist()

    def get_provenance(self) -> dict[str, object]:
        return {"lambdas": self.lambdas} if self.lambdas else {}

    def fit(self, statistics: CountStatistics) -> Discounts:
        """Returns the fraction of an order's mass that is assigned to the lower orders.

        The default is the Good-Turing estimate of the unseen mass, n_1 / N, with omitted n-grams counted as unseen.
        """
        if self.lambdas is None:
            unseen_count = statistics.count_of_counts[1] + statistics.omitted_count
            return Discounts(((unseen_count + 1) / (statistics.total + statistics.omitted_count + 2),))
        lower_weight, order_weight = sum(self.lambdas[: statistics.order]), self.lambdas[statistics.order]
        return Discounts((lower_weight / (lower_weight + order_weight) if lower_weight else 0.0,))

    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate:
        return siblings.interpolate(siblings.counts * discounts[0])
