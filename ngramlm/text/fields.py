"""String arrays: packed strings, and spans into a text buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramlm.text import _fields
from ngramlm.util.types import Array

# Separator sets, as bit masks indexed by byte value.
WHITESPACE = sum(1 << byte for byte in b" \t\n\r\v\f")
ARPA_SPACE = sum(1 << byte for byte in b" \t\n\r")  # lmplz keeps VT and FF inside words.
# Non-ASCII whitespace, and the zero-width space.
UNICODE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200C)))


class Strings(NamedTuple):
    """Concatenated strings, each followed by one separator byte."""

    text: Array
    offsets: Array

    @classmethod
    def from_separated(cls, text: bytes, separator: bytes = b" ") -> Strings:
        """Parses `text` in which `separator` terminates each string."""
        array = np.frombuffer(text, np.uint8)
        return cls(array, np.append(0, np.flatnonzero(array == separator[0]) + 1))

    def to_spans(self) -> TokenSpans:
        return TokenSpans(self.text, self.offsets[:-1], (np.diff(self.offsets) - 1).astype(np.uint32))

    def decode(self) -> list[str]:
        """Returns the strings, whose separator must be LF."""
        return self.text[: self.offsets[-1]].tobytes().decode(errors="replace").split("\n")[:-1]


class TokenSpans(NamedTuple):
    """Tokens as (start, length) spans into `text`. A span of length 0 is a line end or a sentence marker."""

    text: bytes | Array
    starts: Array
    lengths: Array

    def select(self, indexes: Array | slice) -> TokenSpans:
        return TokenSpans(self.text, self.starts[indexes], self.lengths[indexes])

    def get_bytes(self, index: int) -> bytes:
        start = int(self.starts[index])
        return bytes(self.text[start : start + int(self.lengths[index])])

    def decode_prefixes(self) -> list[str]:
        """Returns the first 240 bytes of each span as a string, which bounds the time to inspect it."""
        return self._replace(lengths=np.minimum(self.lengths, 240)).join().decode()

    def join(self, separator: bytes = b"\n") -> Strings:
        offsets = np.zeros(len(self.starts) + 1, np.int64)
        np.cumsum(self.lengths + np.int64(1), out=offsets[1:])
        joined = np.empty(offsets[-1], np.uint8)
        _fields.join(self.text, self.starts, self.lengths, separator[0], joined)
        return Strings(joined, offsets)


def split(text: bytes, separators: int = WHITESPACE) -> TokenSpans:
    """Splits `text`, which must end in whitespace. Each LF and CR gives a span of length 0."""
    starts = np.empty(len(text) + 1, np.int64)
    lengths = np.empty(len(text) + 1, np.uint32)
    count = _fields.split(text, separators, starts, lengths) if text else 0
    return TokenSpans(text, starts[:count], lengths[:count])


def from_words(words: list[str]) -> TokenSpans:
    """Returns a span for each of `words`, which must be non-empty and free of whitespace."""
    return split(" ".join([*words, ""]).encode(errors="replace"))


def from_strings(words: Sequence[str]) -> TokenSpans:
    """Returns a span for each of `words`, which must not contain LF.

    An empty word becomes a space, because a span of length 0 would be a marker.
    """
    text = "".join(f"{word or ' '}\n" for word in words).encode(errors="replace")
    return Strings.from_separated(text, b"\n").to_spans()
