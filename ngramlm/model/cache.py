"""A cache of the recent text, mixed into any model (Kuhn and De Mori 1990)."""

from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.model import _recency
from ngramlm.model.base import DocumentContext, LanguageModel, TokenScores
from ngramlm.storage import arrays, container
from ngramlm.text.vocabulary import EOS, UNK
from ngramlm.util.types import Array

_PRIOR_WEIGHT = 3.0  # Chosen on the Penn Treebank's validation set.


class CacheModel(LanguageModel):
    """Interpolates a model with a bigram cache.

    With the counts c of the n in-vocabulary words in the window, and v the word before w:

        cache(w|v) = (c(vw) + 3 c(w) / n) / (c(v) + 3)
        p(w|h) = (1 - weight) base(w|h) + weight cache(w|v), or base(w|h) while n is 0

    OOV words are not cached, or a sequence of them would get a high probability.
    """

    is_stateful = True

    def __init__(self, base: LanguageModel, window: int, weight: float) -> None:
        self.base, self.window, self.weight = base, window, weight
        self.vocabulary, self.traits, self.storage = base.vocabulary, base.traits, base.storage
        self._options = {"cache": window, "cache_weight": weight}

    @property
    def parameter_count(self) -> int:
        return self.base.parameter_count

    def describe(self) -> dict[str, Any]:
        return self.base.describe() | self._options | {"kind": "a cache", "fingerprint": self.fingerprint}

    @cached_property
    def fingerprint(self) -> str:
        return container.compute_fingerprint([self.base.fingerprint, self._options])

    @property
    def can_end_sentences(self) -> bool:
        return self.base.can_end_sentences

    def score(
        self, ids: Array, bos: bool, eos: bool, jobs: int = 1, document_context: DocumentContext | None = None
    ) -> TokenScores:
        document_context = document_context or DocumentContext.from_single_document()
        scores = self.base.score(ids, bos, eos, jobs, document_context.select_component(0))
        positions = np.flatnonzero(scores.lengths)
        history = document_context.cache_state.get("words", ids[:0])
        words = np.append(history, ids[positions])
        # The document start of each word, and of the position after the last word.
        starts = np.zeros(len(words) + 1, np.int64)
        first_indexes = len(history) + np.searchsorted(positions, document_context.document_starts)
        starts[first_indexes] = first_indexes
        np.maximum.accumulate(starts, out=starts)
        counts = np.empty((4, len(words)), np.uint32)
        _recency.count_recent(words, starts, self.window, len(self.vocabulary), counts)
        document_context.cache_state["words"] = words[max(starts[-1], len(words) - self.window - 1) :].copy()
        scores.log_probs[positions] = self._mix_cache(scores.log_probs[positions], *counts[:, len(history) :])
        return scores

    def begin(self, count: int, bos: bool) -> Array:
        return self._pack_states(self.base.begin(count, bos), [(EOS,)] * count)

    def start_next_sentence(self, states: Array, bos: bool) -> Array:
        return self._pack_states(self.base.start_next_sentence(states["base"], bos), list(states["window"]))

    def advance(self, states: Array, words: Array) -> tuple[Array, Array]:
        log_probs, next_states = self.base.advance(states["base"], words)
        counts, windows = np.empty((4, len(words))), []
        for i, (window, word) in enumerate(zip(states["window"], words.tolist(), strict=True)):
            recent, successors = _split_window(window)
            word_count, pair_count = np.count_nonzero(recent == word), np.count_nonzero(successors == word)
            counts[:, i] = len(recent), word_count, len(successors), pair_count
            windows.append((*window[-self.window :], word))
        return self._mix_cache(log_probs, *counts), self._pack_states(next_states, windows)

    def next_log_probs(self, states: Array) -> Array:
        rows = self.base.next_log_probs(states["base"])
        for row, (recent, successors) in zip(rows, map(_split_window, states["window"]), strict=True):
            word_counts, pair_counts = (np.bincount(ids, minlength=len(row)) for ids in (recent, successors))
            row[:] = self._mix_cache(row, len(recent), word_counts, len(successors), pair_counts)
        return rows

    def _pack_states(self, base_states: Array, windows: list[tuple[int, ...]]) -> Array:
        """Returns the combined states. A window holds the recent words, preceded by the context of the oldest."""
        states = np.empty(len(windows), [("base", base_states.dtype), ("window", object)])
        states["base"], states["window"] = base_states, np.fromiter(windows, object, len(windows))
        return states

    def _mix_cache(self, log_probs: Array, size: Any, word_count: Any, context_count: Any, pair_count: Any) -> Array:
        cached = (pair_count + _PRIOR_WEIGHT * word_count / np.maximum(size, 1)) / (context_count + _PRIOR_WEIGHT)
        weight = np.where(size > 0, self.weight, 0)
        return arrays.log10((1 - weight) * arrays.exp10(log_probs) + weight * cached).astype(np.float64)


def _split_window(window: tuple[int, ...]) -> tuple[Array, Array]:
    """Returns the in-vocabulary words of a window, and those of them that follow an occurrence of its last word."""
    words = np.array(window)
    in_vocabulary = words[1:] != UNK
    return words[1:][in_vocabulary], words[1:][in_vocabulary & (words[:-1] == words[-1])]
