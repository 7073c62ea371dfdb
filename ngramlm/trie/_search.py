"""The interface between back-off scoring and an n-gram data structure."""

import cython
from cython.cimports.ngramlm.trie._search import MAX_ORDER, HistoryPointer, SearchesPointer
from cython.cimports.ngramlm.util.native import (
    BitsPointer,
    BytePointer,
    DoubleCursor,
    Flag,
    Id,
    IdPointer,
    Index,
    IndexCursor,
    IndexPointer,
    Real,
    Void,
)

LONGEST_NGRAM = MAX_ORDER


@cython.cclass
class Search:
    """Thread-safe base class of n-gram data structures. A node is an n-gram's id; at level 0 it is the word id.

    `nested[level]` guarantees that the suffix of each n-gram of that level is present.
    """

    def prefetch_ngrams(self, tokens: IdPointer, count: Index) -> Void:
        """Prefetches for lookups of the n-grams within `tokens` (count,)."""

    def extend(self, level: cython.int, searches: SearchesPointer) -> Void:
        """Runs a tile's searches and outputs the results to `searches`. May overwrite `searches.parents`."""

    def prefetch_values(self, level: cython.int, tagged: BitsPointer, count: Index) -> Void:
        """Prefetches the values of the nodes in `tagged` (count,)."""

    def add_backoffs(self, level: cython.int, tagged: BitsPointer, count: Index, sums: DoubleCursor) -> Void:
        """Adds the back-off weight of each node in `tagged` (count,) to the output `sums` (TILE,) at its position."""

    def read_log_probs(self, levels: BytePointer, nodes: IndexPointer, count: Index, out: DoubleCursor) -> Void:
        """Writes the log probabilities of `nodes` (count,) in `levels` (count,) to the output `out` (count,)."""

    def extend_history(self, history: HistoryPointer, word: Id, nodes: IndexCursor) -> Void:
        """Writes the node of `history` + `word`, or -1, to the output `nodes` (order,) for each level from 1."""

    def log_prob(self, level: cython.int, node: Index) -> Real:
        return 0

    def backoff(self, level: cython.int, node: Index) -> Real:
        return 0

    def is_context(self, level: cython.int, node: Index) -> Flag:
        """Returns whether a longer n-gram starts with this one."""
        return False
