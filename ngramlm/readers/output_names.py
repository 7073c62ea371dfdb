"""Checks that the format of a filter's output matches the suffix of its name."""

import os

from ngramlm.io import compression, files
from ngramlm.readers import record_formats, sources
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.record_formats import JSON_SUFFIXES, TABLE_SUFFIXES, TSV_SUFFIXES, RecordFormat
from ngramlm.readers.sources import Source
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Path

_TEXT_SUFFIXES = (".txt", ".text")
_BINARY_SUFFIXES = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "Parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "Arrow"),
}
_UNSUPPORTED_SUFFIXES = (
    *(".orc", ".avro", ".xlsx", ".xls", ".h5", ".npy", ".npz", ".pkl", ".sqlite"),
    *(".zip", ".7z", ".tar", ".tgz", ".lz4", ".lzma", ".br", ".zstd", ".arpa", ".nlm"),
)
_ADVICE = {
    "lines": "name it .jsonl or .txt",
    "table": "name it .csv or .tsv",
    "Parquet": "name it .parquet or .jsonl",
    "Arrow": "name it .arrow or .jsonl",
}


def check_output_name(output: Path, source: Source, reader_config: ReaderConfig, is_annotated: bool) -> None:
    """Raises UsageError, before any record is scored, if the records of `source` do not match the name `output`.

    The format of a pipe is not known yet, so the writer calls `check_record_format` too.
    """
    suffix, inputs, options = files.get_format_suffix(output), sources.list_paths(source), reader_config.options
    # A suffix that the inputs share is the user's name for their format.
    has_input_suffix = bool(inputs) and all(files.get_format_suffix(path) == suffix for path in inputs)
    if suffix in compression.SUFFIXES or (suffix in _UNSUPPORTED_SUFFIXES and not has_input_suffix):
        raise _build_error(output, f"filter does not write {suffix} files; it keeps the format of its input")
    if options.field is None:
        if suffix in JSON_SUFFIXES and (is_annotated or not has_input_suffix):
            raise _build_error(output, "without `field`, records are plain text, not JSON; name the output .txt")
        if suffix == ".csv" and (is_annotated or not has_input_suffix):
            raise _build_error(output, "without `field`, records are plain text, not CSV; name the output .txt or .tsv")
    if suffix in _BINARY_SUFFIXES or (suffix and options.field is not None):
        for path in filter(files.is_regular, inputs):
            with files.open_input(path) as file:
                check_record_format(output, record_formats.detect_format(file, options), options.field is not None)


def check_record_format(output: Path, record_format: RecordFormat, has_field: bool) -> None:
    """Raises UsageError if the suffix of `output` names a format that records of `record_format` do not have."""
    suffix = files.get_format_suffix(output)
    if (output_format := _BINARY_SUFFIXES.get(suffix, record_format)) != record_format:
        cause = f"{output_format} output takes {output_format} inputs alone"
    elif suffix in _TEXT_SUFFIXES and record_format in _BINARY_SUFFIXES.values():
        cause = f"{record_format} rows are not plain text"
    elif suffix in TABLE_SUFFIXES and has_field and record_format != "table":
        cause = "CSV or TSV output takes CSV or TSV inputs alone"
    elif suffix in JSON_SUFFIXES and record_format == "table":
        cause = "CSV or TSV rows are not JSON"
    else:
        return
    raise _build_error(output, f"{cause}; {_ADVICE[record_format]}")


def check_table_delimiter(output: Path, delimiter: str, input_name: str) -> None:
    """Raises UsageError if CSV would get the name of a TSV file or the reverse, unless the input has that name too."""
    suffix, is_tsv = files.get_format_suffix(output), delimiter == "\t"
    other_suffixes, expected_suffix = ((".csv",), ".tsv") if is_tsv else ((*TSV_SUFFIXES, *_TEXT_SUFFIXES), ".csv")
    if suffix in other_suffixes and suffix != files.get_format_suffix(input_name):
        raise _build_error(output, f"the rows keep their delimiter {delimiter!r}; name it {expected_suffix}")


def _build_error(output: Path, cause: str) -> UsageError:
    return UsageError(f"cannot write {os.fspath(output)}: {cause}")
