"""Scores a text by SRILM's conventions, and formats the output of `ngram -ppl`."""

import os
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngramlm.model.backoff import BackoffModel
from ngramlm.readers import dialects
from ngramlm.readers.block_reader import Block, ReaderConfig
from ngramlm.storage import arrays
from ngramlm.tasks.output.srilm_summary import SrilmTotals, format_file_summary
from ngramlm.tasks.scoring import EncodedBlock, TextScorer
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.render import GeneralFloats, StringLookup, render_rows
from ngramlm.text.vocabulary import BOS, EOS, MISSING, UNK
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.types import Array

_PRECISION = 7


class PplOptions(NamedTuple):
    scores_unk: bool  # Whether a word outside the vocabulary is scored as the OOV token, rather than excluded.
    adds_bos: bool
    adds_eos: bool
    debug_level: int  # 1 adds a summary of each sentence, and 2 also a line for each token.


class _Lines(NamedTuple):
    """The non-blank lines of a block as they were written, with any explicit sentence markers."""

    tokens: TokenSpans
    offsets: Array  # The index of each line's first token, followed by the token count.

    @classmethod
    def from_block(cls, block: Block) -> _Lines:
        spans = block.split(dialects.SRILM.separator_mask)
        line_ends = np.flatnonzero(spans.lengths == 0)
        return cls(spans.select(spans.lengths > 0), np.unique(np.append(0, line_ends - np.arange(len(line_ends)))))

    def join(self) -> Strings:
        text, offsets = self.tokens.join(b" ")
        return Strings(text, offsets[self.offsets])


class _ScoredSentences(NamedTuple):
    ids: Array  # MISSING for a sentence marker that is neither written nor added.
    offsets: Array  # The position of each sentence's BOS, followed by the position count.
    log_probs: Array  # -inf for an OOV word, and 0 for a token that is not predicted.
    lengths: Array  # The order of the matched n-gram, or 0 if there is none.


class PplReport:
    """The output of `ngram -ppl` for one model."""

    def __init__(self, model: BackoffModel, options: PplOptions) -> None:
        self._model, self._options = model, options

    def format_chunks(self, path: str, jobs: int) -> Iterator[bytes | memoryview]:
        """Yields the output for each block of the text at `path`, and then the file's summary."""
        config = ReaderConfig(dialect=dialects.SRILM, unk=self._model.vocabulary[UNK])
        scorer = TextScorer(self._model, TextOptions(), config, jobs)
        file_totals = np.zeros(len(SrilmTotals._fields))
        is_live = self._options.debug_level > 0
        for totals, text in scorer.stream_ids(path, self._process_block, by_record=False, live=is_live):
            file_totals += [column.sum() for column in totals]
            yield text
        yield os.fsencode(format_file_summary(path, file_totals.tolist(), _PRECISION) + "\n")

    def _process_block(self, encoded: EncodedBlock) -> tuple[SrilmTotals, bytes | memoryview]:
        scored = self._score_sentences(encoded)
        totals = self._compute_totals(scored)
        if not self._options.debug_level or not len(scored.ids):
            return totals, b""
        token_lines = (self._render_tokens(scored), b"\n") if self._options.debug_level > 1 else ()
        sentences = _Lines.from_block(encoded.sentences.block).join()
        return totals, render_rows(sentences, b"\n", *token_lines, *totals.build_layout(_PRECISION), b"\n").text.data

    def _score_sentences(self, encoded: EncodedBlock) -> _ScoredSentences:
        model, options, ids, offsets = self._model, self._options, encoded.ids, encoded.sentences.sentence_offsets
        bos_positions, eos_positions = offsets[:-1], offsets[1:] - 1
        if not (options.adds_bos and options.adds_eos):
            lines = _Lines.from_block(encoded.sentences.block)
            if not options.adds_bos:
                ids[bos_positions[model.vocabulary.find(lines.tokens.select(lines.offsets[:-1])) != BOS]] = MISSING
            if not options.adds_eos:
                ids[eos_positions[model.vocabulary.find(lines.tokens.select(lines.offsets[1:] - 1)) != EOS]] = MISSING
        excludes_unk = not options.scores_unk or model.traits.closed_vocabulary
        excluded = np.flatnonzero(ids == UNK) if excludes_unk else np.empty(0, np.int64)
        ids[excluded] = MISSING  # It is not predicted, and it clears the history.
        log_probs, lengths = model.score(ids, bos=True, eos=True)
        ids[excluded], log_probs[excluded] = UNK, -np.inf
        is_inner_bos = ids == BOS
        is_inner_bos[bos_positions] = False
        log_probs[is_inner_bos], lengths[is_inner_bos] = -np.inf, 1
        return _ScoredSentences(ids, offsets, log_probs, lengths)

    def _compute_totals(self, scored: _ScoredSentences) -> SrilmTotals:
        ids, offsets, log_probs, _ = scored
        excluded = np.flatnonzero(log_probs == -np.inf)
        is_oov = (ids[excluded] == UNK) & (not self._options.scores_unk)
        oovs, zero_probabilities = (np.diff(excluded[mask].searchsorted(offsets)) for mask in (is_oov, ~is_oov))
        finite_log_probs = log_probs.copy()
        finite_log_probs[excluded] = 0
        sentences, words = (ids[offsets[1:] - 1] == EOS).astype(np.int64), np.diff(offsets) - 2
        sums = np.add.reduceat(finite_log_probs, offsets[:-1])
        return SrilmTotals(sentences, words, words + sentences, oovs, zero_probabilities, sums)

    def _render_tokens(self, scored: _ScoredSentences) -> Strings:
        """Returns the lines of each sentence's predicted tokens."""
        ids, offsets = scored.ids, scored.offsets
        bos_positions = offsets[:-1]
        is_predicted = ids != MISSING
        is_predicted[bos_positions] = False
        has_long_context = np.ones(len(ids) + 1, np.uint8)
        has_long_context[bos_positions + 1] = 0
        has_long_context[bos_positions[ids[bos_positions] == MISSING] + 2] = 0
        positions = np.flatnonzero(is_predicted)
        log_probs = scored.log_probs[positions]
        words = StringLookup(self._word_strings, ids[positions])
        contexts = StringLookup(self._word_strings, np.minimum(ids[positions - 1], len(self._model.vocabulary)))
        labels = StringLookup(self._labels, 2 * scored.lengths[positions] + has_long_context[positions])
        linear, logs = GeneralFloats(arrays.exp10(log_probs), _PRECISION), GeneralFloats(log_probs, _PRECISION)
        text, row_offsets = render_rows(b"\tp( ", words, b" | ", contexts, labels, linear, b" [ ", logs, b" ]\n")
        return Strings(text, row_offsets[positions.searchsorted(offsets)])

    @cached_property
    def _word_strings(self) -> Strings:
        """The vocabulary's words, followed by the empty string."""
        text, offsets = self._model.vocabulary.get_strings()
        return Strings(np.append(text, np.uint8(ord("\n"))), np.append(offsets, offsets[-1] + 1))

    @cached_property
    def _labels(self) -> Strings:
        """The text between context and probability, indexed by 2 * matched order + whether the context is elided."""
        matches = ["OOV", *(f"{order}gram" for order in range(1, self._model.order + 1))]
        labels = [f" {ellipsis}) \t= [{match}] \n" for match in matches for ellipsis in ("", "...")]
        return Strings.from_separated("".join(labels).encode(), b"\n")
