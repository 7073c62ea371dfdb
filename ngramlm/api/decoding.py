"""The methods of `Model` for decoders: batches of states, and next-word distributions."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.api.base import ModelBase
from ngramlm.model.base import LanguageModel
from ngramlm.text.vocabulary import BOS, MISSING, UNK
from ngramlm.util.errors import UsageError, WrongTypeError
from ngramlm.util.parameters import validate_arguments
from ngramlm.util.types import Array
lazy from ngramlm.model.unigrams import lookup_words


class DecoderMixin(ModelBase):
    """`advance` and `next_log10_probs` validate their arguments inline, since a decoder calls them for every token."""

    @cached_property
    def _state_dtype(self) -> np.dtype[Any]:
        return self._model.begin(0, bos=False).dtype

    @validate_arguments()
    def word_ids(self, words: Sequence[str]) -> Array:
        """Returns the index of each word in `vocabulary()`. An OOV word gets that of `<unk>`, or -1 if there is none.

        Args:
            words: Tokens. A word-level model applies its case and Unicode normalization to them.
        """
        ids = lookup_words(self._model, words)
        return np.where(ids == MISSING, UNK, ids).astype(np.int64) - self._model.traits.first_word_id

    @validate_arguments()
    def begin(self, batch: int = 1, *, bos: bool = True) -> Array:
        """Returns an array of states at the start of a sentence. Index it to reorder or repeat them.

        Two states of an n-gram model are equal if they give every continuation the same score.

        Args:
            batch: Number of states.
            bos: Start after <s>; otherwise with no context.
        """
        if batch < 0:
            raise UsageError(f"`batch` must be at least 0, not {batch}")
        return self._model.begin(batch, bos and self._model.traits.text.bos)

    def advance(self, states: Array, ids: Array | Sequence[int]) -> tuple[Array, Array]:
        """Returns the log10 probability of one word after each state, and the new states. The old ones stay valid.

        Args:
            states: From `begin` or `advance`.
            ids: A word for each state, from `word_ids`. That of <s> scores -inf, and starts a new sentence.
        """
        model, input_ids = self._get_model_for_states(states), np.asarray(ids)
        if input_ids.shape != states.shape or (input_ids.dtype.kind not in "iu" and input_ids.size):
            raise UsageError(f"`ids` must be {len(states)} integers, but is {input_ids.dtype} {input_ids.shape}")
        # A closed vocabulary does not list <unk>, so its indexes are one below the model's ids, and -1 is <unk>.
        words = input_ids.astype(np.int64) + model.traits.first_word_id
        if words.view(np.uint64).max(initial=0) >= len(model.vocabulary):  # As unsigned, a negative id is too large.
            raise UsageError("`ids` must be indexes into the vocabulary, as from word_ids()")
        log_probs, next_states = model.advance(states, words.astype(np.uint32))
        if (is_bos := words == BOS).any():
            log_probs[is_bos], next_states[is_bos] = (
                -np.inf,
                model.start_next_sentence(states[is_bos], model.traits.text.bos),
            )
        return log_probs, next_states

    def next_log10_probs(self, states: Array) -> Array:
        """Returns one float32 row per state, with the log10 probability of each word of `vocabulary()`; <s> has -inf.

        Args:
            states: From `begin` or `advance`.
        """
        model = self._get_model_for_states(states)
        return model.next_log_probs(states)[:, model.traits.first_word_id :]

    def _get_model_for_states(self, states: Array) -> LanguageModel:
        """Returns the model, after validating that `states` belong to it."""
        model = self._model
        if not isinstance(states, np.ndarray) or states.ndim != 1:
            raise WrongTypeError("`states` must be an array of states, as from begin(); for one, use states[[i]]")
        if states.dtype != self._state_dtype:
            raise UsageError(f"`states` belong to another model: dtype {states.dtype}, not {self._state_dtype}")
        return model
