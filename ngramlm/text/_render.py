"""Writes columns of numbers and strings as rows of text."""

from typing import Any

import cython
from cython.cimports.libc.math import floor, isfinite, isinf, isnan, log10, pow
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.text._render import (
    CELL_CAPACITY,
    DECIMALS,
    GENERAL,
    INTEGERS,
    LITERAL,
    MAX_COLUMNS,
    SIGNIFICANT_DIGITS,
    STRINGS,
    TILE_ROWS,
    Column,
    ColumnPointer,
    Tile,
    TilePointer,
)
from cython.cimports.ngramlm.util.native import (
    Bits,
    Byte,
    ByteBuffer,
    ByteCursor,
    BytePointer,
    Bytes,
    DoublePointer,
    Flag,
    Id,
    IdPointer,
    Index,
    IndexBuffer,
    IndexCursor,
    IndexPointer,
    Real,
    Void,
    prefetch,
)

_THREE_DIGITS = cython.declare(Byte[4000])
_THREE_DIGITS[:] = b"".join([b"%03d " % number for number in range(1000)])
_POWERS_OF_TEN = cython.declare(Real[309])
_POWERS_OF_TEN[:] = [float(f"1e{exponent}") for exponent in range(309)]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_integer(value: Bits, out: ByteCursor) -> Index:
    """Writes `value` in decimal to the output `out` (CELL_CAPACITY,), and returns the length."""
    digits: Index = 1
    quotient: Bits = value
    while quotient >= 10:
        quotient //= 10
        digits += 1
    i: Index
    for i in range(digits - 1, -1, -1):
        out[i] = 48 + value % 10
        value //= 10
    return digits


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_fixed(value: Real, out: ByteCursor) -> Index:
    """Writes `value` with six decimals, or "0", to the output `out` (CELL_CAPACITY,), and returns the length."""
    millionths: Bits = cython.cast(Index, abs(value) * 1e6 + 0.5)
    out[0] = 45  # "-"
    size: Index = (value < 0) & (millionths != 0)
    size += _write_integer(millionths // 1000000, out + size)
    fraction: Id = millionths % 1000000
    out[size] = 46  # "."
    memcpy(out + size + 1, _THREE_DIGITS + 4 * (fraction // 1000), 4)
    memcpy(out + size + 4, _THREE_DIGITS + 4 * (fraction % 1000), 4)
    return size + 7 * (millionths != 0)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_significant(value: Real, out: ByteCursor) -> Index:
    """Writes a `value` below 10 like `_write_fixed`, with one more decimal for each leading zero after the point."""
    scaled: Real = abs(value) * 1e6
    zeros: Index = scaled < 99999.95
    scaled *= 1 + 9 * zeros
    while (scaled < 99999.95) & (scaled > 0):
        scaled *= 10
        zeros += 1
    digits: Id = cython.cast(Id, scaled + 0.5)
    out[0] = 45  # "-"
    size: Index = value < 0
    memcpy(out + size, b"0.00000000000000", 16)
    out[size] += digits // 1000000
    fraction: Id = digits % 1000000
    memcpy(out + size + zeros + 2, _THREE_DIGITS + 4 * (fraction // 1000), 4)
    memcpy(out + size + zeros + 5, _THREE_DIGITS + 4 * (fraction % 1000), 4)
    return size + 1 + (zeros + 7) * (digits != 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _write_extreme(value: Real, column: ColumnPointer, out: ByteCursor) -> Index:
    """Writes a non-finite, very small or very large `value` to the output `out`, and returns the length.

    `column.text` is (3, width): the NUL-padded text of -inf, inf and NaN. `out` is (CELL_CAPACITY,).
    """
    size: Index = 0
    if isinf(value) or isnan(value):
        width: Index = column.text_size // 3
        memcpy(out, column.text + width * (2 if isnan(value) else 1 if value > 0 else 0), width)
        while out[size]:
            size += 1
        return size
    if 1 <= abs(value) < 1e7:
        return _write_fixed(value, out)
    exponent: Real = floor(log10(abs(value)))
    size = _write_fixed(value / pow(10, exponent), out)
    out[size] = 101  # "e"
    out[size + 1] = 45 if exponent < 0 else 43  # "-" or "+"
    return size + 2 + _write_integer(cython.cast(Bits, abs(exponent)), out + size + 2)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _round_scaled(value: Real, exponent: Index) -> Index:
    """Returns `value` * 10^`exponent`, which must be in [0, 2^52), rounded half to even."""
    if exponent > 300:
        value *= 1e300
        exponent -= 300
    scaled: Real = value * _POWERS_OF_TEN[exponent] if exponent >= 0 else value / _POWERS_OF_TEN[-exponent]
    return cython.cast(Index, (scaled + 4503599627370496.0) - 4503599627370496.0)  # Adding 2^52 drops the fraction.


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _write_general(value: Real, precision: Index, out: ByteCursor) -> Index:
    """Writes a finite `value` like printf's %g to the output `out` (CELL_CAPACITY,), and returns the length.

    `precision` is from 1 to 9. A value within 1 ulp of a rounding boundary may be rounded to either side.
    """
    if value == 0:
        out[0] = 48  # "0"
        return 1
    out[0] = 45  # "-"
    size: Index = value < 0
    value = abs(value)
    bits: Bits = 0
    memcpy(cython.address(bits), cython.address(value), 8)
    # The binary exponent times log10(2), which is 78913 / 2^18, is at most 1 below the decimal exponent.
    exponent: Index = ((cython.cast(Index, bits >> 52) - 1023) * 78913) >> 18
    if bits >> 52 == 0:  # A subnormal number.
        exponent = cython.cast(Index, floor(log10(value)))
    limit: Index = cython.cast(Index, _POWERS_OF_TEN[precision])
    mantissa: Index = _round_scaled(value, precision - 1 - exponent)
    while mantissa >= limit:
        exponent += 1
        mantissa = _round_scaled(value, precision - 1 - exponent)
    padded: Id = cython.cast(Id, mantissa * _POWERS_OF_TEN[9 - precision])
    digits = cython.declare(Byte[20])  # Nine digits, and padding for the fixed-size memcpy.
    memcpy(digits, _THREE_DIGITS + 4 * (padded // 1000000), 4)
    memcpy(digits + 3, _THREE_DIGITS + 4 * (padded // 1000 % 1000), 4)
    memcpy(digits + 6, _THREE_DIGITS + 4 * (padded % 1000), 4)
    digit_count: Index = precision
    while digits[digit_count - 1] == 48:
        digit_count -= 1
    if -4 <= exponent < 0:
        memcpy(out + size, b"0.000000", 8)
        memcpy(out + size + 1 - exponent, digits, 9)
        return size + 1 - exponent + digit_count
    is_fixed: Flag = 0 <= exponent < precision
    integer_digit_count: Index = exponent + 1 if is_fixed else 1
    memcpy(out + size, digits, 9)
    out[size + integer_digit_count] = 46  # "."
    memcpy(out + size + integer_digit_count + 1, digits + integer_digit_count, 8)
    size += digit_count + 1 if digit_count > integer_digit_count else integer_digit_count
    if is_fixed:
        return size
    out[size] = 101  # "e"
    out[size + 1] = 45 if exponent < 0 else 43  # "-" or "+"
    has_two_digits: Index = -100 < exponent < 100
    memcpy(out + size + 2, _THREE_DIGITS + 4 * max(exponent, -exponent) + has_two_digits, 3)
    return size + 5 - has_two_digits


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _format_numbers(column: ColumnPointer, first_row: Index, row_count: Index, tile: TilePointer) -> Void:
    """Formats `row_count` values of `column` into the output `tile`."""
    kind: Index = column.kind
    values: BytePointer = column.values
    row: Index
    for row in range(row_count):
        out: ByteCursor = tile.buffer + CELL_CAPACITY * row
        size: Index = 0
        if kind == SIGNIFICANT_DIGITS:
            value: Real = cython.cast(DoublePointer, values)[first_row + row]
            is_in_range: Flag = (abs(value) < 10 - 5e-7) & ((abs(value) >= 1e-9) | (value == 0))
            size = _write_significant(value, out) if is_in_range else _write_extreme(value, column, out)
        elif kind == DECIMALS:
            value = cython.cast(DoublePointer, values)[first_row + row]
            size = _write_fixed(value, out) if abs(value) < 1e7 else _write_extreme(value, column, out)
        elif kind == GENERAL:
            value = cython.cast(DoublePointer, values)[first_row + row]
            is_finite: Flag = isfinite(value) != 0
            size = _write_general(value, column.precision, out) if is_finite else _write_extreme(value, column, out)
        elif kind == INTEGERS:
            size = _write_integer(cython.cast(IndexPointer, values)[first_row + row], out)
        tile.texts[row] = out
        tile.sizes[row] = size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _gather_strings(column: ColumnPointer, first_row: Index, count: Index, limit: Index, tile: TilePointer) -> Index:
    """Points the output `tile` to `count` strings, and returns their total size.

    It also prefetches the offsets for the next tile. `limit` is the number of rows from `first_row` to the end.
    """
    indexes: IdPointer = cython.cast(IdPointer, column.values) + first_row
    offsets: IndexPointer = column.offsets
    text: BytePointer = column.text
    last_start: Index = column.text_size - CELL_CAPACITY
    total: Index = 0
    row: Index
    for row in range(count):
        prefetch(offsets + indexes[min(row + TILE_ROWS, limit - 1)])
        start: Index = offsets[indexes[row]]
        size: Index = max(offsets[indexes[row] + 1] - start - 1, 0)
        prefetch(text + start)
        prefetch(text + start + CELL_CAPACITY - 1)
        tile.texts[row] = text + start
        tile.sizes[row] = size
        total += size
        if start > last_start:  # The fixed-size memcpy would read past the end of `text`.
            tile.texts[row] = tile.buffer + CELL_CAPACITY * row
            memcpy(tile.buffer + CELL_CAPACITY * row, text + start, size)
    return total


@cython.final
@cython.cclass
class RowFormatter:
    """Formats rows of text. Columns are added left to right, each with a literal suffix."""

    def __init__(self) -> None:
        self.columns: Any
        self.column_count = self.row_capacity = 0
        self.buffers: list[Any] = []

    def _retain_buffer(self, data: Bytes) -> BytePointer:
        """Returns a pointer to `data` (n_bytes,), and keeps a reference so that it stays valid."""
        self.buffers.append(data)
        return cython.address(data[0]) if data.shape[0] else cython.NULL

    def add_decimals(self, values: Any, non_finite: bytes, significant_digits: Flag) -> None:
        """Adds a column of float64 `values` (n_rows,)."""
        self._add_column(SIGNIFICANT_DIGITS if significant_digits else DECIMALS, values, values[:0], non_finite)

    def add_general(self, values: Any, non_finite: bytes, precision: int) -> None:
        """Adds a column of float64 `values` (n_rows,) in printf's %g format."""
        assert 1 <= precision <= 9
        self._add_column(GENERAL, values, values[:0], non_finite)
        self.columns[self.column_count - 1].precision = precision

    def add_integers(self, values: Any) -> None:
        """Adds a column of non-negative int64 `values` (n_rows,)."""
        self._add_column(INTEGERS, values, values[:0], b"")

    def add_strings(self, indexes: Any, offsets: Any, text: Bytes) -> None:
        """Adds a column of strings. `indexes` is (n_rows,), `offsets` (n_strings + 1,) and `text` (n_bytes,)."""
        self._add_column(STRINGS, indexes, offsets, text)

    def _add_column(self, kind: int, values: Any, offsets: Any, text: Bytes) -> None:
        assert self.column_count < MAX_COLUMNS - 1
        self.columns[self.column_count] = Column(
            kind=kind,
            precision=0,
            values=self._retain_buffer(values.view("u1")),
            offsets=cython.cast(IndexPointer, self._retain_buffer(offsets.view("u1"))),
            text=self._retain_buffer(text),
            text_size=text.shape[0],
            suffix=self._retain_buffer(bytes(8)),
            suffix_size=0,
        )
        self.column_count += 1
        self.row_capacity += CELL_CAPACITY

    def add_literal(self, text: bytes) -> None:
        if self.column_count == 0 or self.columns[self.column_count - 1].suffix_size:
            self.columns[self.column_count].kind = LITERAL
            self.row_capacity += CELL_CAPACITY
            self.column_count += 1
        self.columns[self.column_count - 1].suffix = self._retain_buffer(text + bytes(8))
        self.columns[self.column_count - 1].suffix_size = len(text)
        self.row_capacity += len(text) + 8

    def write_rows(self, first_row: Index, offsets: IndexBuffer, out: ByteBuffer) -> int:
        """Writes as many tiles of rows as fit in `out`, and returns the index of the next row to write.

        A tile is formatted column by column, so that its cache misses and its arithmetic overlap, and then joined.

        offsets: (n_rows + 1,), input at `first_row` and output after it.
        out: (capacity,), output.
        """
        tiles = cython.declare(Tile[MAX_COLUMNS])
        row: Index = first_row
        j: Index
        with cython.nogil:
            while row < offsets.shape[0] - 1:
                row_count: Index = min(TILE_ROWS, offsets.shape[0] - 1 - row)
                size: Index = row_count * self.row_capacity
                for j in range(self.column_count):
                    column: ColumnPointer = cython.address(self.columns[j])
                    if column.kind == STRINGS:
                        size += _gather_strings(column, row, row_count, offsets.shape[0] - 1 - row, tiles + j)
                    else:
                        _format_numbers(column, row, row_count, tiles + j)
                if size > out.shape[0] - offsets[row]:
                    break
                self._join_tiles(tiles, row_count, cython.address(out[0]), cython.address(offsets[row]))
                row += row_count
        return int(row)

    def _join_tiles(self, tiles: TilePointer, row_count: Index, out: ByteCursor, offsets: IndexCursor) -> Void:
        """Appends `tiles` (column_count,) to the output `out`, and fills the output `offsets[1 : row_count + 1]`."""
        column_count: Index = self.column_count
        end: Index = offsets[0]
        row: Index
        j: Index
        for row in range(row_count):
            for j in range(column_count):
                column: ColumnPointer = cython.address(self.columns[j])
                text: BytePointer = tiles[j].texts[row]
                size: Index = tiles[j].sizes[row]
                suffix: BytePointer = column.suffix
                suffix_size: Index = column.suffix_size
                if size <= CELL_CAPACITY and suffix_size <= 8:
                    memcpy(out + end, text, CELL_CAPACITY)
                    memcpy(out + end + size, suffix, 8)
                else:
                    memcpy(out + end, text, size)
                    memcpy(out + end + size, suffix, suffix_size)
                end += size + suffix_size
            offsets[row + 1] = end
