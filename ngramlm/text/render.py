"""Formats columns of numbers and strings as text, for files and reports."""

from typing import NamedTuple
lazy import json

import numpy as np

from ngramlm.text import _render
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.util.types import Array


class Decimals(NamedTuple):
    """Floats, written with six decimals. Zero is "0", and magnitudes from 1e7 have an exponent."""

    values: Array
    non_finite: tuple[bytes, bytes, bytes] = (b"-inf", b"inf", b"nan")
    significant_digits: bool = False  # Whether a value below 0.1 gets six significant digits instead.


class GeneralFloats(NamedTuple):
    """Floats in printf's %g format, with `precision` significant digits, from 1 to 9. Negative zero is "0"."""

    values: Array
    precision: int
    non_finite: tuple[bytes, bytes, bytes] = (b"-inf", b"inf", b"nan")


class Integers(NamedTuple):
    values: Array  # Non-negative.


class StringLookup(NamedTuple):
    strings: Strings
    indexes: Array


Cell = Decimals | GeneralFloats | Integers | StringLookup | Strings
JSON_NULLS = (b"null", b"null", b"null")


def render_rows(*layout: Cell | bytes) -> Strings:
    """Formats a row for each element of the columns in `layout`, in which bytes are literal text.

    The last byte of a row is its separator.
    """
    formatter = _render.RowFormatter()
    for item in layout:
        if isinstance(item, bytes):
            formatter.add_literal(item)
        else:
            row_count = _add_column(formatter, item)
    offsets = np.zeros(row_count + 1, np.int64)
    string_bytes = sum(len(item.text) for item in layout if isinstance(item, Strings))
    out = np.empty((row_count // 2 + 64) * formatter.row_capacity + string_bytes, np.uint8)
    row = 0
    while (row := formatter.write_rows(row, offsets, out)) < row_count:
        out = np.resize(out, 2 * len(out))
    return Strings(out[: offsets[-1]], offsets)


def escape_json(words: TokenSpans) -> Strings:
    """Returns `words` escaped as JSON strings, without the quotes."""
    joined = words.join(b" ").text.tobytes().decode(errors="replace")
    return Strings.from_separated(json.dumps(joined, ensure_ascii=False)[1:-1].encode())


def _add_column(formatter: _render.RowFormatter, column: Cell) -> int:
    """Adds `column` to `formatter`, and returns its row count."""
    if isinstance(column, Strings):
        column = StringLookup(column, np.arange(len(column.offsets) - 1, dtype=np.uint32))
    if isinstance(column, StringLookup):
        values = np.ascontiguousarray(column.indexes, np.uint32)
        formatter.add_strings(values, column.strings.offsets, column.strings.text)
    elif isinstance(column, Decimals | GeneralFloats):
        values = np.ascontiguousarray(column.values, np.float64)
        width = max(map(len, column.non_finite)) // 8 * 8 + 8  # Each text ends in at least one NUL.
        non_finite = b"".join(text.ljust(width, b"\0") for text in column.non_finite)
        if isinstance(column, Decimals):
            formatter.add_decimals(values, non_finite, column.significant_digits)
        else:
            formatter.add_general(values, non_finite, column.precision)
    else:
        values = np.ascontiguousarray(column.values, np.int64)
        formatter.add_integers(values)
    return len(values)
