"""Formats the standard output of KenLM's `query`."""

import operator
from typing import NamedTuple

import numpy as np

from ngramlm.model.base import compute_perplexity
from ngramlm.shims import _float32
from ngramlm.tasks.output.query import Layout, PredictedTokens
from ngramlm.tasks.scoring import ScoredBlock
from ngramlm.text.fields import Strings
from ngramlm.text.render import GeneralFloats, Integers, StringLookup, render_rows
from ngramlm.text.vocabulary import UNK
from ngramlm.util.types import Array

_TOTAL_LABELS = Strings.from_separated(b"Total: \n\tTotal: \n", b"\n")


class QueryTotals(NamedTuple):
    log_prob: float = 0
    oov_log_prob: float = 0
    oov_count: int = 0
    token_count: int = 0

    def add(self, other: QueryTotals) -> QueryTotals:
        return QueryTotals(*map(operator.add, self, other, strict=True))

    def format_summary(self) -> bytes:
        including = _format_perplexity(self.log_prob, self.token_count)
        excluding = _format_perplexity(self.log_prob - self.oov_log_prob, self.token_count - self.oov_count)
        return (
            f"Perplexity including OOVs:\t{including}\nPerplexity excluding OOVs:\t{excluding}\n"
            f"OOVs:\t{self.oov_count}\nTokens:\t{self.token_count}\n"
        ).encode()


def format_block(
    scored: ScoredBlock, word_ids: Array, with_words: bool, with_totals: bool
) -> tuple[Array, QueryTotals]:
    """Returns the text of a block's word records and sentence totals, and its part of the summary."""
    offsets, log_probs = scored.sentences.record_positions, scored.scores.log_probs
    totals, sentence_log_probs = scored.compute_totals(offsets), np.empty(len(offsets) - 1, np.float32)
    _float32.sum_ranges(log_probs, offsets, sentence_log_probs)
    summary = QueryTotals(
        float(sentence_log_probs.sum(dtype=np.float64)),
        float(log_probs[scored.ids == UNK].astype(np.float32).sum(dtype=np.float64)),
        int(totals.oovs.sum()),
        int(totals.tokens.sum()),
    )
    layout: Layout = [b"Total: "]
    if with_words:
        tokens = PredictedTokens(scored)
        cells: Layout = [tokens.words.join(), b"=", Integers(word_ids.take(tokens.ids)), b" ", tokens.orders, b" "]
        words = tokens.render_by_record(*cells, _format_shortest(tokens.log_probs), b"\t")
        if not with_totals:
            return words.text, summary
        layout = [words, StringLookup(_TOTAL_LABELS, totals.tokens > 0)]  # A cell excludes its final tab.
    if not with_totals:
        return np.empty(0, np.uint8), summary
    lines = render_rows(*layout, _format_shortest(sentence_log_probs), b" OOV: ", Integers(totals.oovs), b"\n")
    return lines.text, summary


def _format_shortest(values: Array) -> GeneralFloats:
    """Returns a column of the shortest decimals that convert to `values` as float32."""
    decimals = np.empty(len(values))
    _float32.find_shortest_decimals(values.astype(np.float32), decimals)
    return GeneralFloats(decimals, precision=9)


def _format_perplexity(log_prob: float, token_count: int) -> str:
    if not token_count:
        return "NaN"
    perplexity = float(compute_perplexity(log_prob, token_count))
    return np.format_float_positional(perplexity, trim="-") if perplexity < 1e21 else repr(perplexity).replace("+", "")
