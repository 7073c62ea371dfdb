"""The tokenization options. A model stores them, so that training and scoring agree."""

import re
from typing import Annotated, Any, Literal, NamedTuple
lazy import zlib

from ngramlm.text.vocabulary import MARKERS, UNK_STRINGS
from ngramlm.tokenization.alphabet_file import read_alphabet
from ngramlm.tokenization.casing import TURKIC_LANGUAGES
from ngramlm.tokenization.subwords import Tokenizer
from ngramlm.util.errors import NgramError, UsageError, quote, warn
from ngramlm.util.parameters import ParameterSpec, validate_options
lazy from ngramlm.tokenization import segmentation
lazy from ngramlm.tokenization.alphabet import detect_case, is_turkic_alphabet

SPACE = "<space>"  # The word boundary token of a character model. It cannot collide with a character.
# The latest version of the `raw` rules. Version 2 added apostrophe folding, Turkic case and French titles.
RAW_RULES = 2
REQUIRED_DIGEST_BITS = 12


class TextOptions(NamedTuple):
    """Each field is a keyword argument, a CLI flag and a stored key. `stages.build_stages` implements them."""

    bos: Annotated[bool, ParameterSpec("Prepend <s> to each sentence.")] = True
    eos: Annotated[bool, ParameterSpec("Append </s> to each sentence.")] = True
    raw: Annotated[bool, ParameterSpec("Segment untokenized text into sentences, and split off punctuation.")] = False
    language: Annotated[str, ParameterSpec("Language code for `raw`; tr and az also affect case.")] = "en"
    lowercase: Annotated[bool, ParameterSpec("Lowercase the text.")] = False
    uppercase: Annotated[bool, ParameterSpec("Uppercase the text.")] = False
    alphabet: Annotated[
        str | None, ParameterSpec("A CTC model's vocab.json or label list, to restrict words to.", read=read_alphabet)
    ] = None
    normalize: Annotated[Literal["nfc", "nfkc", "ccnet"] | None, ParameterSpec("Unicode or CCNet normal form.")] = None
    chars: Annotated[bool, ParameterSpec("Tokenize into characters.")] = False
    space: Annotated[str, ParameterSpec("Word boundary token for `chars`; empty for none.")] = SPACE
    tokenizer: Annotated[
        Tokenizer | None, ParameterSpec("A tokenizer.json or a SentencePiece model.", read=Tokenizer.read)
    ] = None
    keep_spaces: Annotated[bool, ParameterSpec("Pass each line to `tokenizer` with its whitespace intact.")] = False
    token_offset: Annotated[
        int, ParameterSpec("Encode each subword id as the code point id + offset.", minimum=0, below=0xD800)
    ] = 0
    # Not a keyword. Options whose values do not fit in a KenLM header, and their digest: "space,tokenizer:3fa".
    required: str = ""
    raw_rules: int = RAW_RULES  # Not a keyword. Stored options keep their version, so that their tokens never change.

    def parse_required(self) -> tuple[list[str], int]:
        """Returns the names of the options that the user must supply, and the digest of their values."""
        names, _, digest = self.required.partition(":")
        return names.split(","), int(digest, 16)

    def check_complete(self) -> None:
        """Raises an error if text cannot be tokenized until the user supplies the `required` options."""
        if self.required:
            names = " and ".join(f"`{name}`" for name in self.parse_required()[0])
            cause = f"the model was made with {names}, whose value a KenLM file cannot store"
            raise NgramError(f"{cause}; give it again, or give `pretokenized` if the text is already tokenized")

    @property
    def uses_tokenizer(self) -> bool:
        return self.tokenizer is not None or "tokenizer" in self.required

    @property
    def uses_alphabet(self) -> bool:
        return self.alphabet is not None or "alphabet" in self.required

    @property
    def rewrite_options(self) -> dict[str, Any]:
        """The result of `to_dict`, without `bos`, `eos` and `raw_rules`."""
        return {key: value for key, value in self.to_dict().items() if key not in ("bos", "eos", "raw_rules")}

    @property
    def rewrites_words(self) -> bool:
        return self != TextOptions(self.bos, self.eos)

    @property
    def has_subwords(self) -> bool:
        """Whether the tokens are a tokenizer's pieces, or encode its ids."""
        return self.uses_tokenizer or self.token_offset > 0

    @property
    def splits_words(self) -> bool:
        return self.chars or self.has_subwords

    @property
    def has_turkic_case(self) -> bool:
        """Whether case conversion distinguishes the dotted and the dotless i."""
        if self.alphabet and self.language == "en":
            return is_turkic_alphabet(self.alphabet)
        return self.language in TURKIC_LANGUAGES and self.raw_rules > 1

    @property
    def needs_whole_lines(self) -> bool:
        """Whether the tokenization of a substring can depend on the rest of its line."""
        return self.raw or bool(self.tokenizer or self.alphabet) or self.normalize in ("nfkc", "ccnet")

    def validate(self) -> TextOptions:
        """Validates user-supplied options. Stored options skip the warning, because they cannot be changed."""
        self._check_consistency()
        if self.raw and self.language != "en" and segmentation.is_split_as_english(self.language):
            language = quote(self.language)
            message = f"`raw` has no rules for the language {language}, and splits sentences as in English"
            case_note = "; case conversion still follows that language" if self.language in TURKIC_LANGUAGES else ""
            warn(message + case_note, subject="")
        return self

    def _check_consistency(self) -> None:
        if not re.fullmatch("|((language,)?(language|space|tokenizer)|(space,)?alphabet):[0-9a-f]{1,3}", self.required):
            raise UsageError(f"the list of required options, {quote(self.required)}, is invalid")
        if self.chars and self.uses_tokenizer:
            raise UsageError("give `chars` or `tokenizer`, not both")
        self._check_case_and_alphabet()
        if self.raw and self.normalize == "ccnet":
            raise UsageError("give `raw` or `normalize='ccnet'`, not both: CCNet takes a document as one sentence")
        if self.keep_spaces and (not self.uses_tokenizer or self.raw or self.normalize == "ccnet"):
            raise UsageError("`keep_spaces` needs `tokenizer`, and conflicts with `raw` and `normalize='ccnet'`")
        offset = self.token_offset
        if offset and (self.chars or offset <= ord(" ") or (self.raw and not self.uses_tokenizer)):
            raise UsageError(f"`token_offset` must be above 32, and needs a `tokenizer` or token ids; got {offset}")
        converts_case = self.lowercase or self.uppercase or self.uses_alphabet
        if self.language != "en" and not self.raw and not (converts_case and self.language in TURKIC_LANGUAGES):
            raise UsageError("`language` needs `raw`; tr and az also apply to `lowercase`, `uppercase` and `alphabet`")
        if not re.fullmatch("[a-z]{2,3}", self.language):
            raise UsageError(f"`language` takes a lowercase code, such as de or ja, not {quote(self.language)}")
        if self.space != SPACE and not self.chars:
            raise UsageError("`space` needs `chars`")
        if self.space in (*MARKERS, *UNK_STRINGS) or re.search("[\0\t-\r \ud800-\udfff]", self.space):
            raise UsageError(f"`space` must be one ordinary token, or empty, not {quote(self.space)}")

    def _check_case_and_alphabet(self) -> None:
        if self.uppercase and (self.lowercase or self.normalize == "ccnet"):
            other = "`lowercase`" if self.lowercase else "`normalize='ccnet'`"
            raise UsageError(f"give `uppercase` or {other}, not both")
        if self.uses_alphabet and (self.has_subwords or self.normalize == "ccnet"):
            raise UsageError("`alphabet` conflicts with `tokenizer`, `token_offset` and `normalize='ccnet'`")
        if self.alphabet is None:
            return
        if not re.fullmatch("[^\\s\0\ud800-\udfff]+", self.alphabet):
            raise UsageError(f"the stored alphabet, {quote(self.alphabet)}, is invalid")
        case = detect_case(self.alphabet)
        if (self.lowercase and case == "upper") or (self.uppercase and case == "lower"):
            name = "lowercase" if self.lowercase else "uppercase"
            raise UsageError(f"`{name}` contradicts `alphabet`, whose labels are in {case} case; omit `{name}`")

    def to_dict(self) -> dict[str, Any]:
        """Returns the non-default options, with a tokenizer represented by its digest."""
        values = self._replace(tokenizer=None)._asdict() | {"tokenizer": self.tokenizer and self.tokenizer.digest}
        changed = {key: value for key, value in values.items() if value != self._field_defaults[key]}
        return changed | {"raw_rules": self.raw_rules} if self.raw else changed

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> TextOptions:
        if not 1 <= (raw_rules := values.get("raw_rules", 1)) <= RAW_RULES:
            raise ValueError("its `raw_rules` version is not supported by this release; a newer ngramlm may read it")
        options = validate_options(cls(**values))._replace(raw_rules=raw_rules if values.get("raw") else RAW_RULES)
        options = options._replace(tokenizer=Tokenizer(values["tokenizer"]) if options.tokenizer else None)
        options._check_consistency()
        return options

    def merge(self, requested: TextOptions) -> TextOptions:
        """Returns these stored options, combined with the `requested` ones.

        `bos` and `eos` can always be disabled. Other options can be added only if none is stored.
        """
        markers: dict[str, Any] = {"bos": self.bos and requested.bos, "eos": self.eos and requested.eos}
        if not self.rewrites_words:
            return requested._replace(**markers)
        if self.required and (supplied := requested.rewrite_options.keys() & self.parse_required()[0]):
            names, digest = self.parse_required()
            if compute_options_digest({name: requested.rewrite_options[name] for name in supplied}) != digest:
                quoted_names = " and ".join(f"`{name}`" for name in names)
                raise NgramError(f"the model was made with another {quoted_names} than the given one")
            return self._replace(required="", **{name: getattr(requested, name) for name in names}).merge(requested)
        if self.tokenizer and requested.tokenizer and self.tokenizer != requested.tokenizer:
            raise NgramError(f"this is another tokenizer than the stored one, whose SHA-256 is {self.tokenizer.digest}")
        stored = self.to_dict()
        for key, value in requested.rewrite_options.items():
            if stored.get(key) != value:
                description = format_options(self.rewrite_options)
                raise UsageError(f"`{key}` contradicts the stored text options, which always apply: {description}")
        return self._replace(**markers, tokenizer=requested.tokenizer or self.tokenizer)


