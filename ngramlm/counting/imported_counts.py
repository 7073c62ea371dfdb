"""Imports existing counts, written by any tool, into one representation."""

import os
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.counting.spill_buffer import SpillBuffer
from ngramlm.counts.batches import MAX_COUNT, NgramBatch
from ngramlm.counts.counts import NgramCounts
from ngramlm.formats.counts import summaries
from ngramlm.formats.counts.summaries import CountsSummary, OrderTotals
from ngramlm.io import files
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import BOS, EOS, UNK
from ngramlm.tokenization.options import TextOptions, format_options
from ngramlm.util import threads
from ngramlm.util.errors import InputError, UsageError, WrongTypeError
from ngramlm.util.types import Path
lazy from ngramlm.formats.counts import consistency
lazy from ngramlm.formats.counts.counts_file import read_counts
lazy from ngramlm.tokenization import rewriting

_BYTES_PER_WORD = 32  # Peak memory of building a trie, per word of each n-gram.
DEFAULT_ORDER = 3

type _Source = Path | NgramCounts
type _Order = int | DefaultOrder


class DefaultOrder(Enum):
    """How the order follows from the input counts when the user sets none."""

    KEEP_ALL = auto()  # The highest order of any counts, so that no n-gram is dropped.
    CAP_AT_DEFAULT = auto()  # DEFAULT_ORDER, or less if some counts do not reach it.

    def resolve(self, corpora: Sequence[CountsSummary]) -> int:
        limits = [corpus.max_order for corpus in corpora if not corpus.is_exhaustive]
        if self is DefaultOrder.CAP_AT_DEFAULT:
            return min([DEFAULT_ORDER, *limits])
        return max(*(corpus.max_order for corpus in corpora), 1 if limits else DEFAULT_ORDER)


class ImportedCounts(NamedTuple):
    """The merged n-grams of all count sources.

    Attributes:
        options: The text options, which also apply to any text that is added to the counts.
        order: The highest order. It may exceed `requested_order`, because longer n-grams are still checked.
        balanced_order: Lower orders were derived from this one, so their sums must match exactly.
        min_counts: The minimum count of each order that has a count cutoff.
    """

    batches: list[NgramBatch]
    options: TextOptions
    name: str
    requested_order: int
    order: int
    balanced_order: int
    min_counts: dict[int, float]
    declares_cutoff: bool

    def check(self, counts: NgramCounts, has_dropped_words: bool) -> None:
        """Validates `counts`, the trie built from these batches. With `has_dropped_words`, n-grams may be missing."""
        consistency.check_counts(counts, self.name, 0 if has_dropped_words else self.balanced_order)
        if not (has_dropped_words or self.declares_cutoff):
            consistency.check_not_truncated(counts, self.name, self.min_counts)


def import_counts(
    sources: Sequence[_Source], order: _Order, options: TextOptions, config: ReaderConfig, buffer: SpillBuffer
) -> ImportedCounts | None:
    """Reads all `sources` as one set of counts. Returns None if they have no n-grams."""
    corpora = summaries.group_by_corpus([_read_source(source, order, config, buffer) for source in sources])
    if not corpora:
        return None
    merged, builder = summaries.merge_summaries(corpora), buffer.vocabulary_builder
    if max(totals.total for totals in merged.orders.values()) > MAX_COUNT:
        raise InputError(merged.name, None, "the total count of one order exceeds the limit of 2^53")
    if not config.dialect and summaries.resolve_bos_eos_aliases(corpora):
        builder.rewrite_words(lambda words: [summaries.BOS_EOS_ALIASES.get(word, word) for word in words])
    options = _apply_options(corpora, options, config, builder)
    if isinstance(order, DefaultOrder):
        order = order.resolve(corpora)
    for corpus in corpora:
        corpus.check_order(min(order, corpus.max_order) if config.dialect else order)
        if corpus.max_order > 1 or not config.dialect:
            merged.batches += [_buffer_batch(batch, buffer) for batch in _derive_implied_batches(corpus, builder)]
    is_derived = any(corpus.has_only_top_order for corpus in corpora)
    balanced_order = min(corpus.max_order for corpus in corpora) if is_derived else 0
    # SRILM takes the counts as they are: it infers no cutoff, and leaves orders that are not listed empty.
    min_counts = {} if config.dialect else summaries.find_cutoff(corpora, order)
    name, batches = merged.name, merged.batches
    return ImportedCounts(
        batches, options, name, order, merged.max_order, balanced_order, min_counts, merged.has_cutoff
    )


