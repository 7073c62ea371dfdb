"""Parses the header and section headings of an ARPA file, and diagnoses invalid entries."""

import math
import re
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ngramlm.formats import header
from ngramlm.readers.block_reader import Block
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util.errors import InputError, NgramError, quote

_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n)")
_COUNT_LINE = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})")
_DATA_OR_OPTIONS = re.compile(rb"(?:\A|(?<=[\r\n]))[ \t]*(?:\\data\\[ \t]*[\r\n]|" + re.escape(header.PREFIX) + b")")


class BlockCursor:
    """Iterates over the blocks of a file, with pushback."""

    def __init__(self, blocks: Iterator[Block], name: str) -> None:
        self.name = name
        self._blocks = blocks
        self._pushed_back: deque[Block] = deque()
        self._deferred_error: NgramError | None = None
        self._last_block: Block | None = None

    def next_block(self) -> Block | None:
        if self._pushed_back:
            return self._pushed_back.popleft()
        if self._deferred_error:  # It occurred during read-ahead, and is raised when its position is reached.
            raise self._deferred_error
        try:
            block = next(self._blocks, None)
        except NgramError as error:
            self._deferred_error = error
            raise
        self._last_block = block or self._last_block
        return block

    def is_truncated_at(self, line_number: int | None) -> bool:
        """Returns whether `line_number` is the file's last line, and is not the end marker. May consume a block."""
        block = self._last_block
        if block is None or line_number != block.get_line_number(len(block.text) - 1) or self._deferred_error:
            return False
        return not block.text.rstrip().endswith(b"\\end\\") and next(self._blocks, None) is None

    def unread(self, block: Block, offset: int = 0) -> None:
        if offset < len(block.text):
            self._pushed_back.appendleft(Block(block.text[offset:], block.name, block.get_line_number(offset)))

    def next_line(self) -> tuple[bytes, int | None]:
        """Returns the next non-blank line, stripped, and its line number; or (b"", None) at the end of the file."""
        while block := self.next_block():
            for line in _LINE.finditer(block.text):
                if line[0].strip():
                    self.unread(block, line.end())
                    return line[0].strip(), block.get_line_number(line.start())
        return b"", None

    def read_to_end(self) -> None:
        """Consumes the remaining blocks, so that the checksum of a compressed file is verified."""
        while self.next_block():
            pass


class ArpaHeader(NamedTuple):
    options: dict[str, Any]  # From the `# ngramlm` line.
    options_line_number: int | None
    counts: list[int]
    count_line_numbers: list[int | None]


def read_header(cursor: BlockCursor) -> ArpaHeader:
    """Reads up to and including the heading of the unigram section."""
    parsed = ArpaHeader(*_skip_preamble(cursor), [], [])
    line, line_number = cursor.next_line()
    while count := _COUNT_LINE.fullmatch(line):
        order = len(parsed.counts) + 1
        if int(count[1]) != order:
            raise InputError(cursor.name, line_number, f"expected the {order}-gram count, found {quote(line)}")
        if order > MAX_ORDER:
            raise InputError(cursor.name, line_number, f"order {order} is above the limit of {MAX_ORDER}")
        parsed.counts.append(int(count[2]))
        parsed.count_line_numbers.append(line_number)
        line, line_number = cursor.next_line()
    check_heading(cursor.name, line, line_number, b"\\1-grams:" if parsed.counts else b"ngram 1=COUNT")
    return parsed


def check_heading(name: str, line: bytes, line_number: int | None, expected: bytes) -> None:
    if not line:
        raise InputError(name, None, f"the file is truncated: it ends before {expected.decode()}")
    if line != expected:
        raise InputError(name, line_number, f"expected {expected.decode()}, found {quote(line)}")


def _skip_preamble(cursor: BlockCursor) -> tuple[dict[str, Any], int | None]:
    """Reads through the `data` marker. Returns the content and the line number of the options line, if any."""
    options: dict[str, Any] = {}
    options_line_number = None
    first_line, line_number = cursor.next_line()
    if not first_line:
        raise InputError(cursor.name, None, "the file is empty")
    if first_line in (b"iARPA", b"qARPA"):
        message = f"this is IRSTLM's {first_line.decode()}, not ARPA; convert it with `compile-lm --text=yes`"
        raise InputError(cursor.name, line_number, message)
    cursor.unread(Block(first_line + b"\n", cursor.name, line_number or 1))
    while block := cursor.next_block():
        if match := (b"\\data\\" in block.text or header.PREFIX in block.text) and _DATA_OR_OPTIONS.search(block.text):
            cursor.unread(block, match.start())
            line, line_number = cursor.next_line()
            if line == b"\\data\\":
                return options, options_line_number
            try:
                options, options_line_number = header.parse_line(line), line_number
            except ValueError as error:
                raise InputError(cursor.name, line_number, str(error)) from None
    hint = "the model comes before the text"
    if re.search(rb"\t\d+$", first_line):
        hint = "make a model of counts with `ngramlm estimate --counts`"
    raise InputError(cursor.name, None, "not a model: it has no \\data\\ line and is not an .nlm file", hint)


def describe_entry_error(line: bytes, order: int) -> str:
    """Returns the reason why `line` is not a valid entry of the given `order`."""
    fields = re.split(rb"[ \t]+", line)
    if len(fields) <= order:
        return f"the {order}-gram entry {quote(line)} has too few fields; is the file truncated?"
    if len(fields) > order + 2:
        return f"the {order}-gram entry {quote(line)} has too many fields"
    numbers = [("log probability", fields[0], 1e-3), *(("back-off", field, 1e38) for field in fields[order + 1 :])]
    for field_name, field, max_value in numbers:
        if re.fullmatch(rb"[-+]?\d+,\d+", field):
            return f"the {field_name} {quote(field)} has a decimal comma; write the file in the C locale"
        try:
            value = float(field.replace(b"_", b"?"))
        except ValueError:
            value = math.nan
        if math.isnan(value):
            return f"the {field_name} {quote(field)} is not a number"
        if value > max_value:
            return f"the {field_name} {quote(field)} is {'infinite' if value >= 1e38 else 'above 0'}"
    return f"the {order}-gram entry {quote(line)} is invalid"
