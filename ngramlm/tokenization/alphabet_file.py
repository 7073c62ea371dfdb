"""Reads the labels of a CTC model from a vocab.json, or from a file with one label per line."""

import re
import unicodedata
lazy import json

from ngramlm.io import files
from ngramlm.util.errors import InputError, quote
from ngramlm.util.types import Path

# Labels that are not text: word delimiters, blanks, bracketed special tokens, and Kaldi's disambiguation symbols.
_SPECIAL_LABEL = re.compile(r"\s*|[|_\u2581\u2047]|<\S+>|\[\S+\]|#\d+|madeupword\d+")
_LABEL_WITH_NUMBER = re.compile(r"(.*?)[ \t]+-?\d[\d.e-]*\s*")
_SUBWORD_HINT = "`alphabet` needs one character per label; for subwords, give `tokenizer`"


def read_alphabet(path: Path) -> str:
    """Returns the distinct code points of the labels, sorted and without the special labels."""
    name = files.get_display_name(path)
    with files.open_input(path) as file, files.wrap_read_errors(name):
        content = file.read()
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(name, None, f"it is not UTF-8 text (byte {error.start:,})", _SUBWORD_HINT) from None
    labels = _parse_json(text, name) if re.match(r'\s*[{[]\s*"', text) else _parse_lines(text)
    if labels[:1] == ["-"] and not any(len(label) > 1 for label in labels):
        del labels[0]  # The blank of torchaudio, whose label lists have no other.
    labels = [label for label in labels if not _SPECIAL_LABEL.fullmatch(label)]
    for label in labels:
        if re.search("[\0\ud800-\udfff]", label):
            raise InputError(name, None, f"the label {label[:20]!a} is not valid text", _SUBWORD_HINT)
        if not all(unicodedata.category(mark)[0] == "M" for mark in unicodedata.normalize("NFC", label)[1:]):
            raise InputError(name, None, f"the label {quote(label)} has several characters", _SUBWORD_HINT)
    alphabet = "".join(sorted(set("".join("".join(labels).split()))))
    if not any(map(str.isalnum, alphabet)):
        raise InputError(name, None, "it lists no letters; `alphabet` takes a vocab.json, or one label per line")
    return alphabet


def _parse_json(text: str, name: str) -> list[str]:
    """Returns the labels of a list, of a mapping to ids, of pyctcdecode's alphabet.json, or of a single language."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(name, error.lineno, f"invalid JSON: {error.msg}") from None
    except RecursionError:
        raise InputError(name, None, "invalid JSON: it is nested too deeply") from None
    if isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
        if len(value) > 1:
            cause = f"it has the labels of {len(value):,} languages: {quote(', '.join(value), 60)}"
            raise InputError(name, None, cause, f"extract one, as with: jq .{next(iter(value))} {name} > labels.json")
        [value] = value.values()
    elif isinstance(value, dict) and isinstance(value.get("labels"), list):
        value = value["labels"]
    if isinstance(value, dict) and all(isinstance(label_id, int) for label_id in value.values()):
        return sorted(value, key=value.__getitem__)
    if isinstance(value, list) and all(isinstance(label, str) for label in value):
        return value
    cause = "it is neither a list of labels nor a mapping from labels to ids"
    raise InputError(name, None, cause, "for a tokenizer.json, give `tokenizer`")


def _parse_lines(text: str) -> list[str]:
    """Returns the label of each line. Either all lines have an id or a count after it, or `#` starts a comment."""
    lines = [line for line in re.split("[\r\n]", text) if line.strip()]
    matches = [match for line in lines if (match := _LABEL_WITH_NUMBER.fullmatch(line))]
    if len(matches) == len(lines):
        return [match[1].strip() for match in matches]
    if any(re.match("#.", line) for line in lines):  # Otherwise a lone "#" is a label.
        lines = [line for line in lines if not line.startswith("#")]
    return [line.strip().replace("\\#", "#") for line in lines]
