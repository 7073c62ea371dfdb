"""The interface for sampling and ranking next words, and its implementation on dense distributions."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from ngramlm.model.base import LanguageModel
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import BOS, EOS, UNK
from ngramlm.util.types import Array


class SamplingParams(NamedTuple):
    """Sampling parameters. `temperature` applies first, then `top_k` (0 is all words), then `top_p`."""

    bos: bool = True
    allow_unk: bool = False
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0


class Candidates(NamedTuple):
    """For history i, the words `order[low[i] : high[i]]`; `ranks` is the inverse of `order`."""

    order: Array
    ranks: Array
    low: Array
    high: Array


class TopWords(NamedTuple):
    """A row for each history, sorted by descending probability and then by id, and padded with -inf."""

    words: Array
    log_probs: Array

    @classmethod
    def create_empty(cls, row_count: int, count: int) -> TopWords:
        return cls(np.zeros((row_count, count), np.uint32), np.full((row_count, count), -np.inf))


class Predictor(ABC):
    """Samples and ranks next words. A history starts with `<s>`, which is never predicted. Not thread-safe."""

    @abstractmethod
    def sample(self, prompt: Array, seed: int, indexes: Array, max_words: int) -> Array:
        """Returns the concatenated continuations of `prompt`, one per index, each ending in `</s>`.

        An index and `seed` determine a continuation's random numbers.
        """

    @abstractmethod
    def find_top(self, ids: Array, starts: Array, ends: Array, count: int, candidates: Candidates | None) -> TopWords:
        """Returns the `count` most probable words after each history `ids[starts[i] : ends[i]]`."""


class DensePredictor(Predictor):
    def __init__(self, model: LanguageModel, params: SamplingParams) -> None:
        self.model, self.params = model, params

    def sample(self, prompt: Array, seed: int, indexes: Array, max_words: int) -> Array:
        words: list[int] = []
        prompt_state = self._compute_state(prompt)
        for index in indexes.tolist():
            rng, state, start = np.random.default_rng([seed, index]), prompt_state, len(words)
            while len(words) - start < max_words and (word := self._draw_word(state, rng.random())) != EOS:
                words.append(word)
                state = self.model.advance(state, np.array([word], np.uint32))[1]
            words.append(EOS)
        return np.array(words, np.uint32)

    def find_top(self, ids: Array, starts: Array, ends: Array, count: int, candidates: Candidates | None) -> TopWords:
        best = TopWords.create_empty(len(starts), count)
        for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
            log_probs = self._compute_log_probs(self._compute_state(ids[start:end]))
            if candidates:
                is_outside = (candidates.ranks < candidates.low[row]) | (candidates.ranks >= candidates.high[row])
                log_probs[is_outside] = -np.inf
            words = _select_top_words(log_probs, count)
            best.words[row, : len(words)], best.log_probs[row, : len(words)] = words, log_probs[words]
        return best

    def _compute_state(self, history: Array) -> Array:
        state = self.model.begin(1, self.params.bos)
        for word in history[1:].reshape(-1, 1):
            state = self.model.advance(state, word)[1]
        return state

    def _compute_log_probs(self, state: Array) -> Array:
        log_probs: Array = self.model.next_log_probs(state)[0].astype(np.float64)
        log_probs[[BOS] if self.params.allow_unk else [BOS, UNK]] = -np.inf
        return log_probs

    def _draw_word(self, state: Array, quantile: float) -> int:
        params, log_probs = self.params, self._compute_log_probs(state)
        if log_probs.max() == -np.inf:
            return EOS
        size, is_truncated = len(log_probs), params.top_k or params.top_p < 1
        words = _select_top_words(log_probs, params.top_k or size) if is_truncated else np.arange(size)
        sums = np.cumsum(np.exp((log_probs[words] - log_probs.max()) * (np.log(10) / params.temperature)))
        sums = sums[: np.searchsorted(sums, params.top_p * sums[-1]) + 1]
        return int(words[np.searchsorted(sums, quantile * sums[-1], "right")])


def _select_top_words(log_probs: Array, count: int) -> Array:
    is_top = arrays.mask_smallest([-log_probs], count)[0] if count < len(log_probs) else True
    words = np.flatnonzero(is_top & (log_probs > -np.inf))
    return words[np.argsort(-log_probs[words], kind="stable")]
