cimport cython

from ngramlm.util.native cimport Byte, DoubleBuffer, Id, IdPointer, Ids, Index, Indexes, IndexRowBuffer, IndexRows
from ngramlm.trie._search cimport BATCH, History, Search, Searches

cdef enum:
    NOT_PREDICTED = 255  # A sentinel level. Adding 1 wraps the byte around to an n-gram length of 0.

cdef struct Match:
    double log_prob
    int length

# For each position: the longest n-gram found so far that ends there, and the sum of the longer contexts' back-offs.
cdef struct Tile:
    Byte best_level[BATCH]
    Index best_node[BATCH]
    double backoff_sum[BATCH]

ctypedef Tile* TilePointer

@cython.final
cdef class Scorer:
    cdef readonly Search search

    cdef void score_range(
        self, IdPointer ids, Index start, Index stop, bint bos, bint eos, double* scores, Byte* lengths
    ) noexcept nogil
    cdef Match score_word(self, Id word, History* history, bint bos) noexcept nogil
    cdef void set_history(self, IdPointer tokens, Index length, History* history, bint bos) noexcept nogil
    cdef bint affects_scores(self, int level, Index node) noexcept nogil
    cdef void _search_level(self, int level, Searches* searches, Tile* tile) noexcept nogil
    cdef void _advance_tile(
        self, IndexRows states, Ids words, Indexes limits, DoubleBuffer log_probs, IndexRowBuffer next_states
    ) noexcept nogil
    cdef void score_tile(
        self, IdPointer tokens, Index count, Index* state, bint bos, bint eos, double* log_probs, Byte* lengths
    ) noexcept nogil
