"""The tokenization stages that implement the text options."""

import itertools
import re
import sys
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ngramlm.text import fields
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import BOS, EOS, MARKERS
from ngramlm.tokenization import casing, ccnet, segmentation
from ngramlm.tokenization.alphabet import AlphabetMapper, detect_case
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.subwords import Tokenizer
from ngramlm.tokenization.unicode_forms import normalize
from ngramlm.util.errors import InputError, WordError, quote
from ngramlm.util.types import Array

_LITERAL_UNK = re.compile("(?:^| )(<unk>)(?= |$)")


class Stage:
    """One step of tokenization. Spaces in its output separate tokens."""

    splits_words = False
    word_separator = " "

    def transform_words(self, words: str) -> str:
        """Rewrites LF-terminated words. The result for a word is cached, so it must not depend on the other words."""
        return words

    def count_tokens(self, lines: list[str]) -> Array:
        """Returns the number of tokens in each of `lines`, which consist of rewritten words."""
        return np.array([len(line.encode().split()) for line in lines])

    def detokenize(self, lines: list[str]) -> list[str]:
        """Converts lines of space-separated tokens back to text."""
        return lines


def build_stages(options: TextOptions, are_ids: bool = False) -> list[Stage]:
    """Returns the stages in the order in which they apply. With `are_ids`, the input words are token ids."""
    if are_ids and options.tokenizer:
        return [IdDecoder(options.tokenizer, options.token_offset)]
    stages: list[Stage] = []
    splits_punctuation = options.raw and not options.splits_words and not options.uses_alphabet
    if options.normalize == "ccnet":
        decompose = WordFunction(partial(normalize, form="NFD"))
        stages += [WordFunction(str.lower), decompose, WordFunction(ccnet.simplify_words)]
    elif options.normalize or splits_punctuation:
        stages.append(WordFunction(partial(normalize, form="NFKC" if options.normalize == "nfkc" else "NFC")))
    if options.raw and options.raw_rules > 1 and not options.has_subwords:  # A tokenizer has its own normalization.
        stages.append(WordFunction(segmentation.fold_apostrophes))
    if splits_punctuation:
        stages.append(WordFunction(segmentation.split_words, segmentation.join_words))
    # An alphabet of one case converts to it, and knows whether a sharp s is a label.
    if (options.lowercase or options.uppercase) and not (options.alphabet and detect_case(options.alphabet)):
        convert_case = casing.convert_to_lowercase if options.lowercase else casing.convert_to_uppercase
        stages.append(WordFunction(partial(convert_case, is_turkic=options.has_turkic_case)))
    if options.alphabet:
        stages.append(WordFunction(get_alphabet_mapper(options).map_words))
    if options.chars:
        stages.append(Characters(options.space))
    if options.tokenizer:
        stages.append(Subwords(options.tokenizer, options.token_offset, recover_oov=options.normalize == "ccnet"))
    elif options.token_offset:
        stages.append(IdCharacterEncoder(options.token_offset))
    return stages


@lru_cache(4)
def get_alphabet_mapper(options: TextOptions) -> AlphabetMapper:
    assert options.alphabet
    return AlphabetMapper(options.alphabet, options.has_turkic_case)


def apply_stages(words: str, stages: list[Stage]) -> str:
    for stage in stages:
        words = stage.transform_words(words)
    return words


class WordFunction(Stage):
    """Applies `rewrite` to LF-terminated words. `detokenize_line` reverses it on one line of tokens."""

    def __init__(self, rewrite: Callable[[str], str], detokenize_line: Callable[[str], str] = str) -> None:
        self.rewrite, self.detokenize_line = rewrite, detokenize_line

    def transform_words(self, words: str) -> str:
        return self.rewrite(words)

    def detokenize(self, lines: list[str]) -> list[str]:
        return list(map(self.detokenize_line, lines))


