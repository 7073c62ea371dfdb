"""Scores a text block by block, for all scoring tasks."""

import threading
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import CacheState, DocumentContext, LanguageModel, TokenScores, compute_perplexity
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.lines import Records
from ngramlm.readers.record_reader import PreloadedRecords, read_records
from ngramlm.readers.sources import Source
from ngramlm.storage.memory import retain_freed_memory
from ngramlm.tasks import _totals
from ngramlm.tasks.oov import OovStats, mark_unknown_pieces
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import UNK
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.tokenization.unencodable import measure_unencodable
from ngramlm.util import threads
from ngramlm.util.errors import NgramError
from ngramlm.util.types import Array
lazy from ngramlm.model.unigrams import penalize_oovs
lazy from ngramlm.tasks.literal_markers import score_with_literal_markers

type Input = Source | PreloadedRecords


class ScoreTotals(NamedTuple):
    """Sums per sentence or per record."""

    log10_prob: Array
    tokens: Array
    oovs: Array
    known_log10_prob: Array  # Excludes OOVs and zero-probability words.

    @property
    def perplexity(self) -> Array:
        perplexity: Array = compute_perplexity(self.log10_prob, self.tokens)
        return perplexity


class ScoredBlock(NamedTuple):
    records: Records
    sentences: TokenizedBlock
    ids: Array
    scores: TokenScores
    oovs: TokenSpans

    def compute_totals(self, offsets: Array) -> ScoreTotals:
        totals = ScoreTotals(*(np.empty(len(offsets) - 1, dtype) for dtype in (float, np.int64, np.int64, float)))
        _totals.sum_scores(self.ids, *self.scores, offsets, totals)
        return totals

    def compute_record_totals(self) -> ScoreTotals:
        """Returns the totals per record. A skipped record has a row with no tokens and a score of NaN."""
        totals = self.compute_totals(self.sentences.record_positions)
        totals.log10_prob[list(self.sentences.block.skipped)] = np.nan
        totals.tokens[list(self.sentences.block.skipped)] = 0
        return totals


class EncodedBlock(NamedTuple):
    records: Records
    sentences: TokenizedBlock
    ids: Array
    oovs: TokenSpans
    document_context: DocumentContext


class _BlockTask(NamedTuple):
    records: Records
    cache_state: CacheState
    predecessor: threading.Event | None  # Set when the preceding block has been scored.
    done: threading.Event


def _create_tasks(blocks: Iterator[Records], keeps_order: bool) -> Iterator[_BlockTask]:
    """Yields a task per block. With `keeps_order`, the blocks of one input share a cache state and run serially."""
    task = None
    for records in blocks:
        if keeps_order and task and task.records.input_index == records.input_index:
            task = _BlockTask(records, task.cache_state, task.done, threading.Event())
        else:
            task = _BlockTask(records, {}, None, threading.Event())
        yield task


class TextScorer(NamedTuple):
    """A model with its text options and reader configuration."""

    model: LanguageModel
    options: TextOptions
    reader_config: ReaderConfig
    jobs: int
    warns_of_oovs: bool = True
    penalizes_oovs: bool = False  # Whether an OOV scores as one particular word, not as the whole class <unk>.
    oov_stats: OovStats | None = None  # On a cluster worker, collects the statistics instead of reporting them.

    @property
    def keeps_order(self) -> bool:
        """Whether blocks must be scored in order, since a cache model treats each file as one document."""
        return self.model.is_stateful and self.reader_config.options.field is None

    def stream[Result](
        self, source: Input, process: Callable[[ScoredBlock], Result], *, by_record: bool, live: bool = False
    ) -> Iterator[Result]:
        """Yields `process` of each scored block. With `live`, input from a pipe is scored as it arrives."""
        if self.options.eos and not self.model.can_end_sentences:
            raise NgramError("the model has no </s>, so it cannot score sentence ends; use `eos=False`")
        return self.stream_ids(source, lambda encoded: process(self.score(encoded)), by_record=by_record, live=live)

    def stream_ids[Result](
        self, source: Input, process: Callable[[EncodedBlock], Result], *, by_record: bool, live: bool = False
    ) -> Iterator[Result]:
        """Yields `process` of each encoded block in order. It runs on the worker threads.

        With `by_record`, blocks end at record boundaries, and a blank record is the empty sentence.
        """

        def run_task(task: _BlockTask) -> tuple[Result, OovStats]:
            try:
                if task.predecessor:
                    task.predecessor.wait()
                with self.model.storage.guard():
                    encoded = self.encode(task.records, by_record, task.cache_state)
                    result = process(encoded)
            finally:
                task.done.set()
            word_count = len(encoded.ids) - 2 * (len(encoded.sentences.sentence_offsets) - 1)
            unencodable = measure_unencodable(encoded.sentences, self.options, self.reader_config)
            return result, OovStats(word_count, encoded.oovs, encoded.sentences.skips, unencodable)

        retain_freed_memory()
        config = self.reader_config
        if not (self.keeps_order or config.needs_all_columns):  # A filter decides this itself.
            config = config._replace(merges_files=True)
        tasks = _create_tasks(read_records(source, config, by_record), self.keeps_order)
        stats = self.oov_stats or OovStats()
        for result, block_stats in threads.imap_ordered(run_task, tasks, self.jobs, live=live):
            stats.add(block_stats)
            yield result
        if self.oov_stats is None and self.reader_config.dialect is None:
            stats.emit_warnings(self.model, self.warns_of_oovs)

    def score_records(self, records: Records, cache_state: CacheState) -> ScoredBlock:
        """Scores a block of whole records that another scorer has read."""
        with self.model.storage.guard():
            return self.score(self.encode(records, True, cache_state))

    def encode(self, records: Records, by_record: bool, cache_state: CacheState) -> EncodedBlock:
        tokenized = pipeline.tokenize_block(records.block, self.options, self.reader_config, keep_blank=by_record)
        document_context = DocumentContext(
            tokenized.document_starts, {} if tokenized.block.kind.is_document else cache_state
        )
        ids, oovs = tokenized.lookup_ids(self.model.vocabulary, self.jobs, self.reader_config.dialect)
        return EncodedBlock(records, tokenized, ids, oovs, document_context)

    def score(self, encoded: EncodedBlock) -> ScoredBlock:
        """Scores a block, then replaces the ids of unknown pieces with UNK in place, so that they count as OOVs."""
        model, options, dialect = self.model, self.options, self.reader_config.dialect
        if dialect and any(encoded.sentences.literal_marker_counts) and isinstance(model, BackoffModel):
            is_literal = encoded.sentences.tokens.lengths > 0
            scores = score_with_literal_markers(model, encoded.ids, is_literal, options, dialect)
        else:
            scores = model.score(encoded.ids, options.bos, options.eos, self.jobs, encoded.document_context)
        mark_unknown_pieces(encoded.ids, self.model.vocabulary, self.options)
        if self.penalizes_oovs and (is_oov := encoded.ids == UNK).any():
            scores.log_probs[is_oov] = penalize_oovs(self.model, scores.log_probs[is_oov])
        return ScoredBlock(encoded.records, encoded.sentences, encoded.ids, scores, encoded.oovs)
