"""Scores text as KenLM's `query` does, for which `<s>` and `</s>` in the text are ordinary tokens."""

import numpy as np

from ngramlm.model.backoff import BackoffModel
from ngramlm.shims.kenlm_model import KenlmModel
from ngramlm.tasks.scoring import EncodedBlock, ScoredBlock
from ngramlm.text.vocabulary import BOS, EOS, MISSING, UNK
from ngramlm.util.types import Array


def score_block(adapted: KenlmModel, encoded: EncodedBlock, adds_markers: bool) -> ScoredBlock:
    """Scores a block. Without `adds_markers`, the implicit `<s>` and `</s>` are neither context nor predicted."""
    ids, offsets = encoded.ids, encoded.sentences.sentence_offsets
    for marker in (BOS, EOS):
        if adapted.word_ids[marker] == UNK:
            ids[ids == marker] = UNK
    ids[offsets[:-1]] = BOS if adds_markers else MISSING
    if not adds_markers:
        ids[offsets[1:] - 1] = MISSING
    scores = adapted.model.score(ids, bos=True, eos=True)
    is_literal_bos = ids == BOS
    is_literal_bos[offsets[:-1]] = False
    if len(positions := np.flatnonzero(is_literal_bos)):
        scores.log_probs[positions], scores.lengths[positions] = _score_bos(adapted.model, ids, positions), 1
    ids[offsets[1:] - 1] = EOS  # The implicit `</s>` is never an OOV, even if the model lacks it.
    return ScoredBlock(encoded.records, encoded.sentences, ids, scores, encoded.oovs)


def _score_bos(model: BackoffModel, ids: Array, positions: Array) -> Array:
    """Returns the log probabilities of the `<s>` tokens at `positions`, which `model.score` does not predict."""
    empty_state = model.begin(1, bos=False)
    states = np.repeat(empty_state, len(positions))
    for distance in range(model.context_length, 0, -1):
        words = ids[np.maximum(positions - distance, 0)]
        states[(words == BOS) | (words == MISSING) | (positions < distance)] = empty_state
        is_word = words != MISSING
        states[is_word] = model.advance(states[is_word], words[is_word])[1]
    return model.advance(states, ids[positions])[0]