class Characters(Stage):
    splits_words = True

    def __init__(self, space: str) -> None:
        self.space = space
        self.word_separator = f" {space} "

    def transform_words(self, words: str) -> str:
        if " " in words:  # Normalization can convert other characters to spaces.
            words = re.sub("(?m)^ +| +$| +(?= )", "", words)
        return " ".join(words).replace("   ", self.word_separator)

    def detokenize(self, lines: list[str]) -> list[str]:
        return ["".join(" " if token == self.space else token for token in line.split(" ") if token) for line in lines]


class Subwords(Stage):
    splits_words = True

    def __init__(self, tokenizer: Tokenizer, offset: int, recover_oov: bool) -> None:
        """With `recover_oov`, an unknown piece keeps its text, because CCNet's vocabularies have such words."""
        self.tokenizer, self.offset, self.recover_oov = tokenizer, offset, recover_oov and not offset

    def encode(self, lines: list[str]) -> tuple[TokenSpans, Array]:
        """Returns the spans of the pieces of `lines`, each line between BOS and EOS, and the offsets of the lines."""
        # A literal <unk> bypasses the tokenizer, and has the id after the last piece.
        fixed_ids: dict[str, list[int]] = {"": []}
        # NeMo rejects n-grams with <unk>, so under an offset it is the unknown piece, or text if there is none.
        if (unk_id := self.tokenizer.unk_id if self.offset else len(self.tokenizer.word_strings)) is not None:
            fixed_ids["<unk>"] = [unk_id]
        has_unk = unk_id is not None
        chunks_by_line = [_LITERAL_UNK.split(line) if has_unk and "<unk>" in line else [line] for line in lines]
        chunks = [*line_chunks for line_chunks in chunks_by_line]
        encoded = iter(self.tokenizer.encode([chunk for chunk in chunks if chunk not in fixed_ids]))
        ids_by_chunk = [fixed_ids[chunk] if chunk in fixed_ids else next(encoded) for chunk in chunks]
        ids = np.fromiter(itertools.chain.from_iterable(ids_by_chunk), np.int64)
        chunk_offsets, pieces = np.cumsum([0, *map(len, ids_by_chunk)]), _build_piece_table(self.tokenizer, self.offset)
        bos_id = len(pieces.starts) - 2
        if self.recover_oov and len(unk_indexes := np.flatnonzero(ids == self.tokenizer.recoverable_unk_id)):
            recovered = self._recover_oov_text(chunks, np.diff(chunk_offsets), ids, unk_indexes)
            # Each recovered string is appended to the table as a new piece.
            ids[unk_indexes] = len(pieces.starts) + np.arange(len(unk_indexes))
            text, starts, lengths = fields.from_strings(recovered)
            starts = np.append(pieces.starts, starts + len(pieces.text))
            pieces = TokenSpans(np.append(pieces.text, text), starts, np.append(pieces.lengths, lengths))
        offsets = chunk_offsets[np.cumsum([0, *map(len, chunks_by_line)])]
        ids = np.insert(ids, np.repeat(offsets, 2)[1:-1], np.tile([bos_id, bos_id + 1], len(lines)))
        return pieces.select(ids), offsets + 2 * np.arange(len(offsets))

    def count_tokens(self, lines: list[str]) -> Array:
        return np.diff(self.encode(lines)[1]) - 2

    def _recover_oov_text(self, chunks: list[str], sizes: Array, ids: Array, unk_indexes: Array) -> list[str]:
        """Returns the text of the unknown pieces `ids[unk_indexes]`, re-encoding only the chunks that have one.

        `sizes` is the number of ids of each chunk.
        """
        has_unk = np.zeros(len(chunks), bool)
        has_unk[sizes.cumsum().searchsorted(unk_indexes, "right")] = True
        indexes = np.flatnonzero(ids[np.repeat(has_unk, sizes)] == self.tokenizer.recoverable_unk_id)
        return self.tokenizer.recover_unknown_text(list(itertools.compress(chunks, has_unk)), indexes)

    def detokenize(self, lines: list[str]) -> list[str]:
        if self.offset:
            characters = _get_piece_strings(self.tokenizer, self.offset)
            pieces = dict(zip(characters, self.tokenizer.word_strings, strict=True))
            lines = [" ".join(pieces.get(token, token) for token in line.split(" ")) for line in lines]
        return self.tokenizer.decode(lines)


