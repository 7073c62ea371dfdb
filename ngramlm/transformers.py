"""Shallow fusion: adds a model's scores to those of a Transformers model while it generates."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ngramlm.api.model import Model, ensure_loaded
from ngramlm.model.base import LanguageModel
from ngramlm.model.unigrams import compute_oov_fraction, compute_unigrams
from ngramlm.text import fields
from ngramlm.text.vocabulary import EOS, MISSING, SPECIALS, UNK
from ngramlm.tokenization.stages import encode_id_as_character, has_character
from ngramlm.tokenization.subwords import WORD_START_PREFIXES, escape_piece
from ngramlm.util import extras
from ngramlm.util.errors import UsageError, WrongTypeError
from ngramlm.util.types import Array, Path

_torch, _transformers = (extras.require(name, "transformers") for name in ("torch", "transformers"))

_SPECIAL = MISSING  # The word id of special tokens, which the model ignores.
_MIN_COVERAGE = 0.9  # A matching model has nearly all of its unigram mass on the tokenizer's tokens.
_MAX_REPEATS = 3  # Consecutive copies of a phrase that have no penalty.
_MAX_PERIOD = 32  # The longest phrase, in tokens, whose repetition is detected.


class LogitsProcessor(_transformers.LogitsProcessor):  # type: ignore[misc, name-defined]
    """For `generate(logits_processor=[...])`, with sampling or beams. An instance serves one call at a time.

    Each token's score gains `weight` times its natural log probability after the prompt and the tokens so far, plus an
    offset per row that preserves the total probability of these tokens, so that ending early saves no cost. A token
    that continues a phrase beyond three consecutive copies then loses `weight * log(scores.shape[1])`: an n-gram model
    cannot detect such a loop, and length-normalized beam search prefers it.

    An end token is `</s>`, and starts a new sentence. Padding, timestamps and other special tokens keep their scores,
    and thus their probabilities, and are excluded from the context.

    Args:
        model: A model of the tokenizer's subwords or ids, or its path.
        tokenizer: The tokenizer of the Transformers model.
        weight: The exponent of the model's probabilities; 0 disables fusion.
        eos_token_id: The end tokens; by default, the tokenizer's.
    """

    def __init__(
        self, model: Model | Path, tokenizer: Any, weight: float = 0.2, eos_token_id: int | Iterable[int] | None = None
    ) -> None:
        if not isinstance(weight, int | float | np.number) or not 0 <= weight < math.inf:
            raise UsageError(f"`weight` must be a finite number of at least 0, not {weight!r}")
        if not hasattr(tokenizer, "get_added_vocab"):
            raise WrongTypeError(f"`tokenizer` must be a Transformers tokenizer, not {type(tokenizer).__name__}")
        self.weight, self._model = weight, ensure_loaded(model)._model
        eos_ids = tokenizer.eos_token_id if eos_token_id is None else eos_token_id
        if not isinstance(eos_ids, Iterable):
            eos_ids = [] if eos_ids is None else [eos_ids]
        self._word_ids = _map_tokens_to_words(self._model, tokenizer, list(eos_ids))
        self._start_state = self._model.begin(1, self._model.traits.text.bos)
        self._state_cache: dict[bytes, Array] = {}  # The state after each sequence of the last call.
        self._columns = np.empty(0, np.int64)
        self._unscored_ids = _torch.empty(0, dtype=_torch.int64)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        if self.weight == 0:
            return scores
        self._model.storage.check_unchanged()
        sequences = input_ids.cpu().numpy()
        rows = self._model.next_log_probs(self._compute_states(sequences))
        rows[:, UNK] += math.log10(compute_oov_fraction(self._model))
        rows *= np.float32(self.weight * math.log(10))
        if len(self._columns) != scores.shape[1]:  # A network may have more outputs than its tokenizer has tokens.
            words = self._get_word_ids(np.arange(scores.shape[1]))
            is_unscored = words == _SPECIAL
            if not self._model.can_end_sentences:  # Otherwise generation could never stop.
                is_unscored |= words == EOS
            self._columns = np.where(is_unscored, UNK, words).astype(np.int64)
            self._unscored_ids = _torch.from_numpy(np.flatnonzero(is_unscored))
        log_weights = _torch.from_numpy(rows.take(self._columns, axis=1)).to(scores.device)
        fused = _reweight_scores(scores, log_weights, self._unscored_ids.to(scores.device))
        for i, sequence in enumerate(sequences):
            if (token := self._find_loop_token(sequence)) is not None:
                fused[i, token] -= self.weight * math.log(scores.shape[1])
        return fused

    def _find_loop_token(self, sequence: Array) -> int | None:
        """Returns the token that would continue a phrase with `_MAX_REPEATS` copies at the end of `sequence`."""
        words = self._get_word_ids(sequence)
        is_context = words != _SPECIAL
        is_context[: np.flatnonzero(words == EOS).max(initial=-1) + 1] = False
        tokens: list[int] = sequence[is_context][-_MAX_REPEATS * _MAX_PERIOD :].tolist()
        for period in range(1, len(tokens) // _MAX_REPEATS + 1):
            if tokens[-_MAX_REPEATS * period :] == tokens[-period:] * _MAX_REPEATS:
                return tokens[-period]
        return None

    def _get_word_ids(self, tokens: Array) -> Array:
        """Returns the word id of each token. Ids beyond the tokenizer's vocabulary map to the last entry."""
        return self._word_ids.take(tokens, mode="clip")

    def _compute_states(self, sequences: Array) -> Array:
        """Returns the state after each sequence. Beams are reordered between calls, so states are keyed by tokens."""
        parents = [sequence[:-1].tobytes() for sequence in sequences]
        if all(parent in self._state_cache for parent in parents):
            states, new_tokens = np.concatenate([self._state_cache[parent] for parent in parents]), sequences[:, -1:]
        else:
            states, new_tokens = np.repeat(self._start_state, len(sequences)), sequences
        for words in self._get_word_ids(new_tokens.T):
            is_context = words != _SPECIAL
            states[is_context] = self._model.advance(states[is_context], words[is_context])[1]
            states[words == EOS] = self._start_state
        self._state_cache = {sequence.tobytes(): states[i : i + 1] for i, sequence in enumerate(sequences)}
        return states


