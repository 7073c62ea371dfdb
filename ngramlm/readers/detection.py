"""Detects an input whose format is not the expected one."""

import re
from collections.abc import Iterator
from contextlib import suppress
lazy import csv
lazy import json

lazy import puremagic

from ngramlm.io import files
from ngramlm.storage import container
from ngramlm.util.errors import quote
lazy from ngramlm.readers import text_field

KENLM_MAGIC = b"mmap lm "
PARQUET_MAGIC = rb"PAR1[\0-\x08\x15]"
JSON_STARTS = (b'{"', b'{ "')
SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 20
_COUNT_FIRST = rb"(?P<count>\d{1,18}) (?P<words>.+)"
_COUNT_LAST = rb"(?P<words>.*[^ \t])[ \t,;]+(?P<count>\d{1,18})"
_SPHINX_MESSAGE = "this is a Sphinx binary model; convert it to ARPA with `sphinx_lm_convert -ofmt arpa`"
_GIT_LFS_MESSAGE = "this is a Git LFS pointer, not the file itself; download that with git lfs pull"
_UNSUPPORTED_FORMATS = {
    rb"Trie Language Model[\0-\x08]|[\0\x11]\0\0[\0\x11]Darpa Trigram LM": _SPHINX_MESSAGE,
    rb"\xd6\xfd\xb2\x7e": "this is an OpenFst binary; convert it to ARPA with `ngramprint --ARPA`",
    PARQUET_MAGIC: "this is a Parquet file, which is read only as a text; write its column out as lines",
    rb"ARROW1\0": "this is an Arrow file, which is read only as a text; write its column out as lines",
    rb"FEA1\0": "this is a Feather 1 file; convert it to Feather 2 with pyarrow.feather.write_feather",
    rb"version https://git-lfs\.github\.com/spec/v1\r?\n": _GIT_LFS_MESSAGE,
}
# Only a header with a NUL near its start, which no text has, is matched against the signatures of binary files.
_BINARY_HEADER = re.compile(rb"(?s:.{0,15}\0)|[^\n\0]{0,511}\0|%PDF-\d\.\d[\r\n ]")
_MIN_SIGNATURE_BYTES = 3  # Shorter signatures also match UTF-16.
_TABLE_DELIMITERS = {".csv": "|,;", ".tsv": "\t", ".tab": "\t", ".psv": "|"}
_MARKUP_FORMATS = {
    (".json", ".jsonl", ".ndjson"): ("JSON", "`field` reads JSON Lines, and jq -c '.[]' converts an array to that"),
    (".conllu",): ("CoNLL-U", "extract its sentences with sed -n 's/^# text = //p'"),
    (".conll",): ("CoNLL", "extract its column of words, with one sentence per line"),
    (".srt", ".vtt", ".ass", ".ssa"): ("a subtitle file", "extract its text, without the cue numbers and timestamps"),
    (".xml", ".tmx", ".sgm", ".sgml"): ("XML or SGML", "extract its text, without the tags"),
    (".html", ".htm", ".xhtml"): ("HTML", "extract its text, without the tags"),
}
_MARKUP_MESSAGES = {
    suffix: f"this is {name}, not plain text; {cure}"
    for suffixes, (name, cure) in _MARKUP_FORMATS.items()
    for suffix in suffixes
}


def describe_unsupported_format(header: bytes) -> str | None:
    """Returns an error message if `header`, the start of a file, has a format that no option makes readable."""
    return next((message for magic, message in _UNSUPPORTED_FORMATS.items() if re.match(magic, header)), None)


def describe_binary(header: bytes) -> str | None:
    """Returns an error message if `header`, the start of a file, is binary data of a known format; otherwise None."""
    if not _BINARY_HEADER.match(header):
        return None
    matches = []
    with suppress(puremagic.PureError):
        matches = puremagic.magic_string(header)
    # A negative offset is relative to the end of the file, which `header` lacks.
    matches = [m for m in matches if m.offset >= 0 and len(m.byte_match.replace(b"\0", b"")) >= _MIN_SIGNATURE_BYTES]
    if not matches:
        return None
    # The library ranks these two below the formats that are derived from them.
    best = max(matches, key=lambda match: match.extension in (".zip", ".mp3"))
    return f"this is a binary {best.extension or 'data'} file ({best.name.strip()}); extract its text first"


def describe_wrong_format(header: bytes, has_ids: bool, must_be_text: bool, is_training: bool) -> str | None:
    """Returns an error message if `header`, the start of a file, is unsupported, a model, counts or JSONL."""
    if message := describe_unsupported_format(header):
        return message
    lines = get_sample_lines(header) or [b""]
    is_arpa = b"\\data\\" in lines and any(re.fullmatch(rb"ngram +1 *= *\d+", line) for line in lines)
    if is_arpa or header.startswith((container.MAGIC, KENLM_MAGIC)):
        if not must_be_text:
            return "this is a model, not counts or a word list; `ngramlm info --vocab` lists a model's words"
        return "this is a model, not text; a command takes the model first, and then the text"
    if not must_be_text:
        return None
    is_counts = not has_ids and (_is_count_file(lines) or (is_training and _is_frequency_list(header)))
    if is_counts or lines[0].startswith(b"# ngramlm {"):
        return "these are counts, not text; give lines of `words TAB count` to `ngramlm estimate --counts -`"
    if lines[0].startswith(JSON_STARTS) and (field := text_field.choose_text_field(_iter_documents(header))):
        return f"this is JSONL; name the field that has the text, as in `field={quote(field)}`"
    return None


