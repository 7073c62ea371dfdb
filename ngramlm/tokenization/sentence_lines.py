"""Formats a text as training sees it: one sentence per line, with a space between tokens."""

import codecs
from collections.abc import Iterator

import numpy as np

from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.lines import Records
from ngramlm.readers.record_reader import read_records
from ngramlm.readers.skipping import SkipStats
from ngramlm.readers.sources import Source
from ngramlm.storage.memory import retain_freed_memory
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.tokenization.unencodable import UnencodableStats, measure_unencodable
from ngramlm.util import threads
from ngramlm.util.types import Array


def stream_sentence_lines(
    source: Source, options: TextOptions, config: ReaderConfig, jobs: int
) -> Iterator[memoryview]:
    """Yields UTF-8 chunks of whole lines, without record ids and sentence markers."""
    config = config._replace(is_training=not options.chars)

    def format_records(records: Records) -> tuple[Array, SkipStats, UnencodableStats]:
        tokenized = pipeline.tokenize_block(records.block, options, config, training=True)
        return _join_sentences(tokenized), tokenized.skips, measure_unencodable(tokenized, options, config)

    retain_freed_memory()
    skips, unencodable = SkipStats(), UnencodableStats()
    blocks = read_records(source, config, whole_records=True)
    results = threads.imap_ordered(format_records, blocks, jobs, live=config.is_interactive)
    for lines, block_skips, block_unencodable in results:
        skips, unencodable = skips.merge(block_skips), unencodable.merge(block_unencodable)
        yield lines.data
    skips.report()
    unencodable.check_trainable()


def _join_sentences(tokenized: TokenizedBlock) -> Array:
    """Returns the sentences as lines. In training, every sentence has a word."""
    text, offsets = tokenized.tokens.select(tokenized.tokens.lengths > 0).join(b" ")
    word_offsets = tokenized.sentence_offsets - 2 * np.arange(len(tokenized.sentence_offsets))
    line_offsets = offsets[word_offsets]
    text[line_offsets[1:] - 1] = ord("\n")
    # A reader strips U+FEFF from the start of a line as a byte order mark, so a space precedes such a token.
    starts = line_offsets[:-1]
    for index, byte in enumerate(codecs.BOM_UTF8):
        starts = starts[text[starts + index] == byte]
    return np.insert(text, starts, ord(" ")) if len(starts) else text
