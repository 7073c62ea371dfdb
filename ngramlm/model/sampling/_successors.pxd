cimport cython

from ngramlm.model._scoring cimport Scorer
from ngramlm.util.native cimport (
    BitFieldBuffer, Bits, DoubleBuffer, DoubleCursor, Id, IdPointer, Index, IndexBuffer
)
from ngramlm.trie._lookup cimport TrieSearch
from ngramlm.trie._search cimport MAX_ORDER, History

# The n-grams of one level that continue the history.
cdef struct Group:
    Index context, first, size
    double log_scale  # The sum of the log10 back-offs of all longer contexts.

cdef struct Successor:
    Id word
    int level
    Index rank
    double log_prob

# The words `order[low:high]`, where `ranks` is the inverse of `order`. If `order` is NULL, all words.
cdef struct Candidates:
    IdPointer order, ranks
    Index low, high

ctypedef Bits* BitsCursor

# The kinds of table that are computed and cached for a group.
cdef enum:
    CUMULATIVE, SORTED, TOTAL

# A small group's tables are not cached, but recomputed in its level's scratch region at the start of the arena.
cdef enum:
    SMALL_GROUP = 16
    SCRATCH_PER_KIND = 20
    SCRATCH_PER_LEVEL = 64

@cython.final
cdef class Successors:
    cdef Scorer scorer
    cdef TrieSearch search
    cdef double exponent_scale
    cdef bint allow_unk, has_callback
    cdef object callback
    cdef History history
    cdef Group groups[MAX_ORDER]
    cdef BitsCursor sorted_ranks[MAX_ORDER]
    cdef BitsCursor sorted_ends[MAX_ORDER]
    cdef Candidates candidates
    cdef Successor heads[MAX_ORDER]
    cdef DoubleBuffer arena
    cdef BitFieldBuffer cache_keys
    cdef IndexBuffer cache_offsets
    cdef Index cache_size, arena_used, max_step_size

    cdef void set_history(self, IdPointer tokens, Index length, bint bos) noexcept nogil
    cdef void advance(self, Id word, bint bos) noexcept nogil
    cdef void _find_groups(self) noexcept nogil
    cdef bint is_allowed(self, Id word) noexcept nogil
    cdef double compute_weight(self, double log_prob) noexcept nogil
    cdef Successor get_successor(self, int level, Index rank) noexcept nogil
    cdef Id _get_word(self, int level, Index rank) noexcept nogil
    cdef Successor _find_longest(self, Successor successor, int stop_level) noexcept nogil
    cdef bint is_selectable(self, Successor successor) noexcept nogil
    cdef double score_word(self, Id word, int stop_level) noexcept nogil
    cdef DoubleCursor get_cumulative(self, int level) noexcept nogil
    cdef double compute_total(self, double log_unit) noexcept nogil
    cdef void start_ranking(self, Candidates candidates) noexcept nogil
    cdef void _advance_head(self, int level) noexcept nogil
    cdef void _write_group(self, int level, float* row) noexcept nogil
    cdef Successor pop_best(self) noexcept nogil
    cdef DoubleCursor _get_table(self, int kind, int level, Index size, bint* is_new) noexcept nogil
