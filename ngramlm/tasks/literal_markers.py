"""Scores sentences in which `<s>` and `</s>` occur as tokens of the text, as a `Dialect` allows."""

import numpy as np

from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import TokenScores
from ngramlm.readers.dialects import Dialect
from ngramlm.text.vocabulary import BOS, EOS, MISSING, UNK
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.types import Array


def score_with_literal_markers(
    model: BackoffModel, ids: Array, is_literal: Array, options: TextOptions, dialect: Dialect
) -> TokenScores:
    """Scores `ids`, applying `options.bos` and `options.eos` only to the markers for which `is_literal` is false."""
    is_disabled = ~is_literal & (((ids == BOS) & (not options.bos)) | ((ids == EOS) & (not options.eos)))
    ids = np.where(is_disabled, np.uint32(MISSING), ids)  # MISSING is not predicted, and clears the history.
    scores = model.score(ids, bos=True, eos=True)
    positions = np.flatnonzero(is_literal & (ids == BOS))
    if dialect.special_tokens == "keep" and len(positions):
        # KenLM predicts `<s>` like any word. In lmplz's models its log probability is 0, which leaves the back-off
        # weights of its context. Those equal the score of `<unk>`, which is only a unigram, minus that unigram's.
        rows = np.append(np.full(model.order - 1, MISSING, np.uint32), ids)[positions + np.arange(model.order)[:, None]]
        rows[-1] = UNK
        scores.log_probs[positions] = model.score_rows(rows) - model.score_rows(np.array([[UNK]], np.uint32))
        scores.lengths[positions] = 1
    return scores
