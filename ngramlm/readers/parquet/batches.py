"""Decodes Parquet row groups in batches whose size is bounded in decoded bytes.

The sizes in a footer are encoded sizes: a dictionary-encoded column of a few kilobytes can decode to gigabytes.
"""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np

from ngramlm.readers import block_reader
from ngramlm.util import extras
from ngramlm.util.types import Array

pa, pq = (extras.require(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))

_MAX_BATCH_ROWS = 4096
_MAX_DELTA_BATCH_ROWS = 128  # DELTA_BYTE_ARRAY stores a repeated string in a few bits.
_MAX_DECODED_BYTES = 1 << 23  # Per read, if every row has the longest value of each dictionary.
_READ_OPTIONS = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
_VALUE_BYTES = 8  # An estimate for a number or a string offset.


def open_file(source: IO[bytes], metadata: Any = None, read_dictionary: list[int] | None = None) -> Any:
    """Opens a `pyarrow.parquet.ParquetFile` that streams its pages and verifies their checksums."""
    return pq.ParquetFile(source, metadata=metadata, read_dictionary=read_dictionary, **_READ_OPTIONS)


def read_batches(source: IO[bytes], metadata: Any, columns: list[str] | None) -> Iterator[Any]:
    """Yields record batches of about `BLOCK_SIZE` decoded bytes. `columns` are top-level names, or None for all."""
    file = open_file(source, metadata)
    leaves = [index for index, path in enumerate(file.reader.column_paths) if columns is None or path[0] in columns]
    string_leaves = [index for index in leaves if metadata.schema.column(index).physical_type == "BYTE_ARRAY"]
    dictionary_file = open_file(source, metadata, string_leaves)
    for group_index in range(metadata.num_row_groups):
        if metadata.row_group(group_index).num_rows:
            max_rows = _compute_max_rows(dictionary_file, group_index, leaves)
            yield from _merge_batches(_read_row_group(file, group_index, leaves, max_rows))


def resize_batches(batches: Iterator[Any]) -> Iterator[Any]:
    """Splits and merges `batches`, in order, into batches of about `BLOCK_SIZE` decoded bytes."""
    return _merge_batches(sized_batch for batch in batches for sized_batch in _slice_batch(batch))


