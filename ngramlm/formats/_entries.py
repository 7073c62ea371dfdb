"""Parses the numbers and the entries of ARPA and counts files."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import INFINITY, NAN, pow
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.util.native import (
    Bits,
    Byte,
    BytePointer,
    Bytes,
    DoubleBuffer,
    Flag,
    FloatBuffer,
    Id,
    IdBuffer,
    Ids,
    Index,
    IndexBuffer,
    Indexes,
    Real,
)

_INFINITY = cython.declare(BytePointer, b"infinity")
_POWERS_OF_TEN = cython.declare(Real[16])
_POWERS_OF_TEN[:] = [float(10**power) for power in range(16)]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _parse_number(text: BytePointer, length: Index, readable_bytes: Index) -> Real:
    """Parses a decimal number, with an optional exponent, or an infinity. Returns NaN for anything else.

    `text` has `readable_bytes` bytes. The field is its first `length`, and is followed by whitespace, which stops
    every loop. The last digits, up to 8, are parsed as one 64-bit word (SWAR), to avoid a mispredicted loop exit.
    """
    ones: Bits = 0x0101010101010101
    alternate_bytes: Bits = 0x00FF00FF00FF00FF
    alternate_pairs: Bits = 0x0000FFFF0000FFFF
    sign: Real = 1 - 2 * (text[0] == 45)
    i: Index = (text[0] == 45) | (text[0] == 43)
    first: Index = i
    digits: Bits = 0
    while cython.cast(Byte, text[i] - 48) < 10:
        digits = 10 * digits + text[i] - 48
        i += 1
    has_point: Index = text[i] == 46
    i += has_point
    decimals: Index = length - i
    while length - i > 8 and cython.cast(Byte, text[i] - 48) < 10:
        digits = 10 * digits + text[i] - 48
        i += 1
    tail_length: Index = length - i
    if tail_length <= 8 <= readable_bytes - i and 0 < length - first - has_point <= 15:
        packed: Bits = 0
        memcpy(cython.address(packed), text + i, 8)
        packed = (packed ^ 48 * ones) << 4 * (8 - tail_length) << 4 * (8 - tail_length)
        if ((packed + 118 * ones) | packed) & 128 * ones == 0:
            packed = (10 * packed + (packed >> 8)) & alternate_bytes
            packed = (100 * packed + (packed >> 16)) & alternate_pairs
            tail: Id = 10000 * packed + (packed >> 32)
            return sign * (cython.cast(Index, digits) * _POWERS_OF_TEN[tail_length] + tail) / _POWERS_OF_TEN[decimals]
    return sign * _parse_number_slow(text + first, length - first)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _parse_number_slow(text: BytePointer, length: Index) -> Real:
    """Parses the unsigned fields that the fast path rejects: exponents, over 15 digits, infinities, invalid input."""
    i: Index = 0
    while i < min(length, 8) and text[i] | 32 == _INFINITY[i]:
        i += 1
    if i:
        return INFINITY if i == length and (i == 3 or i == 8) else NAN
    value: Real = 0
    scale: Real = 0
    digits: Index = 0
    point_count: Index = 0
    while cython.cast(Byte, text[i] - 48) < 10 or text[i] == 46:
        if text[i] == 46:
            point_count += 1
        else:
            digits += 1
            if value < 1e17:
                value = 10 * value + (text[i] - 48)
                scale -= point_count
            else:
                scale += 1 - point_count
        i += 1
    if text[i] | 32 == 101:  # "e" or "E"
        sign: Real = 1 - 2 * (text[i + 1] == 45)
        i += 1 + ((text[i + 1] == 45) | (text[i + 1] == 43))
        exponent: Real = 0 if cython.cast(Byte, text[i] - 48) < 10 else NAN
        while cython.cast(Byte, text[i] - 48) < 10:
            exponent = 10 * exponent + (text[i] - 48)
            i += 1
        scale += sign * exponent
    if i != length or digits == 0 or point_count > 1:
        return NAN
    return value / pow(10, -scale) if scale < 0 else value * pow(10, scale)


def parse_numbers(text: Bytes, starts: Indexes, lengths: Ids, numbers: DoubleBuffer) -> None:
    """Parses each field of `text` as a number, or NaN if it is invalid.

    text: (n_bytes,). starts, lengths: (n_fields,). numbers: (n_fields,), output.
    """
    i: Index
    with cython.nogil:
        for i in range(starts.shape[0]):
            numbers[i] = _parse_number(cython.address(text[starts[i]]), lengths[i], text.shape[0] - starts[i])


def parse_entries(text: Bytes, starts: Indexes, lengths: Ids, order: Index) -> tuple[Any, ...]:
    """Parses ARPA entries (a log probability, `order` words, an optional back-off) up to the first other line.

    text: (n_bytes,). starts, lengths: (n_fields,); a field of length 0 ends a line.

    Returns the index of that line's first field, or n_fields; the starts and the lengths of the words, each
    (n_entries * order,) in row-major order; and the log probabilities and the back-offs, each (n_entries,).
    """
    capacity: Index = starts.shape[0] // (order + 2) + 1
    columns = [np.empty(capacity * order, np.int64), np.empty(capacity * order, np.uint32)]
    columns += [np.empty(capacity, np.float32), np.empty(capacity, np.float32)]
    word_starts: IndexBuffer = columns[0]
    word_lengths: IdBuffer = columns[1]
    log_probs: FloatBuffer = columns[2]
    backoffs: FloatBuffer = columns[3]
    entry_count: Index = 0
    field: Index = 0
    word: Index
    with cython.nogil:
        while field < starts.shape[0]:
            if lengths[field] == 0:
                field += 1
                continue
            end: Index = field + order + 1
            if end >= starts.shape[0]:
                break
            has_all_words: Flag = True
            for word in range(order):
                word_starts[entry_count * order + word] = starts[field + 1 + word]
                word_lengths[entry_count * order + word] = lengths[field + 1 + word]
                has_all_words &= lengths[field + 1 + word] != 0
            start: Index = starts[field]
            log_prob: Real = _parse_number(cython.address(text[start]), lengths[field], text.shape[0] - start)
            backoff: Real = 0
            if lengths[end]:
                backoff = _parse_number(cython.address(text[starts[end]]), lengths[end], text.shape[0] - starts[end])
                end += 1
            # Some tools round log10(1) to slightly above 0. NaN fails both comparisons.
            if not (has_all_words and lengths[end] == 0 and log_prob <= 1e-3 and backoff < 1e38):
                break
            log_probs[entry_count] = -INFINITY if log_prob == -99 else min(log_prob, 0.0) + 0.0
            backoffs[entry_count] = -INFINITY if backoff == -99 else backoff + 0.0
            entry_count += 1
            field = end + 1
    word_count = entry_count * order
    return field, columns[0][:word_count], columns[1][:word_count], columns[2][:entry_count], columns[3][:entry_count]
