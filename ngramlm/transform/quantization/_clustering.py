"""One-dimensional k-means over sorted values, represented by prefix sums."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.util.native import (
    DoubleBuffer,
    DoubleCursor,
    DoublePointer,
    Doubles,
    Flag,
    FloatBuffer,
    Floats,
    Id,
    IdBuffer,
    Index,
    IndexBuffer,
    Indexes,
    Real,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_cost(costs: DoublePointer, weights: DoublePointer, sums: DoublePointer, start: Index, end: Index) -> Real:
    """Returns the minimum cost up to `start` plus the squared error of the cell [start, end), less a constant.

    `costs`, `weights` and `sums` each have shape (value_count + 1,), as in `partition_with_penalty`.
    """
    total: Real = sums[end] - sums[start]
    return costs[start] - total * total / (weights[end] - weights[start])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _round_value(value: cython.float, dropped_bits: Id) -> cython.float:
    """Rounds to the midpoint of the range that the low `dropped_bits` span. Monotonic and idempotent."""
    bits: Id = 0
    memcpy(cython.address(bits), cython.address(value), 4)
    bits = bits >> dropped_bits << dropped_bits | (1 << dropped_bits) >> 1
    memcpy(cython.address(value), cython.address(bits), 4)
    return value


def merge_histogram(values: Floats, counts: Indexes, samples: Floats, dropped_bits: Id) -> tuple[Any, Any]:
    """Adds `samples` to a histogram, rounding both by `dropped_bits`. Returns the new values and counts.

    Args:
        values: (value_count,) The histogram's distinct values, ascending.
        counts: (value_count,) Their frequencies.
        samples: (sample_count,) Ascending.
    """
    capacity: Index = values.shape[0] + samples.shape[0]
    merged = np.empty(capacity, np.float32), np.empty(capacity, np.int64)
    merged_values: FloatBuffer = merged[0]
    merged_counts: IndexBuffer = merged[1]
    size: Index = 0
    old: Index = 0
    new: Index = 0
    with cython.nogil:
        while old < values.shape[0] or new < samples.shape[0]:
            is_old_first: Flag = new == samples.shape[0] or (old < values.shape[0] and values[old] <= samples[new])
            value: cython.float = _round_value(values[old] if is_old_first else samples[new], dropped_bits)
            count: Index = counts[old] if is_old_first else 1
            old += is_old_first
            new += not is_old_first
            while old < values.shape[0] and _round_value(values[old], dropped_bits) == value:
                count += counts[old]
                old += 1
            while new < samples.shape[0] and _round_value(samples[new], dropped_bits) == value:
                count += 1
                new += 1
            merged_values[size] = value
            merged_counts[size] = count
            size += 1
    return merged[0][:size], merged[1][:size]


def compute_errors(values: Floats, weights: Doubles, bounds: Indexes, centroids: Doubles, errors: DoubleBuffer) -> None:
    """Computes the weighted squared error of each cell about its centroid.

    Args:
        values: (value_count,) Ascending.
        weights: (value_count + 1,) Prefix sums of the frequencies.
        bounds: (cell_count + 1,) Cell boundaries, as indexes into `values`.
        centroids: (cell_count,)
        errors: (cell_count,) Output.
    """
    cell: Index
    i: Index
    with cython.nogil:
        for cell in range(errors.shape[0]):
            error: Real = 0
            for i in range(bounds[cell], bounds[cell + 1]):
                error += (values[i] - centroids[cell]) * (values[i] - centroids[cell]) * (weights[i + 1] - weights[i])
            errors[cell] = error


def partition_with_penalty(weights: Doubles, sums: Doubles, penalty: Real) -> list[int]:
    """Returns the cell boundaries that minimize the squared error plus `penalty` per cell.

    If a later start has a lower cost than an earlier one for some end, it does for all later ends. So the candidate
    starts form a monotonic queue, and binary search finds the first end for which each is optimal.

    Args:
        weights: (value_count + 1,) Prefix sums of the frequencies.
        sums: (value_count + 1,) Prefix sums of frequency times value.
    """
    size: Index = weights.shape[0] - 1
    cost_buffer: DoubleBuffer = np.zeros(size + 1)
    previous: IndexBuffer = np.zeros(size + 1, np.int64)
    starts: IndexBuffer = np.zeros(size + 1, np.int64)
    first_ends: IndexBuffer = np.ones(size + 1, np.int64)
    costs: DoubleCursor = cython.address(cost_buffer[0])
    weight: DoublePointer = cython.address(weights[0])
    total: DoublePointer = cython.address(sums[0])
    head: Index = 0
    tail: Index = 0
    end: Index
    with cython.nogil:
        for end in range(1, size + 1):
            while head < tail and first_ends[head + 1] <= end:
                head += 1
            previous[end] = starts[head]
            costs[end] = _get_cost(costs, weight, total, starts[head], end) + penalty
            while tail > head and _get_cost(costs, weight, total, end, first_ends[tail]) <= _get_cost(
                costs, weight, total, starts[tail], first_ends[tail]
            ):
                tail -= 1
            low: Index = max(first_ends[tail], end + 1)
            high: Index = size + 1
            while low < high:
                mid: Index = (low + high) >> 1
                if _get_cost(costs, weight, total, end, mid) <= _get_cost(costs, weight, total, starts[tail], mid):
                    high = mid
                else:
                    low = mid + 1
            if low <= size:
                tail += 1
                starts[tail] = end
                first_ends[tail] = low
    bounds = [size]
    while bounds[len(bounds) - 1]:
        bounds.append(previous[bounds[len(bounds) - 1]])
    return bounds[::-1]


def run_lloyd(values: Floats, weights: Doubles, sums: Doubles, bounds: IndexBuffer) -> None:
    """Moves each boundary to the midpoint of the adjacent cells' means, until convergence.

    Every move reduces the error, so the loop terminates; the iteration limit only guards against rounding.

    Args:
        values: (value_count,) Ascending.
        weights: (value_count + 1,) Prefix sums of the frequencies.
        sums: (value_count + 1,) Prefix sums of frequency times value.
        bounds: (cell_count + 1,) Input and output: cell boundaries, as indexes into `values`.
    """
    has_moved: Flag = True
    cell: Index
    with cython.nogil:
        for _ in range(100000):
            if not has_moved:
                break
            has_moved = False
            for cell in range(1, bounds.shape[0] - 1):
                start: Index = bounds[cell - 1]
                i: Index = bounds[cell]
                end: Index = bounds[cell + 1]
                left: Real = (sums[i] - sums[start]) / (weights[i] - weights[start])
                right: Real = (sums[end] - sums[i]) / (weights[end] - weights[i])
                while i - 1 > start and values[i - 1] > (left + right) / 2:
                    i -= 1
                while i + 1 < end and values[i] < (left + right) / 2:
                    i += 1
                has_moved |= i != bounds[cell]
                bounds[cell] = i


def assign_codes(values: Floats, edges: Floats, codes: IdBuffer) -> None:
    """Finds, for each value, the last cell whose edge is at most the value, or cell 0 if there is none.

    Args:
        values: (value_count,)
        edges: (cell_count,) Each cell's minimum value, ascending.
        codes: (value_count,) Output: cell indexes.
    """
    first: Index
    i: Index
    with cython.nogil:
        for first in range(0, values.shape[0], 256):
            last: Index = min(first + 256, values.shape[0])
            for i in range(first, last):
                codes[i] = 0
            size: Id = edges.shape[0]
            while size > 1:
                for i in range(first, last):
                    codes[i] += (size >> 1) * (edges[codes[i] + (size >> 1)] <= values[i])
                size -= size >> 1
