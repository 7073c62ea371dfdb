"""The estimator's configuration: a method, a cutoff and a form for each order."""

from collections.abc import Sequence
from typing import NamedTuple

from ngramlm.smoothing.method import Form, Smoothing
from ngramlm.text.vocabulary import Vocabulary


class OrderConfig(NamedTuple):
    method: Smoothing
    cutoff: int = 0  # An n-gram with at most this count is pruned.
    form: Form = Form.INTERPOLATED


class EstimatorConfig(NamedTuple):
    """How to estimate a model. By default, cutoffs test raw counts, and a pruned unigram leaves the vocabulary."""

    orders: Sequence[OrderConfig]
    closed_vocabulary: bool = False
    vocab_pad: int = 0
    word_list: Vocabulary | None = None  # N-grams with any other word are pruned, whatever their count.
    # SRILM's rule: cutoffs test adjusted counts and may decrease, and a pruned unigram or context is still listed, with
    # its backed-off probability. No order may then have the interpolated form.
    prunes_after_adjusting: bool = False
    fits_raw_counts: bool = False  # Whether the discounts are estimated before the counts are adjusted.

    @property
    def adjusted_levels(self) -> list[int]:
        return [level for level, order in enumerate(self.orders) if order.method.adjusts_counts]
