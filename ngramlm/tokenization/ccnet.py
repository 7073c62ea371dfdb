"""The normalization of CCNet (Wenzek et al. 2020), which its published models and cutoffs assume.

A document is stripped and lowercased. Accents are removed, each digit becomes 0, some punctuation becomes
ASCII, and control characters are deleted. Line ends and tabs are among those, so the words around one are joined.
"""

import re
import unicodedata

# The characters that map to each ASCII string. CCNet also lists the full-width 1, but replaces digits first.
_SOURCES_BY_ASCII = {
    '"': "\xab\xbb\u201c\u201d\u201e\u300a\u300b\u300c\u300d",
    "'": "\xb4\u2019",
    ",": "\u3001\uff0c",
    ".": "\u3002",
    ". ": "\uff0e",
    "...": "\u2026",
    ":": "\u2236\uff1a",
    ";": "\uff1b",
    "?": "\uff1f",
    "!": "\uff01",
    "-": "\u2013\u2501\u25ba",
    " - ": "\u2014",
    "~": "\uff5e",
    "%": "\uff05",
    "(": "\uff08",
    ")": "\uff09",
    "<": "\u3008",
    ">": "\u3009",
    "[": "\u3010",
    "]": "\u3011",
}
PUNCTUATION = {source: target for target, sources in _SOURCES_BY_ASCII.items() for source in sources}
_RECORD_ID = re.compile(rb"(?m)^[ \t\v\f]*\S+")
# This whitespace must not separate words, but is deleted only after lowercasing, where it makes a sigma final.
_SPACE_TO_CONTROL = bytes.maketrans(b"\t\v\f", b"\1\1\1")


class _TranslationTable(dict[int, str]):
    def __missing__(self, code_point: int) -> str:
        by_category = {"Mn": "", "Cc": "", "Nd": "0"}
        return self.setdefault(code_point, by_category.get(unicodedata.category(chr(code_point)), chr(code_point)))


_REPLACEMENTS = _TranslationTable(str.maketrans(PUNCTUATION | {"\n": "\n"}))


def join_document_lines(documents: bytes, has_ids: bool, has_cr_inside: bool) -> bytes:
    """Converts each document to one sentence. A document ends in LF, or also in CR unless `has_cr_inside`."""
    text = (_RECORD_ID.sub(b"", documents) if has_ids else documents).decode()
    if has_cr_inside or "\r" not in text:
        stripped = "\n".join(map(str.strip, text.split("\n"))).replace("\r", "\t")
    else:
        stripped = "\n".join("\r".join(map(str.strip, line.split("\r"))) for line in text.split("\n"))
    return stripped.encode().translate(_SPACE_TO_CONTROL)


def simplify_words(words: str) -> str:
    """Removes accents and control characters, and replaces digits and punctuation, in lowercase NFD `words`."""
    return words.translate(_REPLACEMENTS)
