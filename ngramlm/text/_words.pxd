cimport cython

from ngramlm.util.native cimport Bits, BytePointer, Bytes, Id, IdPointer, Ids, Index, IndexPointer

cdef enum:
    BATCH_SIZE = 512

# The first 16 bytes of a word, padded with zeros. Nearly all words fit, and are compared without branches.
cdef struct Prefix:
    Bits low, high

ctypedef BytePointer* WordPointer

@cython.final
cdef class WordTable:
    cdef readonly object slots, offsets, text
    cdef readonly Index size
    cdef public bint stores_hashes
    cdef Ids bucket_view, offset_view
    cdef Bytes text_view

    cdef inline Index get_bucket(self, Bits hash_value) noexcept nogil
    cdef inline Index probe(self, BytePointer word, Index length, Index bucket) noexcept nogil
    cdef Id find_word(self, BytePointer word, Index length, Index readable_size) noexcept nogil
    cdef Id find_from_bucket(self, Index bucket, BytePointer word, Index length) noexcept nogil
    cdef void find_spans(
        self, BytePointer text, Index text_size, IndexPointer starts, IdPointer lengths, Index count, Id* ids
    ) noexcept nogil
    cdef void _find_batch(
        self, BytePointer text, Index text_size, IndexPointer starts, IdPointer lengths, Index count, Id* ids
    ) noexcept nogil
