"""The column protocol, and multithreaded array operations."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ngramlm.storage import _arrays
from ngramlm.util import threads
from ngramlm.util.types import Array

# Elements per chunk: large enough to amortize Python's overhead, small enough to stay in cache.
CHUNK_SIZE = 1 << 16
LARGE_CHUNK_SIZE = 1 << 20  # A block of text has fewer tokens than this, unless it is one very long line.
MAX_INITIAL_CAPACITY = 1 << 24
_MAX_UINT32 = (1 << 32) - 1


class Column(Protocol):
    """An array, or a column on disk."""

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: slice | int, /) -> Array:
        """Reads a slice or one value. For fancy indexing, first take `column[:]`, which is a view if in memory."""


@runtime_checkable
class Searchable(Protocol):
    def searchsorted(self, value: int, /) -> int: ...


class LazyColumn:
    """A column whose values are computed when it is sliced."""

    def __init__(self, size: int, dtype: Any, compute: Callable[[slice], Array]) -> None:
        self._size, self.dtype, self._compute = size, np.dtype(dtype), compute

    @classmethod
    def from_constant(cls, size: int, dtype: Any, value: float) -> LazyColumn:
        return cls(size, dtype, lambda chunk: np.full(chunk.stop - chunk.start, value, dtype))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: slice | int) -> Array:
        assert isinstance(index, slice)
        start, stop, _ = index.indices(self._size)
        return self._compute(slice(start, max(start, stop))).astype(self.dtype, copy=False)


def get_chunk_size(width: int) -> int:
    """Returns the rows per chunk: `CHUNK_SIZE`, or fewer if `width` is above 5."""
    return max(1, 5 * CHUNK_SIZE // max(5, width))


def count_bytes(column: Column) -> int:
    return len(column) * column.dtype.itemsize


def iter_chunks(column: Column) -> Iterator[Array]:
    return (column[chunk] for chunk in threads.split_range(len(column), 4 * CHUNK_SIZE))


def find_min_or_zero(column: Column) -> float:
    """Returns the minimum of 0 and the column's values."""
    return min((chunk.min(initial=0) for chunk in iter_chunks(column)), default=0)


def find_max_or_zero(column: Column) -> float:
    """Returns the maximum of 0 and the column's values."""
    return max((chunk.max(initial=0) for chunk in iter_chunks(column)), default=0)


def is_sorted(column: Column) -> bool:
    """Returns whether the column is in non-decreasing order."""
    overlapping = (column[chunk.start : chunk.stop + 1] for chunk in threads.split_range(len(column), 4 * CHUNK_SIZE))
    return all((values[1:] >= values[:-1]).all() for values in overlapping)


def find_lower_bound(column: Column, value: int) -> int:
    """Returns the first index of a sorted column whose value is at least `value`."""
    if isinstance(column, np.ndarray):
        return int(column.searchsorted(column.dtype.type(value)))
    assert isinstance(column, Searchable)
    return column.searchsorted(value)


def choose_index_dtype(max_value: Any) -> type[np.integer[Any]]:
    """Returns the dtype for counts or node indexes: uint32 if it holds `max_value`, otherwise int64."""
    return np.uint32 if max_value <= _MAX_UINT32 else np.int64


def choose_signed_dtype(max_value: int) -> type[np.integer[Any]]:
    """Returns the dtype for node indexes with the sentinel -1: int32 if it holds `max_value`, otherwise int64."""
    return np.int32 if max_value <= _MAX_UINT32 // 2 else np.int64


def view_as_unsigned(nodes: Column) -> Column:
    """Returns non-negative node indexes in a dtype that the kernels accept."""
    if nodes.dtype != np.int32:
        return nodes
    return LazyColumn(len(nodes), np.uint32, lambda chunk: nodes[chunk].view(np.uint32))


