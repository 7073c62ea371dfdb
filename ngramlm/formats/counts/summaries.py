"""Infers from the totals of imported counts which BOS and EOS tokens they use, and which n-grams they omit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from ngramlm.counts.batches import NgramBatch
from ngramlm.formats.counts import _summaries
from ngramlm.text import fields
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.errors import InputError, warn
from ngramlm.util.types import Array

# Aliases of BOS and EOS, recognized in counts that have no `<s>`, no `</s>` and no options line.
BOS_EOS_ALIASES = {"<S>": "<s>", "</S>": "</s>", "<BOS>": "<s>", "<EOS>": "</s>"}
_ALIAS_SPANS = fields.from_words(list(BOS_EOS_ALIASES))


class OrderTotals(NamedTuple):
    """The total count of the n-grams of one order: overall, starting with BOS, and ending with EOS."""

    total: float = 0
    bos_total: float = 0
    eos_total: float = 0
    bos_alias_total: float = 0  # The same two totals, for the aliases of BOS and EOS.
    eos_alias_total: float = 0
    min_count: float = math.inf  # The minimum nonzero count.

    @classmethod
    def from_batch(cls, batch: NgramBatch) -> OrderTotals:
        """Returns the totals of `batch`. Must run on the thread that owns the batch's local vocabulary."""
        rows, alias_ids = batch.rows[:].reshape(batch.order, -1), batch.words.vocabulary.find(_ALIAS_SPANS)
        return cls(*_summaries.sum_counts(rows[0], rows[-1], batch.counts[:], alias_ids))

    def merge(self, other: OrderTotals) -> OrderTotals:
        sums = (left + right for left, right in zip(self[:-1], other[:-1], strict=True))
        return OrderTotals._make([*sums, min(self.min_count, other.min_count)])

    def resolve_aliases(self) -> OrderTotals:
        return OrderTotals(self.total, self.bos_alias_total, self.eos_alias_total, min_count=self.min_count)


@dataclass
class CountsSummary:
    """Totals and metadata of one source of counts, or of several merged sources."""

    name: str
    orders: dict[int, OrderTotals] = field(default_factory=dict)
    batches: list[NgramBatch] = field(default_factory=list)
    stored_options: TextOptions | None = None  # From the options line.
    may_have_longer_ngrams: bool = False  # Whether a corpus without BOS and EOS may have had longer n-grams.
    has_cutoff: bool = False  # Whether the source itself declares a frequency cutoff.
    has_skipped_lines: bool = False
    is_complete: bool = False  # Whether the source is known to have all orders of its corpus.

    def add(self, order: int, totals: OrderTotals) -> None:
        self.orders[order] = totals.merge(self[order])

    def __getitem__(self, order: int) -> OrderTotals:
        return self.orders.get(order, OrderTotals())

    def record(self, options: TextOptions, line: int | None = None) -> None:
        if self.stored_options not in (None, options):
            raise InputError(self.name, line, "the input combines counts made with different text options")
        self.stored_options = options

    @property
    def options(self) -> TextOptions:
        return self.stored_options or TextOptions()

    @property
    def max_order(self) -> int:
        return max(self.orders)

    @property
    def totals(self) -> OrderTotals:
        """The totals over all orders."""
        return reduce(OrderTotals.merge, self.orders.values(), OrderTotals())

    @property
    def has_only_top_order(self) -> bool:
        return min(self.orders) == self.max_order > 1

    def count_missing(self, order: int) -> float:
        """Returns the number of context occurrences that no listed n-gram of `order` accounts for."""
        contexts = self[order - 1]
        return max(contexts.total - contexts.eos_total - self[order].total, 0)

    @property
    def is_exhaustive(self) -> bool:
        """Whether the corpus had no n-grams above the highest listed order, so that the counts support any order."""
        options, longest = self.options, self[self.max_order]
        extends_left = options.bos and longest.bos_total < longest.total
        extends_right = options.eos and longest.eos_total < longest.total
        return not ((extends_left or extends_right) if options.bos or options.eos else self.may_have_longer_ngrams)

    def check_order(self, order: int) -> None:
        """Raises InputError unless all n-grams up to `order` are listed or can be derived."""
        options = self.options
        if self.max_order < order and not self.is_exhaustive:
            message = (
                f"these counts are of order {self.max_order}, below `order={order}`; count again, or lower `order`"
            )
            raise InputError(self.name, None, message)
        if self.has_only_top_order and (self.max_order > 3 or not (options.bos and options.eos)):
            message = "only the top order is listed, which omits short sentences; list all orders"
            raise InputError(self.name, None, message)

    def count_implied_bos_eos(self) -> Array:
        """Returns the implied counts of BOS and EOS; 0 for a token that is listed as a unigram."""
        unigrams, bigrams = self[1], self[2]
        if self.has_only_top_order:
            return np.zeros(2, np.int64)
        bos_count = 0 if unigrams.bos_total else bigrams.bos_total
        eos_count = bigrams.eos_total if self.max_order > 1 else unigrams.bos_total
        return np.array([bos_count, 0 if unigrams.eos_total else eos_count], np.int64)


