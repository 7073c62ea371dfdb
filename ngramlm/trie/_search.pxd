from ngramlm.util.native cimport Bits, BitsPointer, BytePointer, Id, IdPointer, Index, IndexPointer

cdef enum:
    MAX_ORDER = 32
    BATCH = 1064  # Interleaved searches. Power-of-two array sizes would conflict in the same cache sets.
    TILE = 1063  # Tokens scored together; their preceding context takes one more search.
    TAG_BITS = 16  # The width of a `Short`.

# One level's searches for a tile of `tokens`. A tagged node is `node << TAG_BITS | token position`. Each parent is the
# context of the token at its position. A search appends their n-gram to `found`, or else the parent to `failed`.
cdef struct Searches:
    IdPointer tokens
    IdPointer firsts  # By position, the first word of the parent.
    Index parent_count, found_count, failed_count
    Bits parents[BATCH]
    Bits found[BATCH]
    Bits failed[BATCH]
    Id ranks[BATCH]  # By position, state for the next level, like `hashes`. The initial rank is the token.
    Bits hashes[BATCH]

# For each level below the top, the node that ends at the latest token, or -1; and that node's first word.
cdef struct History:
    Index nodes[MAX_ORDER]
    Id words[MAX_ORDER]

ctypedef Searches* SearchesPointer
ctypedef History* HistoryPointer

cdef class Search:
    cdef readonly int order
    cdef readonly Index words
    cdef bint nested[MAX_ORDER]

    cdef void prefetch_ngrams(self, IdPointer tokens, Index count) noexcept nogil
    cdef void extend(self, int level, Searches* searches) noexcept nogil
    cdef void prefetch_values(self, int level, BitsPointer tagged, Index count) noexcept nogil
    cdef void add_backoffs(self, int level, BitsPointer tagged, Index count, double* sums) noexcept nogil
    cdef void read_log_probs(self, BytePointer levels, IndexPointer nodes, Index count, double* out) noexcept nogil
    cdef void extend_history(self, History* history, Id word, Index* nodes) noexcept nogil
    cdef double log_prob(self, int level, Index node) noexcept nogil
    cdef double backoff(self, int level, Index node) noexcept nogil
    cdef bint is_context(self, int level, Index node) noexcept nogil
