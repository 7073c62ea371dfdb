from ngramlm.util.native cimport Bits, BytePointer, IdBuffer, Index, IndexBuffer

cdef Index scan(BytePointer text, Index size, Bits separators, IndexBuffer starts, IdBuffer lengths) noexcept nogil
