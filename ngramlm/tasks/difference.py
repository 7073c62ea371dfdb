"""Measures the difference between the scores of two models with the same vocabulary."""

import math
from typing import NamedTuple

import numpy as np

from ngramlm.model.base import LanguageModel, compute_perplexity
from ngramlm.readers.sources import Source
from ngramlm.tasks.scoring import ScoredBlock, TextScorer
from ngramlm.util.types import Array


class Difference(NamedTuple):
    """The `rms_error` and the `largest_error` of a token in log10, `perplexity_before` and `perplexity_after`."""

    rms_error: float
    largest_error: float
    perplexity_before: float
    perplexity_after: float


def measure_difference(scorer: TextScorer, changed: LanguageModel, source: Source) -> Difference:
    def compare_block(scored: ScoredBlock) -> tuple[Array, float]:
        before, lengths = scored.scores
        with changed.storage.guard():
            after = changed.score(scored.ids, scorer.options.bos, scorer.options.eos).log_probs
        errors = np.subtract(after, before, out=np.zeros_like(before), where=after != before)
        columns = np.stack([lengths > 0, errors * errors, before, after], axis=1)
        return np.add.reduceat(columns, scored.sentences.sentence_offsets[:-1]), np.abs(errors).max(initial=0)

    sums, max_error = np.zeros((1, 4)), 0.0
    for sentence_sums, block_max_error in scorer.stream(source, compare_block, by_record=False):
        # Summing per sentence makes the rounding independent of the block boundaries.
        sums = np.cumsum(np.concatenate([sums, sentence_sums]), axis=0)[-1:]
        max_error = max(max_error, float(block_max_error))
    tokens, squared_error, before, after = sums[0].tolist()
    rms_error = math.sqrt(squared_error / tokens) if tokens else math.nan
    return Difference(rms_error, max_error, compute_perplexity(before, tokens), compute_perplexity(after, tokens))
