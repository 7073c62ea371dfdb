"""Writes packed columns; `packing.PackedColumn` describes them."""

import cython
from cython.cimports.ngramlm.util.native import Bits, IdBuffer, Index, IndexBuffer, Indexes, Naturals


def measure_blocks(values: Naturals, slope: Index, widths: IndexBuffer, bases: IndexBuffer) -> None:
    """Computes the base of each block of 32 values and the bit width of its residuals.

    values: (n,). widths, bases: (ceil(n / 32),), output.
    """
    block: Index
    i: Index
    with cython.nogil:
        for block in range(widths.shape[0]):
            minimum: Index = values[32 * block]
            maximum: Index = minimum
            for i in range(min(32, values.shape[0] - 32 * block)):
                minimum = min(minimum, values[32 * block + i] - slope * i)
                maximum = max(maximum, values[32 * block + i] - slope * i)
            width: Index = 0
            while (maximum - minimum) >> width:
                width += 1
            widths[block] = width
            bases[block] = minimum


def pack_blocks(values: Naturals, slope: Index, widths: Indexes, bases: Indexes, data: IdBuffer) -> None:
    """Packs each block of 32 values into `width` 32-bit words.

    values: (n,). widths, bases: (ceil(n / 32),). data: at least (sum(widths) + 1,), output.
    """
    end: Index = 0
    block: Index
    i: Index
    with cython.nogil:
        for block in range(widths.shape[0]):
            width: Index = widths[block]
            pending: Bits = 0
            pending_bits: Index = 0
            for i in range(32):
                value: Bits = 0
                if 32 * block + i < values.shape[0]:
                    value = values[32 * block + i] - slope * i - bases[block]
                pending |= value << pending_bits
                if pending_bits + width >= 64:  # Only the widest values overflow `pending`.
                    data[end] = pending
                    end += 1
                    pending = value >> (32 - pending_bits)
                    pending_bits -= 32
                pending_bits += width
                data[end] = pending
                end += pending_bits >> 5
                pending >>= pending_bits & 32
                pending_bits &= 31
