"""Builds a table with one row per predicted token, including its surprisal."""

import itertools
import math
import re
from collections.abc import Iterator

import numpy as np

from ngramlm.readers.record_reader import read_numbered_records
from ngramlm.readers.sources import Source
from ngramlm.tasks.output.query import PredictedTokens, format_record_ids
from ngramlm.tasks.scoring import ScoredBlock, TextScorer
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.render import Cell, Decimals, Integers, StringLookup, render_rows
from ngramlm.text.vocabulary import UNK, Vocabulary
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.util.types import Array
lazy from ngramlm.tokenization import rewriting

# Words and ids are Python strings, since NumPy's fixed-width strings would pad each to the longest.
_COLUMNS: dict[str, type] = {
    "record": np.int64,
    "position": np.int64,
    "word_index": np.int64,
    "word": object,
    "log10_prob": float,
    "bits": float,
    "order": np.int64,
    "oov": bool,
}
# A spreadsheet evaluates a cell that starts with = + - or @, in some locales also in their full-width forms.
# Leading apostrophes match too, so that removing one apostrophe from a matching cell always gives the token.
_FORMULA_START = re.compile("'* *(?:[-=+@]|\uff0d|\uff1d|\uff0b|\uff20)".encode())
_MAY_START_FORMULA = np.isin(np.arange(256), list(b"' -=+@\xef"))  # Indexed by a cell's first byte.


def format_table(scorer: TextScorer, text: Source) -> Iterator[memoryview]:
    """Yields the table as TSV. The header is emitted with the first block, so unreadable input produces no output."""
    records = read_numbered_records(text, scorer.reader_config)
    blocks = scorer.stream(records, lambda scored: _Table(scored, scorer).render_lines(), by_record=True, live=True)
    yield memoryview(b"".join(["\t".join(_COLUMNS).encode(), b"\n", *map(bytes, itertools.islice(blocks, 1))]))
    yield from (lines.data for lines in blocks)


def build_columns(scorer: TextScorer, text: Source) -> dict[str, Array]:
    records = read_numbered_records(text, scorer.reader_config)
    blocks = scorer.stream(records, lambda scored: _Table(scored, scorer).build_columns(), by_record=True)
    empty: list[Array] = [np.empty(0, dtype) for dtype in _COLUMNS.values()]
    return dict(zip(_COLUMNS, map(np.concatenate, zip(empty, *blocks, strict=True)), strict=True))


class _Table:
    """The rows of one block of numbered records."""

    def __init__(self, scored: ScoredBlock, scorer: TextScorer) -> None:
        self.scored, self.tokens, self.has_ids = scored, PredictedTokens(scored), scorer.reader_config.options.has_ids
        offsets = self.tokens.record_offsets.astype(np.int64)
        self.records = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        self.positions = np.arange(offsets[-1]) - offsets[self.records]
        self.word_indexes = _compute_word_indexes(scored.sentences, scorer)[self.tokens.positions]
        self.bits = (0 - self.tokens.log_probs) * math.log2(10)  # Unary minus would turn 0 into -0.0.

    def build_columns(self) -> list[Array]:
        tokens, tokenized = self.tokens, self.scored.sentences
        records = self.records + self.scored.records.first_record_index
        if self.has_ids:
            records = np.array(tokenized.block.record_ids or tokenized.record_ids.join().decode(), object)[self.records]
        words, orders, is_oov = _decode_words(tokens.words), tokens.orders.values, tokens.ids == UNK
        return [records, self.positions, self.word_indexes, words, tokens.log_probs, self.bits, orders, is_oov]

    def render_lines(self) -> Array:
        tokens = self.tokens
        record: Cell = Integers(self.records + self.scored.records.first_record_index)
        if self.has_ids:
            record = StringLookup(_escape_cells(format_record_ids(self.scored.sentences, "text")), self.records)
        sign = StringLookup(Strings.from_separated(b" - "), self.word_indexes < 0)  # Either "" or "-".
        return render_rows(
            *(record, b"\t", Integers(self.positions), b"\t", sign, Integers(np.abs(self.word_indexes)), b"\t"),
            *(_escape_cells(tokens.words.join()), b"\t", Decimals(tokens.log_probs), b"\t", Decimals(self.bits), b"\t"),
            *(tokens.orders, b"\t", Integers(tokens.ids == UNK), b"\n"),
        ).text


