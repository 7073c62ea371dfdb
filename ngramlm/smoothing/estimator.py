"""Applies a smoothing method to counts, one order at a time, starting with unigrams."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ngramlm.counts.counts import EMPTY_COLUMN, NgramCounts
from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.traits import ModelConfig
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.smoothing import cutoffs
from ngramlm.smoothing.config import EstimatorConfig, OrderConfig
from ngramlm.smoothing.method import CountStatistics, Discounts, Form, Siblings
from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column
from ngramlm.text.vocabulary import BOS, EOS, UNK
from ngramlm.trie.context_runs import ContextRun
from ngramlm.util import progress, threads
from ngramlm.util.errors import NgramError, warn
from ngramlm.util.types import Array

_MAX_COMPARISON_PASSES = 10  # For a short histogram, a vectorized comparison per count is faster than `np.bincount`.


def estimate_model(counts: NgramCounts, config: EstimatorConfig, held_out: Array | None = None) -> ArrayTrieModel:
    """Estimates a model, freeing each column of `counts` after its last use. `held_out` is word ids to tune on."""
    estimator = _Estimator(counts, config)
    if held_out is not None:
        config.orders[0].method.tune(counts, held_out, estimator.build_uniform_distribution())
    return estimator.build_model()


class _OrderSmoother(NamedTuple):
    """The inputs for smoothing any chunk of one order."""

    config: OrderConfig
    discounts: tuple[float, ...]
    order: int
    orders_above: int
    vocabulary_size: int
    bos_contexts: slice  # The contexts that start with `<s>`.
    children: Column
    counts: Column
    lower_probs: Column
    keep_mask: Column | None
    context_counts: Column | None  # Only for input counts with a cutoff.

    def smooth_chunk(self, contexts: slice) -> list[Array]:
        """Returns the probabilities (as logs for the top order, which nothing backs off to) and the log backoffs."""
        run = ContextRun(self.children, contexts)
        orders_above = 0 if self.bos_contexts.start <= contexts.start < self.bos_contexts.stop else self.orders_above
        counts, lower_probs = self.counts[run.nodes], self.lower_probs[run.nodes]
        keep_mask = None if self.keep_mask is None else self.keep_mask[run.nodes]
        siblings = Siblings(self.order, orders_above, counts, run, lower_probs, keep_mask, self.vocabulary_size)
        omitted_count = 0.0 if self.context_counts is None else self.context_counts[contexts] - run.sum(counts)
        siblings = siblings._replace(omitted_count=omitted_count, form=self.config.form)
        probabilities, backoffs = self.config.method.apply(siblings, self.discounts)
        return [probabilities if self.orders_above else arrays.log10(probabilities), arrays.log10(backoffs)]


def _compute_log_probs(probabilities: Column, chunk: slice) -> list[Array]:
    return [arrays.log10(probabilities[chunk])]


def _compute_count_of_counts(counts: Column, max_count: int, chunk: slice) -> list[int]:
    """Returns the count of counts, indexed from 1 to `max_count`, followed by the total count."""
    window = counts[chunk]
    if max_count <= _MAX_COMPARISON_PASSES:
        histogram = [int(np.count_nonzero(window == count)) for count in range(1, max_count + 1)]
    else:
        histogram = np.bincount(window[window <= max_count].astype(np.intp), minlength=max_count + 1)[1:].tolist()
    return [0, *histogram, int(window.sum(dtype=np.int64))]


class _Estimator:
    def __init__(self, counts: NgramCounts, config: EstimatorConfig) -> None:
        self.counts = counts
        self.trie = counts.trie
        self.workspace = counts.workspace
        self.is_large = max(self.trie.sizes) > arrays.LARGE_CHUNK_SIZE
        self.config = config
        self.cutoffs = [order.cutoff for order in config.orders]
        no_masks: cutoffs.Masks = [None] * self.trie.order
        # The n-grams that count toward their context's total, that have their own estimate, and that are listed.
        self.counted_masks = self.keep_masks = self.listed_masks = no_masks
        if config.closed_vocabulary and counts.counts[0][UNK]:
            self.counted_masks = [*self.trie.mask_by_words(np.arange(self.trie.sizes[0]) != UNK, self.workspace)]
        if not config.prunes_after_adjusting:
            self.keep_masks = cutoffs.prune_raw_counts(counts, self.cutoffs, self.counted_masks, config.word_list)
            self.listed_masks = self.keep_masks
        # Of the last smoothed level, including pruned n-grams; logs at the top level.
        self.probabilities: Column = self.build_uniform_distribution()
        word_count = int(np.count_nonzero(self.probabilities[:]))
        self.vocabulary_size = max(word_count, config.vocab_pad)
        self.padded_size = config.vocab_pad if config.vocab_pad > word_count else 0
        self.log_probs: list[Column] = []
        self.backoffs: list[Column] = []
        self.statistics: list[CountStatistics] = []
        self.discounts: list[Discounts] = []
        self.context_counts: Column | None = None

    def build_uniform_distribution(self) -> Array:
        """Returns the distribution that unigrams back off to."""
        mask = self.listed_masks[0]
        is_predicted = np.ones(self.trie.sizes[0], bool) if mask is None else mask[:].copy()
        is_predicted[[UNK, BOS, EOS]] = not self.config.closed_vocabulary, False, self.counts.options.eos
        if not is_predicted.any():
            raise NgramError("the vocabulary has no word to predict")
        return np.where(is_predicted, 1 / max(int(np.count_nonzero(is_predicted)), self.config.vocab_pad), 0.0)

    def build_model(self) -> ArrayTrieModel:
        counts, words, order = self.counts, self.trie.words, self.trie.order
        # Memory peaks at the two highest orders, so their word ids are freed, then restored from their suffixes.
        freed_levels = range(0) if self.workspace.is_on_disk else range(max(2, order - 2), order)
        for level in freed_levels:
            words[level] = EMPTY_COLUMN
        self._prepare_counts()
        for level in progress.track_steps(range(order), "smoothing", " orders", order):
            self._smooth_level(level)
            if level in freed_levels:
                words[level] = arrays.gather(words[level - 1][:], counts.suffixes[level][:], self.workspace.jobs)
            counts.suffixes[level] = EMPTY_COLUMN
            self._trim_heap()
        self._warn_of_fallbacks()
        return self._assemble_model()

    def _prepare_counts(self) -> None:
        """Adjusts the counts, and zeroes the uncounted ones. An uncounted n-gram still adds to its suffix's count."""
        counts, levels = self.counts, range(self.trie.order)
        if self.config.fits_raw_counts:
            for level in levels:
                self._fit_discounts(level, cutoffs.zero_unselected(counts, level, self.counted_masks[level]))
        counts.adjust_counts(self.config.adjusted_levels)
        for level in levels:
            counts.counts[level] = cutoffs.zero_unselected(counts, level, self.counted_masks[level])
        if self.config.prunes_after_adjusting:
            self.keep_masks = cutoffs.apply_cutoffs(counts, self.cutoffs, self.counted_masks)
            self.listed_masks = cutoffs.add_contexts(counts, self.keep_masks)

    def _smooth_level(self, level: int) -> None:
        lower_probs = self.probabilities
        if not self.config.fits_raw_counts:
            self._fit_discounts(level, self.counts.counts[level])
        if level == 0:
            self._smooth_unigrams(np.array(self.counts.counts[0][:]))
        else:
            self._smooth_ngrams(level, self.counts.counts[level])
        if self.counts.has_cutoff:
            self.context_counts = self.counts.get_count_column(level)
        self.counts.counts[level] = EMPTY_COLUMN
        if level > 1:  # Deferred until the counts are freed, to lower peak memory. Unigram logs already exist.
            self._trim_heap()
            size = len(lower_probs)
            chunks = threads.split_range(size, 2 * arrays.CHUNK_SIZE)
            self.log_probs += self.workspace.build(partial(_compute_log_probs, lower_probs), chunks, (np.float32, size))
        if 0 < level == self.trie.order - 1:
            self.log_probs.append(self.probabilities)

    def _trim_heap(self) -> None:
        if self.is_large:
            memory.trim_heap()

    def _fit_discounts(self, level: int, counts: Column) -> None:
        method = self.config.orders[level].method
        if level == 0:
            counts = np.delete(counts[:], BOS)
        chunks = threads.split_range(len(counts), 2 * arrays.CHUNK_SIZE) or [slice(0)]
        work = partial(_compute_count_of_counts, counts, method.max_histogram_count)
        *count_of_counts, total = np.sum(self.counts.get_workspace(level).map(work, chunks), axis=0).tolist()
        # Each predicted token ends one n-gram of every order, except the first few tokens of a sentence.
        omitted_count = max(self.statistics[0].total - total, 0) if level and self.counts.has_cutoff else 0
        self.statistics.append(CountStatistics(level + 1, count_of_counts, total, omitted_count))
        self.discounts.append(method.fit(self.statistics[-1]))

    def _smooth_unigrams(self, counts: Array) -> None:
        counts[BOS] = 0
        run, uniform = ContextRun(np.array([0, len(counts)]), slice(0, 1)), self.probabilities[:]
        (method, _, form), mask = self.config.orders[0], self.keep_masks[0]
        mask = None if mask is None else mask[:]
        siblings = Siblings(1, self.trie.order - 1, counts, run, uniform, mask, self.vocabulary_size, form=form)
        probabilities = method.apply(siblings, self.discounts[0].values).probabilities
        self.probabilities = self.workspace.store_array(probabilities)
        self.log_probs.append(log_probs := arrays.log10(probabilities))
        if self.config.closed_vocabulary:
            log_probs[UNK] = ABSENT_UNK_LOG_PROB

    def _smooth_ngrams(self, level: int, counts: Column) -> None:
        children, orders_above = self.trie.children[level - 1], self.trie.order - level - 1
        config, discounts = self.config.orders[level], self.discounts[level].values
        bos_contexts = self.trie.find_range_by_first_word(BOS, level - 1)
        lower_probs = self.workspace.gather(self.probabilities, self.counts.suffixes[level])
        columns = children, counts, lower_probs, self.keep_masks[level], self.context_counts
        smoother = _OrderSmoother(
            config, discounts, level + 1, orders_above, self.vocabulary_size, bos_contexts, *columns
        )
        chunks = arrays.split_groups(children, [bos_contexts.start, bos_contexts.stop])
        outputs = (np.float64 if orders_above else np.float32, len(counts)), (np.float32, len(children) - 1)
        self.probabilities, backoffs = self.workspace.build(smoother.smooth_chunk, chunks, *outputs)
        self.backoffs.append(backoffs if level > 1 else backoffs[:])

    def _assemble_model(self) -> ArrayTrieModel:
        vocabulary, workspace, masks = self.counts.vocabulary, self.workspace, list(self.listed_masks)
        for columns in (self.log_probs, self.backoffs):
            for level, mask in enumerate(masks[: len(columns)]):
                columns[level] = self.counts.get_workspace(level).select(columns[level], mask)
        if masks[0] is not None:
            vocabulary = vocabulary.select(np.flatnonzero(masks[0][:]))
            masks[0] = workspace.store_array(masks[0][:])
        method = self.config.orders[-1].method
        provenance = {
            "smoothing": method.name,
            **({"interpolate": False} if self.config.orders[-1].form is Form.BACKOFF else {}),
            "prune": self.cutoffs,
            "discounts": [list(discounts.values) for discounts in self.discounts],
            "count_of_counts": [statistics.count_of_counts[1:] for statistics in self.statistics],
            **method.get_provenance(),
        }
        is_closed = self.config.closed_vocabulary
        model_config = ModelConfig(self.counts.options, is_closed, method.is_normalized, self.padded_size)
        trie, disk_workspace = self.trie.select(masks, workspace), workspace if workspace.is_on_disk else None
        if self.config.prunes_after_adjusting:  # A pruned n-gram may be the suffix of a listed one.
            trie.nested = [not any(self.cutoffs[1:level]) for level in range(trie.order)]
        return ArrayTrieModel.from_trie(
            vocabulary, trie, self.log_probs, self.backoffs, model_config, provenance, workspace=disk_workspace
        )

    def _warn_of_fallbacks(self) -> None:
        orders_by_fallback: dict[str, list[str]] = {}
        for level, (method, *_) in enumerate(self.config.orders):
            # Input counts with a cutoff lack the rare n-grams that discounts need, and have a separate warning.
            is_expected = not self.trie.sizes[level] or (level > 0 and self.counts.has_cutoff)
            if self.discounts[level].is_fallback and method.fallback and not is_expected:
                orders_by_fallback.setdefault(method.fallback, []).append(str(level + 1))
        for fallback, orders in orders_by_fallback.items():
            warn(
                f"the counts of order{'s' if len(orders) > 1 else ''} {', '.join(orders)} give no usable discounts"
                f" (typical of a small or repetitive corpus, or a small vocabulary); using {fallback}"
            )