def _read_source(source: _Source, order: _Order, config: ReaderConfig, buffer: SpillBuffer) -> CountsSummary:
    budget, builder = buffer.budget, buffer.vocabulary_builder
    if isinstance(source, NgramCounts):
        summary = CountsSummary(
            "<counts>", stored_options=source.options, has_cutoff=source.has_cutoff, is_complete=True
        )
        batches = _iter_batches(source, order if isinstance(order, int) else source.trie.order, summary, builder)
    elif isinstance(source, str | os.PathLike):
        summary = CountsSummary(files.get_display_name(source))
        config = config._replace(max_line_bytes=budget.max_line_bytes)
        batches = read_counts(source, summary, builder, config, budget.jobs, budget.fits_local_vocabularies)
    else:
        raise WrongTypeError(f"`counts` must contain paths or Counts objects, not {type(source).__name__}")
    summary.batches += (_buffer_batch(batch, buffer) for batch in batches)
    return summary


def _buffer_batch(batch: NgramBatch, buffer: SpillBuffer) -> NgramBatch:
    rows, counts = buffer.add(batch.rows[:], len(batch.rows) * _BYTES_PER_WORD), batch.counts[:]
    if (min_dtype := np.min_scalar_type(counts.max(initial=0))).itemsize < counts.itemsize:
        counts = counts.astype(min_dtype)
    return batch._replace(rows=rows, counts=buffer.add(counts, 0))


def _iter_batches(
    counts: NgramCounts, order: int, summary: CountsSummary, builder: VocabularyBuilder
) -> Iterator[NgramBatch]:
    if counts.trie.order < order:
        raise InputError(summary.name, None, f"these counts are of order {counts.trie.order}, below `order={order}`")
    words = builder.get_local_vocabulary()
    ids = words.vocabulary.add(counts.vocabulary.get_spans())
    if counts.must_write_special(UNK):
        words.unk_strings.add(counts.vocabulary[UNK])
    for level, size in enumerate(counts.trie.sizes[:order]):
        for nodes in threads.split_range(size, arrays.CHUNK_SIZE // 4):
            rows = ids[counts.trie.get_rows(level, nodes)].ravel()
            batch = NgramBatch(words, level + 1, rows, counts.counts[level][nodes].astype(np.int64))
            summary.add(level + 1, OrderTotals.from_batch(batch))
            yield batch


def _apply_options(
    corpora: list[CountsSummary], user_options: TextOptions, config: ReaderConfig, builder: VocabularyBuilder
) -> TextOptions:
    """Rewrites the words of counts that were made without `user_options`, and returns the merged options."""
    options = corpora[0].options.merge(user_options)
    for corpus in corpora:
        if (corpus_options := corpus.options.merge(user_options)) != options:
            details = "; versus ".join(format_options(item.to_dict()) or "none" for item in (corpus_options, options))
            cause = f"these counts have other text options than the preceding counts: {details}"
            raise InputError(corpus.name, None, cause)
    are_applied = config.options.pretokenized or all(corpus.options.rewrites_words for corpus in corpora)
    if options.rewrites_words and not are_applied:
        if options.splits_words:
            raise UsageError("counts of words cannot be split into characters or subwords; count the text again")
        if options.raw:
            raise UsageError("counts cannot be split into sentences; count the text again with `raw`")
        builder.rewrite_words(partial(rewriting.rewrite_counted_words, options=options))
    return options


def _derive_implied_batches(corpus: CountsSummary, builder: VocabularyBuilder) -> Iterator[NgramBatch]:
    """Yields the counts that `corpus` omits but implies."""
    if corpus.has_only_top_order:
        for batch in corpus.batches:
            words, rows = builder.resolve_ids(batch.words, batch.rows[:])
            yield from batch._replace(words=words, rows=rows).derive_lower_orders()
    elif (counts := corpus.count_implied_bos_eos()).any():
        boundary_batch = NgramBatch(builder.get_local_vocabulary(), 1, np.array([BOS, EOS], np.uint32), counts)
        corpus.add(1, OrderTotals.from_batch(boundary_batch))
        yield boundary_batch
