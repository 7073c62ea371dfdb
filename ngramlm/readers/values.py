"""Converts Python values (strings, and lists of tokens or ids) to blocks of text."""

import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ngramlm.readers import block_reader
from ngramlm.readers.block_reader import Block, ReaderConfig, ReadOptions, RecordKind
from ngramlm.readers.lines import Lines
from ngramlm.readers.paragraphs import unwrap_lines
from ngramlm.readers.skipping import FirstRecord, Kind
from ngramlm.util.errors import quote

NO_RECORD = sentinel("NO_RECORD")  # The value of a blank line between documents.

_SEQUENCES = (list, tuple, np.ndarray)


def build_block[Row](
    rows: Iterable[Row],
    parse_row: Callable[[Row], tuple[Any, Any]],
    template: Block,
    reader_config: ReaderConfig,
    max_bytes: int = sys.maxsize,
) -> Block:
    """Returns `template` with a line for each of `rows`. Stops consuming `rows` once the text has `max_bytes`.

    `parse_row` returns a row's value and id, or raises ValueError.
    """
    options, id_field = reader_config.options, reader_config.options.id_field
    texts, ids, size = [], [], 0
    causes: dict[int, str] = {}
    block_kind: Kind | None = None
    for index, row in enumerate(rows):
        record_id = ""
        try:
            value, id_value = parse_row(row)
            if value is not NO_RECORD and id_field is not None:
                record_id = _format_id(id_value, id_field)
            text, kind = _convert_to_text(value, options)
        except ValueError as error:
            text, causes[index] = b"", str(error)
            if not options.skip_bad:
                break
        if text and kind != block_kind and not text.isspace():
            if block_kind is not None:
                FirstRecord(kind, template.name, template.first_line + index).check_kind(block_kind)
            block_kind = kind
        texts.append(text)
        ids.append(record_id)
        if (size := size + len(text)) >= max_bytes:
            break
    text, record_kind = b"\n".join([*texts, b""]), template.kind._replace(content=block_kind or "text")
    block = template._replace(text=text, kind=record_kind, record_ids=None if id_field is None else ids)
    return block.skip_records(causes, options.skip_bad)


def read_token_lists(lists: Iterator[Any], reader_config: ReaderConfig) -> Iterator[Lines]:
    """Yields blocks of about `BLOCK_SIZE` bytes, with a line for each of at most `LINES_PER_BLOCK` lists."""
    first_line = 1
    while True:
        rows = itertools.islice(lists, block_reader.LINES_PER_BLOCK)
        template = Block(b"", "<lists>", first_line, RecordKind("string"))
        block = build_block(rows, lambda tokens: (tokens, None), template, reader_config, block_reader.BLOCK_SIZE)
        if not block.text:
            return
        lines = Lines(block)
        first_line += len(lines)
        # Only the last line can exceed BLOCK_SIZE.
        reader_config.check_line_size(len(block.text) - block.text.rfind(b"\n", 0, -1) - 2, block.name, first_line - 1)
        yield lines


def _convert_to_text(value: Any, options: ReadOptions) -> tuple[bytes, Kind]:
    """Returns `value` as UTF-8 with CR between sentences, and its content type."""
    if type(value) is str:
        text = unwrap_lines(_encode_text(value), options) if options.paragraphs else _encode_text(value)
        return text.replace(b"\n", b"\r"), "text"
    if type(value) is bytes:
        return _convert_to_text(value.decode(), options)
    if value is NO_RECORD or (isinstance(value, _SEQUENCES) and len(value) == 0):
        return b"", "text"
    if not isinstance(value, _SEQUENCES):
        raise ValueError(f"the field {quote(options.field or '')} is not a string, or a list of tokens or ids")
    if not isinstance(value[0], _SEQUENCES):
        return (_join_tokens(value), "tokens") if isinstance(value[0], str) else (_join_ids(value), "ids")
    if not all(isinstance(sentence, _SEQUENCES) for sentence in value):
        raise ValueError("a list of sentences must hold only lists")
    sentences = [_convert_to_text(sentence, options) for sentence in value if len(sentence)] or [(b"", "text")]
    if len({kind for _, kind in sentences}) > 1:
        raise ValueError("a list of sentences must hold only tokens, or only ids")
    return b"\r".join(text for text, _ in sentences), sentences[0][1]


def _join_tokens(tokens: Any) -> bytes:
    try:
        text = _encode_text(" ".join(tokens))
    except TypeError:
        raise ValueError("a list of tokens must hold only strings") from None
    if text.count(b" ") >= len(tokens) or b" ".join(text.split()) != text:
        invalid_token = next(token for token in tokens if token.encode().split() != [token.encode()])
        raise ValueError(f"a list must hold tokens, but {quote(invalid_token)} is empty or has white space")
    return text


def _join_ids(ids: Sequence[Any] | np.ndarray[Any, Any]) -> bytes:
    numbers = ids.tolist() if isinstance(ids, np.ndarray) else ids
    if not all(kind is int or issubclass(kind, np.integer) for kind in set(map(type, numbers))) or min(numbers) < 0:
        raise ValueError("a list of ids must hold only non-negative integers")
    return " ".join(map(str, numbers)).encode()


def _encode_text(text: str) -> bytes:
    try:
        if "\0" not in text:
            return text.encode()
    except UnicodeEncodeError:
        pass
    raise ValueError("the text has a NUL or a lone surrogate")


def _format_id(value: Any, field: str) -> str:
    if value is None or isinstance(value, dict | list):
        raise ValueError(f"the field {quote(field)} is not a string or a number, so it is not a valid id")
    return value.hex() if isinstance(value, bytes) else str(value)