def compute_offsets(sizes: Array) -> Array:
    """Returns the start offset of each group, followed by the total size."""
    offsets = np.zeros(len(sizes) + 1, choose_index_dtype(int(sizes.sum(dtype=np.int64))))
    np.cumsum(sizes, dtype=offsets.dtype, out=offsets[1:])
    return offsets


def gather(values: Array, indexes: Array, jobs: int = 1, out: Array | None = None) -> Array:
    """Returns `values[indexes]` for items of 4 or 8 bytes, without bounds checks."""
    gathered = np.empty(len(indexes), values.dtype) if out is None else out
    uint = f"u{values.itemsize}"
    chunks, source = threads.split_range(len(indexes), 4 * CHUNK_SIZE), values.view(uint)
    threads.map_parallel(lambda chunk: _arrays.gather(source, indexes[chunk], gathered[chunk].view(uint)), chunks, jobs)
    return gathered


def gather_ascending(read: Callable[[slice], Array], indexes: Array, out: Array) -> Array:
    """Gathers ascending `indexes` along the last axis into `out`, calling `read` on ranges of bounded length."""
    start, span = 0, 4 * get_chunk_size(math.prod(out.shape[:-1]))
    while start < len(indexes):
        stop = int(indexes.searchsorted(indexes[start] + span))
        window = read(slice(int(indexes[start]), int(indexes[stop - 1]) + 1))
        np.take(window, indexes[start:stop] - indexes[start], axis=-1, out=out[..., start:stop], mode="clip")
        start = stop
    return out


def scatter(values: Array, indexes: Array, jobs: int = 1) -> Array:
    """Returns the inverse of `gather`. `indexes` must be a permutation."""
    scattered, uint = np.empty_like(values), f"u{values.itemsize}"
    chunks, target = threads.split_range(len(indexes), 4 * CHUNK_SIZE), scattered.view(uint)
    threads.map_parallel(lambda chunk: _arrays.scatter(values[chunk].view(uint), indexes[chunk], target), chunks, jobs)
    return scattered


def count_keys(keys: Array, size: int) -> Array:
    """Returns the histogram of fewer than 2^32 keys in 0..size-1."""
    totals = np.zeros(size, np.uint32)
    _arrays.count_keys(keys, totals)
    return totals


def compute_key_offsets(keys: Array, size: int) -> Array:
    """Returns the start offset of each key value 0..size-1 in sorted order, followed by the key count."""
    offsets = np.zeros(size + 1, choose_index_dtype(len(keys)))
    _arrays.count_keys(keys, offsets[1:])
    _arrays.accumulate(offsets)
    return offsets


def compute_stable_positions(keys: Array, offsets: Array) -> Array:
    """Returns each key's position in a stable sort, given `compute_key_offsets`. May overwrite `keys`."""
    positions = keys if keys.dtype == offsets.dtype else np.empty(len(keys), offsets.dtype)
    _arrays.assign_positions(keys, offsets, positions)
    # The kernel advanced each offset to the next one's value, so shift them back.
    for chunk in reversed(threads.split_range(len(offsets) - 1, CHUNK_SIZE)):
        offsets[chunk.start + 1 : chunk.stop + 1] = offsets[chunk]
    offsets[0] = 0
    return positions


def sort_with_order(keys: Array) -> Array:
    """Sorts uint64 keys stably in place, and returns the permutation.

    `sort` is much faster than `argsort`, so each key's index is packed into its low bits if both fit in 64 bits.
    """
    index_bits, low = len(keys).bit_length(), keys.min(initial=np.iinfo(np.uint64).max)
    if int(keys.max(initial=low) - low) << index_bits >= 1 << 64:
        order = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    keys -= low
    keys <<= np.uint64(index_bits)
    keys |= np.arange(len(keys), dtype=np.uint64)
    keys.sort()
    order = keys.view(np.int64) & ((1 << index_bits) - 1)
    keys >>= np.uint64(index_bits)
    keys += low
    return order


