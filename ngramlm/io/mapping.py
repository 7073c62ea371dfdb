"""Memory-maps a file, and detects in-place modification."""

import io
import mmap
import os
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Self

import numpy as np

from ngramlm.io import files
from ngramlm.util.errors import InputError
from ngramlm.util.types import Array

_EDGE_SIZE = 256
_SEEK_LOCK = threading.Lock()
_FILE_CHANGED_ERROR = "the file was changed while it was in use; write a new one, and rename it to replace this"


class MappedFile(mmap.mmap):
    """A read-only mapping. An in-place write changes its content; replacing the file by a rename does not."""

    name: str
    _descriptor: int
    _mtime_ns: int
    _edges: bytes
    _is_intact: Callable[[MappedFile], bool] | None

    @classmethod
    def from_descriptor(cls, descriptor: int, name: str, is_intact: Callable[[MappedFile], bool] | None) -> Self:
        """Maps a file. `is_intact` verifies its checksums, if any, so that a new mtime alone is not a change."""
        mapped = cls(descriptor, 0, access=mmap.ACCESS_READ)
        mapped.name, mapped._descriptor, mapped._is_intact = name, os.dup(descriptor), is_intact
        weakref.finalize(mapped, os.close, mapped._descriptor)
        mapped._mtime_ns, mapped._edges = os.fstat(descriptor).st_mtime_ns, mapped._read_edges()
        return mapped

    def check_unchanged(self) -> None:
        status = os.fstat(self._descriptor)
        # The mtime resolution may hide a quick rewrite, so the first and last bytes are compared too.
        is_match = status.st_size == len(self) and self._read_edges() == self._edges
        if is_match and status.st_mtime_ns != self._mtime_ns and self._is_intact and self._is_intact(self):
            self._mtime_ns = status.st_mtime_ns
        if not is_match or status.st_mtime_ns != self._mtime_ns:
            raise InputError(self.name, None, _FILE_CHANGED_ERROR)

    def prefer_huge_pages(self) -> None:
        """Requests huge pages, if the platform has them, which speeds up random access to pages read later."""
        self._advise_kernel("MADV_HUGEPAGE", 0, len(self))

    def release(self, array: Array | None = None) -> None:
        """Drops the resident pages of `array`, or of the whole file. They are read again on the next access."""
        offset, byte_count = (0, len(self)) if array is None else (self.get_offset(array), array.nbytes)
        self._advise_kernel("MADV_DONTNEED", offset - offset % mmap.PAGESIZE, byte_count)

    def _advise_kernel(self, advice_name: str, offset: int, byte_count: int) -> None:
        """Calls `madvise`, if the platform supports it and the constant `advice_name`."""
        if hasattr(self, "madvise") and hasattr(mmap, advice_name):
            with suppress(OSError):
                self.madvise(getattr(mmap, advice_name), offset, byte_count)

    def get_offset(self, array: Array) -> int:
        return int(array.ctypes.data - np.frombuffer(self, np.uint8).ctypes.data)

    def read_into(self, out: Array, offset: int) -> None:
        """Fills `out` from `offset` with `read` calls, so that no mapped page adds to the resident set size."""
        remaining = out.data.cast("B")
        while remaining:
            with files.wrap_read_errors(self.name):
                size = _read_at_offset(self._descriptor, remaining, offset + out.nbytes - len(remaining))
            if not size:
                raise InputError(self.name, None, _FILE_CHANGED_ERROR)
            remaining = remaining[size:]

    def _read_edges(self) -> bytes:
        return self[:_EDGE_SIZE] + self[-_EDGE_SIZE:]


def _read_at_offset(descriptor: int, buffer: memoryview, offset: int) -> int:
    """Reads into `buffer` from `offset`, and returns the byte count. Threads may share `descriptor`."""
    if hasattr(os, "preadv"):
        return int(os.preadv(descriptor, [buffer], offset))
    with _SEEK_LOCK, io.FileIO(descriptor, closefd=False) as file:  # Windows has no positional read.
        file.seek(offset)
        return file.readinto(buffer)


def find_mapping(array: object) -> MappedFile | None:
    """Returns the mapped file that `array` is a view of, or None."""
    while isinstance(array, np.ndarray | memoryview):
        array = array.base if isinstance(array, np.ndarray) else array.obj
    return array if isinstance(array, MappedFile) else None