def describe_markup(name: str, header: bytes, has_ids: bool) -> str | None:
    """Returns an error message if the suffix of `name` is that of a table or of markup; otherwise None."""
    suffix = files.get_format_suffix(name)
    if suffix not in _TABLE_DELIMITERS:
        return _MARKUP_MESSAGES.get(suffix)
    lines = get_sample_lines(header)
    if not lines or (has_ids and suffix != ".csv" and all(line.count(b"\t") <= 1 for line in lines)):
        return None
    rows = [line.decode(errors="replace") for line in lines]
    delimiter, column = max(_TABLE_DELIMITERS[suffix], key=rows[0].count), None
    with suppress(csv.Error):
        column = text_field.choose_text_field(csv.DictReader(rows, delimiter=delimiter, restkey=""))
    advice = f"as in `field={quote(column)}`" if column else "with `field`"
    if column and " " in column.strip():  # Naming a sentence as the column would drop the first row.
        advice += " if the first row is a header; if it is data, prepend a header"
    ids_advice = ", or give `ids` if each line is an id and a text" if rows[0].count("\t") == 1 else ""
    format_name = "TSV" if delimiter == "\t" else "CSV"
    return f"this is {format_name}, not plain text; name the column that has the text, {advice}{ids_advice}"


def _iter_documents(header: bytes) -> Iterator[dict[str, object]]:
    """Yields the JSON objects on the first lines of `header`, up to the first line that is not one."""
    with suppress(ValueError, RecursionError):
        for line in header.lstrip().splitlines()[:_SAMPLE_LINES]:
            if not isinstance(document := json.loads(line), dict):
                return
            yield document


def has_columns_of_numbers(header: bytes) -> bool:
    """Returns whether all lines end in tab-separated numbers, or in a year and two counts.

    Lines with <s> or </s> are n-grams of token ids instead.
    """
    lines = get_sample_lines(header)
    has_special_tokens = any(re.search(rb"(?i)</?s>", line) for line in lines)
    columns = rb"^[^\t]+(\t *\d+){2,}$| (1[4-9]|20)\d\d \d+ \d+$"
    return bool(lines) and not has_special_tokens and all(re.search(columns, line) for line in lines)


def get_sample_lines(header: bytes, max_lines: int = _SAMPLE_LINES) -> list[bytes]:
    """Returns the non-blank lines among the first `max_lines` of `header`, stripped."""
    return list(filter(None, map(bytes.strip, header[:SAMPLE_BYTES].lstrip().splitlines()[:max_lines])))


def _is_frequency_list(header: bytes) -> bool:
    """Returns whether the lines, after an optional heading, are distinct non-numeric words, each with a count."""
    lines = get_sample_lines(header)
    is_from_uniq = re.match(rb" +\d+ ", header)
    matches = [re.fullmatch(_COUNT_FIRST if is_from_uniq else _COUNT_LAST, line) for line in lines]
    entries = {match["words"]: int(match["count"]) for match in matches if match}
    if not all(matches[1:]) or len(entries) < max(3, len(lines) - 1):
        return False
    counts = list(entries.values())
    # Sentences that end in a number are not sorted by that number.
    is_ranked = counts == sorted(counts, reverse=True) and len(set(counts)) > 2 and counts[0] > 9
    numeric = [words for words in entries if re.fullmatch(rb"([\d.,\s]|<\S*>)+", words)]
    is_mostly_words = len(numeric) < len(entries) / 2
    if is_mostly_words and (is_from_uniq or is_ranked or not any(b" " in words for words in entries)):
        return True
    # The lines may also be n-grams of all orders, each with a space before its count.
    has_special_unigram = any(re.fullmatch(rb"(?i)</?s> \d+", line) for line in lines)
    has_words = any(re.match(rb"[^<\d]", line) for line in lines)
    return has_special_unigram and has_words and all(re.search(rb" \d+$", line) for line in lines)


def _is_count_file(lines: list[bytes]) -> bool:
    """Returns whether `lines` are `n-gram TAB count`. Labeled sentences have no leading unigrams, <s> or </s>."""
    if not all(re.fullmatch(rb"[^\t]+\t\d+", line) for line in lines):
        return False
    has_special_tokens = any(re.search(rb"</?s>\s", line) for line in lines)
    return has_special_tokens or (len(lines) > 2 and all(b" " not in line for line in lines[:3]))
