"""One order of a KenLM trie: bit-packed records of a word id, values and a pointer to the first child."""

import itertools
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from ngramlm.formats.kenlm import _records
from ngramlm.formats.kenlm.header import ByteCursor
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.util import threads
from ngramlm.util.types import Array

_PADDING_BYTES = 8
UNLIMITED_BITS = 255  # The value of `max_high_bits` that sets no limit.


class RecordLayout(NamedTuple):
    """The layout of `size` records, plus a sentinel record that holds the end pointer of the last n-gram."""

    size: int
    field_bits: Sequence[int]

    @property
    def _bit_offsets(self) -> list[int]:
        return [0, *itertools.accumulate(self.field_bits[:-1])]

    def _count_bytes(self, record_count: int) -> int:
        return -(-record_count * sum(self.field_bits) // 8)

    @property
    def total_bytes(self) -> int:
        return self._count_bytes(self.size + 1) + _PADDING_BYTES

    def read(self, data: Array, jobs: int) -> list[Array]:
        """Returns a column per field, including the sentinel record."""
        columns = [np.empty(self.size + 1, np.uint32 if bits <= 32 else np.int64) for bits in self.field_bits]
        record_bits = sum(self.field_bits)

        def read_chunk(chunk: slice) -> None:
            for column, first_bit, bits in zip(columns, self._bit_offsets, self.field_bits, strict=True):
                _records.read_field(data, chunk.start * record_bits + first_bit, record_bits, bits, column[chunk])

        threads.map_parallel(read_chunk, threads.split_range(self.size + 1, arrays.CHUNK_SIZE), jobs)
        return columns

    def write(self, columns: Sequence[Column], file: BinaryIO, jobs: int) -> None:
        def pack_chunk(chunk: slice) -> Array:
            size = self._count_bytes(chunk.stop - chunk.start)
            data = np.zeros(size + _PADDING_BYTES, np.uint8)
            for column, first_bit, bits in zip(columns, self._bit_offsets, self.field_bits, strict=True):
                _records.write_field(data, first_bit, sum(self.field_bits), bits, column[chunk])
            return data[:size]

        # Every chunk but the last has a multiple of 8 records, so it ends on a byte boundary.
        chunks = threads.split_range(self.size + 1, 8 * (arrays.CHUNK_SIZE // 8))
        for data in threads.imap_ordered(pack_chunk, chunks, jobs):
            file.write(data.data)
        file.write(bytes(_PADDING_BYTES))


class SplitPointers(NamedTuple):
    """KenLM's pointer compression (Raj and Whittaker, 2003): records store only the low bits of each pointer.

    Entry j of a separate table is the index of the first record whose high bits are at least j.
    """

    low_bits: int
    table_size: int
    max_high_bits: int

    @classmethod
    def choose(cls, count: int, child_count: int, max_high_bits: int) -> SplitPointers:
        """Returns the split that minimizes the total size, as KenLM computes it."""
        bits = child_count.bit_length()
        candidates = range(min(bits, max_high_bits) + 1)
        high_bits = min(candidates, key=lambda k: 64 * (child_count >> (bits - k)) - (count + 1) * k)
        return cls(bits - high_bits, (child_count >> (bits - high_bits)) + 1, max_high_bits)

    @classmethod
    def read(cls, cursor: ByteCursor, count: int, child_count: int) -> tuple[SplitPointers, Array]:
        start = cursor.position
        version, max_high_bits = cursor.read_array(np.uint8, 2).tolist()
        cursor.require(version == 0, f"unsupported pointer compression version {version}")
        split = cls.choose(count, child_count, max_high_bits)
        cursor.read_array(np.uint8, -start % 8 + 6)
        table = cursor.read_array(np.int64, split.table_size)
        cursor.read_array(np.uint8, 7 - -start % 8)
        is_sorted = table[0] == 0 and table[-1] <= count + 1 and (table[1:] >= table[:-1]).all()
        cursor.require(is_sorted, "the table of high pointer bits is not sorted")
        return split, table

    def join_pointers(self, table: Array, low: Array, child_count: int) -> Array:
        dtype = arrays.choose_index_dtype(2 * child_count)
        high = (np.arange(self.table_size) << self.low_bits).astype(dtype)
        pointers: Array = np.repeat(high, np.diff(table, append=len(low)))
        pointers |= low.astype(dtype, copy=False)
        return pointers

    def encode_table(self, pointers: Column, position: int) -> Iterator[bytes]:
        """Yields the bytes of the table section, aligned for a start at file offset `position`."""
        yield bytes([0, self.max_high_bits]).ljust(-position % 8 + 8, b"\0")
        table_size = 0
        for chunk in threads.split_range(len(pointers), arrays.CHUNK_SIZE):
            high_bits = pointers[chunk].astype(np.int64) >> self.low_bits
            new_values = np.arange(table_size, high_bits[-1] + 1)
            table_size += len(new_values)
            yield (high_bits.searchsorted(new_values) + chunk.start).astype(np.int64).tobytes()
        yield bytes(7 - -position % 8)
