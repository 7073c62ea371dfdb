"""Detects a column of ids at the start or end of each line."""

import re

from ngramlm.util.errors import quote

SAMPLE_LINES = 100
_MIN_LINES = 5

# Letters with digits, or LibriSpeech's three numbers, or a zero-padded number: utt1, 19-198-0000, 000001.
_ID = re.compile(rb"(?=.*\d)(?=.*[A-Za-z_])[\w./-]{4,}|\d+-\d{3,}-\d+|0\d{4,}")
_NON_ID = re.compile(
    rb"""(?ix)
      0x[\da-f]+ | [\d.]+[a-z-]+\.?  # Numbers: 0x1F, 250ml, 10th, 5-year.
    | [a-z\d]*(\.\d*)+  # References: Gen.1.1, v1.2.
    | [\d./-]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\d./-]+ | \d{4}-?[qw]\d\d?  # Dates.
    """
)
_WORD_CHARACTER = re.compile(rb"[\w\x80-\xff]")


def describe_id_column(lines: list[bytes], has_ids: bool) -> str | None:
    """Returns an error message if the stripped `lines` start or end with an id; otherwise None.

    With `has_ids`, an id at the start is expected. The first line may be a header.
    """
    if len(lines) < _MIN_LINES:
        return None
    has_pipes = all(re.match(rb"[^\s|]+\|", line) for line in lines)
    if not has_ids and has_pipes and (example := _find_id([line.replace(b"|", b"\t") for line in lines], False)):
        return f"each line starts with an id, such as {quote(example)}; extract the text's column with cut -d'|' -f"
    if not has_ids and (example := _find_id(lines, is_last=False)):
        cure = "give `ids`"
        if min(line.count(b"\t") for line in lines) > 1:
            cure = "extract the text's column with cut -f, or give `ids` if all the rest is text"
        return f"each line starts with an id, such as {quote(example)}; {cure}"
    if example := _find_id(lines, is_last=True):
        cure = "remove it with sed 's/[[:space:]]*[^[:space:]]*[[:space:]]*$//'"
        return f"each line has a trailing id, such as {quote(example)}; {cure}"
    return None


def _find_id(lines: list[bytes], is_last: bool) -> bytes | None:
    """Returns the first id if the first or last column holds ids beside text; otherwise None.

    Ids must be distinct, except under the header of a tab-separated table, where they may be those of speakers.
    """
    values, text_line_count, allows_repeats = dict[bytes, None](), 0, False
    for index, line in enumerate(lines):
        *rest, value = line.rsplit(None, 1) if is_last else line.split(None, 1)[::-1]
        if not rest:  # An id with an empty transcript, or an entry of a word list.
            continue
        has_tab = line.endswith(b"\t" + value) if is_last else line.startswith(value + b"\t")
        is_id = _is_id(value, has_tab, is_last)
        if index == 0 and not is_id:
            allows_repeats = has_tab and not is_last
            continue
        if not is_id or (value in values and not allows_repeats):
            return None
        values[value] = None
        # In token ids the rest starts with a token of the same form, and in source code with an operator.
        token = rest[0].split(None, 1)[0]
        is_same_form = re.sub(rb"\d+", b"0", token) == re.sub(rb"\d+", b"0", value)
        text_line_count += not is_same_form and _WORD_CHARACTER.search(token) is not None
    # Ids are numbered, unlike a list of symbols such as in1_min and in1_max.
    numbering = {re.sub(rb"\D+", b" ", value) for value in values}
    is_numbered = allows_repeats or 2 * len(numbering) > len(lines) + 1
    return next(iter(values)) if is_numbered and 2 * text_line_count > len(lines) else None


def _is_id(value: bytes, has_tab: bool, is_last: bool) -> bool:
    """Returns whether `value` has the form of an id. A number or a sentence's last word needs a delimiter to be one."""
    if has_tab and re.fullmatch(rb"[A-Za-z]*\d+", value):
        return True
    if is_last and not has_tab:
        if not (value.startswith(b"(") and value.endswith(b")")):
            return False
        value = value[1:-1]
    return _ID.fullmatch(value) is not None and _NON_ID.fullmatch(value) is None
