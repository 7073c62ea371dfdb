"""The header of a KenLM file, and a cursor that reads the sections after it."""

import struct
from typing import Any, NamedTuple

import numpy as np

from ngramlm.formats.kenlm import options_record
from ngramlm.io.mapping import MappedFile
from ngramlm.model.traits import ModelConfig
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util.errors import InputError
from ngramlm.util.types import Array

PROBING, PROBING_WITH_REST_COSTS, TRIE, QUANTIZED_TRIE, SPLIT_TRIE, QUANTIZED_SPLIT_TRIE = range(6)
DEFAULT_MULTIPLIER = 1.5
MAX_MULTIPLIER = 1e6

_MAGIC = b"mmap lm http://kheafield.com/code "
# Fixed test values follow the version, so that a reader can detect a different byte order or number format.
_SIGNATURE = (_MAGIC + b"format version 5\n").ljust(56, b"\0") + struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
# Order, padding, multiplier, kind, whether it has word strings, padding, whether it is a trie.
_PARAMETERS = struct.Struct("<B3sfI?3sI")


class ByteCursor:
    """Reads consecutive sections of a file as array views."""

    def __init__(self, content: bytes | MappedFile, name: str) -> None:
        self.content, self.name, self.position = content, name, 0

    def read_array(self, dtype: Any, count: int) -> Array:
        size = np.dtype(dtype).itemsize * count
        if size > len(self.content) - self.position:
            raise InputError(self.name, None, "the KenLM file is truncated, or its header is corrupt")
        array: Array = np.frombuffer(self.content, dtype, count, self.position)
        self.position += size
        return array

    def check_unchanged(self) -> None:
        if isinstance(self.content, MappedFile):
            self.content.check_unchanged()

    def require(self, is_valid: object, message: str) -> None:
        if not is_valid:
            raise InputError(self.name, None, f"the KenLM file is corrupt: {message}")


class KenlmHeader(NamedTuple):
    kind: int
    counts: list[int]  # N-grams per order.
    multiplier: float = DEFAULT_MULTIPLIER
    has_word_strings: bool = True
    traits: ModelConfig = ModelConfig()  # Recorded in the padding.

    @property
    def is_trie(self) -> bool:
        return self.kind >= TRIE

    def compute_bucket_count(self, entry_count: int) -> int:
        """Returns the size of a hash table for `entry_count` entries, with KenLM's float32 rounding."""
        return max(entry_count + 1, int(np.float32(self.multiplier) * np.float32(entry_count)))

    @classmethod
    def read(cls, cursor: ByteCursor) -> KenlmHeader:
        if cursor.content[: len(_SIGNATURE)].startswith(_MAGIC + b"incomplete"):
            raise InputError(cursor.name, None, "this KenLM file is incomplete; rebuild it")
        if cursor.read_array(np.uint8, len(_SIGNATURE)).tobytes() != _SIGNATURE:
            message = "this KenLM file is not of format version 5, or is from a machine with another byte order"
            raise InputError(cursor.name, None, message)
        fields = _PARAMETERS.unpack(cursor.read_array(np.uint8, _PARAMETERS.size).data)
        order, record_start, multiplier, kind, has_word_strings, record_end, is_trie = fields
        try:
            traits = options_record.decode(record_start + record_end)
        except ValueError as error:
            raise InputError(cursor.name, None, f"the options in the KenLM header are invalid: {error}") from None
        cursor.require(2 <= order <= MAX_ORDER, f"order {order} is not between 2 and {MAX_ORDER}")
        header = cls(kind, cursor.read_array(np.uint64, order).tolist(), multiplier, has_word_strings, traits)
        cursor.require(kind <= QUANTIZED_SPLIT_TRIE and is_trie == header.is_trie, f"invalid model type {kind}")
        cursor.require(
            1 <= multiplier < MAX_MULTIPLIER and header.counts[0], f"{multiplier=} and {header.counts[0]} unigrams"
        )
        cursor.read_array(np.uint8, -cursor.position % 8)
        return header

    def to_bytes(self) -> bytes:
        record = options_record.encode(self.traits)
        fields = len(self.counts), record[:3], self.multiplier, self.kind, self.has_word_strings, record[3:]
        content = _SIGNATURE + _PARAMETERS.pack(*fields, self.is_trie) + np.array(self.counts, np.uint64).tobytes()
        return content + bytes(-len(content) % 8)
