"""Computes the size of a KenLM file from its n-gram counts, without the header and the word strings."""

from ngramlm.formats.kenlm.header import PROBING, KenlmHeader
from ngramlm.formats.kenlm.records import RecordLayout, SplitPointers
from ngramlm.formats.kenlm.values import CodebookCodec, FloatCodec


def compute_probing_bytes(counts: list[int], multiplier: float) -> int:
    buckets = list(map(KenlmHeader(PROBING, counts, multiplier).compute_bucket_count, counts))
    return 8 + 12 * buckets[0] + 8 * (counts[0] + 1) + 16 * sum(buckets[1:-1]) + 12 * buckets[-1]


def compute_trie_bytes(counts: list[int], code_bits: tuple[int, int] | None, max_high_bits: int | None) -> int:
    """Returns the size of a trie. `code_bits` has the widths of the probability and back-off codes, if quantized."""
    size = 8 * (counts[0] + 1) + 16 * (counts[0] + 2)
    codec = CodebookCodec(*code_bits, []) if code_bits else FloatCodec()
    if code_bits:
        size += 8 + (len(counts) - 1) * (4 << code_bits[0]) + (len(counts) - 2) * (4 << code_bits[1])
    for level, count in enumerate(counts[1:], 1):
        is_top = level == len(counts) - 1
        bits = [counts[0].bit_length(), *codec.get_field_bits(is_top)]
        if not is_top and max_high_bits is not None:
            split = SplitPointers.choose(count, counts[level + 1], max_high_bits)
            size += 8 * (split.table_size + 1) + 7
            bits.append(split.low_bits)
        elif not is_top:
            bits.append(counts[level + 1].bit_length())
        size += RecordLayout(count, bits).total_bytes
    return size
