"""Reads and annotates JSON Lines records."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.readers import field_paths, values
from ngramlm.readers.block_reader import Block, ReaderConfig, RecordKind
from ngramlm.readers.lines import Lines, join_spans
from ngramlm.text.fields import Strings
from ngramlm.text.render import JSON_NULLS, Decimals, render_rows
from ngramlm.util.errors import quote
from ngramlm.util.types import Array

_decode = json.JSONDecoder().raw_decode
_decode_numbers_as_text = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).decode
_INVALID_TAIL_BYTES = bytes(set(range(256)) - set(b"} \t\r\n"))
_SEPARATORS = re.compile(r"[\s,:]*")


class JsonLines(Lines):
    def __init__(self, lines: Block, reader_config: ReaderConfig) -> None:
        super().__init__(lines)
        self.options, self.config = reader_config.options, reader_config

    @cached_property
    def block(self) -> Block:
        lines = self.lines.text.decode().split("\n")[:-1]
        template = self.lines._replace(kind=RecordKind("document"))
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            if (text := self._extract_text_fast(lines)) is not None:
                return template._replace(text=text)
        return values.build_block(lines, self._parse_line, template, self.config)

    def find_blank_lines(self) -> list[int]:
        starts, ends = self._find_bounds()
        candidates = set(np.flatnonzero(self._bytes[starts[: len(ends)]] != ord("{")).tolist()) - {*self.lines.skipped}
        return [index for index in candidates if not self.lines.text[starts[index] : ends[index]].decode().strip()]

    def _extract_text_fast(self, lines: list[str]) -> bytes | None:
        """Returns the text field of all `lines`, in half the time of `build_block` for short documents.

        Raises or returns None if any document needs the general path.
        """
        field, key = self.options.field, self.config.annotation_key
        if self.options.id_field is not None or self.options.paragraphs or "." in (key or ""):
            return None
        documents, ends = zip(*map(_decode, lines), strict=True)
        text = "\0".join([document[field] for document in documents])
        is_valid = ends == tuple(map(len, lines)) and text.count("\0") == len(lines) - 1
        if not is_valid or (key is not None and any(key in document for document in documents)):
            return None
        return text.replace("\n", "\r").replace("\0", "\n").encode() + b"\n"

    def _parse_line(self, line: str) -> tuple[Any, Any]:
        if not (line := line.strip()):
            return values.NO_RECORD, None
        document, key, options = _parse_document(line), self.config.annotation_key, self.options
        if key is not None and ("." in key or key in document):
            field_paths.resolve_new_field(key, document, _get_members)
        record_id = None if options.id_field is None else _read_id(line, document, options.id_field)
        return _get_field(document, options.field or ""), record_id

    def _append_scores(self, starts: Array, ends: Array, key: str, scores: Array) -> Array:
        """Inserts each score before the document's closing brace, and drops trailing whitespace that JSON forbids."""
        braces = np.append(-1, np.flatnonzero(self._bytes == ord("}")))
        offsets = braces[braces.searchsorted(ends) - 1]
        heads, tails = join_spans(self.lines.text, starts, offsets), join_spans(self.lines.text, offsets, ends)
        tails = Strings.from_separated(tails.text.tobytes().translate(None, _INVALID_TAIL_BYTES), b"\n")
        if "." not in key:
            return render_rows(
                heads, f", {json.dumps(key)}: ".encode(), Decimals(scores, JSON_NULLS), tails, b"\n"
            ).text
        numbers = render_rows(Decimals(scores, JSON_NULLS), b"\n").decode()
        documents = render_rows(heads, tails, b"\n").decode()
        lines = (_insert_nested_field(line, key, number) for line, number in zip(documents, numbers, strict=True))
        return np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)


def _parse_document(line: str) -> dict[str, Any]:
    if line[0] == "[":
        raise ValueError("expected one JSON object on each line, not an array; `jq -c '.[]'` converts one")
    try:
        document, end = _decode(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {getattr(error, 'msg', error)}") from None
    if end < len(line) or type(document) is not dict:
        raise ValueError("expected one JSON object on each line")
    return document


def _get_members(value: Any) -> dict[str, Any] | None:
    return value if type(value) is dict else None


def _get_item(value: Any, index: int) -> Any:
    return value[index] if type(value) is list and index < len(value) else field_paths.ABSENT


def _get_field(document: dict[str, Any], field: str) -> Any:
    if field in document:
        return document[field]
    if (keys := field_paths.find_keys(field, document, _get_members, _get_item)) is None:
        raise ValueError(f"the field {quote(field)} is missing; this has {quote(', '.join(document), 60)}")
    for key in keys:
        document = document[key]
    return document


def _read_id(line: str, document: dict[str, Any], field: str) -> Any:
    """Returns the id in `field` of `document`. A number or boolean keeps the text that it has in `line`."""
    value = _get_field(document, field)
    if type(value) is bool:
        return json.dumps(value)
    # `str` reproduces every JSON integer except -0, so other integers need no second parse.
    return _get_field(_decode_numbers_as_text(line), field) if type(value) is float or value == 0 else value


def _insert_nested_field(line: str, name: str, insertion: str) -> str:
    """Adds the field `name` with the JSON value `insertion` to `line`. Reserializing could change other values."""
    start = line.index("{")
    document, end = _decode(line, start)
    keys = field_paths.resolve_new_field(name, document, _get_members)
    while document is not None and keys[0] in document:
        key = keys.pop(0)
        start, end = dict(_iter_member_spans(line, start))[key]  # Of repeated keys, the last one counts.
        document = document[key]
    for key in reversed(keys):
        insertion = f"{{{json.dumps(key)}: {insertion}}}"
    if document:  # Append to a non-empty object; replace an empty object or a null.
        return f"{line[: end - 1]}, {insertion[1:]}{line[end:]}"
    return line[:start] + insertion + line[end:]


def _iter_member_spans(line: str, start: int) -> Iterator[tuple[str, tuple[int, int]]]:
    """Yields each key of the valid JSON object at offset `start`, and the span of its value."""
    end = start + 1
    while line[start := _skip_separators(line, end)] != "}":
        key, end = _decode(line, start)
        start = _skip_separators(line, end)
        _, end = _decode(line, start)
        yield key, (start, end)


def _skip_separators(line: str, start: int) -> int:
    match = _SEPARATORS.match(line, start)
    return match.end() if match else start
