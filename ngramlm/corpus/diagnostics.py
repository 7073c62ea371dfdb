"""Warns when a training corpus appears to be tokenized incorrectly."""

import re
import unicodedata

import numpy as np

from ngramlm.text import fields
from ngramlm.text.vocabulary import MISSING, Vocabulary
from ngramlm.util.errors import quote, warn
from ngramlm.util.types import Array

_SAMPLE_SIZE = 4096
# Hiragana and Han characters. Few words contain five, so such a token is probably an unsegmented phrase.
_CJK_CHARACTER = "[\u3040-\u309f\u3400-\u9fff]"
_MAX_CJK_WORD_LENGTH = 4
# U+0120 alone is not a word: it is the space of byte-level BPE, whose pieces include it with each punctuation mark.
_WORD_WITH_PUNCTUATION = re.compile(r"(?!\u0120\W)[^\W\d_]+[,;!?]")


def check_tokens(vocabulary: Vocabulary, counts: Array, word_ids: Array) -> None:
    """Checks a systematic sample of the tokens. `word_ids` must be in an order independent of thread scheduling."""
    cumulative = np.cumsum(counts[word_ids])
    if not len(cumulative) or not cumulative[-1]:
        return
    positions = np.linspace(0, cumulative[-1], min(_SAMPLE_SIZE, cumulative[-1]), endpoint=False).astype(np.int64)
    sample = vocabulary.get_spans().select(word_ids[cumulative.searchsorted(positions, "right")]).decode_prefixes()
    message = _detect_attached_punctuation(sample, vocabulary)
    if not message and not all(map(str.isascii, sample)):
        message = _detect_unicode_spaces(sample) or _detect_unsegmented(sample) or _detect_mixed_nfd(sample, vocabulary)
    if message:
        warn(message)


def _detect_attached_punctuation(sample: list[str], vocabulary: Vocabulary) -> str | None:
    """Returns a warning or None. Ignores periods, which tokenized text keeps on abbreviations."""
    punctuated = [token for token in sample if _WORD_WITH_PUNCTUATION.fullmatch(token)]
    matches = np.flatnonzero(vocabulary.find(fields.from_words([token[:-1] for token in punctuated])) != MISSING)
    if len(matches) < max(0.015 * len(sample), 5):
        return None
    example = punctuated[matches[0]]
    return (
        f"punctuation is attached to words, so {quote(example)} and {quote(example[:-1])} are distinct words; `raw`"
        " splits sentences and words, and `paragraphs` joins wrapped lines"
    )


def _detect_unicode_spaces(sample: list[str]) -> str | None:
    # Each token is repeated once per non-ASCII separator that it contains.
    unsplit = [token for token in sample for _ in token.split()[1:]]
    if len(unsplit) < 0.1 * len(sample):
        return None
    separator = next(character for character in unsplit[0].strip() if character.isspace())
    hint = "`normalize='nfkc'`" if unicodedata.normalize("NFKC", separator) == " " else "replace it, which"
    return (
        f"words are separated by U+{ord(separator):04X}, as in {quote(unsplit[0])}, but only ASCII spaces end a token;"
        f" {hint} splits them"
    )


def _detect_unsegmented(sample: list[str]) -> str | None:
    phrases = [token for token in sample if len(re.findall(_CJK_CHARACTER, token)) > _MAX_CJK_WORD_LENGTH]
    if sum(map(len, phrases)) < 0.5 * sum(map(len, sample)):
        return None
    return (
        f"the text is Chinese or Japanese without spaces, so {quote(phrases[0])} is one word;"
        " use `chars` or `tokenizer`, or segment it first"
    )


def _detect_mixed_nfd(sample: list[str], vocabulary: Vocabulary) -> str | None:
    # A single code point is not a decomposed form. Under `token_offset` it is an id, which NFC would change.
    decomposed = (token for token in sample if len(token) > 1 and not unicodedata.is_normalized("NFC", token))
    composed = [unicodedata.normalize("NFC", token) for token in decomposed]
    matches = np.flatnonzero(vocabulary.find(fields.from_words(composed)) != MISSING)
    if not len(matches):
        return None
    return (
        f"the text mixes the Unicode forms NFC and NFD, so {quote(composed[matches[0]])} is two different words;"
        " `normalize='nfc'` joins them"
    )
