cimport cython

from ngramlm.util.native cimport (
    Bits, BitsPointer, Byte, BytePointer, FloatPointer, Id, IdPointer, Index, IndexPointer
)
from ngramlm.trie._search cimport MAX_ORDER, History, Search, Searches

# `packing.PackedColumn` describes the encodings. An unpacked array has width 32 or 64 and no blocks.
cdef struct Column:
    BytePointer data
    Index size
    Index width
    Bits last_bit
    BytePointer blocks
    bint has_wide_blocks
    Index slope
    FloatPointer codebook
    Bits last_code

cdef struct Range:
    Index first, size

cdef struct Level:
    Column keys, children, log_probs, backoffs
    bint ranked

ctypedef char Unpacked
ctypedef long Mixed
ctypedef fused Encoding:
    Unpacked
    Mixed

ctypedef Column* ColumnPointer

cdef class TrieSearch(Search):
    cdef Level levels[MAX_ORDER]
    cdef readonly Search index
    cdef list buffers

    cdef Column _wrap_column(self, object column)
    cdef BytePointer _retain_buffer(self, object array)
    @cython.final
    cdef Range children(self, int level, Index node) noexcept nogil
    @cython.final
    cdef Index find_child(self, int level, Range siblings, Id word, Index suffix_rank) noexcept nogil
    cdef Id key(self, int level, Index node) noexcept nogil
    cdef void _bisect_all(self, int level, Searches* searches, IdPointer keys, IdPointer limits) noexcept nogil
    cdef void extend(self, int level, Searches* searches) noexcept nogil
    cdef void prefetch_values(self, int level, BitsPointer tagged, Index count) noexcept nogil
    cdef void add_backoffs(self, int level, BitsPointer tagged, Index count, double* sums) noexcept nogil
    cdef void read_log_probs(self, BytePointer levels, IndexPointer nodes, Index count, double* out) noexcept nogil
    cdef void extend_history(self, History* history, Id word, Index* nodes) noexcept nogil
    cdef double log_prob(self, int level, Index node) noexcept nogil
    cdef double backoff(self, int level, Index node) noexcept nogil
    cdef bint is_context(self, int level, Index node) noexcept nogil
