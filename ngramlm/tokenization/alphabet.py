"""Rewrites words with the labels of a CTC model. Stored models depend on these rules for their tokens."""

import re
import unicodedata
from collections.abc import Callable
from typing import Literal

from ngramlm.tokenization import casing
from ngramlm.tokenization.casing import COMBINING_DOT, DOTLESS_I, DOTTED_CAPITAL_I, SPECIAL_TOKEN
from ngramlm.tokenization.unicode_forms import normalize

# Apostrophes and hyphens. Between two letters, each becomes the first label of its group, and elsewhere a space.
_JOINER_GROUPS = ("'\u2019\u02bc\u2018`\xb4\uff07", "-\u2010\u2011")
_TURKIC_LETTERS = set(f"âçîöûüğş\u0259{DOTLESS_I}{DOTTED_CAPITAL_I}")
_ZERO_WIDTH_SPACE, _REPLACEMENT_CHARACTER = "\u200b", "\ufffd"
_TATWEEL = "\u0640"  # Unicode classifies it as a letter, but it only lengthens the join of two Arabic letters.


def detect_case(alphabet: str) -> Literal["lower", "upper"] | None:
    """Returns the case of most labels, or None if they are caseless or most letters have both cases."""
    lower = {label for label in alphabet if label.islower()}
    upper = {label.lower() for label in alphabet if label.isupper()}
    if 2 * len(lower & upper) >= len(lower | upper):
        return None
    return "lower" if len(lower) >= len(upper) else "upper"


def is_turkic_alphabet(alphabet: str) -> bool:
    """Returns whether the labels have both kinds of i, and most non-ASCII letters are Turkish or Azerbaijani."""
    letters = {label if label == DOTTED_CAPITAL_I else label.lower() for label in alphabet if label.isalpha()}
    letters = {letter for letter in letters if not letter.isascii()}
    has_both = not letters.isdisjoint(DOTLESS_I + DOTTED_CAPITAL_I)
    return has_both and 2 * len(letters & _TURKIC_LETTERS) > len(letters)


class _LazyTable(dict[int, str]):
    """A table for `str.translate` that calls `map_character` once for each distinct character."""

    def __init__(self, map_character: Callable[[str], str]) -> None:
        self.map_character = map_character

    def __missing__(self, code_point: int) -> str:
        return self.setdefault(code_point, self.map_character(chr(code_point)))


class AlphabetMapper:
    """Maps text to the labels `alphabet`. A letter or digit that no label can express is kept."""

    def __init__(self, alphabet: str, is_turkic: bool) -> None:
        self._labels, self._case, self._is_turkic = set(alphabet), detect_case(alphabet), is_turkic
        self._table = _LazyTable(self._map_character)
        # NFC replaces a few characters, such as Devanagari letters with a nukta, so those labels are restored after it.
        pairs = ((normalize(label, "NFC"), label) for label in alphabet)
        self._labels_by_nfc = {nfc: label for nfc, label in pairs if not self._labels.issuperset(nfc)}
        self._labels_by_joiner = {
            group[0]: next((label for label in group if label in self._labels), " ") for group in _JOINER_GROUPS
        }
        punctuation = re.escape("".join(label for label in alphabet if unicodedata.category(label)[0] in "PS"))
        letter = f"[^ \n'{punctuation}-]"
        self._outer_joiner = re.compile(f"['-](?:(?<!{letter}.)|(?!{letter}))")
        self._non_label = re.compile(f"[^ \n{re.escape(alphabet)}]")

    def map_words(self, words: str) -> str:
        """Rewrites LF-terminated words. Each becomes any number of space-separated words."""
        substrings = SPECIAL_TOKEN.split(words)
        substrings[::2] = map(self._map_text, substrings[::2])
        return re.sub("  +", " ", " ".join(substrings)).replace(" \n", "\n").replace("\n ", "\n").removeprefix(" ")

    def mask_unmatched_lines(self, lines: str) -> list[bool]:
        """Returns for each LF-terminated line whether it has a non-label character outside its special tokens."""
        search = self._non_label.search
        return [search(line) is not None for line in SPECIAL_TOKEN.sub("", lines).split("\n")[:-1]]

    def _map_text(self, text: str) -> str:
        text = normalize(text, "NFC")
        if self._case == "lower":  # Unlike uppercase, this depends on the context: a final sigma has its own form.
            text = casing.convert_to_lowercase(text.replace(DOTTED_CAPITAL_I, "i"), self._is_turkic)
        for nfc, label in self._labels_by_nfc.items():
            text = text.replace(nfc, label)
        text = self._outer_joiner.sub(" ", text.translate(self._table))
        for joiner, label in self._labels_by_joiner.items():
            text = text.replace(joiner, label)
        return text

    def _map_character(self, character: str) -> str:
        category = unicodedata.category(character)
        if character == "\n" or (category == "Lm" and character in self._labels):  # U+02BC can be a letter.
            return character
        for group in _JOINER_GROUPS:
            if character in group:
                return group[0]
        if (labels := self._find_labels(character)) is not None:
            return labels
        is_invisible = category == "Cf" or "VARIATION SELECTOR" in unicodedata.name(character, "")
        if character in (COMBINING_DOT, _TATWEEL) or (is_invisible and character != _ZERO_WIDTH_SPACE):
            return ""
        is_word_part = category[0] in "LMN" or category in ("Co", "Cn") or character == _REPLACEMENT_CHARACTER
        return character if is_word_part else " "

    def _find_labels(self, character: str) -> str | None:
        """Returns the first case variant or equivalent form of `character` that consists of labels, or None."""
        # The compatibility form expands ligatures and full-width letters.
        sources = [character, normalize(character, "NFKC")] if character.isalpha() else [character]
        upper = [casing.convert_to_uppercase(source, self._is_turkic) for source in sources]
        lower = [casing.convert_to_lowercase(source, self._is_turkic) for source in sources]
        variants = [*(upper if self._case == "upper" else []), *sources, *lower, character.casefold(), *upper]
        if character.lower() == "ß":  # It becomes two letters only if neither of its forms is a label.
            variants[:0] = [character, "ß", "\u1e9e"]
            variants += ["SS"]
        forms = (form for text in variants for form in (text, normalize(text, "NFC"), normalize(text, "NFD")))
        return next(filter(self._labels.issuperset, forms), None)
