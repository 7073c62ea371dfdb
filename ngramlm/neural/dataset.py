"""Reads training and validation text as id sequences."""

from typing import NamedTuple

from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.neural.batches import Sequences
from ngramlm.neural.model import get_masked_ids
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.sources import Source
from ngramlm.text.vocabulary import Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.pipeline import read_ids
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.tokenization.unencodable import measure_unencodable
from ngramlm.util.errors import NgramError
from ngramlm.util.types import Array


class Dataset(NamedTuple):
    vocabulary: Vocabulary
    word_counts: Array
    masked_ids: list[int]
    training: Sequences
    validation: Sequences


def read_dataset(
    text: Source,
    valid: Source,
    options: TextOptions,
    reader_config: ReaderConfig,
    selection: VocabularyOptions,
    continuous: bool,
) -> Dataset:
    """Builds the vocabulary from `text`, and encodes `text` and `valid` with it."""
    builder = VocabularyBuilder(reader_config.unk)
    local = builder.get_local_vocabulary()
    word_list = selection.read_vocab(options, reader_config)
    reader_config = word_list.apply_unk(reader_config) if word_list else reader_config

    def encode_and_count(block: TokenizedBlock) -> Array:
        ids = local.vocabulary.add(block.tokens)
        local.count_tokens(ids, block.block.text)
        local.add_unencodable(measure_unencodable(block, options, reader_config))
        return ids

    def build_sequences(name: str, ids: Array, document_starts: Array) -> Sequences:
        sequences = Sequences.from_ids(ids, options.bos, options.eos, document_starts if continuous else None)
        if not len(sequences.targets):
            raise NgramError(f"the {name} is empty: it has no sentences")
        return sequences

    ids, starts = read_ids(text, encode_and_count, options, reader_config._replace(is_training=True), training=True)
    vocabulary, word_counts = builder.build_vocabulary(selection, word_list, options)
    training = build_sequences("input", local.final_ids[ids], starts)
    ids, starts = read_ids(valid, lambda block: block.lookup_ids(vocabulary)[0], options, reader_config)
    validation = build_sequences("validation text", ids, starts)
    return Dataset(vocabulary, word_counts, get_masked_ids(options.eos), training, validation)
