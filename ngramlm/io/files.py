"""Opens inputs, and decompresses them if needed."""

import io
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ngramlm.io import compression
from ngramlm.util.errors import InputError, NgramError, UsageError
from ngramlm.util.types import Path

STANDARD_STREAM = "-"

_MIN_HEADER_BYTES = 64


def get_display_name(path: Path) -> str:
    return "<stdin>" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)


def is_regular(path: Path) -> bool:
    """Returns whether `path` is a regular file that can be reopened, unlike a pipe or standard input."""
    name = os.fspath(path)
    return name != STANDARD_STREAM and not name.startswith(("/dev/stdin", "/dev/fd/")) and os.path.isfile(name)


def strip_compression_suffix(path: Path) -> str:
    stem, suffix = os.path.splitext(path)
    return stem if suffix in compression.SUFFIXES else stem + suffix


def get_format_suffix(path: Path) -> str:
    """Returns the lower-case suffix that precedes any compression suffix: `.jsonl` for `a.JSONL.gz`."""
    return os.path.splitext(strip_compression_suffix(path))[1].lower()


class InputFile(io.BufferedReader):
    def __init__(self, raw: io.RawIOBase, label: str, position: Callable[[], int], is_compressed: bool) -> None:
        """Wraps `raw`. `position` returns the number of bytes read so far, before decompression."""
        super().__init__(raw)
        self.label, self.position, self.is_compressed = label, position, is_compressed
        self.header = self.peek()  # Enough bytes to detect the format.

    @property
    def is_mappable(self) -> bool:
        """Whether the file supports `mmap` and random access."""
        return isinstance(self.raw, io.FileIO)


@contextmanager
def open_input(path: Path) -> Iterator[InputFile]:
    """Opens a file, a pipe or standard input. Compression is detected from the content."""
    if not os.fspath(path):
        raise UsageError("the path is empty; name a file, or - for standard input")
    label = get_display_name(path)
    with ExitStack() as stack:
        with wrap_read_errors(label):
            raw = stack.enter_context(io.FileIO(os.dup(0) if os.fspath(path) == STANDARD_STREAM else path))
            # On Windows, `seekable()` is also true for pipes.
            is_seekable = stat.S_ISREG(os.fstat(raw.fileno()).st_mode) and raw.seekable()
            stream = raw if is_seekable else _HeaderReader(raw)
            file = InputFile(stream, label, stream.tell, is_compressed=False)
            if (content := compression.open_decompressor(file)) is not None:
                file = InputFile(_HeaderReader(stack.enter_context(content)), label, stream.tell, is_compressed=True)
        yield file


class _HeaderReader(io.RawIOBase):
    """A stream whose first read blocks until it has `_MIN_HEADER_BYTES`, since a pipe may deliver single bytes.

    It never blocks after a complete line, whose writer may be waiting for a response.
    """

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size: int = self._stream.readinto(buffer)
        while not self._position and 0 < size < _MIN_HEADER_BYTES and b"\n" not in bytes(buffer[:size]):
            if not (extra_size := self._stream.readinto(memoryview(buffer)[size:])):
                break
            size += extra_size
        self._position += size
        return size

    def tell(self) -> int:
        return self._position


@contextmanager
def wrap_read_errors(name: str) -> Iterator[None]:
    """Converts errors of the operating system or a decompressor to InputError for the file `name`."""
    try:
        yield
    except NgramError, MemoryError:
        raise
    except Exception as error:  # Each decompressor has exception classes of its own.
        cause = getattr(error, "strerror", None) or f"the compressed data is truncated or corrupt ({error})"
        raise InputError(name, None, cause) from error
