"""Bit-packed columns with random access."""

from collections.abc import Callable

import numpy as np

from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.trie import _packing
from ngramlm.trie._lookup import TrieSearch
from ngramlm.util import threads
from ngramlm.util.types import Array

_BLOCK_SIZE = 32
_PADDING_WORDS = 2  # So that the last value can be read with one 8-byte load.
_ARRAY_OVERHEAD = 128  # Maximum bytes of directory entry and padding for an array in a file.


class PackedColumn:
    """Values bit-packed in `data`, in one of two encodings.

    With a `codebook`, value i is `codebook[code i]`, and every code has `width` bits.
    With `blocks`, each block of 32 values has a header in it: its start in `data`, in 32-bit words, and a base. Its bit
    width is the distance to the next start, and its j-th value is `base + slope * j + bits`.
    """

    def __init__(
        self,
        size: int,
        data: Column,
        width: int = 0,
        codebook: Array | None = None,
        blocks: Column | None = None,
        slope: int = 0,
    ) -> None:
        self.size, self.data = size, data
        self.width, self.codebook = width, codebook
        self.blocks, self.slope = blocks, slope

    def __len__(self) -> int:
        return self.size

    @classmethod
    def from_arrays(cls, size: int, data: Array, table: Array, slope: int) -> PackedColumn:
        """Builds a column from stored arrays. Raises ValueError unless their lengths match `size`."""
        block_count = _count_blocks(size)
        if table.dtype == np.float32:
            packed = cls(size, data, compute_code_width(len(table)), codebook=table)
            is_valid = 1 <= len(table) <= 1 << 16 and len(data) == block_count * packed.width + _PADDING_WORDS
        else:
            packed = cls(size, data, blocks=table, slope=slope)
            is_valid = len(table) == 2 * block_count + 1 and len(data) >= _PADDING_WORDS
        if not (is_valid and size):
            raise ValueError(f"a packed column of {size} values has {len(data)} words and {len(table)} table entries")
        return packed

    def map_arrays(self, convert: Callable[[Column], Column]) -> PackedColumn:
        """Returns a copy with `convert` applied to `data` and `blocks`. The codebook is small and stays in memory."""
        blocks = None if self.blocks is None else convert(self.blocks)
        return PackedColumn(self.size, convert(self.data), self.width, self.codebook, blocks, self.slope)

    @property
    def table(self) -> Column:
        table = self.blocks if self.codebook is None else self.codebook
        assert table is not None
        return table


TrieColumn = Column | PackedColumn


def compute_code_width(codebook_size: int) -> int:
    return (codebook_size - 1).bit_length()


def pack_integers(values: Column, slope: int, workspace: Workspace) -> TrieColumn:
    """Packs values that are small, or that increase by about `slope` each. Short columns stay unpacked."""

    def pack_chunk(chunk: slice) -> list[Array]:
        numbers = values[chunk]
        widths, bases = np.empty((2, _count_blocks(len(numbers))), np.int64)
        _packing.measure_blocks(numbers, slope, widths, bases)
        data = _pack_blocks(numbers, slope, widths, bases, chunk.stop == size)
        return [data, widths, bases, numbers.max(keepdims=True)]

    size, block_count = len(values), _count_blocks(len(values))
    max_words = block_count * (8 * values.dtype.itemsize + 1) + _PADDING_WORDS
    outputs = [(np.uint32, max_words), *[(np.int64, block_count)] * 3]
    data, widths, bases, maxima = workspace.build(pack_chunk, _split_chunks(size), *outputs)
    starts = workspace.compute_offsets(widths)

    def build_headers(blocks: slice) -> list[Array]:
        return [np.stack([starts[blocks], bases[blocks]], axis=1).ravel()]

    dtype = np.int32 if max(int(starts[-1]), arrays.find_max_or_zero(maxima)) < 1 << 31 else np.int64
    chunks = threads.split_range(block_count, arrays.CHUNK_SIZE)
    (headers,) = workspace.build(build_headers, chunks, (dtype, 2 * block_count))
    table = workspace.concatenate(headers, starts[block_count:])
    return _choose_smaller(PackedColumn(size, data, blocks=table, slope=slope), values)


