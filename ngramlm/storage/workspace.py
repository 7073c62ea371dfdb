"""Stores and processes long columns in memory. `disk` has the workspace that uses temporary files."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np

from ngramlm.storage import _arrays, arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.util import progress, threads
from ngramlm.util.types import Array


class LookupTable(Protocol):
    """A table that is queried by index, and can be loaded one window at a time."""

    def __len__(self) -> int: ...

    def split_windows(self, memory: int) -> list[slice]:
        """Returns consecutive index ranges that each fit in `memory` bytes."""

    def load(self, window: slice) -> Callable[..., Array]:
        """Returns a lookup function of indexes relative to `window.start`, and of any extra columns."""


class FileSection(NamedTuple):
    """A byte range of a file. `write` writes exactly `size` bytes at the file's current position."""

    size: int
    write: Callable[[BinaryIO], Any]


class Workspace:
    """Runs column operations. A `work` function may run on a cluster, so its pickle must not include arrays."""

    is_on_disk = False
    memory = sys.maxsize  # The bytes that all running tasks may use together.

    def __init__(self, jobs: int = 1) -> None:
        self.jobs = self.max_jobs = jobs

    def with_jobs(self, jobs: int) -> Workspace:
        """Sets the thread count, up to `max_jobs`, for which the memory was budgeted."""
        self.jobs = min(jobs, self.max_jobs)
        return self

    def map[Item, Result](self, work: Callable[[Item], Result], chunks: Iterable[Item]) -> list[Result]:
        return threads.map_parallel(work, chunks, self.jobs)

    def build[Item](
        self, work: Callable[[Item], Sequence[Array]], chunks: Sequence[Item], *outputs: tuple[Any, int]
    ) -> list[Column]:
        """Concatenates the arrays that `work` returns for each chunk. Each output is a (dtype, maximum size) pair."""
        return self.collect(threads.imap_ordered(work, chunks, min(self.jobs, len(chunks))), *outputs)

    def collect(self, batches: Iterable[Sequence[Array]], *outputs: tuple[Any, int]) -> list[Column]:
        """Concatenates a stream of batches, each with one array per output. See `build`."""
        columns = [arrays.GrowableArray(*output, is_trusted=True) for output in outputs]
        for batch in batches:
            for column, array in zip(columns, batch, strict=True):
                column.extend(array)
        return [column.get_view() for column in columns]

    def store_array(self, array: Array) -> Column:
        return array

    def materialize(self, column: Column) -> Column:
        """Evaluates a lazy column and stores the result."""
        return self.concatenate(column)

    def concatenate(self, *columns: Column) -> Column:
        """Concatenates the columns, in the dtype of the first."""
        chunks = [(i, chunk) for i, column in enumerate(columns) for chunk in _split_rows(column)]
        size = sum(map(len, columns))
        return self.build(lambda task: [columns[task[0]][task[1]]], chunks, (columns[0].dtype, size))[0]

    def map_column(self, column: Column) -> Array:
        """Returns the column as a random-access array."""
        return column[:]

    def map_copy(self, column: Column) -> Array:
        """Returns a random-access array backed by small pages, so that a few lookups keep little of it resident."""
        return column[:]

    def unmap(self, array: Column) -> Column:
        """Returns a memory-mapped array as a column whose reads leave no resident pages."""
        return array

    def gather(self, values: Column, indexes: Column) -> Column:
        """Returns `values[indexes]`, possibly as a lazy column."""
        array = values[:]
        return LazyColumn(len(indexes), array.dtype, lambda chunk: arrays.gather(array, indexes[chunk]))

    def lookup_batched(self, table: LookupTable, dtype: Any, indexes: Column, *extra_columns: Column) -> Column:
        """Returns the table's value for each index."""
        lookup, queries, output = table.load(slice(0, len(table))), (indexes, *extra_columns), (dtype, len(indexes))
        return self.build(lambda chunk: [lookup(*(query[chunk] for query in queries))], _split_rows(indexes), output)[0]

    def sort_by_keys(self, keys: Column, *columns: Column) -> list[Column]:
        """Sorts rows stably by key, and returns the keys followed by the columns.

        If there are `columns`, the keys must be non-negative integers.
        """
        return list(sort_rows(keys[:], *(column[:] for column in columns)))

    def scatter_subtract(self, totals: Column, dtype: Any, indexes: Column, counts: Column, spare: int) -> Column:
        """Returns `totals` as `dtype`, with `counts[i] - spare` subtracted at each `indexes[i]`."""
        remainders = totals[:].astype(dtype)
        _arrays.scatter_subtract(indexes[:], counts[:], spare, remainders)
        return remainders

    def select(self, column: Column, mask: Column | None) -> Column:
        """Returns `column[mask]`, or the whole column if `mask` is None."""
        if mask is None:
            return column
        return self.build(lambda rows: [column[rows][mask[rows]]], _split_rows(column), (column.dtype, len(column)))[0]

    def compute_offsets(self, sizes: Column) -> Column:
        """Computes `arrays.compute_offsets` chunk by chunk."""
        chunks = _split_rows(sizes)
        bases = np.cumsum([0, *self.map(lambda chunk: int(sizes[chunk].sum(dtype=np.int64)), chunks)]).tolist()

        def accumulate_chunk(task: tuple[slice, int]) -> list[Array]:
            return [np.cumsum(np.append(np.int64(task[1]), sizes[task[0]][:-1]), dtype=np.int64)]

        # The final empty chunk appends the last offset, which is the total.
        tasks = [*zip(chunks, bases, strict=False), (slice(0), bases[-1])]
        return self.build(accumulate_chunk, tasks, (arrays.choose_index_dtype(bases[-1]), len(sizes) + 1))[0]

    @contextmanager
    def open_write_session(self) -> Iterator[None]:
        """Wraps the writing of one file, so that a cluster workspace can reconnect for it."""
        yield

    def write[Item](self, file: BinaryIO, work: Callable[[Item], Array], chunks: Sequence[Item], label: str) -> None:
        """Writes the bytes that `work` returns for each chunk."""
        for data in progress.track(threads.imap_ordered(work, chunks, min(self.jobs, len(chunks))), label, "B", len):
            file.write(data.data)

    def write_sections(self, file: BinaryIO, sections: Sequence[FileSection]) -> list[Any]:
        """Writes the sections consecutively, and returns the result of each `write`."""
        return [section.write(file) for section in sections]


def sort_rows(keys: Array, *columns: Array) -> list[Array]:
    if not columns:
        return [np.sort(keys)]
    order = arrays.sort_with_order(keys := keys.astype(np.uint64))
    return [keys, *(arrays.gather(column, order) for column in columns)]


def _split_rows(column: Column) -> list[slice]:
    return threads.split_range(len(column), arrays.CHUNK_SIZE)
