"""Array loops that NumPy lacks, or runs with the GIL held."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.util.native import (
    Bits,
    DoubleBuffer,
    Doubles,
    FloatBuffer,
    Index,
    IndexBuffer,
    ItemBuffer,
    Items,
    NaturalBuffer,
    Naturals,
    Real,
    Sizes,
    prefetch,
)


def gather(values: Items, indexes: Naturals, out: ItemBuffer) -> None:
    """Sets `out[i] = values[indexes[i]]`. Prefetching overlaps several times as many cache misses as `numpy.take`.

    values: (size,). indexes: (n,). out: (n,), output.
    """
    last: Index = indexes.shape[0] - 1
    i: Index
    with cython.nogil:
        for i in range(indexes.shape[0]):
            prefetch(cython.address(values[indexes[min(i + 320, last)]]))
            out[i] = values[indexes[i]]


def scatter(values: Items, indexes: Naturals, out: ItemBuffer) -> None:
    """Sets `out[indexes[i]] = values[i]`.

    values, indexes: (n,). out: (size,), output.
    """
    last: Index = indexes.shape[0] - 1
    i: Index
    with cython.nogil:
        for i in range(indexes.shape[0]):
            prefetch(cython.address(out[indexes[min(i + 128, last)]]))
            out[indexes[i]] = values[i]


def count_keys(keys: Naturals, totals: NaturalBuffer) -> None:
    """Increments `totals[key]` for each key.

    keys: (n,). totals: (size,), input and output.
    """
    i: Index
    with cython.nogil:
        for i in range(keys.shape[0]):
            prefetch(cython.address(totals[keys[min(i + 64, keys.shape[0] - 1)]]))
            totals[keys[i]] += 1


def accumulate(values: NaturalBuffer) -> None:
    """Computes the inclusive prefix sum in place.

    values: (n,), input and output.
    """
    total: Index = 0
    i: Index
    with cython.nogil:
        for i in range(values.shape[0]):
            total += values[i]
            values[i] = total


def assign_positions(keys: Naturals, cursors: NaturalBuffer, indexes: NaturalBuffer) -> None:
    """Assigns each key the position of its cursor and advances the cursor, as in a counting sort.

    keys: (n,). cursors: (size,), input and output. indexes: (n,), output, which may alias `keys`.
    """
    i: Index
    with cython.nogil:
        for i in range(keys.shape[0]):
            prefetch(cython.address(cursors[keys[min(i + 128, keys.shape[0] - 1)]]))
            key: Index = keys[i]
            indexes[i] = cursors[key]
            cursors[key] += 1


def fill_group_ids(offsets: Naturals, start: Index, first_group: Index, groups: IndexBuffer) -> None:
    """Computes the group id of each item from `start` on.

    offsets: (group_count,), the start of each group from `first_group` on. groups: (items,), output.
    """
    size: Index = groups.shape[0]
    i: Index
    with cython.nogil:
        for i in range(size):
            groups[i] = first_group
        for i in range(1, offsets.shape[0]):
            if 0 <= offsets[i] - start < size:
                groups[offsets[i] - start] = first_group + i
        group: Index = first_group
        for i in range(size):
            group = max(group, groups[i])
            groups[i] = group


def log10(values: Doubles, logs: FloatBuffer) -> None:
    """Computes log10 of values >= 0 with only + - * /, so that the result is bit-identical on every CPU.

    With x = m 2^e, m within a factor of sqrt 2 of 1, and s = (m - 1) / (m + 1):
    ln m = 2 (s + s^3/3 + s^5/5 + ...). Six terms leave a relative error below 1e-10.

    values: (n,). logs: (n,), output.
    """
    one: Bits = 0x3FF0000000000000
    sqrt_half: Bits = 0x3FE6A09E667F3BCD
    two_to_52: Bits = 0x4330000000000000
    bits: Bits = 0
    mantissa: Real = 0
    exponent: Real = 0
    minus_infinity: cython.float = float("-inf")
    i: Index
    with cython.nogil:
        for i in range(values.shape[0]):
            memcpy(cython.address(bits), cython.address(values[i]), 8)
            biased: Bits = (bits + (one - sqrt_half)) >> 52
            bits += one - (biased << 52)
            memcpy(cython.address(mantissa), cython.address(bits), 8)
            biased |= two_to_52
            memcpy(cython.address(exponent), cython.address(biased), 8)
            s: Real = (mantissa - 1) / (mantissa + 1)
            t: Real = s * s
            series: Real = 1 + t * (1.0 / 3 + t * (0.2 + t * (1.0 / 7 + t * (1.0 / 9 + t * (1.0 / 11)))))
            logs[i] = (exponent - 4503599627371519.0) * 0.30102999566398120 + s * series * 0.86858896380650366
        for i in range(values.shape[0]):
            logs[i] = minus_infinity if logs[i] < -307 else logs[i]


def exp10(logs: Doubles, values: DoubleBuffer) -> None:
    """Computes powers of ten, bit-identical on every CPU. Results of 1e-300 or less are flushed to 0.

    10^x = 2^n e^r with an integer n and |r| <= ln(2) / 2, where the Taylor series is accurate to 1e-15.

    logs: (size,). values: (size,), output.
    """
    rounding_bias: Real = 6755399441055744.0  # Adding 1.5 * 2^52 leaves the nearest integer in the low bits.
    bits: Bits = 0
    scale: Real = 0
    term: cython.int
    i: Index
    with cython.nogil:
        for i in range(logs.shape[0]):
            values[i] = min(max(logs[i], -301.0), 300.0)
        for i in range(logs.shape[0]):
            shifted: Real = values[i] * 3.32192809488736235 + rounding_bias
            r: Real = (values[i] - (shifted - rounding_bias) * 0.30102999566398120) * 2.30258509299404568
            series: Real = 1
            for term in range(12, 0, -1):
                series = 1 + series * (r * (1.0 / term))
            memcpy(cython.address(bits), cython.address(shifted), 8)
            bits = (bits + 1023) << 52
            memcpy(cython.address(scale), cython.address(bits), 8)
            values[i] = series * scale
        for i in range(logs.shape[0]):
            values[i] = values[i] if logs[i] > -300 else 0


def scatter_add(values: Doubles, indexes: Naturals, sums: DoubleBuffer) -> None:
    """Adds `values[i]` to `sums[indexes[i]]`, from left to right, so that rounding is deterministic.

    values, indexes: (n,). sums: (size,), input and output.
    """
    last: Index = values.shape[0] - 1
    i: Index
    with cython.nogil:
        for i in range(values.shape[0]):
            prefetch(cython.address(sums[indexes[min(i + 96, last)]]))
            sums[indexes[i]] += values[i]


def scatter_subtract(indexes: Naturals, counts: Sizes, spare: Index, totals: NaturalBuffer) -> None:
    """Subtracts `counts[i] - spare` from `totals[indexes[i]]` wherever that difference is positive.

    indexes, counts: (n,). totals: (size,), input and output.
    """
    selected = cython.declare(Index[1024])
    first: Index
    i: Index
    with cython.nogil:
        # Most counts are 1. Selecting first avoids a cache miss for each count that subtracts nothing.
        for first in range(0, counts.shape[0], 1024):
            selected_count: Index = 0
            for i in range(first, min(first + 1024, counts.shape[0])):
                selected[selected_count] = i
                selected_count += counts[i] > spare
            for i in range(selected_count):
                prefetch(cython.address(totals[indexes[selected[i]]]))
            for i in range(selected_count):
                totals[indexes[selected[i]]] -= counts[selected[i]] - spare