def pack_codes(codes: Column, codebook: Array, workspace: Workspace) -> TrieColumn:
    """Packs the values `codebook[codes]`. Short columns stay unpacked."""
    size, width = len(codes), compute_code_width(len(codebook))

    def pack_chunk(chunk: slice) -> list[Array]:
        widths = np.full(_count_blocks(chunk.stop - chunk.start), width)
        return [_pack_blocks(codes[chunk], 0, widths, np.zeros_like(widths), chunk.stop == size)]

    word_count = _count_blocks(size) * width + _PADDING_WORDS
    (data,) = workspace.build(pack_chunk, _split_chunks(size), (np.uint32, word_count))
    unpacked = LazyColumn(size, np.float32, lambda chunk: codebook[codes[chunk]])
    return _choose_smaller(PackedColumn(size, data, width, codebook), unpacked)


def unpack_column(column: TrieColumn, workspace: Workspace, dtype: type | None = None) -> Column:
    """Decodes `column` and releases its memory-mapped pages. By default, integers are as wide as the block headers."""
    if not isinstance(column, PackedColumn):
        return column
    dtype = np.float32 if column.codebook is not None else dtype or _get_integer_dtype(column)
    (values,) = workspace.build(lambda s: [_unpack_chunk(column, s)], _split_chunks(column.size), (dtype, column.size))
    memory.release_pages(column.data)
    return values


def _unpack_chunk(column: PackedColumn, chunk: slice) -> Array:
    """Decodes `chunk` by viewing its blocks as a separate packed column."""
    first, stop, blocks = chunk.start // _BLOCK_SIZE, _count_blocks(chunk.stop), None
    start_word, stop_word = first * column.width, stop * column.width
    if column.blocks is not None:
        blocks = column.blocks[2 * first : 2 * stop + 1].copy()
        # Clipped, so that corrupt headers cannot cause an out-of-bounds read.
        start_word, stop_word = np.sort(blocks[[0, -1]].clip(0, len(column.data) - _PADDING_WORDS)).tolist()
        blocks[::2] -= start_word
    values = np.empty(chunk.stop - chunk.start, _get_integer_dtype(column))
    data = column.data[start_word : stop_word + _PADDING_WORDS]
    view = PackedColumn(len(values), data, column.width, blocks=blocks, slope=column.slope)
    TrieSearch([view], [], [False]).read_column(view, values)
    return values if column.codebook is None else np.take(column.codebook, values, mode="clip")


def _get_integer_dtype(column: PackedColumn) -> type:
    return np.int64 if column.table.dtype.itemsize == 8 else np.uint32


def _count_blocks(size: int) -> int:
    return -(-size // _BLOCK_SIZE)


def _split_chunks(size: int) -> list[slice]:
    """Splits `range(size)` into chunks of whole blocks."""
    return threads.split_range(size, _BLOCK_SIZE * _count_blocks(2 * arrays.CHUNK_SIZE))


def _pack_blocks(values: Array, slope: int, widths: Array, bases: Array, is_last: bool) -> Array:
    data = np.zeros(int(widths.sum()) + _PADDING_WORDS, np.uint32)
    _packing.pack_blocks(values, slope, widths, bases, data)
    return data if is_last else data[:-_PADDING_WORDS]


def _choose_smaller(packed: PackedColumn, unpacked: Column) -> TrieColumn:
    packed_size = arrays.count_bytes(packed.data) + arrays.count_bytes(packed.table) + _ARRAY_OVERHEAD
    if packed_size < arrays.count_bytes(unpacked):
        return packed
    return unpacked[:] if isinstance(unpacked, LazyColumn) else unpacked
