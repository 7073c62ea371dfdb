cimport cython

from ngramlm.util.native cimport Byte, BytePointer, Bytes, Index, IndexPointer

cdef enum:
    MAX_COLUMNS = 48
    TILE_ROWS = 32  # Rows are formatted in tiles of this many.
    CELL_CAPACITY = 32  # Short strings are copied with a memcpy of this fixed size. Any formatted number fits.

cdef enum:
    LITERAL, DECIMALS, SIGNIFICANT_DIGITS, GENERAL, INTEGERS, STRINGS

cdef struct Column:
    int kind
    int precision  # The significant digits of a GENERAL column.
    BytePointer values  # Doubles, integers, or string indexes.
    IndexPointer offsets
    BytePointer text  # The strings, or the text of -inf, inf and NaN padded to equal widths.
    Index text_size
    BytePointer suffix
    Index suffix_size

ctypedef Column* ColumnPointer

cdef struct Tile:  # One column's text for up to TILE_ROWS rows.
    BytePointer texts[TILE_ROWS]
    Index sizes[TILE_ROWS]
    Byte buffer[TILE_ROWS * CELL_CAPACITY]  # Holds formatted numbers and copied strings.

ctypedef Tile* TilePointer

@cython.final
cdef class RowFormatter:
    cdef Column columns[MAX_COLUMNS]
    cdef Index column_count
    cdef readonly Index row_capacity
    cdef list buffers

    cdef BytePointer _retain_buffer(self, Bytes data)
    cdef void _join_tiles(self, TilePointer tiles, Index row_count, Byte* out, Index* offsets) noexcept nogil
