"""Selects the record format of an input, from its first bytes and its name."""

import re
from typing import Literal

from ngramlm.io import files
from ngramlm.io.files import InputFile
from ngramlm.readers import decoding, detection
from ngramlm.readers.block_reader import ReadOptions

type RecordFormat = Literal["lines", "table", "Parquet", "Arrow"]  # Lines are plain text or JSON Lines.

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
TSV_SUFFIXES = (".tsv", ".tab")
TABLE_SUFFIXES = (".csv", *TSV_SUFFIXES)
DELIMITERS = "\t,;|"
ARROW_FILE_MAGIC = b"ARROW1\0\0"
# A continuation marker, the size of the schema message, and the offset of its root.
_ARROW_STREAM_MAGIC = rb"(?s)\xff{4}...\0.\0\0\0"


def detect_format(file: InputFile, options: ReadOptions) -> RecordFormat:
    if re.match(detection.PARQUET_MAGIC, file.header):
        return "Parquet"
    if file.header.startswith(ARROW_FILE_MAGIC) or re.match(_ARROW_STREAM_MAGIC, file.header):
        return "Arrow"
    if options.field is None:
        return "lines"
    encoding = decoding.detect_encoding(file.header, options.encoding)
    try:
        sample = file.header[: 1 << 14].decode(encoding, "replace")
    except UnicodeError:  # A few codecs have no error handlers.
        return "lines"
    if not is_table(sample, files.get_format_suffix(file.label), options):
        return "lines"
    # The line reader names a binary file or a model in its error.
    is_other_format = re.match(r"[^\r\n]*\0", sample) or detection.describe_wrong_format(
        file.header, False, False, False
    )
    return "lines" if is_other_format else "table"


def is_table(sample: str, suffix: str, options: ReadOptions) -> bool:
    """Returns whether a text that starts with `sample` is a table, not JSON Lines, whose first line may be bad."""
    sample = sample.lstrip("\ufeff \t\r\n")
    if suffix in JSON_SUFFIXES or re.match(r'\{\s*["}]', sample):
        return False
    if suffix in TABLE_SUFFIXES or re.match(r'"?sep=', sample):
        return True
    names = re.split(f"[{DELIMITERS}]", re.split(r"[\r\n]", sample, maxsplit=1)[0])
    if not sample.startswith("[") and options.field in (name.strip(' "') for name in names):
        return True
    # The table reader reports the missing column. Under `skip_bad`, later lines may still be JSON.
    has_json = re.search(r'(?m)\A[\[{]|^\s*\{\s*"|\}\s*$', sample)
    return bool(sample) and not has_json and (len(names) > 1 or not options.skip_bad)
