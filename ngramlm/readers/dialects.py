"""The conventions by which KenLM's and SRILM's programs read text, word lists and counts."""

from typing import Literal, NamedTuple


class Dialect(NamedTuple):
    """A peer program's input conventions, selected by `ReaderConfig.dialect`.

    In every dialect the input is read verbatim: it is not decoded or validated as UTF-8, its format is not detected,
    and no warning is issued about its content. Only LF ends a line. `<BOS>`, `<EOS>` and `<UNK>` are ordinary words.

    Attributes:
        separators: The bytes that separate tokens. They include space, LF and CR.
        special_tokens: How the special tokens in a text are handled.
            "reject": `<s>`, `</s>` and `<unk>` are an error.
            "delete": they are removed.
            "keep": they are tokens like any other, and each line gets its own BOS and EOS too.
            "delimit": `<s>` at the start of a line and `</s>` at its end replace the implicit ones. Elsewhere they are
                kept in scoring, and are sentence boundaries in training, where no n-gram can span them.
        skips_blank_lines: Whether a blank line has no sentence, rather than an empty one.
        has_one_word_per_line: Whether only the first field of each line of a word list is a word.
        has_unk_alias: Whether `<unk>` and `<UNK>` are both scored as the OOV token, even if the model lists both.
    """

    separators: bytes
    special_tokens: Literal["reject", "delete", "keep", "delimit"]
    skips_blank_lines: bool = False
    has_one_word_per_line: bool = False
    has_unk_alias: bool = False

    @property
    def separator_mask(self) -> int:
        """The `separators` as a bit mask indexed by byte value, for `fields.split`."""
        return sum(1 << byte for byte in self.separators)

    def normalize_separators(self, text: bytes) -> bytes:
        """Replaces CR, which would end a line in later stages, and NUL if it is a separator, with a space."""
        text = text.replace(b"\r", b" ")
        return text.replace(b"\0", b" ") if b"\0" in self.separators else text


LMPLZ = Dialect(b"\0\t\n\r ", "reject")
LMPLZ_SKIP_SYMBOLS = LMPLZ._replace(special_tokens="delete")
KENLM_QUERY = Dialect(b"\t\n\v\f\r ", "keep", has_unk_alias=True)  # Also for the word list of `filter`.
SRILM = Dialect(b"\0\t\n\v\f\r ", "delimit", skips_blank_lines=True, has_one_word_per_line=True)
