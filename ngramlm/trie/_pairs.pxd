from ngramlm.util.native cimport Bits, BitsPointer
from ngramlm.trie._search cimport MAX_ORDER, Search, Searches

cdef enum:
    NODE_BITS = 20

cdef struct Table:
    BitsPointer entries
    Bits size

cdef class PairIndex(Search):
    cdef Table tables[MAX_ORDER]
    cdef list buffers

    cdef void extend(self, int level, Searches* searches) noexcept nogil
