"""Counts the n-grams of a corpus by induced sorting, in linear time and without comparisons.

Given all occurrences of n-grams in sorted order, extend each by the word before it and distribute them
stably by that word. The (n + 1)-grams are then sorted too, equal ones are adjacent, and each has its
suffix: the n-gram that it extends.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ngramlm.counts import _induce
from ngramlm.counts.counts import LastWords, Level
from ngramlm.counts.repeats import MergedText, merge_repeats
from ngramlm.storage import arrays, memory
from ngramlm.text.vocabulary import BOS
from ngramlm.util import threads
from ngramlm.util.types import Array

MAX_TOKENS = (1 << 31) - 1


def count_levels(make_tokens: Callable[[], Array], vocabulary_size: int, order: int, jobs: int) -> Iterator[Level]:
    """Yields the levels from bigrams on. `make_tokens` returns at most MAX_TOKENS ids, each sentence with BOS and EOS.

    The tokens are created here, so that no caller keeps them alive after their last use.
    """
    if order == 1:
        return
    text = merge_repeats(make_tokens(), jobs)
    if len(text.tokens) > arrays.LARGE_CHUNK_SIZE:  # The tokens were concatenated from many small arrays.
        memory.trim_heap()
    occurrences = _Occurrences(text, vocabulary_size, jobs)
    del text
    words, sizes = np.arange(vocabulary_size, dtype=np.uint32), np.diff(occurrences.word_offsets)
    for length in range(2, order + 1):
        occurrences.extend(is_last=length == order)
        suffixes, next_sizes = occurrences.assign_nodes()
        offsets = occurrences.link_children(words, sizes, len(suffixes))
        if length == 2:  # Words that do not occur have no entries, so suffix ids skip them.
            suffixes = arrays.gather(words[sizes > 0], suffixes, jobs, out=suffixes)
        sizes = next_sizes
        counts = occurrences.compute_counts(sizes)
        if length == order:
            del occurrences, sizes, next_sizes
            yield Level(offsets, suffixes if length == 2 else LastWords(words, suffixes), counts, suffixes)
            return
        occurrences.read_previous_words()
        words = suffixes if length == 2 else arrays.gather(words, suffixes, jobs)
        yield Level(offsets, words, counts, suffixes)
        del offsets, counts, suffixes


class _Occurrences:
    """One entry per occurrence of an n-gram of the current order, sorted. A node's size is its number of entries."""

    def __init__(self, text: MergedText, vocabulary_size: int, jobs: int) -> None:
        self.tokens, self.duplicates = text
        self.vocabulary_size = vocabulary_size
        # Each chunk needs a cursor per word, which is worthwhile only if it has at least `vocabulary_size` tokens.
        self.jobs = max(1, min(jobs, len(self.tokens) // max(vocabulary_size, arrays.CHUNK_SIZE)))
        self.entries: Array = np.empty(len(self.tokens), np.uint64)
        self.runs: list[slice] = []  # Chunks of the entries, aligned to node boundaries.
        chunks = self._split_range(0, len(self.tokens))
        histograms = self._map_parallel(lambda chunk: arrays.count_keys(self.tokens[chunk], vocabulary_size), chunks)
        starts, stops = [chunk.start for chunk in chunks], [chunk.stop for chunk in chunks]
        scatter = partial(_induce.scatter_positions, self.tokens, out=self.entries)
        self._map_parallel(scatter, starts, stops, self._compute_cursors(histograms))
        self._mark_first_words()

    def extend(self, is_last: bool) -> None:
        """Advances to the next order. An n-gram that starts with `<s>` is not extended."""
        if is_last:
            del self.tokens
        entries, bos_range = self.entries, slice(*self.word_offsets[BOS : BOS + 2].tolist())
        chunks = [*self._split_range(0, bos_range.start), bos_range, *self._split_range(bos_range.stop, len(entries))]
        histograms = [np.zeros(self.vocabulary_size, np.uint32) for _ in chunks]
        nodes = self._map_parallel(_induce.count_previous_words, (entries[chunk] for chunk in chunks), histograms)
        nodes_before = list(itertools.accumulate(nodes, initial=0))
        skipped = chunks.index(bos_range)
        del chunks[skipped], histograms[skipped], nodes_before[skipped]

        cursors = self._compute_cursors(histograms)
        needs_positions = not is_last or len(self.duplicates) > 0
        self.entries = np.empty(self.word_offsets[-1], np.uint64 if needs_positions else np.uint32)
        scatter = partial(_induce.scatter_extended, out=self.entries)
        self._map_parallel(scatter, (entries[chunk] for chunk in chunks), nodes_before, cursors)
        self._mark_first_words()

    def assign_nodes(self) -> tuple[Array, Array]:
        """Assigns a node to each distinct n-gram, and returns the nodes' suffixes and sizes."""
        bounds = [_induce.find_run_start(self.entries, s.start) for s in self._split_range(0, len(self.entries))]
        self.runs = [slice(start, stop) for start, stop in itertools.pairwise([*bounds, len(self.entries)])]
        chunks = [self.entries[chunk] for chunk in self.runs]
        first_nodes = list(itertools.accumulate(self._map_parallel(_induce.count_runs, chunks), initial=0))
        suffixes, sizes = np.empty(first_nodes[-1], np.uint32), np.empty(first_nodes[-1], np.uint32)
        self._map_parallel(partial(_induce.assign_nodes, suffixes=suffixes, sizes=sizes), chunks, first_nodes)
        return suffixes, sizes

    def link_children(self, words: Array, sizes: Array, node_count: int) -> Array:
        """Returns the child offsets, into the current nodes, of the contexts with these `words` and `sizes`."""
        chunks = self._split_range(0, len(words))
        totals = self._map_parallel(lambda chunk: _induce.count_extensions(words[chunk], sizes[chunk]), chunks)
        children = np.empty(len(words) + 1, np.uint32)

        def link_chunk(chunk: slice, first: int) -> None:
            _induce.link_children(words[chunk], sizes[chunk], self.entries[first:], node_count, children[chunk])

        self._map_parallel(link_chunk, chunks, itertools.accumulate(totals, initial=0))
        children[-1] = node_count
        return children

    def compute_counts(self, sizes: Array) -> Array:
        """Returns the counts of the current nodes: their `sizes` plus the occurrences in duplicate sentences."""
        if not len(self.duplicates):
            return sizes
        counts = sizes.copy()
        self._map_parallel(lambda run: _induce.add_duplicates(self.entries[run], self.duplicates, counts), self.runs)
        return counts

    def read_previous_words(self) -> None:
        self._map_parallel(lambda run: _induce.read_previous_words(self.entries[run], self.tokens), self.runs)

    def _map_parallel[Result](self, function: Callable[..., Result], *arguments: Iterable[Any]) -> list[Result]:
        return threads.map_parallel(lambda job: function(*job), zip(*arguments, strict=False), self.jobs)

    def _mark_first_words(self) -> None:
        starts = self.word_offsets[:-1]
        self.entries[starts[starts < self.word_offsets[1:]]] |= np.uint32(_induce.FIRST_FLAG)

    def _split_range(self, start: int, stop: int) -> list[slice]:
        step = max(-(-(stop - start) // self.jobs), arrays.CHUNK_SIZE)
        return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]

    def _compute_cursors(self, histograms: list[Array]) -> list[Array]:
        """Converts each chunk's histogram in place to its first output index for each word; sets `word_offsets`."""
        self.word_offsets = np.zeros(self.vocabulary_size + 1, np.uint32)
        np.cumsum(sum(histograms, self.word_offsets[1:]), out=self.word_offsets[1:])
        starts = self.word_offsets[:-1].copy()
        for histogram in histograms:
            starts += histogram
            np.subtract(starts, histogram, out=histogram)
        return histograms
