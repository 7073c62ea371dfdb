"""Reads and writes gzip, bzip2, xz and zstd."""

import bz2
import io
import lzma
import re
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, cast

lazy from xopen import xopen  # Selects the fastest gzip library, but is slow to import.

SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_GZIP_MAGIC = b"\x1f\x8b"
_WINDOW_LOG_MAX = zstd.DecompressionParameter.window_log_max
_ZSTD_OPTIONS: dict[int, int] = {_WINDOW_LOG_MAX: _WINDOW_LOG_MAX.bounds()[1]}
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    rb"BZh[1-9](1AY&SY|\x17rE8P\x90)": bz2.BZ2Decompressor,
    rb"\xfd7zXZ\0": partial(lzma.LZMADecompressor, lzma.FORMAT_XZ),
    # pzstd starts with a skippable frame.
    rb"\(\xb5/\xfd|[P-_]\*M\x18": partial(zstd.ZstdDecompressor, options=_ZSTD_OPTIONS),
}
_CHUNK_SIZE = 1 << 18


def open_decompressor(file: io.BufferedReader) -> Any:
    """Returns a decompressed stream if `file` starts with a known magic number; otherwise None."""
    header = file.peek()
    if header.startswith(_GZIP_MAGIC):
        return xopen(file, "rb", threads=0, format="gz")
    for magic, make_decompressor in _DECOMPRESSORS.items():
        if re.match(magic, header):
            return io.BufferedReader(_MultiStreamReader(file, make_decompressor))
    return None


class _MultiStreamReader(io.RawIOBase):
    """Reads concatenated compressed streams. The standard library's readers treat a corrupt one as end of file."""

    def __init__(self, file: BinaryIO, make_decompressor: Callable[[], Any]) -> None:
        self._file, self._make_decompressor = file, make_decompressor
        self._decompressor = make_decompressor()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            compressed = b""
            if self._decompressor.eof:
                if not (compressed := self._skip_padding(self._decompressor.unused_data)):
                    return 0
                self._decompressor = self._make_decompressor()
            elif self._decompressor.needs_input and not (compressed := self._file.read(_CHUNK_SIZE)):
                raise EOFError("unexpected end of stream")
            content = self._decompressor.decompress(compressed, len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def _skip_padding(self, unused: bytes) -> bytes:
        rest = unused.lstrip(b"\0")
        while not rest and (chunk := self._file.read(_CHUNK_SIZE)):
            rest = chunk.lstrip(b"\0")
        return rest


@contextmanager
def open_compressor(file: BinaryIO, suffix: str) -> Iterator[BinaryIO]:
    compressor: Any
    if suffix == ".zst":
        compressor = zstd.ZstdFile(file, "wb", options={zstd.CompressionParameter.checksum_flag: 1})
    else:
        compressor = xopen(file, "wb", threads=0, format=suffix[1:])
    with compressor:
        yield cast(BinaryIO, writer := _FixedChunkWriter(compressor))
        writer.finish()


class _FixedChunkWriter:
    """Writes in chunks of `_CHUNK_SIZE` bytes, since a compressor's output depends on the sizes of the writes."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._pending = bytearray()

    def write(self, data: Any) -> int:
        self._pending += data
        while len(self._pending) >= _CHUNK_SIZE:
            self._file.write(self._pending[:_CHUNK_SIZE])
            del self._pending[:_CHUNK_SIZE]
        return memoryview(data).nbytes

    def flush(self) -> None:
        pass

    def finish(self) -> None:
        """Writes the remaining bytes. Even an empty write is needed, to emit the stream header."""
        self._file.write(self._pending)
