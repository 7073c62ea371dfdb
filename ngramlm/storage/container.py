"""A container file of named, memory-mappable arrays, followed by a directory that describes them."""

import mmap
import struct
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import msgpack
import numpy as np
import xxhash

from ngramlm.storage.arrays import Column, count_bytes, iter_chunks
from ngramlm.storage.workspace import FileSection, Workspace
from ngramlm.util import threads
from ngramlm.util.errors import InputError
from ngramlm.util.types import Array

MAGIC = b"\x89NLM\r\n\x1a\n"
VERSION = 1

_HEADER = struct.Struct("<8sQ")  # Magic, version.
_TRAILER = struct.Struct("<QQ8s")  # The directory's offset and checksum, magic.
_ALIGNMENT = 8
_CACHE_LINE = 64
_PADDING = 8  # Follows each array, so that its last bits can be read with one 8-byte load.
_HUGE_PAGE = 1 << 21  # Writes of this size and alignment let Linux cache, and later map, huge pages.
_DTYPES = ("|u1", "<u2", "<u4", "<i4", "<u8", "<i8", "<f4", "<f8")


class Container(NamedTuple):
    metadata: dict[str, Any]
    arrays: dict[str, Column]
    checksums: dict[str, int]

    def find_corrupt_arrays(self, jobs: int) -> list[str]:
        actual = threads.map_parallel(compute_checksum, self.arrays.values(), jobs)
        return [name for name, value in zip(self.arrays, actual, strict=True) if value != self.checksums[name]]


def compute_checksum(column: Column) -> int:
    hasher = xxhash.xxh3_64()
    for chunk in [column] if isinstance(column, np.ndarray) else iter_chunks(column):
        hasher.update(chunk.data)
    return hasher.intdigest()


def compute_fingerprint(description: object) -> str:
    """Returns a 64-bit hex hash of msgpack-serializable data."""
    return xxhash.xxh3_64_hexdigest(msgpack.packb(description))


def write_container(
    file: BinaryIO,
    arrays: Mapping[str, Column],
    metadata: Callable[[], Mapping[str, Any]],
    is_compact: bool = False,
    workspace: Workspace | None = None,
) -> None:
    """Writes sequentially without seeking, so `file` may be a pipe. Calls `metadata` after writing the arrays."""
    position = file.write(_HEADER.pack(MAGIC, VERSION))
    entries, sections = {}, []
    for name, array in arrays.items():
        gap = -position % (_ALIGNMENT if is_compact else _CACHE_LINE)
        entries[name] = {"type": array.dtype.str, "length": len(array), "offset": position + gap}
        sections.append(FileSection(gap + count_bytes(array) + _PADDING, partial(_write_array, array, position, gap)))
        position += sections[-1].size
    checksums = (workspace or Workspace()).write_sections(file, sections)
    for entry, checksum in zip(entries.values(), checksums, strict=True):
        entry["checksum"] = checksum
    directory = msgpack.packb({"metadata": metadata(), "arrays": entries})
    file.write(directory + _TRAILER.pack(position, xxhash.xxh3_64_intdigest(directory), MAGIC))


def _write_array(array: Column, position: int, gap: int, file: BinaryIO) -> int:
    """Writes `gap` alignment bytes, the array and its padding, and returns the array's checksum."""
    file.write(bytes(gap))
    file.flush()
    hasher, step = xxhash.xxh3_64(), _HUGE_PAGE // array.dtype.itemsize
    for start in range(-((position + gap) % _HUGE_PAGE // array.dtype.itemsize), len(array), step):
        chunk = array[max(start, 0) : start + step].data
        hasher.update(chunk)
        file.write(chunk)
    file.write(bytes(_PADDING))
    return hasher.intdigest()


def read_container(content: bytes | mmap.mmap, name: str) -> Container:
    """Parses and validates the directory. The arrays are views of `content`, and their checksums are not verified."""
    if len(content) < _HEADER.size + _TRAILER.size or content[-len(MAGIC) :] != MAGIC:
        raise InputError(name, None, "the model file is truncated")
    version = _HEADER.unpack_from(content)[1]
    if version != VERSION:
        raise InputError(name, None, f"format version {version} is unknown: upgrade ngramlm, or the file is corrupt")
    end, expected, _ = _TRAILER.unpack(content[-_TRAILER.size :])
    packed = content[min(end, len(content)) : -_TRAILER.size]
    try:
        if xxhash.xxh3_64_intdigest(packed) != expected:
            raise ValueError("checksum mismatch")
        directory = msgpack.unpackb(packed)
        entries = directory["arrays"]
        return Container(
            directory["metadata"],
            {key: _get_array_view(content, end, entry) for key, entry in entries.items()},
            {key: entry["checksum"] for key, entry in entries.items()},
        )
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError) as error:
        raise InputError(name, None, "the model file's directory is corrupt") from error


def _get_array_view(content: bytes | mmap.mmap, end: int, entry: dict[str, Any]) -> Array:
    if entry["type"] not in _DTYPES or entry["offset"] % _ALIGNMENT or entry["length"] < 0:
        raise ValueError(f"invalid array entry {entry}")
    array: Array = np.frombuffer(content, entry["type"], entry["length"], entry["offset"])
    if entry["offset"] + array.nbytes + _PADDING > end:
        raise ValueError(f"array entry {entry} extends past offset {end}")
    return array
