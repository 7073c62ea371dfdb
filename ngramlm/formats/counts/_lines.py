"""Locates and parses the n-grams and counts among the fields of a counts file."""

import cython
from cython.cimports.ngramlm.util.native import Bits, Byte, Bytes, IdBuffer, Ids, Index, IndexBuffer, Indexes


def find_lines(lengths: Ids, count_fields: IndexBuffer, orders: IndexBuffer) -> int:
    """Finds the last field and the number of words of each non-blank line. Returns the number of such lines.

    lengths: (n_fields,); a field of length 0 ends a line. count_fields, orders: (n_fields,), outputs.
    """
    end_count: Index = 0
    line_count: Index = 0
    previous_end: Index = -1
    i: Index
    with cython.nogil:
        for i in range(lengths.shape[0]):
            count_fields[end_count] = i
            end_count += lengths[i] == 0
        for i in range(end_count):
            end: Index = count_fields[i]
            count_fields[line_count] = end - 1
            orders[line_count] = end - previous_end - 2
            line_count += end - previous_end > 1
            previous_end = end
    return int(line_count)


def parse_digits(text: Bytes, starts: Indexes, lengths: Ids, fields: Indexes, numbers: IndexBuffer) -> None:
    """Parses the selected `fields` as integers. A field with a non-digit or over 15 digits gives -1.

    text: (n_bytes,). starts, lengths: (n_fields,). fields: (n_lines,). numbers: (n_lines,), output.
    """
    i: Index
    offset: Index
    with cython.nogil:
        for i in range(fields.shape[0]):
            start: Index = starts[fields[i]]
            length: Index = lengths[fields[i]]
            value: Bits = 0
            is_invalid: Bits = length > 15
            for offset in range(start, start + length):
                digit: Byte = text[offset] - 48
                is_invalid |= digit > 9
                value = 10 * value + digit
            numbers[i] = value | -is_invalid


def gather_words(
    starts: Indexes, lengths: Ids, count_fields: Indexes, order: Index, word_starts: IndexBuffer, word_lengths: IdBuffer
) -> None:
    """Gathers the spans of the `order` fields before each count.

    starts, lengths: (n_fields,). count_fields: (n_lines,).
    word_starts, word_lengths: (order, n_lines) flattened, outputs.
    """
    line_count: Index = count_fields.shape[0]
    word: Index
    line: Index
    with cython.nogil:
        for word in range(order):
            for line in range(line_count):
                field: Index = count_fields[line] - order + word
                word_starts[word * line_count + line] = starts[field]
                word_lengths[word * line_count + line] = lengths[field]
