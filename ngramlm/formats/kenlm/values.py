"""Codecs for the log probabilities and back-offs in KenLM's trie records: floats, or codebook indexes."""

from typing import NamedTuple, Self

import numpy as np

from ngramlm.formats.kenlm.header import ByteCursor
from ngramlm.storage import arrays
from ngramlm.transform.quantization import _clustering
from ngramlm.util.types import Array

_CODEBOOK_VERSION = 2
MAX_CODE_BITS = 25
_SIGN_BIT = np.uint32(1 << 31)
_ZEROS = np.array([-0.0, 0.0], np.float32)  # Back-off codes 0 and 1 are reserved for these.


class FloatCodec:
    """Stores a log probability without its sign bit, then a back-off. The highest order has no back-offs."""

    def get_field_bits(self, is_top: bool) -> list[int]:
        return [31] if is_top else [31, 32]

    def decode(self, level: int, fields: list[Array]) -> list[Array]:
        fields[0] |= _SIGN_BIT
        return [field.view(np.float32) for field in fields]

    def encode(self, level: int, values: list[Array]) -> list[Array]:
        return [column.view(np.uint32) for column in values]

    def to_bytes(self) -> bytes:
        return b""


class CodebookCodec(NamedTuple):
    """Stores the code of a back-off, then the code of a log probability."""

    log_prob_bits: int
    backoff_bits: int
    codebooks: list[list[Array]]  # Per level from 1: for log probabilities and, below the highest order, back-offs.

    @classmethod
    def read(cls, cursor: ByteCursor, order: int) -> CodebookCodec:
        version, *bits = cursor.read_array(np.uint8, 8)[:3].tolist()
        is_supported = version == _CODEBOOK_VERSION and 1 <= min(bits) <= max(bits) <= MAX_CODE_BITS
        cursor.require(is_supported, f"unsupported codebooks: {version=}, {bits=}")
        sizes = [bits] * (order - 2) + [bits[:1]]
        codebooks = [[cursor.read_array(np.float32, 1 << size).copy() for size in level] for level in sizes]
        return cls(bits[0], bits[1], codebooks)

    @classmethod
    def from_distinct_values(cls, codebooks: list[list[Array]], levels: int, backoff_levels: int) -> Self | None:
        """Returns a lossless codec for already quantized values, or None if the codes would be too wide."""
        for level in codebooks[:-1]:
            level[1] = np.concatenate([_ZEROS, level[1][level[1] != 0]])
        log_prob_bits = (max(levels, *(len(level[0]) for level in codebooks)) - 1).bit_length()
        backoff_bits = (max([backoff_levels, *(len(level[1]) for level in codebooks[:-1])]) - 1).bit_length()
        is_too_wide = max(log_prob_bits, backoff_bits) > MAX_CODE_BITS
        return None if is_too_wide else cls(log_prob_bits, backoff_bits, codebooks)

    def get_field_bits(self, is_top: bool) -> list[int]:
        return [self.log_prob_bits] if is_top else [self.backoff_bits, self.log_prob_bits]

    def decode(self, level: int, fields: list[Array]) -> list[Array]:
        pairs = zip(self.codebooks[level - 1], reversed(fields), strict=True)
        return [arrays.gather(codebook, codes, out=codes.view(np.float32)) for codebook, codes in pairs]

    def encode(self, level: int, values: list[Array]) -> list[Array]:
        codebooks = self.codebooks[level - 1]
        log_prob_codes = _assign_codes(values[0], codebooks[0])
        if len(values) == 1:
            return [log_prob_codes]
        backoff_codes = _assign_codes(values[1], codebooks[1][len(_ZEROS) :]) + np.uint32(len(_ZEROS))
        is_zero = values[1] == 0
        backoff_codes[is_zero] = np.where(np.signbit(values[1][is_zero]), 0, 1)
        return [backoff_codes, log_prob_codes]

    def to_bytes(self) -> bytes:
        chunks = [bytes([_CODEBOOK_VERSION, self.log_prob_bits, self.backoff_bits]).ljust(8, b"\0")]
        for level in self.codebooks:
            for codebook, bits in zip(level, (self.log_prob_bits, self.backoff_bits), strict=False):
                chunks.append(codebook.tobytes().ljust(4 << bits, b"\0"))
        return b"".join(chunks)


def _assign_codes(values: Array, sorted_codebook: Array) -> Array:
    codes = np.empty(len(values), np.uint32)
    _clustering.assign_codes(values, sorted_codebook, codes)
    return codes
