"""Builds trie levels from batches of n-grams and their counts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngramlm.corpus.numbering import LocalVocabulary
from ngramlm.counts.counts import Level
from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import EOS
from ngramlm.trie.builder import TrieBuilder
from ngramlm.trie.trie import Trie
from ngramlm.util import threads
from ngramlm.util.types import Array

MAX_COUNT = 1 << 53


class NgramBatch(NamedTuple):
    """N-grams of one order, unsorted and possibly with duplicates."""

    words: LocalVocabulary  # The vocabulary of the ids in `rows`.
    order: int
    rows: Column  # Shape (order, n), flattened.
    counts: Column

    def get_final_rows(self) -> Array:
        return arrays.gather(self.words.final_ids, self.rows[:]).reshape(self.order, -1)

    def derive_lower_orders(self) -> Iterator[NgramBatch]:
        """Yields the lower-order counts implied by these n-grams, which must be of a text's highest order.

        Each occurrence is the prefix of a longer n-gram, or else ends its sentence and is the suffix of one. This does
        not hold for a sentence shorter than the highest order; the shortest has three tokens.
        """
        if self.order > 1:
            rows, counts = self.rows[:].reshape(self.order, -1), self.counts[:]
            is_end = rows[-1] == EOS
            for subrows, subcounts in ((rows[:-1], counts), (rows[1:, is_end], counts[is_end])):
                batch = NgramBatch(self.words, self.order - 1, subrows.ravel(), subcounts)
                yield batch
                yield from batch.derive_lower_orders()


def build_identity_vocabulary(vocabulary_size: int) -> LocalVocabulary:
    """Returns the vocabulary for a batch whose rows already have final ids: it maps each id to itself."""
    words = LocalVocabulary(None)
    words.final_ids = np.arange(vocabulary_size, dtype=np.uint32)
    return words


class _MissingNgramError(Exception):
    """The context or suffix of an input n-gram is missing."""


def build_levels(
    batches: list[NgramBatch], order: int, vocabulary_size: int, may_have_gaps: bool, jobs: int
) -> list[Level]:
    """Builds the levels from bigrams on. Duplicates are summed, and missing sub-n-grams are added with count 0.

    Unless `may_have_gaps`, first tries a much faster path that requires all sub-n-grams to be present. `batches` is
    consumed, to free memory early.
    """
    builder = TrieBuilder([np.empty(vocabulary_size, bool)], jobs)
    try:
        for length in range(2, order + 1):
            columns = _build_next_columns(builder.trie, batches, may_have_gaps, jobs)
            batches[:] = [batch for batch in batches if batch.order > length]
            if len(columns[0]) > arrays.LARGE_CHUNK_SIZE:
                memory.trim_heap()
            builder.add_level(columns, sum_duplicates=True)
        return list(_iter_levels(builder))
    except _MissingNgramError:
        batches += _iter_batches(builder)
    del builder
    return build_levels(batches, order, vocabulary_size, True, jobs)


def _build_next_columns(trie: Trie, batches: list[NgramBatch], may_have_gaps: bool, jobs: int) -> list[Array]:
    """Returns the contexts, words and counts of the n-grams of order `trie.order + 1`."""
    length = trie.order + 1

    def find_contexts(window: tuple[NgramBatch, int]) -> tuple[Array, Array, Array]:
        batch, start = window
        rows = batch.get_final_rows()[start : start + length]
        contexts = trie.find(rows[:-1])
        if contexts.min(initial=0) < 0:
            raise _MissingNgramError
        return contexts, rows[-1], batch.counts[:] if batch.order == length else np.zeros(len(contexts), np.int64)

    exact_batches = [batch for batch in batches if batch.order == length]
    windows = [(b, i) for b in (batches if may_have_gaps else exact_batches) for i in range(b.order - length + 1)]
    size = sum(len(batch.counts) for batch, _ in windows)
    total = sum(int(batch.counts[:].sum(dtype=np.int64)) for batch in exact_batches)
    dtypes = (arrays.choose_index_dtype(trie.sizes[-1]), np.uint32, arrays.choose_index_dtype(total))
    return [column[:] for column in Workspace(jobs).build(find_contexts, windows, *((dtype, size) for dtype in dtypes))]


def _iter_levels(builder: TrieBuilder) -> Iterator[Level]:
    trie = builder.trie
    for level, suffixes in enumerate(trie.find_suffixes(builder.jobs), 1):
        if suffixes.min(initial=0) < 0:
            raise _MissingNgramError
        node_dtype = arrays.choose_index_dtype(trie.sizes[level - 1])
        suffixes = arrays.view_as_unsigned(suffixes)[:].astype(node_dtype, copy=False)
        (counts,) = builder.values[level]
        counts = builder.values[level][0] = counts.astype(arrays.choose_index_dtype(counts.max(initial=0)), copy=False)
        yield Level(trie.children[level - 1], trie.words[level], counts, suffixes)


def _iter_batches(builder: TrieBuilder) -> Iterator[NgramBatch]:
    """Yields the n-grams in `builder`, from bigrams on."""
    trie = builder.trie
    words = build_identity_vocabulary(trie.sizes[0])
    for level in range(1, trie.order):
        for nodes in threads.split_range(trie.sizes[level], arrays.CHUNK_SIZE):
            yield NgramBatch(words, level + 1, trie.get_rows(level, nodes).ravel(), builder.values[level][0][nodes])
