"""Reads and writes counts files in SRILM's format: a line `w1 .. wn TAB count` per n-gram."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.counts.batches import MAX_COUNT, NgramBatch
from ngramlm.counts.counts import NgramCounts
from ngramlm.formats import _entries, header, listing
from ngramlm.formats.counts import _lines
from ngramlm.formats.counts.summaries import CountsSummary, OrderTotals
from ngramlm.model.traits import ModelConfig
from ngramlm.readers import block_reader, detection
from ngramlm.readers.block_reader import Block, ReaderConfig
from ngramlm.readers.skipping import SkipStats
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.text.fields import TokenSpans
from ngramlm.text.render import Cell, Integers
from ngramlm.text.vocabulary import SPECIALS, UNK, find_unk_strings
from ngramlm.tokenization.options import TextOptions
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util.errors import InputError, quote
from ngramlm.util.types import Array, Path

_FLAGS = _EXHAUSTED, _CUT_OFF = "no_longer_ngrams", "cut_off"  # Keys of the options line specific to counts.
# A line with a tab is an n-gram, since `#` is a valid word.
_OPTIONS_LINE = re.compile(rb"(?:\A|(?<=[\r\n]))" + re.escape(header.PREFIX) + rb"[^\t\r\n]*\} *(?=[\r\n])")


def write_counts(counts: NgramCounts, file: BinaryIO, jobs: int, writes_options: bool = True) -> None:
    """Writes the n-grams of all orders, preceded by the options line if `writes_options` is set."""
    workspace = counts.workspace.with_jobs(jobs) if counts.workspace.is_on_disk else Workspace(jobs)
    # Without BOS and EOS, only this flag shows that the corpus had no longer n-grams.
    is_exhausted = not (counts.options.bos or counts.options.eos or counts.trie.sizes[-1])
    flags = {flag: True for flag, applies in zip(_FLAGS, (is_exhausted, counts.has_cutoff), strict=True) if applies}
    if writes_options:
        file.write(header.format_line(counts.options.to_dict() | flags))
    word_strings = counts.vocabulary.get_strings()
    for level, size in enumerate(counts.trie.sizes):
        node_ranges = [slice(0, size)]
        if level == 0:  # Unused special tokens are omitted; any other unseen word is written with count 0.
            node_ranges = [slice(word, word + 1) for word in range(len(SPECIALS)) if counts.must_write_special(word)]
            node_ranges.append(slice(len(SPECIALS), size))
        layout = partial(_format_lines, counts.counts[level])
        listing.write_level(file, counts.trie, word_strings, level, node_ranges, layout, workspace)


def _format_lines(counts: Column, nodes: slice, words: Sequence[Cell | bytes]) -> list[Cell | bytes]:
    return [*words, b"\t", Integers(counts[nodes]), b"\n"]


class _OptionsLine(NamedTuple):
    line_number: int
    options: TextOptions
    flags: set[str]


class _Lines(NamedTuple):
    """For each line of a block: the index of its last field, its number of words, and its count (-1 if invalid)."""

    count_fields: Array
    orders: Array
    counts: Array

    def select(self, indexes: Array) -> _Lines:
        return _Lines(self.count_fields[indexes], self.orders[indexes], self.counts[indexes])


class _ParsedBlock(NamedTuple):
    batches: list[tuple[NgramBatch, OrderTotals]]
    options_lines: list[_OptionsLine]
    skips: SkipStats


def read_counts(
    path: Path,
    summary: CountsSummary,
    vocabulary_builder: VocabularyBuilder,
    reader_config: ReaderConfig,
    jobs: int,
    fits_local_vocabularies: Callable[[int, int], bool],
) -> Iterator[NgramBatch]:
    """Yields batches of the file's n-grams, and updates `summary`."""
    skips = SkipStats()
    reader_config = reader_config._replace(options=reader_config.options._replace(field=None))
    blocks = block_reader.read_blocks(path, reader_config, is_text=False)
    parse_block = partial(_parse_block, reader_config, vocabulary_builder)
    for parsed in vocabulary_builder.map_blocks(parse_block, blocks, jobs, fits_local_vocabularies):
        skips = skips.merge(parsed.skips)
        for line, options, flags in parsed.options_lines:
            summary.record(options, line)
            summary.may_have_longer_ngrams |= _EXHAUSTED not in flags
            summary.has_cutoff |= _CUT_OFF in flags
        for batch, totals in parsed.batches:
            summary.add(batch.order, totals)
            yield batch
    summary.has_skipped_lines = skips.bad > 0
    skips.report()


