from ngramlm.util.native cimport (
    Bits, BitsPointer, BytePointer, Floats, Id, IdPointer, Ids, Index, IndexPointer
)
from ngramlm.trie._search cimport MAX_ORDER, History, Search, Searches

cdef enum:
    PREFETCH_DISTANCE = 64  # In insertions.

cdef struct Table:
    BytePointer buckets
    Bits size, bucket_bytes

ctypedef Table* TablePointer

cdef class ProbingSearch(Search):
    cdef Table tables[MAX_ORDER]
    cdef Ids file_ids
    cdef Floats unigram_log_probs, unigram_backoffs
    cdef list table_arrays  # Keeps the memory of `tables` alive.

    cdef void prefetch_ngrams(self, IdPointer tokens, Index count) noexcept nogil
    cdef void extend(self, int level, Searches* searches) noexcept nogil
    cdef void add_backoffs(self, int level, BitsPointer tagged, Index count, double* sums) noexcept nogil
    cdef void read_log_probs(self, BytePointer levels, IndexPointer nodes, Index count, double* out) noexcept nogil
    cdef void extend_history(self, History* history, Id word, Index* nodes) noexcept nogil
    cdef double log_prob(self, int level, Index node) noexcept nogil
    cdef double backoff(self, int level, Index node) noexcept nogil
    cdef bint is_context(self, int level, Index node) noexcept nogil
