"""Sentence segmentation, word segmentation and detokenization of raw text."""

import functools
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import accumulate, pairwise
from typing import Any
lazy from importlib.metadata import version

from ngramlm.text.fields import UNICODE_SPACES
from ngramlm.tokenization import unicode_forms
from ngramlm.tokenization.casing import SPECIAL_TOKEN
from ngramlm.util.errors import NgramError

# A model's tokens depend on these exact versions. To change one, increment `options.RAW_RULES` and keep the old rules.
LIBRARIES = {"sentencex": "1.0.32", "unicode_segmentation_rs": "1.0.1"}
# Only the rules for English both treat "Supt." as an abbreviation and end a sentence at "U.S.".
_ENGLISH_PROBE = "Ask Supt. Smith. He lives in the U.S. The mail came."
_MAX_CHUNK_BYTES = 8000
# In characters. Like the library versions, these affect a model's tokens.
_WINDOW_SIZE, _LOOKAHEAD = 10_000, 2_000
_FRENCH_TITLES = (
    "[A-ZÀÂÇÉÈÊÎÔ]",  # "M." and initials.
    *("MM", "Mme", "Mmes", "Mlle", "Mlles", "Me", "Mgr", "Mr", "Mrs", "Dr", "Drs", "Pr", "Prof", "St", "Ste"),
)
# The pattern starts with the period, since a literal prefix is much faster to search for.
_BREAK_AFTER_TITLE = r"(\.(?:" + "|".join(rf"(?<=\b{title}\.)" for title in _FRENCH_TITLES) + r")[^\S\r\n]*)\r"
_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # Thai, Lao, Chinese and Japanese.
_DETOKENIZATION_RULES = [
    (r'" (.*?) "', r'"\1"'),
    (r'(?<=^") | (?="$)', ""),
    (r"(?<!\S)['\u2018] (.*?) '(?!\S)", r"'\1'"),
    (r" '(?!\S)", "'"),
    (r" (?=[.,;:!?%)\]}…’”»])|(?<=[(\[{‘“«$£¿¡]) ", ""),  # noqa: RUF001
    (r" ?([-/—]) ?", r"\1"),
    (rf"(?<=[{_UNSPACED_SCRIPTS}]) (?=[{_UNSPACED_SCRIPTS}])", ""),
]


@functools.cache
def _import_library(name: str) -> Any:
    try:
        if (installed_version := version(name)) == LIBRARIES[name]:
            return import_module(name)
        cause = f"since {installed_version} may split text differently"
    except ImportError:  # This includes PackageNotFoundError.
        cause = "which is not installed"
    requirements = " ".join(f"{library}=={pinned_version}" for library, pinned_version in LIBRARIES.items())
    remedy = f"run: pip install {requirements} (this needs a Rust compiler on platforms that have no wheel)"
    raise NgramError(f"`raw` needs {name} {LIBRARIES[name]}, {cause}; {remedy}")


def is_split_as_english(language: str) -> bool:
    """Returns whether sentencex falls back to English for `language`. It has no list of languages, so this probes."""
    segment = _import_library("sentencex").segment
    return bool(segment(language, _ENGLISH_PROBE) == segment("en", _ENGLISH_PROBE))


def split_sentences(lines: bytes, language: str, clean: bool) -> bytes:
    """Inserts a CR after each sentence. Each line is non-empty and ends in two LFs, which no sentence crosses.

    With `clean`, spaces are first converted to ASCII and accents composed, since either can hide a sentence boundary.
    """
    segment = functools.partial(_import_library("sentencex").segment, language)
    sentences: list[str] = []
    for chunk in _iter_chunks(lines):
        text = ascii_spaced = chunk.decode()
        if clean and not chunk.isascii():
            text = ascii_spaced = _clean_text(text, chunk)
        elif not chunk.isascii():
            ascii_spaced = _replace_unicode_spaces(text)  # sentencex can fail on non-ASCII spaces.
        if ascii_spaced == text and len(text) <= _WINDOW_SIZE:
            sentences += segment(text)
        else:
            sentences += (text[start:end] for start, end in pairwise([0, *_iter_sentence_ends(ascii_spaced, segment)]))
        sentences.append("\n\n")
    return "\r".join(sentences).encode()


def join_after_french_titles(lines: bytes) -> bytes:
    """Removes the CR that `split_sentences` inserts after an initial or a title such as "M."."""
    return re.sub(_BREAK_AFTER_TITLE, r"\1", lines.decode()).encode()


def _iter_sentence_ends(text: str, segment: Callable[[str], list[str]]) -> Iterator[int]:
    """Yields sentence end offsets, one window at a time, because sentencex takes quadratic time in the line length.

    A boundary in the last `_LOOKAHEAD` characters of a window is ignored: it may be in a quotation that closes later.
    """
    start = 0
    while True:
        ends = [start + length for length in accumulate(map(len, segment(text[start : start + _WINDOW_SIZE])))]
        if start + _WINDOW_SIZE >= len(text):
            yield from ends
            return
        limit = start + _WINDOW_SIZE - _LOOKAHEAD
        if ends := [end for end in ends if end <= limit]:
            yield from ends
            start = ends[-1]
        else:  # No boundary. The next window starts at a word start, so that no abbreviation is truncated.
            start = text.rfind(" ", start, limit) + 1 or limit


def _iter_chunks(lines: bytes) -> Iterator[bytes]:
    """Yields chunks of whole lines, without the final LFs. sentencex would split a longer chunk and drop LFs there."""
    start = 0
    while start < len(lines):
        end = max(lines.rfind(b"\n\n", start, start + _MAX_CHUNK_BYTES), lines.find(b"\n\n", start))
        yield lines[start:end]
        start = end + 2


def _replace_unicode_spaces(text: str) -> str:
    for space in UNICODE_SPACES:  # Repeated str.replace is much faster than one regular expression.
        text = text.replace(space, " ")
    return text


def _clean_text(text: str, chunk: bytes) -> str:
    """Normalizes spaces and composes accents. `chunk` is `text` in UTF-8, which is faster to search."""
    cleaned = _replace_unicode_spaces(text)
    if cleaned != text:
        while "  " in cleaned:
            cleaned = cleaned.replace("  ", " ")
        cleaned = cleaned.replace("\n ", "\n").removeprefix(" ")
    if b"\xcc" in chunk or b"\xcd" in chunk:  # Every combining accent starts with one of these.
        cleaned = unicode_forms.normalize(cleaned, "NFC")
    return cleaned


def fold_apostrophes(words: str) -> str:
    return words.replace("\u2019", "'")


def split_words(words: str) -> str:
    """Inserts a space at each Unicode word boundary (UAX #29) of the LF-terminated `words`."""
    split = _import_library("unicode_segmentation_rs").split_word_bounds
    tokens: list[str] = []
    for i, substring in enumerate(SPECIAL_TOKEN.split(words)):
        tokens += [substring] if i % 2 else split(substring)  # Odd indexes are the special tokens.
    return " ".join(tokens).replace(" \n", "\n").replace("\n ", "\n")


def join_words(line: str) -> str:
    for pattern, replacement in _DETOKENIZATION_RULES:
        line = re.sub(pattern, replacement, line)
    return line