def merge_summaries(summaries: Sequence[CountsSummary]) -> CountsSummary:
    """Returns the summary of the concatenated sources, without their text options."""
    merged = CountsSummary(", ".join(summary.name for summary in summaries))
    for summary in summaries:
        for order, totals in summary.orders.items():
            merged.add(order, totals)
        merged.batches += summary.batches
        merged.may_have_longer_ngrams |= summary.may_have_longer_ngrams
        merged.has_cutoff |= summary.has_cutoff
        merged.has_skipped_lines |= summary.has_skipped_lines
    return merged


def group_by_corpus(summaries: Sequence[CountsSummary]) -> list[CountsSummary]:
    """Returns a summary per corpus. Files that have only some orders are merged into one corpus."""
    summaries = [summary for summary in summaries if summary.orders]
    top = max((summary.max_order for summary in summaries if 1 not in summary.orders), default=0)
    corpora: list[CountsSummary] = []
    partial_summaries: list[CountsSummary] = []
    for summary in summaries:
        is_complete = summary.is_complete or (1 in summary.orders and summary.max_order >= top)
        (corpora if is_complete else partial_summaries).append(summary)
    if partial_summaries:
        corpora.append(merge_summaries(partial_summaries))
        for options in filter(None, (summary.stored_options for summary in partial_summaries)):
            corpora[-1].record(options)
    return corpora


def resolve_bos_eos_aliases(corpora: Sequence[CountsSummary]) -> bool:
    """Returns whether the counts use aliases of BOS and EOS. If so, updates their totals accordingly."""
    aliased = [corpus for corpus in corpora if corpus.totals.bos_alias_total or corpus.totals.eos_alias_total]
    as_words = [
        corpus for corpus in aliased if corpus.stored_options or corpus.totals.bos_total or corpus.totals.eos_total
    ]
    if len(as_words) == len(aliased):
        return False
    if as_words:
        message = "<S> or </S> is a word here, but a sentence marker in other counts; replace those with <s> and </s>"
        raise InputError(as_words[0].name, None, message)
    for corpus in aliased:
        corpus.orders = {order: totals.resolve_aliases() for order, totals in corpus.orders.items()}
    return True


def find_cutoff(corpora: Sequence[CountsSummary], order: int) -> dict[int, float]:
    """Returns the minimum count of each order with a frequency cutoff, and warns about those up to `order`.

    Raises InputError if n-grams are missing for any other reason.
    """
    incomplete: list[CountsSummary] = []
    for corpus in corpora:
        has_missing = any(corpus.count_missing(n) for n in range(2, corpus.max_order + 1))
        if not has_missing or corpus.has_only_top_order or corpus.has_skipped_lines:
            continue
        # Without `</s>`, the last words of each sentence have no successor, so missing counts do not imply a cutoff.
        if corpus.totals.eos_total:
            incomplete.append(corpus)
        elif order > 1 and corpus.options.eos and corpus[2].min_count > 2:
            message = "these counts seem to have a frequency cutoff, but without </s> the missing n-grams cannot be"
            warn(f"{message} distinguished from sentence ends; the counts are treated as complete", corpus.name)
    if unexplained := [corpus for corpus in incomplete if not corpus.has_cutoff]:
        _check_has_cutoff(merge_summaries(unexplained))
    merged = merge_summaries(incomplete)
    missing = {n: count for n in range(2, order + 1) if (count := merged.count_missing(n))}
    if fractions := [f"{count / (count + merged[n].total):.1%} of the {n}-grams" for n, count in missing.items()]:
        message = f"the counts have a frequency cutoff: {' and '.join(fractions)} are missing"
        warn(f"{message}; their mass goes to the back-offs", merged.name)
    return {n: merged[n].min_count for n in sorted(merged.orders) if merged.count_missing(n)}


def _check_has_cutoff(merged: CountsSummary) -> None:
    for order in range(2, merged.max_order + 1):
        if (missing := merged.count_missing(order)) and merged[order].min_count == 1:
            message = f"{missing:,.0f} occurrences of {order}-grams are missing, and no frequency cutoff explains that"
            hint = "is a file truncated or missing?"
            raise InputError(merged.name, None, f"{message}, since counts of 1 are listed; {hint}")
