"""Reads a training text as word ids, on local threads or on a cluster."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramlm.corpus.numbering import LocalVocabulary
from ngramlm.counting.spill_buffer import SpillBuffer
from ngramlm.counts.token_chunks import TokenChunk
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.lines import Records
from ngramlm.readers.record_reader import read_records
from ngramlm.readers.skipping import SkipStats
from ngramlm.readers.sources import Source
from ngramlm.storage.budget import Budget
from ngramlm.storage.disk_columns import Appender, Extent, spill_array
from ngramlm.text import fields
from ngramlm.text.fields import Strings
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.unencodable import UnencodableStats, measure_unencodable
from ngramlm.util.types import Array
lazy from ngramlm.distributed import file_parts

# Until all text is read, a chunk lacks its last id map: the `final_ids` of the vocabulary paired with it.
PendingChunks = list[tuple[TokenChunk, LocalVocabulary]]


def read_text(
    source: Source, order: int, options: TextOptions, config: ReaderConfig, buffer: SpillBuffer
) -> PendingChunks:
    # A long line is split across blocks, unless its processing depends on the whole line.
    needs_whole_lines = config.options.skip_bad or config.options.paragraphs or config.options.field is not None
    config = config._replace(max_line_bytes=buffer.budget.max_line_bytes, is_training=not options.chars)
    config = config._replace(splits_long_lines=not (needs_whole_lines or options.needs_whole_lines))
    read = partial(_read_locally, order) if buffer.workspace.is_local else _read_on_cluster
    chunks: PendingChunks = []
    skips = SkipStats()
    for new_chunks, skipped in read(source, options, config, buffer):
        chunks += [(chunk, words) for chunk, words in new_chunks if len(chunk.ids)]
        skips = skips.merge(skipped)
    skips.report()
    return chunks


def _read_locally(
    order: int, source: Source, options: TextOptions, config: ReaderConfig, buffer: SpillBuffer
) -> Iterator[tuple[PendingChunks, SkipStats]]:
    builder, budget = buffer.vocabulary_builder, buffer.budget

    def encode_records(records: Records) -> tuple[LocalVocabulary, Array, SkipStats]:
        words = builder.get_local_vocabulary()
        return words, *_encode_block(records, words, options, config)

    bytes_per_token = 16 * order + 8  # Peak memory of counting, if every n-gram is distinct.
    blocks = read_records(source, config._replace(merges_files=True))
    for words, ids, skips in builder.map_blocks(encode_records, blocks, budget.jobs, budget.fits_local_vocabularies):
        yield [(TokenChunk(buffer.add(ids, len(ids) * bytes_per_token), ()), words)], skips


def _read_on_cluster(
    source: Source, options: TextOptions, config: ReaderConfig, buffer: SpillBuffer
) -> Iterator[tuple[PendingChunks, SkipStats]]:
    workspace, builder = buffer.workspace, buffer.vocabulary_builder
    read_split = partial(_read_split, workspace.directory, options, config, buffer.budget)
    task = partial(file_parts.run_with_file_line_numbers, read_split)
    for result in workspace.run(task, file_parts.split_files(source, config), 1):
        words = builder.get_local_vocabulary()
        text = workspace.make_column(result.word_strings, np.uint8)[:].tobytes()
        ids = words.vocabulary.add(Strings.from_separated(text, b"\n").to_spans(), config.dialect is not None)
        builder.add_counts(words, ids, workspace.make_column(result.counts, np.int64)[:])
        words.unk_strings |= result.unk_strings
        words.add_unencodable(result.unencodable)
        words.added_marker_counts += result.added_marker_counts
        buffer.budget.get_reading_bytes(*builder.get_sizes())  # Raises if the vocabulary exceeds the budget.
        id_maps = (workspace.store_array(ids),)
        columns = (workspace.make_column([extent], np.uint32) for extent in result.chunks)
        yield [(TokenChunk(column, id_maps), words) for column in columns], result.skips


class _WorkerResult(NamedTuple):
    """A worker's output for its input split."""

    word_strings: list[Extent]
    counts: list[Extent]
    chunks: list[Extent]
    skips: SkipStats
    unk_strings: set[str]
    unencodable: UnencodableStats
    added_marker_counts: Array


def _read_split(
    directory: str, options: TextOptions, config: ReaderConfig, budget: Budget, source: Source
) -> _WorkerResult:
    words, appender, skips = LocalVocabulary(config.unk), Appender(directory), SkipStats()
    for records in read_records(source, config):
        ids, skipped = _encode_block(records, words, options, config)
        appender.append(ids)
        skips = skips.merge(skipped)
        budget.get_reading_bytes(*words.vocabulary.get_sizes())  # Raises if the vocabulary exceeds the budget.
    word_strings = spill_array(directory, words.vocabulary.get_strings().text)
    counts = spill_array(directory, words.counts)
    return _WorkerResult(
        word_strings, counts, appender.extents, skips, words.unk_strings, words.unencodable, words.added_marker_counts
    )


def _encode_block(
    records: Records, words: LocalVocabulary, options: TextOptions, config: ReaderConfig
) -> tuple[Array, SkipStats]:
    """Returns a block's ids and skip statistics. Removes the BOS and EOS added where a long line was split."""
    block = records.block
    tokenized = pipeline.tokenize_block(block, options, config, training=True)
    ids = words.vocabulary.add(tokenized.tokens, is_verbatim=config.dialect is not None)
    if block.is_continued and options.chars and options.space and not config.options.pretokenized:
        ids[0] = words.vocabulary.add(fields.from_words([options.space]))[0]
    elif block.is_continued:
        ids = ids[1:]
    if block.is_split:
        ids = ids[:-1]
    words.count_tokens(ids, block.text)
    if config.dialect:
        marker_counts = len(tokenized.sentence_offsets) - 1 - np.array([block.is_continued, block.is_split])
        words.added_marker_counts += marker_counts - tokenized.literal_marker_counts
    words.add_unencodable(measure_unencodable(tokenized, options, config))
    return ids, tokenized.skips
