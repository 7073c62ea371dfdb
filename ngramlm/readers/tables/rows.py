"""The rows of a CSV or TSV file as records, and the rows that a filter keeps."""

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngramlm.readers import paragraphs
from ngramlm.readers.block_reader import Block, ReadOptions, RecordKind
from ngramlm.readers.lines import Records
from ngramlm.readers.record_formats import RecordFormat
from ngramlm.readers.skipping import SkipStats
from ngramlm.readers.tables.header import Header
from ngramlm.readers.tables.syntax import LINE_ENDS, decode_cell
from ngramlm.text.render import Decimals, render_rows
from ngramlm.util.errors import InputError, quote
from ngramlm.util.types import Array


class KeptTableRows(NamedTuple):
    header: Header
    score_name: str | None
    text: bytes  # UTF-8.
    record_format: RecordFormat = "table"


class TableRows(Records):
    """A batch of rows, which the reader fills. The lists have an entry for each row, and blank text for a bad row."""

    def __init__(self, header: Header, options: ReadOptions, lines: list[str], first_line: int) -> None:
        self.header, self.options, self.lines, self.first_line = header, options, lines, first_line
        self.starts: list[int] = []  # The index of each row's first line. The reader appends the end of the last row.
        self.texts: list[str] = []
        self.ids: list[str] = []  # Empty without `id_field`.
        self.errors: dict[int, InputError] = {}  # By row index.
        self.undecodable_count = 0
        self.missing_cell_counts: dict[int, int] = {}  # By row index: the empty last cells that a row omits.

    def __len__(self) -> int:
        return len(self.texts)

    def get_line_number(self, index: int) -> int:
        return self.first_line + self.starts[index]

    def get_row_text(self, index: int) -> str:
        return "".join(self.lines[self.starts[index] : self.starts[index + 1]])

    @cached_property
    def block(self) -> Block:
        first_error = self.errors[min(self.errors)] if self.errors else None
        if first_error and not self.options.skip_bad:
            raise first_error.with_hint(first_error.hint or "`skip_bad` drops such rows")
        texts = self.texts
        if self.options.paragraphs:
            texts = [paragraphs.unwrap_lines(text.encode("latin-1"), self.options).decode("latin-1") for text in texts]
        return Block(
            "\0".join([*texts, ""]).encode("latin-1").replace(b"\n", b"\r").replace(b"\0", b"\n"),
            self.header.file.name,
            self.first_line,
            RecordKind("document"),
            skipped=tuple(self.errors),
            skips=SkipStats(len(self.errors), self.undecodable_count, first_error=first_error),
            record_ids=None if self.options.id_field is None else list(map(decode_cell, self.ids)),
            # A bound method of `self` would form a reference cycle, which delays freeing the batch.
            get_record_line=(np.array(self.starts) + self.first_line).item,
        )

    def select(self, is_kept: Array, key: str | None, scores: Array) -> KeptTableRows:
        indexes = np.flatnonzero(is_kept).tolist()
        if len(self.lines) == len(self):
            rows = list(itertools.compress(self.lines, is_kept.tolist()))
        else:
            rows = list(map(self.get_row_text, indexes))
        if key is not None:
            cells = render_rows(Decimals(scores[is_kept], (b"-inf", b"inf", b"")), b"\n").decode()
            rows = self._append_cells(indexes, rows, cells)
        return KeptTableRows(self.header, key, "".join(rows).encode("latin-1"))

    def _append_cells(self, indexes: list[int], rows: list[str], cells: list[str]) -> list[str]:
        syntax, annotated_rows = self.header.syntax, []
        delimiter, is_single_column = syntax.delimiter, syntax.column_count == 1
        for index, row, cell in zip(indexes, rows, cells, strict=True):
            content = row.rstrip(LINE_ENDS)
            line_end = row[len(content) :]
            if is_single_column and delimiter in content and not content.startswith('"'):
                content = syntax.format_cell(content)
            if index in self.missing_cell_counts:
                content += delimiter * self.missing_cell_counts[index]
            annotated_rows.append(f"{content}{delimiter}{cell}{line_end}")
        return annotated_rows


def iter_table_bytes(chunks: Iterable[KeptTableRows]) -> Iterator[bytes]:
    """Yields, as UTF-8, the byte order mark and the header of the first input, and then the rows of all inputs."""
    first = None
    for chunk in chunks:
        if first is None:
            first = chunk.header
            yield ("\ufeff" * first.file.has_bom + _format_header(first, chunk.score_name)).encode()
        _check_same_header(chunk.header, first)
        yield chunk.text


def _format_header(header: Header, score_name: str | None) -> str:
    text, syntax = decode_cell(header.text), header.syntax
    if score_name is None:
        return text
    content = text.rstrip(LINE_ENDS)
    delimiters = syntax.delimiter * (1 + header.missing_cell_count)
    return content + delimiters + syntax.format_cell(score_name) + text[len(content) :]


def _check_same_header(header: Header, first: Header) -> None:
    """Raises InputError unless the rows under `header` are read the same under `first`."""
    for actual, expected in zip(_describe_header(header), _describe_header(first), strict=True):
        if actual != expected:
            cause = f"the inputs have different headers: {actual} here, but {expected} in {first.file.name}"
            raise InputError(header.file.name, None, cause, "use `output_dir`")


def _describe_header(header: Header) -> Iterator[str]:
    yield f"the columns {header.format_names()}"
    yield f"{len(header.names)} columns"
    yield from (f"the column {quote(name.strip(), len(name))}" for name in header.names)
    yield f"the delimiter {header.syntax.delimiter!r}"
    yield "names without quotes" if header.syntax.has_optional_quoting else "quoted names"
    yield "CR line ends" if header.file.line_end == "\r" else "LF line ends"
