"""The interface of a smoothing method, with its inputs and outputs."""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import numpy as np

from ngramlm.counts.counts import NgramCounts
from ngramlm.smoothing import _estimates
from ngramlm.trie.context_runs import ContextRun
from ngramlm.util.types import Array


class Form(Enum):
    """How an order passes its discounted mass to the lower order."""

    INTERPOLATED = auto()  # To all words. A pruned n-gram's entire count is discounted, as in lmplz.
    BACKOFF = auto()  # To the words without their own estimate.
    HYBRID = auto()  # To all words, but the rest of a pruned n-gram's count goes to those without an estimate (SRILM).


class CountStatistics(NamedTuple):
    order: int
    count_of_counts: list[int]  # Index r, from 1, holds the number of n-grams with count r.
    total: int
    omitted_count: int = 0  # The total count of the n-grams that a cutoff omitted from the input counts.


class Discounts(NamedTuple):
    """A method's parameters for one order."""

    values: tuple[float, ...] = ()
    is_fallback: bool = False


class Estimate(NamedTuple):
    probabilities: Array  # Per n-gram. A pruned one has its backed-off probability, except in the interpolated form.
    backoffs: Array  # Per context.


class Siblings(NamedTuple):
    """All the n-grams hw of a range of contexts h of one order."""

    order: int
    orders_above: int  # The number of higher orders that can back off to h: 0 if h starts with `<s>`.
    counts: Array
    run: ContextRun
    lower_probs: Array  # p(w|h'), where h' is h without its first word; uniform for unigrams.
    keep_mask: Array | None  # False for pruned n-grams; None if none is pruned.
    vocabulary_size: int  # The number of words that can be predicted.
    omitted_count: Array | float = 0.0  # Per context, the count that a cutoff omitted from the input counts.
    form: Form = Form.INTERPOLATED

    def lookup_by_count(self, values: tuple[float, ...]) -> Array:
        """Returns `values[count]` for each n-gram; the last value applies to all higher counts."""
        return np.take(values, self.counts, mode="clip")

    def apply_pruning(self, discounts: Array) -> Array:
        """Returns `discounts`, with each pruned n-gram discounted by its entire count."""
        return discounts if self.keep_mask is None else np.where(self.keep_mask, discounts, self.counts)

    def distribute(self, discounts: Array | None = None, pseudocount: Array | float = 0.0) -> Estimate:
        """Assigns the discounted mass, plus a pseudocount per context, to the lower order as `form` prescribes."""
        return (self.interpolate if self.form is Form.INTERPOLATED else self.back_off)(discounts, pseudocount)

    def back_off(self, discounts: Array | None = None, pseudocount: Array | float = 0.0) -> Estimate:
        """Gives each unpruned n-gram its discounted estimate, and divides the remaining mass among the other words.

            p(w|h)     = (c(hw) - discount(hw)) / total(h), plus `interpolate`'s second term in the hybrid form
            backoff(h) = (1 - sum of those p(w|h)) / (1 - sum of their p(w|h'))

        If no mass would remain, total(h) is raised by 1. If no word would remain, the mass is interpolated.
        """
        discounts = np.zeros(len(self.counts)) if discounts is None else discounts
        # An n-gram that is discounted to 0 backs off, like an unseen one.
        is_estimated = (self.counts > discounts) & (self.counts > 0)
        if self.keep_mask is not None:
            is_estimated &= self.keep_mask
        estimate = self._allocate_estimate(pseudocount)
        inputs = self.counts, discounts, self.run.groups, self.lower_probs, is_estimated.view(np.uint8)
        _estimates.back_off(*inputs, self.vocabulary_size, self.form is Form.HYBRID, *estimate)
        return estimate

    def interpolate(self, discounts: Array | None = None, pseudocount: Array | float = 0.0) -> Estimate:
        """Assigns the discounted mass, plus a pseudocount per context, to the lower order.

            total(h)   = sum of c(hw) + pseudocount(h)
            backoff(h) = (sum of discount(hw) + pseudocount(h)) / total(h)
            p(w|h)     = (c(hw) - discount(hw)) / total(h) + backoff(h) p(w|h')

        `omitted_count` is added to the pseudocount. A context with a total of 0 has a backoff weight of 1.
        """
        discounts = self.apply_pruning(np.zeros(len(self.counts)) if discounts is None else discounts)
        estimate = self._allocate_estimate(pseudocount)
        _estimates.interpolate(self.counts, discounts, self.run.groups, self.lower_probs, *estimate)
        return estimate

    def _allocate_estimate(self, pseudocount: Array | float) -> Estimate:
        """Returns a kernel's output arrays. `backoffs` initially holds each context's pseudocount."""
        pseudocounts = np.full(len(self.run.offsets) - 1, pseudocount + self.omitted_count, np.float64)
        return Estimate(np.empty(len(self.counts)), pseudocounts)


class Smoothing(ABC):
    """A smoothing method. Per order, `fit` takes statistics summed over shards, then `apply` takes each chunk."""

    name: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()
    is_normalized: ClassVar[bool] = True
    adjusts_counts: ClassVar[bool] = False  # Whether the method uses adjusted counts (`NgramCounts.adjust_counts`).
    has_backoff_form: ClassVar[bool] = False  # Whether the option `interpolate` applies.
    fallback = ""  # Describes the fallback discounts of `fit` in the warning. If empty, there is no warning.
    max_histogram_count = 8  # The largest count that the count of counts covers.

    def check_order(self, order: int) -> None:  # noqa: B027
        """Raises `UsageError` if the options are invalid for `order`."""

    def tune(self, counts: NgramCounts, ids: Array, uniform: Array) -> None:  # noqa: B027
        """Fits the parameters to the held-out word `ids`, for a method with the option `tune`."""

    def get_provenance(self) -> dict[str, object]:
        """Returns the metadata to store in the model, other than the discounts."""
        return {}

    def fit(self, statistics: CountStatistics) -> Discounts:
        return Discounts()

    @abstractmethod
    def apply(self, siblings: Siblings, discounts: tuple[float, ...]) -> Estimate: ...