def _decode_words(words: TokenSpans) -> Array:
    """Returns the words as an object array. Interning equal words saves much time and memory."""
    distinct = Vocabulary.from_special_tokens()
    ids = distinct.add(words)
    strings: Array = np.array(list(distinct), object)[ids]
    strings[ids == UNK] = words.select(ids == UNK).join().decode()  # Two word strings map to UNK.
    return strings


def _escape_formulas(cells: Strings) -> Strings:
    """Prefixes an apostrophe to each cell that a spreadsheet would evaluate as a formula."""
    text, starts = cells.text.data, cells.offsets[:-1]
    candidates = np.flatnonzero(_MAY_START_FORMULA.take(cells.text.take(starts)))
    formulas = candidates[[_FORMULA_START.match(text, start) is not None for start in starts[candidates].tolist()]]
    if not len(formulas):
        return cells
    shifts = np.repeat(np.arange(len(formulas) + 1), np.diff(formulas, prepend=-1, append=len(starts)))
    return Strings(np.insert(cells.text, starts[formulas], ord("'")), cells.offsets + shifts)


def _escape_cells(cells: Strings) -> Strings:
    """Escapes formulas, and quotes cells with a quotation mark, which TSV readers would parse as a multiline cell."""
    cells = _escape_formulas(cells)
    text = cells.text.tobytes()
    if b'"' not in text:
        return cells
    return Strings.from_separated(re.sub(rb'(?m)^[^"\n]*+".*', rb'"\g<0>"', text.replace(b'"', b'""')), b"\n")


def _compute_word_indexes(tokenized: TokenizedBlock, scorer: TextScorer) -> Array:
    """Returns, for each position, the index of its word within the record, or -1 for BOS and EOS."""
    is_token = tokenized.tokens.lengths > 0
    tokens_before = np.append(0, np.cumsum(tokenized.word_counts))
    records = np.repeat(np.arange(len(tokens_before) - 1), tokenized.word_counts)
    offsets = np.arange(len(records)) - tokens_before[records]
    options = pipeline.get_remaining_options(scorer.options, tokenized.block, scorer.reader_config)
    if (unsplit := tokenized.unsplit) and tokenized.block.kind.content != "ids":
        first_words = np.append(0, np.cumsum(unsplit.word_counts))
        if options.alphabet or not np.array_equal(tokenized.sentence_offsets, unsplit.sentence_offsets):
            offsets = _align_tokens_to_words(unsplit, options, first_words[records], offsets)
            # If pieces span words, a whole sentence can have a different token count.
            offsets = np.minimum(offsets, unsplit.word_counts[records] - 1)
        if unsplit.continuation_indexes is not None:
            words_before = np.cumsum(np.bincount(unsplit.continuation_indexes, minlength=first_words[-1]) == 0)
            offsets = words_before[first_words[records] + offsets] - words_before[first_words[records]]
    indexes = np.full(len(is_token), -1)
    indexes[is_token] = offsets
    return indexes


def _align_tokens_to_words(unsplit: TokenizedBlock, options: TextOptions, first_words: Array, offsets: Array) -> Array:
    """Returns each token's word index, based on the token count of each word when tokenized separately.

    Per token, `offsets` has its index in its record, and `first_words` the block index of the record's first word.
    """
    is_word = unsplit.tokens.lengths > 0
    distinct: dict[str, int] = {}
    word_strings = unsplit.tokens.select(is_word).join().decode()
    if options.keep_spaces:
        word_strings = re.findall(r"[ \t\v\f]*+\S+", unsplit.block.text.decode(), re.ASCII)
    words = [distinct.setdefault(word, len(distinct)) for word in word_strings]
    token_counts = rewriting.count_tokens_per_word(list(distinct), options)[:, words]
    is_noninitial = np.roll(is_word, 1)[is_word]
    if options.chars:  # No space precedes a word that follows only deleted words.
        tokens_before = np.cumsum(token_counts[0]) - token_counts[0]
        is_noninitial = tokens_before > np.maximum.accumulate(np.where(is_noninitial, 0, tokens_before))
    ends = np.cumsum(np.append(0, np.where(is_noninitial, token_counts[1], token_counts[0])))
    indexes: Array = ends.searchsorted(ends[first_words] + offsets, "right") - 1 - first_words
    return indexes
