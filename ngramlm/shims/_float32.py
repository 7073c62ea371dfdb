"""The float32 sums and decimals in the output of KenLM's `query`."""

import cython
from cython.cimports.ngramlm.util.native import DoubleBuffer, Doubles, FloatBuffer, Floats, Index, Indexes, Real

_POWERS_OF_TEN = cython.declare(Real[23])
_POWERS_OF_TEN[:] = [float(10**exponent) for exponent in range(23)]


def sum_ranges(values: Doubles, offsets: Indexes, sums: FloatBuffer) -> None:
    """Sums each range of `values` from left to right, rounding every term and partial sum to float32.

    values: (positions,). offsets: (ranges + 1,). sums: (ranges,), output.
    """
    i: Index
    position: Index
    with cython.nogil:
        for i in range(sums.shape[0]):
            total: cython.float = 0
            for position in range(offsets[i], offsets[i + 1]):
                total += cython.cast(cython.float, values[position])
            sums[i] = total


def find_shortest_decimals(values: Floats, decimals: DoubleBuffer) -> None:
    """Finds the decimal with the fewest significant digits that converts to each float32 value.

    A value that needs 9 digits, or whose magnitude is outside [1e-14, 1e6), is copied.

    values: (count,). decimals: (count,), output.
    """
    i: Index
    digit_count: Index
    with cython.nogil:
        for i in range(values.shape[0]):
            value: Real = values[i]
            magnitude: Real = abs(value)
            decimals[i] = value
            if not 1e-14 <= magnitude < 1e6:
                continue
            exponent: Index = (magnitude >= 1) - 1
            while exponent >= 0 and magnitude >= _POWERS_OF_TEN[exponent + 1]:
                exponent += 1
            while exponent < 0 and magnitude * _POWERS_OF_TEN[-exponent] < 1:
                exponent -= 1
            # A decimal with fewer than 6 digits equals the one with 6.
            for digit_count in range(8, 5, -1):
                scale: Real = _POWERS_OF_TEN[digit_count - 1 - exponent]
                # Adding 1.5 * 2^52 rounds to an integer, half to even.
                candidate: Real = ((value * scale + 6755399441055744.0) - 6755399441055744.0) / scale
                decimals[i] = candidate if cython.cast(cython.float, candidate) == values[i] else decimals[i]
