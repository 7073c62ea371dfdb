"""A workspace that stores columns in temporary files, and bounds the memory of each task.

A lookup by index would need random access. So the column is split into *windows* that each fit in memory, and the
indexes into *blocks*. Each block is *partitioned*: stably sorted by the window of each index. One task then loads a
window, and processes that window's *segment* of every block. Sorting partitions rows by key range in the same way.
"""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ngramlm.io import temp_files
from ngramlm.io.mapping import find_mapping
from ngramlm.storage import _arrays, arrays, disk_columns
from ngramlm.storage.arrays import Column
from ngramlm.storage.disk_columns import (
    Appender,
    DiskColumn,
    Extent,
    TemporaryFile,
    UnmappedColumn,
    spill_array,
    spill_chunks,
)
from ngramlm.storage.workspace import LookupTable, Workspace, sort_rows
from ngramlm.util import threads
from ngramlm.util.types import Array, Path

_CHUNKS_PER_TASK = 16
_PARTITION_BYTES = 64  # Per index, while a block is being partitioned.
_WINDOW_FRACTION = 0.7  # The rest of the memory holds the queries and the results.
_SAMPLES_PER_RANGE = 64

type _WindowTask = tuple[slice, list[slice]]  # A window and its segments.


class DiskWorkspace(Workspace):
    is_on_disk = True
    is_local = True
    directory_mode = 0o700

    def __init__(self, temp_dir: Path | None, jobs: int) -> None:
        super().__init__(jobs)
        self.temp_dir = temp_dir
        self.memory = 0  # Set once the vocabulary size is known.
        self._files: weakref.WeakValueDictionary[str, TemporaryFile] = weakref.WeakValueDictionary()
        self._discard: Callable[[str], None] = disk_columns.delete_files
        self._remove_directory: Callable[[], object] = lambda: None

    @cached_property
    def directory(self) -> str:
        """The directory of the temporary files. It is created on first use, and removed with the workspace."""
        with temp_files.wrap_errors(self.temp_dir):
            parent = os.path.abspath(self.temp_dir or tempfile.gettempdir())
            directory = temp_files.register(os.path.join(parent, f"ngramlm-{os.urandom(6).hex()}"))
            self._remove_directory = weakref.finalize(self, temp_files.remove, directory)
            os.mkdir(directory, 0o700)
            os.chmod(directory, self.directory_mode)
        return directory

    def disconnect(self) -> None:
        """Releases any remote workers. The columns remain readable."""

    def close(self) -> None:
        self._remove_directory()

    def run[Item, Result](
        self, work: Callable[[Item], Result], items: Iterable[Item], max_concurrency: int
    ) -> list[Result]:
        """Runs one task per item. One machine's memory budget allows `max_concurrency` concurrent tasks."""
        return threads.map_parallel(work, items, max_concurrency)

    def make_column(self, extents: Sequence[Extent], dtype: Any) -> DiskColumn:
        """Returns a column that owns the files of `extents`. They are deleted when no column references them."""
        files = [
            self._files.get(path) or self._files.setdefault(path, TemporaryFile(path, self._discard))
            for path in {extent.path for extent in extents}
        ]
        return DiskColumn(extents, dtype, files)

    def join_extents(self, extents_by_task: Iterable[Sequence[Extent]], dtype: Any) -> DiskColumn:
        """Returns a column that concatenates the extents of several tasks."""
        return self.make_column([*extents for extents in extents_by_task], dtype)

    def store_array(self, array: Array) -> DiskColumn:
        return self.make_column(spill_array(self.directory, array), array.dtype)

    def map[Item, Result](self, work: Callable[[Item], Result], chunks: Iterable[Item]) -> list[Result]:
        results = self.run(lambda batch: [work(chunk) for chunk in batch], _batch_chunks(list(chunks)), self.jobs)
        return [*batch for batch in results]

    def build[Item](
        self, work: Callable[[Item], Sequence[Array]], chunks: Sequence[Item], *outputs: tuple[Any, int]
    ) -> list[Column]:
        directory, count, tasks = self.directory, len(outputs), _batch_chunks(chunks)
        results = self.run(lambda batch: _spill_columns(directory, map(work, batch), count), tasks, self.jobs)
        return self._join_columns(results, [dtype for dtype, _ in outputs])

    def collect(self, batches: Iterable[Sequence[Array]], *outputs: tuple[Any, int]) -> list[Column]:
        extents = _spill_columns(self.directory, batches, len(outputs))
        return self._join_columns([extents], [dtype for dtype, _ in outputs])

    def map_column(self, column: Column) -> Array:
        return column.array if isinstance(column, UnmappedColumn) else self.map_copy(column)

    def map_copy(self, column: Column) -> Array:
        return column.map_copy(self.directory) if isinstance(column, DiskColumn) else column[:]

    def unmap(self, array: Column) -> Column:
        mapping = find_mapping(array)
        return array if mapping is None else UnmappedColumn(array[:], mapping)

    def gather(self, values: Column, indexes: Column) -> Column:
        if self._fits_in_memory(_ColumnTable(values)):
            return super().gather(values, indexes)
        return self.lookup_batched(_ColumnTable(values), values.dtype, indexes)

    def lookup_batched(self, table: LookupTable, dtype: Any, indexes: Column, *extra_columns: Column) -> Column:
        """Partitions the indexes by window, looks up each window, and restores the original order."""
        if self._fits_in_memory(table):
            return super().lookup_batched(table, dtype, indexes, *extra_columns)
        windows = table.split_windows(self._window_bytes) or [slice(0, 0)]
        starts = _get_split_points(windows)
        blocks, bounds, partitioned = self._partition(starts, indexes, *extra_columns)
        lookup = partial(_lookup_window, self.directory, table, partitioned)
        results = self.run(lookup, [(window, _get_segments(bounds, i)) for i, window in enumerate(windows)], 1)
        del lookup, partitioned
        values = self.join_extents(results, dtype)  # Owns the result files until they have been reassembled.
        tasks = [(block, [extents[i] for extents in results]) for i, block in enumerate(blocks)]
        reassemble = partial(_reassemble_block, self.directory, indexes, starts, values.dtype)
        return self.join_extents(self.run(reassemble, tasks, self.jobs), dtype)

    def scatter_subtract(self, totals: Column, dtype: Any, indexes: Column, counts: Column, spare: int) -> Column:
        window_size = self._window_bytes // (np.dtype(dtype).itemsize + totals.dtype.itemsize)
        windows = threads.split_range(len(totals), max(1, window_size))
        if len(windows) <= 1:  # A single window needs no partitioning.
            tasks = [(window, threads.split_range(len(indexes), 4 * arrays.CHUNK_SIZE)) for window in windows]
        else:
            _, bounds, (indexes, counts) = self._partition(_get_split_points(windows), indexes, counts)
            tasks = [(window, _get_segments(bounds, i)) for i, window in enumerate(windows)]
        results = self.run(partial(_subtract_window, self.directory, totals, dtype, indexes, counts, spare), tasks, 1)
        return self.join_extents(results, dtype)

    def sort_by_keys(self, keys: Column, *columns: Column) -> list[Column]:
        """Sorts externally with sample sort: sampled keys define ranges that each fit in memory."""
        if arrays.is_sorted(keys):
            return [keys, *columns]
        max_rows = min(self._block_size // (1 + len(columns) // 2), 16 * arrays.CHUNK_SIZE)  # Small sorts fit in cache.
        sample_size = len(keys) * _SAMPLES_PER_RANGE // max(max_rows, 1)
        starts = np.unique(np.sort(_sample_values(keys, sample_size))[::_SAMPLES_PER_RANGE])
        _, bounds, partitioned = self._partition(starts, keys, *columns)
        ranges = [partial(_get_segments, bounds, i) for i in range(len(starts) + 1)]
        results = self.run(partial(_sort_range, self.directory, partitioned), ranges, self.jobs)
        return self._join_columns(results, [column.dtype for column in partitioned])

    @property
    def _window_bytes(self) -> int:
        return int(_WINDOW_FRACTION * self.memory)

    @property
    def _block_size(self) -> int:
        return max(1, self.memory // (_PARTITION_BYTES * self.jobs))

    def _fits_in_memory(self, table: LookupTable) -> bool:
        return self.is_local and len(table.split_windows(self._window_bytes)) <= 1

    def _join_columns(self, results: Sequence[list[list[Extent]]], dtypes: Sequence[Any]) -> list[Column]:
        """Returns one column per dtype. `results[task][i]` holds the extents that a task wrote for column i."""
        return [self.join_extents((result[i] for result in results), dtype) for i, dtype in enumerate(dtypes)]

    def _partition(self, starts: Array, *columns: Column) -> tuple[list[slice], list[Array], list[Column]]:
        """Partitions rows by the window of the first column. `starts` omits the start of the first window.

        Returns the blocks, the segment offsets of each block, and the partitioned columns.
        """
        blocks = threads.split_range(len(columns[0]), self._block_size)
        results = self.run(partial(_partition_block, self.directory, columns, starts), blocks, self.jobs)
        partitioned = self._join_columns([extents for _, extents in results], [column.dtype for column in columns])
        return blocks, [bounds for bounds, _ in results], partitioned


class _ColumnTable:
    """Adapts a column to `LookupTable`."""

    def __init__(self, values: Column) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def split_windows(self, memory: int) -> list[slice]:
        return threads.split_range(len(self), max(1, memory // self.values.dtype.itemsize))

    def load(self, window: slice) -> Callable[..., Array]:
        return partial(arrays.gather, self.values[window])


def _batch_chunks[Item](chunks: Sequence[Item]) -> list[Sequence[Item]]:
    """Groups chunks into batches, to amortize the overhead of a task."""
    return [chunks[task] for task in threads.split_range(len(chunks), _CHUNKS_PER_TASK)]


def _get_segments(bounds: list[Array], window: int) -> list[slice]:
    """Returns, for each block, the rows of a partitioned column that belong to `window`."""
    return [slice(*block[window : window + 2].tolist()) for block in bounds]


def _spill_columns(directory: str, batches: Iterable[Sequence[Array]], column_count: int) -> list[list[Extent]]:
    appenders = [Appender(directory) for _ in range(column_count)]
    for batch in batches:
        for appender, array in zip(appenders, batch, strict=True):
            appender.append(array)
    return [appender.extents for appender in appenders]


def _get_split_points(windows: list[slice]) -> Array:
    return np.array([window.start for window in windows[1:]], np.int64)


def _sort_by_window(indexes: Array, starts: Array) -> tuple[Array, Array]:
    """Returns each index's position in a stable sort by window, and the offset of each window in that order."""
    windows = starts.astype(indexes.dtype).searchsorted(indexes, "right")
    bounds = arrays.compute_key_offsets(windows, len(starts) + 1)
    return arrays.compute_stable_positions(windows, bounds), bounds.astype(np.int64)


def _partition_block(
    directory: str, columns: Sequence[Column], starts: Array, block: slice
) -> tuple[Array, list[list[Extent]]]:
    positions, bounds = _sort_by_window(columns[0][block], starts)
    extents = [spill_array(directory, arrays.scatter(column[block], positions)) for column in columns]
    return bounds + block.start, extents


def _rebase_indexes(indexes: Array, window: slice) -> Array:
    """Returns the indexes relative to `window.start`."""
    return indexes - indexes.dtype.type(window.start) if window.start else indexes


def _lookup_window(directory: str, table: LookupTable, partitioned: list[Column], task: _WindowTask) -> list[Extent]:
    """Looks up the indexes of one window, and writes one extent per block."""
    (window, segments), (indexes, *extra) = task, partitioned
    lookup = table.load(window)
    results = (lookup(_rebase_indexes(indexes[rows], window), *(column[rows] for column in extra)) for rows in segments)
    return spill_chunks(directory, results)


def _reassemble_block(
    directory: str, indexes: Column, starts: Array, dtype: Any, task: tuple[slice, list[Extent]]
) -> list[Extent]:
    """Reorders one block's results from all windows into the order of its indexes."""
    block, extents = task
    positions, _ = _sort_by_window(indexes[block], starts)
    return spill_array(directory, arrays.gather(DiskColumn(extents, dtype)[:], positions))


def _sample_values(column: Column, size: int) -> Array:
    """Samples values at random indexes, since a fixed stride could alias with sorted runs."""
    indexes = np.sort(np.random.default_rng(0).integers(len(column), size=size))
    return arrays.gather_ascending(column.__getitem__, indexes, np.empty(size, column.dtype))


def _sort_range(
    directory: str, partitioned: list[Column], get_segments: Callable[[], list[slice]]
) -> list[list[Extent]]:
    segments = get_segments()
    columns = sort_rows(*(np.concatenate([column[rows] for rows in segments]) for column in partitioned))
    return [spill_array(directory, column) for column in columns]


def _subtract_window(
    directory: str, totals: Column, dtype: Any, indexes: Column, counts: Column, spare: int, task: _WindowTask
) -> list[Extent]:
    window, segments = task
    remainders = totals[window].astype(dtype, copy=False)
    for segment in segments:
        _arrays.scatter_subtract(_rebase_indexes(indexes[segment], window), counts[segment], spare, remainders)
    return spill_array(directory, remainders)
