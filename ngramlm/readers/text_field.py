"""Chooses the field that an error message advises for `field`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

# An ASCII token with a digit, a slash or an underscore, or a file name.
_NON_WORD = re.compile(r"(?=[!-~]*+\Z).*[\d/\\_].*|.+\.[a-z]\w{1,3}")
_MAX_SAMPLE_CHARACTERS = 2000


def choose_text_field(records: Iterable[Mapping[str, Any]]) -> str | None:
    """Returns the path of the field with the most prose in a sample of `records`, or None if none can be read as text.

    Paths, ids and numbers are not prose, and a repeated value, such as a category, counts once.
    """
    prose_bytes, total_characters = Counter[str](), Counter[str]()
    for path, text in dict.fromkeys(item for record in records for item in _iter_texts(record, ())):
        words = [word for word in text[:_MAX_SAMPLE_CHARACTERS].split() if not _NON_WORD.fullmatch(word)]
        prose_bytes[path] += len(" ".join(words).encode(errors="replace"))
        total_characters[path] += len(text)
    return max(prose_bytes, key=lambda path: (prose_bytes[path], total_characters[path]), default=None)


def _iter_texts(value: object, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yields `(path, text)` for each string or list of tokens in `value`. A list of objects stands for its first."""
    if isinstance(value, Mapping):
        for key, member in value.items():
            yield from _iter_texts(member, (*keys, str(key)))
    elif isinstance(value, list) and value and isinstance(value[0], Mapping):
        yield from _iter_texts(value[0], (*keys, "0"))
    elif isinstance(value, list):
        yield ".".join(keys), " ".join(map(str, value))
    elif isinstance(value, str):
        yield ".".join(keys), value
