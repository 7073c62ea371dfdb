"""Selects the vocabulary; all other words are mapped to `<unk>`."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from ngramlm.corpus.word_lists import WordList, read_word_list
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.sources import Source
from ngramlm.text.vocabulary import SPECIALS
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.parameters import ParameterSpec
from ngramlm.util.types import Array


class VocabularyOptions(NamedTuple):
    """Vocabulary restrictions. A word must satisfy all that are set."""

    vocab: Annotated[Source | None, ParameterSpec("Limit the vocabulary to the words in this file.")] = None
    vocab_size: Annotated[int | None, ParameterSpec("Keep only this many most frequent words.", minimum=1)] = None
    min_count: Annotated[int, ParameterSpec("Minimum count of a vocabulary word.", minimum=0)] = 0

    def read_vocab(
        self, options: TextOptions, reader_config: ReaderConfig, check_size: Callable[[int, int], object] | None = None
    ) -> WordList | None:
        return None if self.vocab is None else read_word_list(self.vocab, options, reader_config, check_size)

    def select_ids(self, by_frequency: Array, counts: Array, listed_ids: Array | None) -> Array:
        """Returns the ids of `by_frequency` that satisfy the options, preserving their order."""
        is_kept = counts[by_frequency] >= self.min_count
        if listed_ids is not None:
            is_kept &= np.isin(by_frequency, listed_ids, kind="table")
        is_kept[: len(SPECIALS)] = True
        selected_ids: Array = by_frequency[is_kept]
        return selected_ids if self.vocab_size is None else selected_ids[: len(SPECIALS) + self.vocab_size]