class IdCharacterEncoder(Stage):
    """Encodes token ids as characters, when there is no tokenizer."""

    splits_words = True

    def __init__(self, offset: int) -> None:
        self.offset = offset

    def transform_words(self, words: str) -> str:
        if match := re.search("(?m)^(?![0-9]{1,9}$).+", words):
            raise WordError(f"`token_offset` without `tokenizer` needs token ids, not {quote(match[0])}", match[0])
        return "".join(f"{encode_id_as_character(int(word), self.offset)}\n" for word in words.split())

    def detokenize(self, lines: list[str]) -> list[str]:
        character = re.compile("(?<![^ ])[^ ](?![^ ])")
        return [character.sub(lambda match: str(ord(match[0]) - self.offset), line) for line in lines]


def has_character(token_id: int, offset: int) -> bool:
    """Returns whether `token_id + offset` is a code point that UTF-8 can encode."""
    return token_id + offset <= sys.maxunicode and not 0xD800 <= token_id + offset <= 0xDFFF


def encode_id_as_character(token_id: int, offset: int) -> str:
    if not has_character(token_id, offset):
        raise WordError(f"id {token_id} plus `token_offset={offset}` is a surrogate or too large", str(token_id))
    return chr(token_id + offset)


class IdDecoder(Stage):
    """Maps token ids to the tokenizer's pieces. It replaces all other stages."""

    def __init__(self, tokenizer: Tokenizer, offset: int) -> None:
        pairs = zip(tokenizer.words_by_id, _get_piece_strings(tokenizer, offset), strict=True)
        self.words = [word if word in MARKERS else piece for word, piece in pairs]

    def transform_words(self, words: str) -> str:
        ids = list(map(int, words.split()))
        if (max_id := max(ids, default=0)) >= len(self.words):
            raise WordError(f"id {max_id} is out of range for a tokenizer of {len(self.words):,} pieces", str(max_id))
        return "".join(f"{self.words[token_id]}\n" for token_id in ids)


def format_unknown_piece(tokenizer: Tokenizer, offset: int) -> str:
    """Returns the token that `Subwords` writes for text that the tokenizer cannot encode."""
    return "<unk>" if tokenizer.unk_id is None else _get_piece_strings(tokenizer, offset)[tokenizer.unk_id]


@lru_cache(1)
def get_unknown_piece_words(tokenizer: Tokenizer, offset: int) -> TokenSpans:
    """Returns the characters that encode the tokenizer's unknown pieces under `offset`."""
    ids = [token_id for token_id in tokenizer.unknown_ids if has_character(token_id, offset)]
    return fields.from_words([encode_id_as_character(token_id, offset) for token_id in ids])


@lru_cache(1)
def _get_piece_strings(tokenizer: Tokenizer, offset: int) -> list[str]:
    if not offset:
        return tokenizer.word_strings
    try:
        characters = [encode_id_as_character(token_id, offset) for token_id in range(tokenizer.size)]
    except WordError as error:
        raise InputError(tokenizer.name, None, f"it has too many pieces: {error}") from None
    return characters + tokenizer.word_strings[tokenizer.size :]


@lru_cache(1)
def _build_piece_table(tokenizer: Tokenizer, offset: int) -> TokenSpans:
    """Returns the span of each piece, followed by those of a literal <unk>, BOS and EOS."""
    table = fields.from_strings([*_get_piece_strings(tokenizer, offset), "<unk>", "<s>", "</s>"])
    table.starts[-2:], table.lengths[-2:] = (BOS, EOS), 0
    return table