def _parse_block(reader_config: ReaderConfig, vocabulary_builder: VocabularyBuilder, block: Block) -> _ParsedBlock:
    if block.first_line == 1 and not reader_config.dialect and detection.has_columns_of_numbers(block.text):
        message = "several columns of numbers follow the words, as in Google Books' n-grams; keep only the count"
        raise InputError(block.name, 1, message)
    fields, options_lines = block.split(), []
    lines = _find_lines(fields)
    if lines.counts.min(initial=0) < 0:  # An options line does not end in a count.
        options_lines = list(_parse_options_lines(block))
        block = block._replace(text=_OPTIONS_LINE.sub(b" ", block.text))
        fields = block.split()
        lines = _find_lines(fields)
    lines, skips = _validate_lines(lines, fields, block, reader_config.options.skip_bad)

    local, batches = vocabulary_builder.get_local_vocabulary(), []
    for order, order_lines in _group_by_order(lines):
        size = order * len(order_lines.counts)
        words = TokenSpans(block.text, np.empty(size, np.int64), np.empty(size, np.uint32))
        _lines.gather_words(fields.starts, fields.lengths, order_lines.count_fields, order, *words[1:])
        ids = local.vocabulary.add(words, is_verbatim=reader_config.dialect is not None)
        batch = NgramBatch(local, order, ids, order_lines.counts)
        batches.append((batch, OrderTotals.from_batch(batch)))
    if any(batch.rows[:].min() == UNK for batch, _ in batches):
        local.unk_strings |= find_unk_strings(block.text)
    return _ParsedBlock(batches, options_lines, skips)


def _parse_options_lines(block: Block) -> Iterator[_OptionsLine]:
    for match in _OPTIONS_LINE.finditer(block.text):
        try:
            stored = header.parse_line(match[0])
            flags = {flag for flag in _FLAGS if stored.pop(flag, False)}
            yield _OptionsLine(block.get_line_number(match.start()), ModelConfig.from_dict(stored).text, flags)
        except ValueError as error:
            raise block.make_error(match.start(), str(error)) from None


def _find_lines(fields: TokenSpans) -> _Lines:
    """Returns the non-blank lines."""
    count_fields, orders = np.empty((2, len(fields.starts)), np.int64)
    size = _lines.find_lines(fields.lengths, count_fields, orders)
    lines = _Lines(count_fields[:size], orders[:size], np.empty(size, np.int64))
    _lines.parse_digits(*fields, lines.count_fields, lines.counts)
    if lines.counts.min(initial=0) < 0:  # Some tools write a count as 12.0, or with an exponent.
        numbers = np.empty(size)
        _entries.parse_numbers(*fields.select(lines.count_fields), numbers)
        is_count = (numbers >= 0) & (numbers < MAX_COUNT) & (numbers == np.floor(numbers))
        lines.counts[:] = np.where(is_count, numbers, -1)
    return lines


def _validate_lines(lines: _Lines, fields: TokenSpans, block: Block, skip_bad: bool) -> tuple[_Lines, SkipStats]:
    """Returns the lines that have words and a count. Any other line is an error, unless `skip_bad` is set."""
    is_valid = (lines.orders > 0) & (lines.counts >= 0)
    skips = block.skips._replace(good=int(np.count_nonzero(is_valid)))
    if skips.good < len(is_valid):
        field = lines.count_fields[is_valid.argmin()]
        message = f"expected words and then an integer count below 2^53, found {quote(fields.get_bytes(field))} last"
        error = block.make_error(int(fields.starts[field]), f"{message}; is this a counts file?")
        if not skip_bad:
            raise error
        lines, skips = lines.select(is_valid), skips.merge(SkipStats(bad=len(is_valid) - skips.good, first_error=error))
    if lines.orders.max(initial=0) > MAX_ORDER:
        offset = fields.starts[lines.count_fields[lines.orders.argmax()]]
        raise block.make_error(int(offset), f"order {lines.orders.max()} is above the limit of {MAX_ORDER}")
    return lines, skips


def _group_by_order(lines: _Lines) -> Iterator[tuple[int, _Lines]]:
    """Yields each order and its lines. Drops zero counts, except for unigrams, which define the vocabulary."""
    if lines.counts.min(initial=1) == 0:
        lines = lines.select((lines.counts > 0) | (lines.orders == 1))
    min_order, max_order = int(lines.orders.min(initial=MAX_ORDER)), int(lines.orders.max(initial=0))
    if min_order == max_order:
        yield min_order, lines
        return
    for order in range(min_order, max_order + 1):
        if len(indexes := np.flatnonzero(lines.orders == order)):
            yield order, lines.select(indexes)