def find_group(offsets: Column, item: int) -> int:
    """Returns the id of the group that contains `item`."""
    return find_lower_bound(offsets, item + 1) - 1


def compute_group_ids(offsets: Column, items: slice) -> Array:
    """Returns the group id of each item in a range."""
    groups = np.empty(items.stop - items.start, np.int64)
    if len(groups):
        first, last = find_group(offsets, items.start), find_group(offsets, items.stop - 1)
        for chunk in threads.split_range(last + 1 - first, LARGE_CHUNK_SIZE):  # Most of the groups may be empty.
            window = offsets[first + chunk.start : first + chunk.stop]
            start = max(int(window[0]), items.start)
            _arrays.fill_group_ids(window, start, first + chunk.start, groups[start - items.start :])
    return groups


def split_groups(offsets: Column, extra_bounds: Sequence[int] = (), step: int | None = None) -> list[slice]:
    """Splits the groups into ranges of about `step` items (default `CHUNK_SIZE`) and at most `2 * step` groups."""
    groups, step = len(offsets) - 1, step or CHUNK_SIZE
    split_points = (find_lower_bound(offsets, item) for item in range(step, int(offsets[-1]), step))
    bounds = sorted({0, groups, *extra_bounds, *split_points})
    return [
        slice(first, min(first + 2 * step, stop))
        for start, stop in itertools.pairwise(bounds)
        for first in range(start, stop, 2 * step)
    ]


def mask_smallest(columns: Sequence[Array], count: int) -> list[Array]:
    """Returns a mask per column that selects the `count` smallest of all values. Ties go to the earlier value.

    More than `count` values must not be NaN.
    """
    values = np.concatenate(columns)
    values.partition(count)
    cutoff = values[count]
    del values
    masks = [column < cutoff for column in columns]
    tie_count = count - sum(int(np.count_nonzero(mask)) for mask in masks)
    for mask, column in zip(masks, columns, strict=True):
        ties = np.flatnonzero(column == cutoff)[:tie_count]
        mask[ties] = True
        tie_count -= len(ties)
    return masks


def sum_groups(values: Array, groups: Array, size: int) -> Array:
    sums = np.zeros(size)
    _arrays.scatter_add(np.ascontiguousarray(values, np.float64), groups, sums)
    return sums


def log10(values: Array, out: Array | None = None) -> Array:
    """Returns log10 of float64 values as float32, bit-identical on every CPU. log10(0) is -inf."""
    logs = np.empty(len(values), np.float32) if out is None else out
    _arrays.log10(values, logs)
    return logs


def exp10(logs: Array) -> Array:
    """Returns powers of ten as float64, bit-identical on every CPU."""
    values = np.empty(len(logs))
    _arrays.exp10(np.ascontiguousarray(logs, np.float64), values)
    return values


class GrowableArray:
    """An append-only array. Unless `is_trusted`, `expected_size` may be corrupt, so the first allocation is capped."""

    def __init__(self, dtype: type[np.generic], expected_size: int, is_trusted: bool = False) -> None:
        self._expected_size = expected_size
        self._array = np.empty(expected_size if is_trusted else min(expected_size, MAX_INITIAL_CAPACITY), dtype)
        self._size = 0
        self._is_viewed = False

    def __len__(self) -> int:
        return self._size

    def extend(self, values: Array) -> None:
        end = self._size + len(values)
        if end > len(self._array):
            capacity = min(2 * end, self._expected_size) if end <= self._expected_size else 2 * end
            if self._is_viewed:  # Resizing in place would leave the views dangling.
                old, self._array, self._is_viewed = self._array, np.empty(capacity, self._array.dtype), False
                self._array[: self._size] = old[: self._size]
            else:
                self._array.resize(capacity, refcheck=False)
        self._array[self._size : end] = values
        self._size = end

    def get_view(self) -> Array:
        """Returns a view of the current values, which remains valid after `extend`."""
        self._is_viewed = True
        return self._array[: self._size]