def _slice_batch(batch: Any) -> Iterator[tuple[Any, int]]:
    """Yields `(copy of a slice, decoded bytes)`, with as many rows as fill a block on average."""
    size = _compute_decoded_size(batch)
    row_count = min(block_reader.BLOCK_SIZE * len(batch) // size + 1, _MAX_BATCH_ROWS)
    for start in range(0, len(batch), row_count):
        yield from _split_copy(batch[start : start + row_count], size * row_count // len(batch))


def _compute_max_rows(dictionary_file: Any, group_index: int, leaves: list[int]) -> int:
    """Returns how many rows of a row group can be decoded at once, from its metadata and its dictionary pages."""
    row_group = dictionary_file.metadata.row_group(group_index)
    estimated_bytes = max_dictionary_bytes = 1
    max_rows = _MAX_BATCH_ROWS
    for index in leaves:
        chunk, column = row_group.column(index), dictionary_file.schema.column(index)
        estimated_bytes += max(chunk.total_uncompressed_size, chunk.num_values * max(column.length, _VALUE_BYTES))
        if column.physical_type == "BYTE_ARRAY" and any("DICTIONARY" in name for name in chunk.encodings):
            max_dictionary_bytes += chunk.num_values * _read_max_entry_size(dictionary_file, group_index, index)
        if "DELTA_BYTE_ARRAY" in chunk.encodings:
            max_rows = _MAX_DELTA_BATCH_ROWS
    estimated_rows = block_reader.BLOCK_SIZE * row_group.num_rows // estimated_bytes
    safe_rows = _MAX_DECODED_BYTES * row_group.num_rows // max_dictionary_bytes
    return int(min(estimated_rows + 1, safe_rows + 1, max_rows))


def _read_max_entry_size(dictionary_file: Any, group_index: int, leaf_index: int) -> int:
    """Returns the size of the longest entry in a column chunk's dictionary, which comes whole with the first value."""
    reader = dictionary_file.reader
    # Some Arrow types cannot be read as dictionaries. A corrupt page fails again when its rows are decoded.
    with suppress(pa.ArrowException, OSError):
        for batch in reader.iter_batches(1, [group_index], [leaf_index], use_threads=False):
            if (array := next(_find_dictionary_arrays(batch.column(0)), None)) is None:
                break
            if len(array.dictionary):
                return int(_get_value_sizes(array.dictionary).max(initial=0))
            reader.set_batch_size(min(2 * len(batch), _MAX_BATCH_ROWS))
    return 0


def _read_row_group(file: Any, group_index: int, leaves: list[int], max_rows: int) -> Iterator[tuple[Any, int]]:
    """Yields `(batch, decoded bytes)`. The row count follows the measured sizes, which covers delta encodings."""
    row_count = 1
    for batch in file.reader.iter_batches(row_count, [group_index], leaves, use_threads=False):
        size = _compute_decoded_size(batch)
        row_count = min(block_reader.BLOCK_SIZE * len(batch) // size + 1, 8 * row_count, max_rows)
        file.reader.set_batch_size(row_count)
        yield from _split_batch(batch, size)


def _split_batch(batch: Any, size: int) -> Iterator[tuple[Any, int]]:
    """Halves a batch of `size` decoded bytes until each half is at most twice `BLOCK_SIZE`, or a single row."""
    if size <= 2 * block_reader.BLOCK_SIZE or len(batch) == 1:
        yield batch, size
        return
    for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
        yield from _split_copy(half, size // 2)


def _split_copy(batch: Any, estimated_size: int) -> Iterator[tuple[Any, int]]:
    """Splits a copy of a slice, since the slice would be measured and pickled with the buffers of its whole batch."""
    copy = pa.concat_batches([batch])
    # A copy of string views still shares the character buffers, so its own size is estimated.
    return _split_batch(copy, estimated_size if "_view" in str(batch.schema.types) else _compute_decoded_size(copy))


def _merge_batches(sized_batches: Iterator[tuple[Any, int]]) -> Iterator[Any]:
    """Concatenates consecutive small batches, since each block has a fixed cost in later stages."""
    pending: list[Any] = []
    pending_bytes = pending_rows = 0
    for batch, size in itertools.chain(sized_batches, [(None, 0)]):
        if batch is not None:
            pending.append(batch)
            pending_bytes, pending_rows = pending_bytes + size, pending_rows + len(batch)
        is_full = 4 * pending_bytes >= 3 * block_reader.BLOCK_SIZE or pending_rows >= _MAX_BATCH_ROWS
        if pending and (is_full or batch is None):
            yield pending[0] if len(pending) == 1 else pa.concat_batches(pending)
            pending, pending_bytes, pending_rows = [], 0, 0


def _compute_decoded_size(batch: Any) -> int:
    """Returns a batch's size in bytes (at least 1), counting a dictionary entry once for each reference to it."""
    size = batch.get_total_buffer_size()
    for array in (array for column in batch.columns for array in _find_dictionary_arrays(column)):
        if len(entry_sizes := _get_value_sizes(array.dictionary)) and len(array):
            indexes = np.frombuffer(array.indices.buffers()[1], f"u{array.type.index_type.byte_width}", len(array))
            size += entry_sizes.take(indexes, mode="clip").sum() - array.dictionary.get_total_buffer_size()
    return max(int(size), 1)


def _find_dictionary_arrays(array: Any) -> Iterator[Any]:
    if isinstance(array, pa.DictionaryArray):
        yield array
    elif isinstance(array, pa.StructArray):
        for index in range(array.type.num_fields):
            yield from _find_dictionary_arrays(array.field(index))
    elif array.type.num_fields and hasattr(array, "values"):
        yield from _find_dictionary_arrays(array.values)


def _get_value_sizes(strings: Any) -> Array:
    """Returns the size in bytes of each value of a string or binary array; an empty array for other types."""
    is_large = strings.type in (pa.large_string(), pa.large_binary())
    if not len(strings) or not (is_large or strings.type in (pa.string(), pa.binary())):
        return np.empty(0, np.int64)
    return np.diff(np.frombuffer(strings.buffers()[1], np.int64 if is_large else np.int32, len(strings) + 1))
