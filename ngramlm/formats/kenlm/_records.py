"""Reads and writes one field of bit-packed records, least significant bit first.

A field has at most 57 bits, and the buffer has 8 bytes of padding after the last record.
"""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.util.native import Bits, ByteBuffer, BytePointer, Bytes, Index, NaturalBuffer, Naturals


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _load_uint64(last_byte: BytePointer) -> Bits:
    """Loads the 8 bytes that end at `last_byte`. This lets the bounds-checked build detect overruns."""
    packed: Bits = 0
    memcpy(cython.address(packed), last_byte - 7, 8)
    return packed


def read_field(data: Bytes, first_bit: Index, record_bits: Index, bits: Index, values: NaturalBuffer) -> None:
    """Reads the field of width `bits` at offset `first_bit` of each record.

    data: (n_bytes,). values: (n_records,), output.
    """
    mask: Bits = ~(~cython.cast(Bits, 0) << bits)
    i: Index
    with cython.nogil:
        for i in range(values.shape[0]):
            bit: Index = first_bit + i * record_bits
            packed: Bits = _load_uint64(cython.address(data[(bit >> 3) + 7]))
            values[i] = (packed >> (bit & 7)) & mask


def write_field(data: ByteBuffer, first_bit: Index, record_bits: Index, bits: Index, values: Naturals) -> None:
    """Writes the low `bits` bits of each value at offset `first_bit` of its record.

    data: (n_bytes,), output, in which the field must be zero. values: (n_records,).
    """
    mask: Bits = ~(~cython.cast(Bits, 0) << bits)
    i: Index
    with cython.nogil:
        for i in range(values.shape[0]):
            bit: Index = first_bit + i * record_bits
            packed: Bits = _load_uint64(cython.address(data[(bit >> 3) + 7]))
            packed |= (values[i] & mask) << (bit & 7)
            memcpy(cython.address(data[bit >> 3]), cython.address(packed), 8)
