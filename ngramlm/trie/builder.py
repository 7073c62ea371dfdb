"""Builds a trie from n-grams in memory, one level at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from ngramlm.storage import arrays
from ngramlm.trie.trie import Trie
from ngramlm.util import threads
from ngramlm.util.types import Array


class TrieBuilder:
    """A trie under construction, and the value columns of each level."""

    def __init__(self, unigram_values: Sequence[Array], jobs: int) -> None:
        self.trie = Trie([np.arange(len(unigram_values[0]), dtype=np.uint32)], [], [True])
        self.values = [list(unigram_values)]
        self.jobs = jobs
        self.conflicts: Array = np.empty(0, np.int64)  # Last-level nodes whose duplicates had different values.

    def add_level(self, columns: list[Array], sum_duplicates: bool = False) -> None:
        """Adds the next level from `columns`: contexts, words and values, with n-grams in any order.

        Duplicates are dropped, unless `sum_duplicates`. `columns` is consumed, to free memory early.
        """
        trie, self.conflicts = self.trie, self.conflicts[:0]
        contexts = columns.pop(0)
        children = arrays.compute_key_offsets(contexts, trie.sizes[-1])
        if not _is_sorted(contexts, self.jobs):
            # Files sorted last word first, as lmplz writes them, need only this pass.
            positions = arrays.compute_stable_positions(contexts, children)
            del contexts
            self._permute_all(columns, arrays.scatter, positions)
            del positions
        if not are_siblings_sorted(children, columns[0], self.jobs):
            contexts = arrays.compute_group_ids(children, slice(0, len(columns[0])))
            keys = contexts.view(np.uint64) * np.uint64(trie.sizes[0])
            keys += columns[0]
            permutation = np.argsort(keys, kind="stable")
            del keys
            self._permute_all(columns, arrays.gather, permutation)
            del permutation
            is_start = np.append(True, (contexts[1:] != contexts[:-1]) | (columns[0][1:] != columns[0][:-1]))
            children, starts = arrays.gather(arrays.compute_offsets(is_start), children), np.flatnonzero(is_start)
            if not sum_duplicates:
                self.conflicts = np.flatnonzero(flag_conflicts(is_start, columns[1:]))
            columns[0] = columns[0][starts]
            columns[1:] = [np.add.reduceat(c, starts) if sum_duplicates else c[starts] for c in columns[1:]]
        self.trie = Trie([*trie.words, columns[0]], [*trie.children, children], [*trie.nested, trie.order == 1])
        self.values.append(columns[1:])

    def _permute_all(self, columns: list[Array], move: Callable[[Array, Array, int], Array], indexes: Array) -> None:
        for i in range(len(columns)):
            columns[i] = move(columns[i], indexes, self.jobs)


def flag_conflicts(is_start: Array, values: Sequence[Array]) -> Array:
    """Returns whether each run of duplicates has different values. `is_start` marks the first entry of each run."""
    duplicates, is_conflict = np.flatnonzero(~is_start), np.zeros(np.count_nonzero(is_start), bool)
    runs = duplicates - np.arange(1, len(duplicates) + 1)
    for column in values:
        is_conflict[runs[column[duplicates] != column[duplicates - 1]]] = True
    return is_conflict


def are_siblings_sorted(children: Array, words: Array, jobs: int) -> bool:
    is_first = np.zeros(len(words) + 1, bool)
    is_first[children] = True
    return _check_adjacent_pairs(lambda s: (words[s][1:] > words[s][:-1]) | is_first[:-1][s][1:], len(words), jobs)


def _is_sorted(values: Array, jobs: int) -> bool:
    return _check_adjacent_pairs(lambda chunk: values[chunk][1:] >= values[chunk][:-1], len(values), jobs)


def _check_adjacent_pairs(predicate: Callable[[slice], Array], size: int, jobs: int) -> bool:
    overlapping = (slice(chunk.start, chunk.stop + 1) for chunk in threads.split_range(size, 4 * arrays.CHUNK_SIZE))
    return all(threads.imap_ordered(lambda chunk: predicate(chunk).all(), overlapping, jobs))
