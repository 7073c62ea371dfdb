"""Parses the header of a CSV or TSV file, and derives the file's syntax from it."""

import re
from typing import NamedTuple

from ngramlm.io import files
from ngramlm.readers import decoding, record_formats
from ngramlm.readers.tables.syntax import LINE_ENDS, IncompleteRowError, Row, TableSyntax, decode_cell
from ngramlm.util.errors import InputError, quote

_DELIMITER_LINE = re.compile(r'"?sep=([\t -~])"?[\t,;]*[\r\n]+')  # Excel's declaration.
_SAMPLE_ROW_COUNT = 5


class TableFile(NamedTuple):
    name: str
    encoding: str  # For UTF-16 and UTF-32, with the byte order.
    has_bom: bool
    line_end: str


class Header(NamedTuple):
    file: TableFile
    syntax: TableSyntax
    names: list[str]  # One for each cell of a row; empty for an unnamed column.
    text: str  # The lines before the first row.
    line_count: int
    missing_cell_count: int = 0  # The unnamed last columns that only the rows have.

    def find_column(self, field: str) -> int:
        """Returns the index of the column `field`. Spaces around a name are ignored, unless it matches exactly."""
        indexes = [index for index, name in enumerate(self.names) if name == field]
        indexes = indexes or [index for index, name in enumerate(self.names) if name.strip() == field.strip()]
        if not indexes:
            cause = f"the field {quote(field)} is missing; the header has the columns {self.format_names()}"
            hint = "if that row is data, prepend a header, or omit `field` for plain text"
            raise InputError(self.file.name, self.line_count, cause, hint)
        if len(indexes) > 1 and field:
            raise InputError(self.file.name, self.line_count, f"more than one column is named {quote(field)}")
        return indexes[0]

    def format_names(self) -> str:
        return quote(", ".join(name.strip() for name in self.names if name.strip()), 1000)


def parse_header(lines: list[str], file: TableFile, field: str, is_final: bool) -> Header | None:
    """Returns the header at the start of `lines`, or None for an empty file. May raise IncompleteRowError."""
    start, delimiters = 0, record_formats.DELIMITERS
    while start < len(lines) and (not lines[start].strip(" \t,;\r\n") or _DELIMITER_LINE.fullmatch(lines[start])):
        if declaration := _DELIMITER_LINE.fullmatch(lines[start]):
            delimiters = declaration[1]
        start += 1
    if start == len(lines):
        if is_final:
            return None
        raise IncompleteRowError
    syntax, row = _choose_syntax(lines, start, file, field, delimiters, is_final)
    stop = start + row.line_count
    text = "".join(lines[:stop])
    if invalid_byte := decoding.find_invalid_byte(text.encode("latin-1"), None):
        raise InputError(file.name, start + 1, *invalid_byte[1:])
    if row.error:
        raise InputError(file.name, start + 1, f"in the header, {row.error}")
    header = Header(file, syntax, list(map(decode_cell, row.cells)), text, stop)
    return _add_unnamed_column(header, lines, is_final)


def _choose_syntax(
    lines: list[str], start: int, file: TableFile, field: str, delimiters: str, is_final: bool
) -> tuple[TableSyntax, Row]:
    """Returns the syntax under which the header has the column `field`, or else the most columns, and its row."""
    line, suffix = lines[start], files.get_format_suffix(file.name)
    is_utf16 = file.encoding.startswith("utf-16")  # Excel's "Unicode text".
    is_from_spreadsheet = file.has_bom or "\r" in file.line_end
    is_tsv_expected = suffix != ".csv" and (suffix in (*record_formats.TSV_SUFFIXES, ".txt") or is_utf16)
    quoted_texts = set(line.split('"')[1:-1])
    candidates = []
    for delimiter in delimiters:
        has_padding = delimiter != "\t" and line.count(delimiter + " ") == line.count(delimiter) > 0
        punctuation = "#,;" if is_from_spreadsheet and delimiter == "\t" else "#"
        syntax = TableSyntax(delimiter, 0, False, has_padding, is_from_spreadsheet, punctuation)
        row = syntax.parse_row(lines, start, is_final)
        has_field = field.strip() in (decode_cell(cell).strip() for cell in row.cells)
        is_default = delimiter == ("\t" if is_tsv_expected else ",")
        # A name that needs no quotes is quoted only by a writer that quotes all text.
        is_quoted = any(cell in quoted_texts for cell in row.cells if re.fullmatch(r'[^"\t,;]+', cell))
        syntax = syntax._replace(column_count=len(row.cells), has_quoted_header=is_quoted)
        candidates.append(((has_field, len(row.cells), is_default), syntax, row))
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _add_unnamed_column(header: Header, lines: list[str], is_final: bool) -> Header:
    """Adds a column if each of the first rows has one more cell: R's row name, or an empty one after a delimiter."""
    syntax = header.syntax._replace(column_count=len(header.names) + 1)
    rows: list[list[str]] = []
    start = header.line_count
    while len(rows) < _SAMPLE_ROW_COUNT and start < len(lines):
        if not lines[start].strip(LINE_ENDS):
            break
        # The header's own syntax decides first, so that a stray quote needs no lookahead here.
        if not (row := header.syntax.parse_row(lines, start, is_final)).error and len(row.cells) == len(header.names):
            return header
        if len((row := syntax.parse_row(lines, start, is_final)).cells) != syntax.column_count:
            return header
        rows.append(row.cells)
        start += row.line_count
    if len(rows) < _SAMPLE_ROW_COUNT and start == len(lines) and not is_final:
        raise IncompleteRowError
    if len(rows) > 1 and not syntax.has_quoted_header and not any(cells[-1] for cells in rows):
        return header._replace(syntax=syntax, names=[*header.names, ""], missing_cell_count=1)
    # In CSV that is not all quoted, an extra cell is more likely from a comma in the text.
    has_row_numbers = len(rows) > 1 and syntax.delimiter == "\t" and all(cells[0].isdigit() for cells in rows)
    if has_row_numbers or (rows and syntax.has_quoted_header and lines[header.line_count].startswith('"')):
        return header._replace(syntax=syntax, names=["", *header.names])
    return header