def _reweight_scores(scores: Any, log_weights: Any, unscored_ids: Any) -> Any:
    """Returns `scores + log_weights + offset`, where `offset` preserves each row's log-sum-exp.

    The columns `unscored_ids` are unchanged. So is a row in which no other column has a finite result.
    """
    fused = scores.float().index_fill(1, unscored_ids, -math.inf)
    log_total = fused.logsumexp(1, keepdim=True)
    fused += log_weights
    offset = log_total - fused.logsumexp(1, keepdim=True)
    fused = fused.add_(offset).to(scores.dtype).index_copy_(1, unscored_ids, scores[:, unscored_ids])
    return fused.where(offset.isfinite(), scores)


def _map_tokens_to_words(model: LanguageModel, tokenizer: Any, eos_ids: list[int]) -> Array:
    """Returns the word id of each token id, followed by one `<unk>` entry for out-of-range ids."""
    pieces: dict[str, int] = tokenizer.get_vocab()
    word_ids = _lookup_pieces(model, pieces)
    words = np.full(max(*pieces.values(), *eos_ids) + 2, UNK, np.uint32)
    words[list(pieces.values())] = np.where(word_ids == MISSING, UNK, word_ids)
    # Whisper's timestamps are not declared special, but have the same <|...|> form as special tokens.
    control_ids = [i for piece, i in tokenizer.get_added_vocab().items() if re.fullmatch(r"<\|.*\|>", piece)]
    words[[*control_ids, *(i for i in tokenizer.all_special_ids if i != tokenizer.unk_token_id)]] = _SPECIAL
    words[eos_ids] = EOS
    return words


def _lookup_pieces(model: LanguageModel, pieces: dict[str, int]) -> Array:
    """Returns each piece's word id, or MISSING. A model's words are pieces, decimal ids or ids offset to characters."""
    unigrams = compute_unigrams(model)
    unigrams[: len(SPECIALS)] = 0

    def lookup_words(words: Iterable[str]) -> tuple[Array, float]:
        word_ids = model.vocabulary.find(fields.from_strings(list(words)))
        return word_ids, unigrams[np.unique(word_ids[word_ids != MISSING])].sum() / unigrams.sum()

    if offset := model.traits.text.token_offset:
        characters = (encode_id_as_character(i, offset) if has_character(i, offset) else "" for i in pieces.values())
        word_ids, coverage = lookup_words(characters)
    else:
        word_ids, coverage = lookup_words(map(str, pieces.values()))
    if not offset and coverage < _MIN_COVERAGE:
        word_ids, coverage = lookup_words(map(escape_piece, pieces))
        # Frequent words and letters are pieces too, but a model of them has none that starts with a space.
        starts_word = np.array([piece.startswith(WORD_START_PREFIXES) for piece in pieces])
        if model.traits.text.chars or (starts_word.mean() > 0.2 and (word_ids[starts_word] == MISSING).all()):
            coverage = 0
    if not coverage >= _MIN_COVERAGE:
        raise UsageError(
            "the model's vocabulary does not match the tokenizer's; estimate it with that `tokenizer`, or from its ids."
            " A file that stores no options may need to be loaded with `token_offset`"
        )
    return word_ids
