"""Finds the whitespace-separated spans and the line ends of a block of text."""

import cython
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ngramlm.util.native import (
    Bits,
    Byte,
    ByteBuffer,
    BytePointer,
    Bytes,
    Id,
    IdBuffer,
    Ids,
    Index,
    IndexBuffer,
    Indexes,
    trailing_zeros,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_invalid_byte(third: Byte, second: Byte, first: Byte, byte: Byte) -> Byte:
    """Returns whether `byte` is NUL, ends U+FEFF, or violates table 3-7 of the Unicode Standard.

    `first`, `second` and `third` are the bytes at those distances before it.
    """
    must_continue: Byte = (first >= 0xC0) | (second >= 0xE0) | (third >= 0xF0)
    invalid: Byte = (must_continue ^ (byte & 0xC0 == 0x80)) | (byte == 0) | (byte & 0xFE == 0xC0) | (byte > 0xF4)
    invalid |= ((first == 0xE0) & (byte < 0xA0)) | ((first == 0xED) & (byte >= 0xA0))
    invalid |= ((first == 0xF0) & (byte < 0x90)) | ((first == 0xF4) & (byte >= 0x90))
    return invalid | ((second == 0xEF) & (first == 0xBB) & (byte == 0xBF))


def inspect_lines(text: Bytes) -> tuple[int, bool]:
    """Returns the number of LF, CRLF and CR line ends, and whether the text is valid UTF-8 without NUL or U+FEFF.

    `text` is (n_bytes,), and consists of whole lines. Python's decoder would hold the GIL for a tenth of the time that
    scoring Russian takes.
    """
    size: Index = text.shape[0]
    line_count: Index = size > 0 and (text[size - 1] == 10 or text[size - 1] == 13)
    invalid: Byte = 0
    start: Index
    i: Index
    with cython.nogil:
        for i in range(min(3, size)):
            invalid |= _is_invalid_byte(0, text[i - 2] if i > 1 else 0, text[i - 1] if i else 0, text[i])
        # 8-bit accumulators over short chunks let the compiler vectorize the loops.
        for start in range(0, size, 240):
            line_end_count: Byte = 0
            max_byte: Byte = 0  # Of byte - 1, so that NUL wraps around to 255.
            for i in range(max(start - 3, 0), start):
                max_byte = max(max_byte, cython.cast(Byte, text[i] - 1))
            for i in range(start, min(start + 240, size - 1)):
                line_end_count += (text[i] == 10) | ((text[i] == 13) & (text[i + 1] != 10))
                max_byte = max(max_byte, cython.cast(Byte, text[i] - 1))
            line_count += line_end_count
            if max_byte >= 0xE0 - 1:
                for i in range(max(start, 3), min(start + 240, size)):
                    invalid |= _is_invalid_byte(text[i - 3], text[i - 2], text[i - 1], text[i])
            elif max_byte >= 0x80 - 1:  # At most 2 bytes per character, so constants eliminate most tests.
                for i in range(max(start, 3), min(start + 240, size)):
                    invalid |= _is_invalid_byte(0, 0, text[i - 1] & 0xDF, text[i])
    return line_count, not invalid


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_separator_candidates(window: BytePointer) -> Bits:
    """Returns a bit mask of the spaces and control characters in `window`, which is (64,)."""
    seven_bits: Bits = 0x7F7F7F7F7F7F7F7F
    to_high_bit: Bits = 0x5F5F5F5F5F5F5F5F
    gather_multiplier: Bits = 0x0002040810204081
    mask: Bits = 0
    lanes: Bits = 0
    i: Index
    for i in range(8):
        memcpy(cython.address(lanes), window + 8 * i, 8)
        high_bits: Bits = ~(((lanes & seven_bits) + to_high_bit) | lanes | seven_bits)
        mask |= (high_bits * gather_multiplier >> 56) << (8 * i)
    return mask


def scan(text: BytePointer, size: Index, separators: Bits, starts: IndexBuffer, lengths: IdBuffer) -> Index:
    """Implements `split` for other kernels. `text` is (size,); `starts` and `lengths` are (size + 1,) outputs."""
    tail = cython.declare(Byte[64])
    count: Index = 0
    word_start: Index = 0
    base: Index
    for base in range(0, size, 64):
        window: BytePointer = text + base
        if base + 64 > size:
            memset(tail, 255, 64)
            memcpy(tail, window, size - base)
            window = tail
        candidates: Bits = _find_separator_candidates(window)
        while candidates:
            i: Index = base + trailing_zeros(candidates)
            candidates &= candidates - 1
            byte: Bits = text[i]
            if not (separators >> byte) & 1:
                continue
            # Each span is written unconditionally and counted only if valid, which avoids branches.
            starts[count] = word_start
            lengths[count] = min(i - word_start, 0x7FFFFFFF)
            count += i > word_start
            starts[count] = i
            lengths[count] = 0
            count += (0x2400 >> (byte & 31)) & 1  # LF or CR.
            word_start = i + 1
    return count


def split(text: Bytes, separators: Bits, starts: IndexBuffer, lengths: IdBuffer) -> int:
    """Writes a span for each word and one of length 0 for each LF or CR, and returns the number of spans.

    text: (n_bytes,), non-empty and ending in whitespace.
    starts, lengths: (n_bytes + 1,), outputs.
    """
    with cython.nogil:
        count: Index = scan(cython.address(text[0]), text.shape[0], separators, starts, lengths)
    return int(count)


def join(text: Bytes, starts: Indexes, lengths: Ids, separator: Byte, joined: ByteBuffer) -> None:
    """Concatenates the spans, each followed by `separator`.

    text: (n_bytes,).
    starts, lengths: (n_spans,).
    joined: (sum(lengths) + n_spans,), output.
    """
    end: Index = 0
    span: Index
    with cython.nogil:
        for span in range(starts.shape[0]):
            length: Id = lengths[span]
            joined[end + length] = separator
            if length:
                memcpy(cython.address(joined[end]), cython.address(text[starts[span]]), length)
            end += length + 1


def compute_run_offsets(indexes: Ids, offsets: Indexes, new_offsets: IndexBuffer) -> None:
    """Computes the offsets of the selected runs of spans after concatenation.

    indexes: (n_selected,).
    offsets: (n_runs + 1,).
    new_offsets: (n_selected + 1,), output.
    """
    i: Index
    with cython.nogil:
        new_offsets[0] = 0
        for i in range(indexes.shape[0]):
            new_offsets[i + 1] = new_offsets[i] + offsets[indexes[i] + 1] - offsets[indexes[i]]


def copy_runs(
    indexes: Ids, offsets: Indexes, starts: Indexes, lengths: Ids, new_starts: IndexBuffer, new_lengths: IdBuffer
) -> None:
    """Concatenates the selected runs of spans.

    indexes: (n_selected,).
    offsets: (n_runs + 1,), into `starts` and `lengths`, which are (n_spans,).
    new_starts, new_lengths: (total length of the selected runs,), outputs.
    """
    position: Index = 0
    i: Index
    span: Index
    with cython.nogil:
        for i in range(indexes.shape[0]):
            for span in range(offsets[indexes[i]], offsets[indexes[i] + 1]):
                new_starts[position] = starts[span]
                new_lengths[position] = lengths[span]
                position += 1
