"""Writes selected records to one output, or to one output per input."""

import codecs
import itertools
import os
from collections.abc import Iterable, Iterator
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from ngramlm.io import files, outputs
from ngramlm.readers import output_names, record_formats
from ngramlm.readers.block_reader import ReadOptions
from ngramlm.readers.lines import SelectedData
from ngramlm.readers.record_formats import RecordFormat
from ngramlm.util.errors import NgramError, UsageError, quote
from ngramlm.util.types import Path
lazy from ngramlm.readers.parquet import arrow_ipc, json_values, writer
lazy from ngramlm.readers.parquet import rows as columnar_rows
lazy from ngramlm.readers.tables import rows as table_rows


class SelectedRecords(NamedTuple):
    """The selected records of one block, and the index of their input."""

    input_index: int
    data: SelectedData


def write_per_input(chunks: Iterable[SelectedRecords], paths: list[Path], options: ReadOptions) -> None:
    """Writes each input's records to its entry in `paths`, in the input's format. Empty outputs are created too."""
    groups = itertools.groupby(chunks, lambda chunk: chunk.input_index)
    group_index, group = next(groups, (None, ()))
    for index, path in enumerate(paths):
        _write_file((chunk.data for chunk in (group if index == group_index else ())), path, options.encoding)
        if index == group_index:
            group_index, group = next(groups, (None, ()))


def write_records(chunks: Iterable[SelectedRecords], path: Path, options: ReadOptions) -> None:
    """Writes all records to `path` in the input format. A JSON Lines suffix converts Parquet and Arrow rows."""
    data: Iterator[SelectedData] = (chunk.data for chunk in chunks)
    data = (columnar_rows.append_partition_columns(chunk) if _is_columnar(chunk) else chunk for chunk in data)
    if files.get_format_suffix(path) in record_formats.JSON_SUFFIXES:
        data = (json_values.encode_json_lines(chunk) if _is_columnar(chunk) else chunk for chunk in data)
    _write_file(_check_formats(data, path, options.field is not None), path, options.encoding)


def _check_formats(chunks: Iterable[SelectedData], path: Path, has_field: bool) -> Iterator[SelectedData]:
    """Yields `chunks`, and checks their format against the suffix of `path`. Only an empty input has no chunk."""
    chunk = None
    for chunk in chunks:
        output_names.check_record_format(path, _get_format(chunk), has_field)
        if _get_format(chunk) == "table":
            output_names.check_table_delimiter(path, chunk.header.syntax.delimiter, chunk.header.file.name)
        yield chunk
    if chunk is None:
        output_names.check_record_format(path, "lines", has_field=False)


def _write_file(chunks: Iterator[SelectedData], path: Path, encoding: str | None) -> None:
    with outputs.open_output(path) as file:
        if (first := next(chunks, None)) is None:
            return
        record_format = _get_format(first)
        chunks = _check_same_format(itertools.chain([first], chunks), record_format)
        if record_format == "lines":
            _write_text((chunk.data for chunk in chunks), file, encoding)
        elif record_format == "table":  # A spreadsheet needs the byte order mark to recognize the encoding.
            _write_text(table_rows.iter_table_bytes(chunks), file, first.header.file.encoding)
        elif outputs.is_standard_output(path) and os.isatty(1):
            suffix = record_format.lower()
            raise UsageError(f"{record_format} is not for a terminal; name an output, .{suffix} or .jsonl")
        else:
            (writer.write_rows if record_format == "Parquet" else arrow_ipc.write_rows)(chunks, file)


def _get_format(chunk: SelectedData) -> RecordFormat:
    return "lines" if isinstance(chunk, np.ndarray) else cast(RecordFormat, chunk.record_format)


def _is_columnar(chunk: SelectedData) -> bool:
    return _get_format(chunk) in ("Parquet", "Arrow")


def _check_same_format(chunks: Iterable[SelectedData], expected: RecordFormat) -> Iterator[SelectedData]:
    for chunk in chunks:
        if (actual := _get_format(chunk)) != expected:
            if "table" in (actual, expected):
                raise UsageError("a CSV or TSV output takes CSV or TSV inputs alone; use `output_dir`")
            name = actual if expected == "lines" else expected
            raise UsageError(f"{name} output takes {name} inputs alone; name it .jsonl, or use `output_dir`")
        yield chunk


def _write_text(chunks: Iterable[bytes | memoryview], file: BinaryIO, encoding: str | None) -> None:
    """Writes UTF-8 `chunks`, transcoded to `encoding` if it is set."""
    if encoding and encoding != "utf-8":
        chunks = _transcode_chunks(chunks, encoding)
    for chunk in chunks:
        file.write(chunk)
        file.flush()  # A pipe's consumer receives each chunk immediately.


def _transcode_chunks(chunks: Iterable[bytes | memoryview], encoding: str) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode((str(chunk, "utf-8") for chunk in chunks), encoding)
    except UnicodeEncodeError as error:
        cause = f"{quote(error.object[error.start : error.end])} cannot be written in {encoding}"
        raise NgramError(f"{cause}; the input has a Unicode byte order mark, so omit `encoding`") from None
