"""Measures how much of a text a subword tokenizer replaces with its unknown piece.

Token counts are insufficient: one unknown piece replaces any number of characters, and equals a literal `<unk>`.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np

from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.text.vocabulary import UNK_STRINGS
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.util.errors import NgramError, quote
lazy from ngramlm.tokenization import rewriting, stages

_SAMPLE_WORDS_PER_BLOCK = 1024


class UnencodableStats(NamedTuple):
    """Sums over blocks of text. The unencodable counts are estimated from a sample of each block's words."""

    word_count: int = 0
    character_count: int = 0
    unencodable_word_count: int = 0  # Words with at least one unknown piece.
    unencodable_character_count: int = 0
    example: tuple[int, str] = (0, "")  # (unencodable characters, word) for the worst word of any sample.

    def merge(self, other: UnencodableStats) -> UnencodableStats:
        """Returns the statistics of both texts. The result does not depend on the order of merging."""
        counts = (left + right for left, right in zip(self[:4], other[:4], strict=True))
        return UnencodableStats._make([*counts, max(self.example, other.example)])

    @property
    def word_fraction(self) -> float:
        return self.unencodable_word_count / max(self.word_count, 1)

    @property
    def character_fraction(self) -> float:
        return self.unencodable_character_count / max(self.character_count, 1)

    def check_trainable(self) -> None:
        """Raises an error if over half of the characters are unencodable."""
        if self.character_fraction > 0.5:
            raise NgramError(self.format_message())

    def format_message(self) -> str:
        return (
            f"the `tokenizer` cannot encode {self.character_fraction:.0%} of the text's characters, in"
            f" {self.word_fraction:.0%} of its words, such as {quote(self.example[1])}; check that its pieces have the"
            " script and letter case of the text"
        )


def measure_unencodable(sentences: TokenizedBlock, options: TextOptions, config: ReaderConfig) -> UnencodableStats:
    """Returns the statistics of a tokenized block, which are empty if no tokenizer encoded it."""
    tokenizer = options.tokenizer
    if tokenizer is None or config.options.pretokenized or sentences.block.kind.is_list:
        return UnencodableStats()
    if options.normalize == "ccnet" and not options.token_offset and tokenizer.recoverable_unk_id >= 0:
        return UnencodableStats()  # Unknown pieces then keep their text, and are ordinary words.
    positions = np.flatnonzero(sentences.original_tokens.lengths)
    word_count = len(positions)
    character_count = sentences.measure_text(config)[0] - word_count
    unk_token = stages.format_unknown_piece(tokenizer, options.token_offset).encode()
    candidates = sentences.tokens.select(np.flatnonzero(sentences.tokens.lengths == len(unk_token)))
    if not word_count or unk_token not in candidates.join().text.tobytes():
        return UnencodableStats(word_count, character_count)

    if word_count > _SAMPLE_WORDS_PER_BLOCK:  # A fixed stride could match the period of repetitive text.
        positions = np.random.default_rng(0).choice(positions, _SAMPLE_WORDS_PER_BLOCK, replace=False)
    sample = Counter(sentences.original_tokens.select(positions).join().decode())
    words = rewriting.rewrite_words(list(sample), options)
    frequencies = np.array(list(sample.values()))
    is_literal_unk = np.array([word in (*UNK_STRINGS, config.unk) for word in sample])
    unencodable_counts = np.where(is_literal_unk, 0, tokenizer.count_unencodable_characters(words)) * frequencies
    sample_character_count = max(int(frequencies @ list(map(len, words))), 1)
    return UnencodableStats(
        word_count,
        character_count,
        round(word_count * frequencies[unencodable_counts > 0].sum() / len(positions)),
        round(character_count * unencodable_counts.sum() / sample_character_count),
        max(zip(unencodable_counts.tolist(), words, strict=True)),
    )
