"""Reads a CSV or TSV file in batches of whole rows. Errors give the physical line on which a row starts."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress

from ngramlm.io import files
from ngramlm.io.files import InputFile
from ngramlm.readers import block_reader, decoding
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.tables.header import Header, TableFile, parse_header
from ngramlm.readers.tables.rows import TableRows
from ngramlm.readers.tables.syntax import LINE_ENDS, IncompleteRowError, Row, csv, iter_from
from ngramlm.text import _fields
from ngramlm.util.errors import InputError, quote

# The first line end outside a quoted cell. A final CR may be the start of a CRLF.
_FIRST_LINE_END = re.compile(r'(?:(?<![^\t,;|])(?:"[^"]*+")++|[^\r\n])*+(\r*+\n|\r(?=\r*+[^\n]))')
_WINDOW_LINES = 128
_BOM = codecs.BOM_UTF8.decode("latin-1")


def read_file(file: InputFile, reader_config: ReaderConfig, whole_records: bool) -> Iterator[TableRows]:
    """Yields the rows of `file`. With `whole_records`, a pipe is not buffered."""
    encoding = reader_config.options.encoding
    is_streaming = whole_records and reader_config.is_interactive and not file.is_compressed

    def read_chunk() -> bytes:
        with files.wrap_read_errors(file.label):
            return (file.read1 if is_streaming else file.read)(block_reader.BLOCK_SIZE)

    has_bom = bool(decoding.find_bom(file.header))
    table_file = TableFile(file.label, decoding.detect_encoding(file.header, encoding), has_bom, "\n")
    try:
        yield from _read_chunks(decoding.transcode_to_utf8(iter(read_chunk, b""), encoding), table_file, reader_config)
    except UnicodeError as error:
        raise decoding.build_file_error(error, file.label, 1, encoding) from None


def read_strings(strings: Iterator[str], reader_config: ReaderConfig) -> Iterator[TableRows]:
    """Yields the rows of a table of which each of `strings` is a line."""
    lines = (line if line.endswith(("\n", "\r")) else line + "\n" for line in strings)
    batches = itertools.batched(lines, block_reader.LINES_PER_BLOCK, strict=False)
    chunks = decoding.transcode_to_utf8(("".join(batch).encode(errors="surrogatepass") for batch in batches), None)
    return _read_chunks(chunks, TableFile("<strings>", "utf-8", False, "\n"), reader_config)


def _read_chunks(chunks: Iterator[bytes], file: TableFile, config: ReaderConfig) -> Iterator[TableRows]:
    """Yields at least one batch, which carries the header, unless the file is empty."""
    parser, line_number = None, 1
    pending: list[str] = []
    pending_size = retry_size = 0
    for chunk in itertools.chain(chunks, [None]):
        is_final = chunk is None
        pending.append((chunk or b"").decode("latin-1"))
        pending_size += len(pending[-1])
        if pending_size < retry_size and not is_final:
            continue
        text = "".join(pending)
        if parser is None and (match := _FIRST_LINE_END.match(text)):
            file = file._replace(line_end=match[1])
        lines, tail = _split_lines(text, file.line_end, is_final)
        with suppress(IncompleteRowError):
            if parser is None:
                if (header := parse_header(lines, file, config.options.field or "", is_final)) is None:
                    return
                parser, line_number = _RowParser(header, config), 1 + header.line_count
                lines = lines[header.line_count :]
            rows = parser.parse_rows(lines, line_number, is_final)
            lines, line_number = lines[len(rows.lines) :], line_number + len(rows.lines)
            if len(rows) or is_final:
                yield rows
        pending = [*lines, tail]
        pending_size = sum(map(len, pending))
        if lines and '"' in lines[0]:
            config.check_line_size(pending_size, file.name, line_number, "quoted cell, or one with no closing quote,")
        config.check_line_size(len(tail), file.name, line_number + len(lines))
        # A long row is parsed again only when its size has doubled, which keeps the time linear.
        retry_size = 2 * pending_size if pending_size > block_reader.BLOCK_SIZE else 0


def _split_lines(text: str, line_end: str, is_final: bool) -> tuple[list[str], str]:
    """Returns the complete lines, with their line ends, and the remainder. `is_final` completes the last line."""
    lines = io.StringIO(text, newline="" if line_end == "\r" else "\n").readlines()
    if not lines or lines[-1].endswith("\n"):
        return lines, ""
    if not is_final:
        return lines, lines.pop()
    lines[-1] = lines[-1].removesuffix("\r") + line_end
    return lines, ""


class _RowParser:
    def __init__(self, header: Header, config: ReaderConfig) -> None:
        self.header, self.syntax, self.options = header, header.syntax, config.options
        self.text_index = header.find_column(self.options.field or "")
        self.id_index = None if self.options.id_field is None else header.find_column(self.options.id_field)
        self.named_column_count = max(
            index + 1 for index, name in enumerate(header.names) if name or index in (self.text_index, self.id_index)
        )
        self.header_line = header.text.rstrip(LINE_ENDS).rpartition("\n")[2].rpartition("\r")[2]
        if (key := config.annotation_key) is not None and key in map(str.strip, header.names):
            raise InputError(header.file.name, header.line_count, f"the header has the column {quote(key)} already")

    def parse_rows(self, lines: list[str], first_line: int, is_final: bool) -> TableRows:
        """Returns the complete rows at the start of `lines`. Empty rows at the end of a file are dropped."""
        lines = lines.copy()
        while lines and not lines[-1].strip(self.syntax.delimiter + LINE_ENDS):
            lines.pop()
        rows, start = TableRows(self.header, self.options, lines, first_line), 0
        with suppress(IncompleteRowError):
            while (start := self._add_regular_rows(rows, start)) < len(lines):
                if self.syntax.column_count > 1 and not lines[start].strip(" " + LINE_ENDS):
                    lines[start] = ""  # A blank line is no row, and must not be written with the previous one.
                    start += 1
                else:
                    start += self._add_row(rows, start, self.syntax.parse_row(lines, start, is_final))
        del lines[start:]
        rows.starts.append(start)
        self._check_content(rows)
        return rows

    def _add_regular_rows(self, rows: TableRows, start: int) -> int:
        """Adds rows from the line index `start` up to one that needs `parse_row`, and returns that one's index."""
        lines, starts, texts, ids, offset = rows.lines, rows.starts, rows.texts, rows.ids, start
        column_count, text_index, id_index = self.syntax.column_count, self.text_index, self.id_index
        has_optional_quoting = self.syntax.has_optional_quoting
        # Stray quotes can chain through all later lines, so a window bounds the time that each of them costs.
        window = lines[start : start + _WINDOW_LINES] if has_optional_quoting else iter_from(lines, start)
        reader = self.syntax.open_reader(window)
        with suppress(csv.Error):
            for cells in reader:
                if len(cells) != column_count:
                    break
                stop = offset + reader.line_num
                if has_optional_quoting:
                    if '"' not in (line := lines[start]):
                        for character in self.syntax.quoted_punctuation:
                            if character in line:  # So this file's writer does not quote it.
                                punctuation = self.syntax.quoted_punctuation.replace(character, "")
                                self.syntax = self.syntax._replace(quoted_punctuation=punctuation)
                    elif self.syntax.has_opening_quote(line):
                        if not self.syntax.is_certainly_quoted(line, cells, stop - start):
                            break
                        if stop - start > 1:
                            self.syntax, has_optional_quoting = self.syntax._replace(has_multiline_cell=True), False
                starts.append(start)
                texts.append(cells[text_index])
                if id_index is not None:
                    ids.append(cells[id_index])
                start = stop
        return start

    def _add_row(self, rows: TableRows, start: int, row: Row) -> int:
        """Adds `row`, which may be invalid, and returns its line count."""
        cells, column_count, index = row.cells, self.syntax.column_count, len(rows)
        # A spreadsheet may omit the empty cells of unnamed last columns.
        if self.named_column_count <= len(cells) < column_count and not any(cells[self.named_column_count :]):
            rows.missing_cell_counts[index] = column_count - len(cells)
        elif len(cells) != column_count and not row.error:
            row = row._replace(error=f"the row has {len(cells)} of the header's {column_count} columns")
            if len(cells) > column_count:
                row = row._replace(error=f"the row has {len(cells)} cells, but the header has {column_count}")
        rows.starts.append(start)
        rows.texts.append("" if row.error else cells[self.text_index])
        if self.id_index is not None:
            rows.ids.append("" if row.error else cells[self.id_index])
        if row.error:
            rows.errors[index] = InputError(self.header.file.name, rows.get_line_number(index), row.error)
        return row.line_count

    def _check_content(self, rows: TableRows) -> None:
        """Marks the rows that are not valid text, or that repeat the header, as after `cat a.csv b.csv`."""
        text = "".join(rows.lines)
        may_repeat_header = self.syntax.column_count > 1 and self.header_line in text
        if not may_repeat_header and _fields.inspect_lines(text.encode("latin-1"))[1]:
            return
        for index in range(len(rows)):
            row_text, line_number = rows.get_row_text(index), rows.get_line_number(index)
            if invalid_byte := decoding.find_invalid_byte(row_text.encode("latin-1"), self.options.encoding):
                offset, cause, hint = invalid_byte
                line_number += row_text.count(self.header.file.line_end[-1], 0, offset)
                rows.undecodable_count += 1
            elif may_repeat_header and row_text.removeprefix(_BOM).rstrip(LINE_ENDS) == self.header_line:
                cause, hint = "the row repeats the header", ""
            else:
                continue
            rows.errors[index], rows.texts[index] = InputError(self.header.file.name, line_number, cause, hint), ""
