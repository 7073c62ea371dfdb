"""Case conversion, with the dotted and dotless i of Turkish and Azerbaijani."""

import re

from ngramlm.text.vocabulary import MARKERS, UNK_STRINGS

TURKIC_LANGUAGES = ("tr", "az")
DOTLESS_I, DOTTED_CAPITAL_I, COMBINING_DOT = "\u0131", "\u0130", "\u0307"
# In the result of `split`, the special tokens have the odd indexes.
SPECIAL_TOKEN = re.compile(f"({'|'.join([*MARKERS, *UNK_STRINGS])})")


def convert_to_lowercase(text: str, is_turkic: bool) -> str:
    if is_turkic:
        text = text.replace(DOTTED_CAPITAL_I, "i").replace(f"I{COMBINING_DOT}", "i").replace("I", DOTLESS_I)
    return text.lower()


def convert_to_uppercase(text: str, is_turkic: bool) -> str:
    """Returns `text` in uppercase, except for its special tokens."""
    substrings = SPECIAL_TOKEN.split(text.replace("i", DOTTED_CAPITAL_I) if is_turkic else text)
    substrings[::2] = map(str.upper, substrings[::2])
    return "".join(substrings)
