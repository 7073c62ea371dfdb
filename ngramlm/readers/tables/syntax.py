"""Splits the lines of a CSV or TSV file into cells, with the standard library's reader.

Lines and cells are UTF-8 bytes decoded as Latin-1. All syntax is ASCII, so this keeps each byte, even an invalid one.
"""

import importlib.util
import io
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

MAX_CELL_BYTES = 1 << 26  # Bounds the memory that an unterminated quote takes.
LINE_ENDS = "\r\n"
_MAX_LOOKAHEAD_LINES = 16
_AMBIGUOUS = "a quote at the start of a line may be text, or may open a cell of several lines; name a quoted file .csv"
_CAUSES = {
    "unexpected end of data": "a quoted cell has no closing quote",
    "field larger than": "a quoted cell has no closing quote within 64 MiB",
    "expected after": "a quoted cell has no closing quote, or has an inner quote that is not doubled",
    "new-line character": "a CR is in a cell that is not quoted",
}


def _load_csv_module() -> Any:
    """Returns a private instance of the `csv` module's core, since its field size limit is global to the process."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.field_size_limit(MAX_CELL_BYTES)
    return module


csv = _load_csv_module()


class IncompleteRowError(Exception):
    """The lines end before the row does, and the file has more."""


class Row(NamedTuple):
    cells: list[str]
    line_count: int = 1
    error: str = ""


class TableSyntax(NamedTuple):
    """A file's delimiter and quoting. They come from earlier rows only, so no result depends on the block size."""

    delimiter: str
    column_count: int = 0
    has_quoted_header: bool = False
    has_padding: bool = False  # Whether spaces follow each delimiter.
    is_from_spreadsheet: bool = False  # Whether the file has a byte order mark, or CR in its line ends.
    quoted_punctuation: str = ""  # Characters that only some writers quote: "#" for DuckDB, ",;" for Excel.
    has_multiline_cell: bool = False  # Whether an earlier row had one, which only a writer that quotes can produce.

    @property
    def has_optional_quoting(self) -> bool:
        """Whether a quote at the start of a cell may be text. Tabs and pipes are used both with and without quoting."""
        return self.delimiter in "\t|" and not (self.has_quoted_header or self.has_padding or self.has_multiline_cell)

    def has_opening_quote(self, line: str) -> bool:
        """Returns whether a cell of `line` starts with a quote."""
        return line.startswith('"') or self.delimiter + '"' in line

    def open_reader(self, lines: Iterable[str]) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.has_padding, strict=True)

    def format_cell(self, text: str) -> str:
        """Returns `text`, quoted if it needs to be or if the header is."""
        quoting = csv.QUOTE_ALL if self.has_quoted_header else csv.QUOTE_MINIMAL
        csv.writer(output := io.StringIO(), delimiter=self.delimiter, quoting=quoting).writerow([text])
        return output.getvalue().removesuffix("\r\n")

    def parse_row(self, lines: list[str], start: int, is_final: bool) -> Row:
        """Returns the row at `lines[start]`, of any width. `is_final` says that no line follows `lines`."""
        line = lines[start].rstrip(LINE_ENDS)
        if self.column_count == 1 and self.delimiter != "\t" and not line.startswith('"'):
            return Row([line])  # The header does not show the delimiter, so a comma may be text.
        if not self.has_optional_quoting:
            row = self._parse_quoted_row(iter_from(lines, start), is_final)
            if self.has_quoted_header and (row.error or len(row.cells) != self.column_count):
                # R's `write.table` escapes a quote with a backslash, but does not escape a backslash.
                escaped_lines = (line.replace('\\"', '""') for line in iter_from(lines, start))
                escaped = self._parse_quoted_row(escaped_lines, is_final)
                return row if escaped.error or len(escaped.cells) <= len(row.cells) < self.column_count else escaped
            return row
        unquoted = Row(line.split(self.delimiter))
        if not self.has_opening_quote(line):
            return unquoted
        if len(unquoted.cells) != self.column_count:
            return self._parse_quoted_row(iter_from(lines, start), is_final)
        return self._resolve_quoting(unquoted, lines, start, is_final)

    def is_certainly_quoted(self, first_line: str, cells: list[str], line_count: int) -> bool:
        """Returns whether the `cells` that a row has under quoting rule out that its quotes are text."""
        if line_count > 1:
            return self.column_count > 1 and self.delimiter not in "".join(cells)
        return _compile_necessary_quote(self.delimiter, self.quoted_punctuation).search(first_line) is not None

    def _resolve_quoting(self, unquoted: Row, lines: list[str], start: int, is_final: bool) -> Row:
        """Returns `unquoted`, a whole row, unless a writer that quotes only where needed could have written it."""
        following_lines = lines[start + 1 : start + 1 + _MAX_LOOKAHEAD_LINES]
        try:  # Bounding the first attempt keeps the time linear if each row closes a stray quote and opens another.
            quoted = self._parse_quoted_row(iter([lines[start], *following_lines]), is_final=False)
        except IncompleteRowError:
            if len(following_lines) == _MAX_LOOKAHEAD_LINES and self._are_whole_rows(following_lines):
                return unquoted
            quoted = self._parse_quoted_row(iter_from(lines, start), is_final)
        if len(quoted.cells) != self.column_count:
            return unquoted
        if self.is_certainly_quoted(lines[start], quoted.cells, quoted.line_count):
            return quoted
        if quoted.line_count == 1:
            return quoted if self.column_count > 1 and all(cell[:1] == '"' for cell in unquoted.cells) else unquoted
        if self.column_count == 1 and not self.is_from_spreadsheet and '"' not in "".join(quoted.cells):
            return quoted._replace(error=_AMBIGUOUS)
        return unquoted if self._are_whole_rows(following_lines[: quoted.line_count - 1]) else quoted

    def _are_whole_rows(self, lines: list[str]) -> bool:
        """Returns whether most non-blank `lines` have a cell for each column, unlike the lines of one cell."""
        delimiter_counts = [line.count(self.delimiter) for line in lines if line.strip(LINE_ENDS)]
        return self.column_count > 1 and 2 * delimiter_counts.count(self.column_count - 1) > len(delimiter_counts)

    def _parse_quoted_row(self, lines: Iterator[str], is_final: bool) -> Row:
        """Returns the first row of `lines`. After a syntax error, the row is one line, so that no later row is lost."""
        reader = self.open_reader(lines)
        try:
            return Row(next(reader), reader.line_num)
        except csv.Error as error:
            if "unexpected end of data" in str(error) and not is_final:
                raise IncompleteRowError from None
            return Row([], error=next((cause for key, cause in _CAUSES.items() if key in str(error)), str(error)))


@cache
def _compile_necessary_quote(delimiter: str, punctuation: str) -> re.Pattern[str]:
    """Returns a pattern for the start of a quoted cell that is empty, or has a quote, a CR or `punctuation`."""
    return re.compile(rf'"(?<![^{delimiter}]")(?:"|[^"\r{punctuation}]*+(?:""|[\r{punctuation}]))')


def iter_from(lines: list[str], start: int) -> Iterator[str]:
    """Iterates over `lines[start:]`, in constant time per line."""
    return map(lines.__getitem__, range(start, len(lines)))


def decode_cell(cell: str) -> str:
    return cell.encode("latin-1").decode(errors="replace")
