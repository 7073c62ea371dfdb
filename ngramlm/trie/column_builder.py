"""Builds a trie from n-grams that do not fit in memory. The result equals that of `builder`."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.trie.builder import flag_conflicts
from ngramlm.trie.trie import Trie, check_keys_fit
from ngramlm.util.types import Array


class ColumnTrieBuilder:
    """A trie under construction, and the value columns of each level.

    N-grams are passed as rows, one `Column` per word position. A missing n-gram that is inserted gets the values
    `fill`.
    """

    def __init__(self, trie: Trie, values: list[list[Column]], fill: Sequence[float], workspace: Workspace) -> None:
        self.trie, self.values, self.fill, self.workspace = trie, values, fill, workspace
        self.has_filled = False
        self.conflicts: Column = np.empty(0, np.int64)  # As in `TrieBuilder`.

    def add_level(self, rows: Sequence[Column], values: Sequence[Column]) -> None:
        """Adds the next level from n-grams in any order. The first of any duplicates is kept."""
        contexts = self.insert(rows[:-1])
        trie, workspace = self.trie, self.workspace
        parents, vocabulary_size = trie.sizes[-1], trie.sizes[0]
        check_keys_fit(parents, vocabulary_size)

        def compute_keys(chunk: slice) -> Array:
            return np.add(contexts[chunk].astype(np.uint64) * np.uint64(vocabulary_size), rows[-1][chunk])

        lazy_keys = LazyColumn(len(contexts), np.uint64, compute_keys)
        keys, *values = workspace.sort_by_keys(workspace.materialize(lazy_keys), *values)
        outputs = [(dtype, len(keys)) for dtype in (bool, np.uint32, *(column.dtype for column in values))]
        chunks = _split_contexts(keys, parents, vocabulary_size)
        sizes, is_conflict, words, *values = workspace.build(
            partial(_deduplicate, keys, values, vocabulary_size), chunks, (np.uint32, parents), *outputs
        )
        children = workspace.compute_offsets(sizes)
        self.trie = Trie([*trie.words, words], [*trie.children, children], [*trie.nested, trie.order == 1])
        self.values = [*self.values, values]
        nodes = LazyColumn(len(words), np.int64, lambda chunk: np.arange(chunk.start, chunk.stop))
        self.conflicts = workspace.select(nodes, is_conflict) if len(words) < len(keys) else np.empty(0, np.int64)

    def insert(self, rows: Sequence[Column]) -> Column:
        """Inserts the missing n-grams and prefixes, and returns the node of each n-gram.

        An insertion rebuilds its level and all higher levels.
        """
        old_trie, old_values, workspace, first = self.trie, self.values, self.workspace, len(rows) - 1
        nodes = old_trie.find_batched(rows, workspace)
        if arrays.find_min_or_zero(nodes) >= 0:
            return nodes
        self.has_filled = True
        is_missing = LazyColumn(len(nodes), bool, lambda chunk: nodes[chunk] < 0)
        missing = [workspace.select(row, is_missing) for row in rows]
        fills = [LazyColumn.from_constant(len(missing[0]), np.float32, value) for value in self.fill]
        self.trie = Trie(old_trie.words[:first], old_trie.children[: first - 1], old_trie.nested[:first])
        self.values = old_values[:first]
        self.add_level(
            list(map(workspace.concatenate, old_trie.build_row_columns(first, workspace), missing, strict=True)),
            list(map(workspace.concatenate, old_values[first], fills, strict=True)),
        )
        for level in range(first + 1, old_trie.order):
            self.add_level(old_trie.build_row_columns(level, workspace), old_values[level])
        return self.trie.find_batched(rows, workspace)


def _split_contexts(keys: Column, contexts: int, vocabulary_size: int) -> list[slice]:
    """Splits the contexts into ranges, each with a bounded number of contexts and of sorted `keys`."""
    split_points = {int(keys[row]) // vocabulary_size for row in range(0, len(keys), arrays.CHUNK_SIZE)}
    bounds = sorted({*split_points, *range(0, contexts, 2 * arrays.CHUNK_SIZE), contexts})
    return [slice(start, stop) for start, stop in itertools.pairwise(bounds)]


def _deduplicate(keys: Column, values: Sequence[Column], vocabulary_size: int, contexts: slice) -> list[Array]:
    """Returns the child count of each of `contexts`, then the children's conflict flags, words and values."""
    start, stop = (arrays.find_lower_bound(keys, i * vocabulary_size) for i in (contexts.start, contexts.stop))
    sorted_keys = keys[start:stop]
    is_first = np.ones(len(sorted_keys), bool)
    is_first[1:] = sorted_keys[1:] != sorted_keys[:-1]
    parents, words = np.divmod(sorted_keys[is_first], np.uint64(vocabulary_size))
    sizes = arrays.count_keys(parents.view(np.int64) - contexts.start, contexts.stop - contexts.start)
    entries = [column[start:stop] for column in values]
    return [sizes, flag_conflicts(is_first, entries), words, *(column[is_first] for column in entries)]
