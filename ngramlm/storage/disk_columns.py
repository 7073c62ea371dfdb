"""Columns in temporary files.

They use read and write calls, and are memory-mapped only for searching: mapped pages count toward RSS, and a full
disk would raise SIGBUS instead of an error.
"""

import bisect
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ngramlm.io import mapping, temp_files
from ngramlm.storage import arrays
from ngramlm.util import threads
from ngramlm.util.types import Array

_INDEX_STEP = 4096
_SMALL_PAGE = 1 << 15  # Linux sizes page cache folios by the writes, and one access maps a whole folio.


class Extent(NamedTuple):
    """`size` values at byte `offset` of a file. Reading adds `base` to each value."""

    path: str
    offset: int
    size: int
    dtype: str
    base: int = 0

    @property
    def end(self) -> int:
        return self.offset + self.size * np.dtype(self.dtype).itemsize


class TemporaryFile:
    """A file that is deleted when the last column that uses it is gone."""

    def __init__(self, path: str, discard: Callable[[str], None]) -> None:
        self.path, self._discard = path, discard
        self._owner_pid = os.getpid()  # A forked child must not delete its parent's files.

    def __del__(self) -> None:
        if self._owner_pid == os.getpid():
            self._discard(self.path)


def delete_files(*paths: str) -> None:
    for path in paths:
        with suppress(OSError):
            os.unlink(path)


class Appender:
    """Appends arrays to a uniquely named file, so that two attempts of one task never conflict."""

    def __init__(self, directory: str) -> None:
        self.path = os.path.join(directory, os.urandom(12).hex())
        self.extents: list[Extent] = []
        self._end = 0

    def append(self, array: Array) -> None:
        """Appends `array`. Non-negative integers are stored in the narrowest dtype that holds them."""
        if array.dtype.kind in "iu" and array.itemsize > 1 and len(array) and array.min() >= 0:
            array = array.astype(np.min_scalar_type(array.max()), copy=False)
        with _wrap_errors(self.path), open(self.path, "ab") as file:
            if not self.extents:
                # Cluster workers may run as other users. The directory's mode keeps the file name secret.
                os.chmod(self.path, 0o644)
            file.write(np.ascontiguousarray(array).data)
        self.extents.append(Extent(self.path, self._end, len(array), array.dtype.str))
        self._end += array.nbytes


def spill_chunks(directory: str, chunks: Iterable[Array]) -> list[Extent]:
    appender = Appender(directory)
    for chunk in chunks:
        appender.append(chunk)
    return appender.extents


def spill_array(directory: str, array: Array) -> list[Extent]:
    return spill_chunks(directory, arrays.iter_chunks(array))


class DiskColumn:
    """A concatenation of extents. An unpickled copy does not own the files."""

    def __init__(self, extents: Sequence[Extent], dtype: Any, files: Iterable[TemporaryFile] = ()) -> None:
        self.extents = _merge_extents(extents)
        self.dtype = np.dtype(dtype)
        self._files = list(files)
        self._starts = [0, *itertools.accumulate(extent.size for extent in self.extents)]

    def __reduce__(self) -> tuple[Any, ...]:
        return DiskColumn, (self.extents, self.dtype)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: slice | int) -> Any:
        if not isinstance(index, slice):
            return self[index % len(self) : index % len(self) + 1][0]
        start, stop, _ = index.indices(len(self))
        values = np.empty(max(stop - start, 0), self.dtype)
        i = bisect.bisect(self._starts, start) - 1
        while i < len(self.extents) and self._starts[i] < stop:
            extent, first = self.extents[i], max(start, self._starts[i])
            target = values[first - start : self._starts[i + 1] - start]
            stored = target if extent.dtype == self.dtype else np.empty(len(target), extent.dtype)
            self._read(extent.path, extent.offset + (first - self._starts[i]) * stored.itemsize, stored)
            if stored is not target:
                target[:] = stored
            if extent.base:
                target += extent.base
            i += 1
        return values

    def _read(self, path: str, offset: int, out: Array) -> None:
        with _wrap_errors(path), open(path, "rb") as file:
            file.seek(offset)
            if file.readinto(out.data) != out.nbytes:
                raise OSError(f"the file is truncated: expected {out.nbytes} bytes at offset {offset}")

    def map_copy(self, directory: str) -> Array:
        """Returns a memory-mapped copy in an anonymous file, which is deleted with the array."""
        with temp_files.wrap_errors(os.path.dirname(directory)), tempfile.TemporaryFile(dir=directory) as file:
            for chunk in arrays.iter_chunks(self):
                data = chunk.view(np.uint8).data
                file.writelines(data[page] for page in threads.split_range(len(data), _SMALL_PAGE))
            file.write(bytes(8))  # An empty file cannot be mapped.
            file.flush()
            content = mapping.MappedFile.from_descriptor(file.fileno(), "a temporary file", None)
        return np.frombuffer(content, self.dtype, len(self))

    def searchsorted(self, value: int) -> int:
        """Returns the lower bound of `value`. With the sparse index, this reads only `_INDEX_STEP` values."""
        start = max(arrays.find_lower_bound(self._sparse_index, value) - 1, 0) * _INDEX_STEP
        return start + arrays.find_lower_bound(self[start : start + _INDEX_STEP], value)

    @cached_property
    def _sparse_index(self) -> Array:
        """Every `_INDEX_STEP`-th value."""
        chunks = threads.split_range(len(self), 64 * _INDEX_STEP)
        return np.concatenate([self[:0], *(self[chunk][::_INDEX_STEP].copy() for chunk in chunks)])


class UnmappedColumn(DiskColumn):
    """An array in a memory-mapped file, accessed with read calls instead of the mapping."""

    def __init__(self, array: Array, content: mapping.MappedFile) -> None:
        super().__init__([Extent(content.name, content.get_offset(array), len(array), array.dtype.str)], array.dtype)
        self.array, self._content = array, content

    def _read(self, path: str, offset: int, out: Array) -> None:
        self._content.read_into(out, offset)


def _merge_extents(extents: Iterable[Extent]) -> list[Extent]:
    """Drops empty extents, and merges contiguous ones."""
    merged: list[Extent] = []
    for extent in extents:
        if merged and extent == merged[-1]._replace(offset=merged[-1].end, size=extent.size):
            merged[-1] = merged[-1]._replace(size=merged[-1].size + extent.size)
        elif extent.size:
            merged.append(extent)
    return merged


def _wrap_errors(path: str) -> AbstractContextManager[None]:
    """Wraps I/O errors. They name `temp_dir`, since the job's subdirectory is removed on exit."""
    return temp_files.wrap_errors(os.path.dirname(os.path.dirname(path)))