# Every key of `to_dict`, with a value of its type.
STORED_KEYS = {key: "" if value is None else value for key, value in TextOptions._field_defaults.items()}


def compute_options_digest(stored: dict[str, Any]) -> int:
    """Returns a hash of options in their stored form, which is 0 for none."""
    description = "".join(f"{name}={stored[name]}\n" for name in sorted(stored))
    return zlib.crc32(description.encode()) % (1 << REQUIRED_DIGEST_BITS)


def format_options(values: dict[str, Any]) -> str:
    """Formats stored options for a message."""
    displayed = {key: value for key, value in values.items() if key != "raw_rules"}
    required_names = re.findall("[a-z]+(?=[,:])", displayed.pop("required", ""))
    displayed |= dict.fromkeys(required_names, True)
    if displayed.pop("closed_vocabulary", False):
        displayed["closed_vocab"] = True
    labels = {key: f"`{key}`" if value is True else f"`{key}={value!r}`" for key, value in displayed.items()}
    if (raw_rules := values.get("raw_rules", RAW_RULES)) < RAW_RULES:
        labels["raw"] = f"`raw` (with version {raw_rules} of its rules, not the current version {RAW_RULES})"
    if isinstance(alphabet := displayed.get("alphabet"), str):
        labels["alphabet"] = f"`alphabet` with the {len(alphabet):,} labels {quote(alphabet, 200)}"
    labels |= {"tokenizer": "`tokenizer`", "normalized": "that the model is not normalized"}
    labels |= {name: f"`{name}` (whose value a KenLM file cannot store; give it again)" for name in required_names}
    return ", ".join(labels[key] for key in displayed)
