"""Sampling and ranking for trie models, without a pass over the vocabulary."""

from collections.abc import Callable

import numpy as np

from ngramlm.model._scoring import Scorer
from ngramlm.model.sampling._sampler import Sampler
from ngramlm.model.sampling._successors import Successors
from ngramlm.model.sampling.predictor import Candidates, Predictor, SamplingParams, TopWords
from ngramlm.util.types import Array


class SparsePredictor(Predictor):
    def __init__(self, scorer: Scorer, params: SamplingParams, callback: Callable[[], None] | None = None) -> None:
        self.params = params
        self.sampler = Sampler(Successors(scorer, params.temperature, params.allow_unk, callback=callback))

    def sample(self, prompt: Array, seed: int, indexes: Array, max_words: int) -> Array:
        params = self.params
        words: Array = self.sampler.sample(prompt, params.bos, seed, indexes, max_words, params.top_k, params.top_p)
        return words

    def find_top(self, ids: Array, starts: Array, ends: Array, count: int, candidates: Candidates | None) -> TopWords:
        best = TopWords.create_empty(len(starts), count)
        empty = np.empty(0, np.uint32)  # With no order, every word is a candidate, and the ranges are not used.
        order, ranks, low, high = candidates or Candidates(empty, empty, starts, ends)
        self.sampler.find_top(ids, self.params.bos, np.stack([starts, ends, low, high], axis=1), order, ranks, best)
        return best

    def compute_sums(self, tokens: Array) -> Array:
        """Returns the sum of the probabilities of the allowed words after each token."""
        totals = np.empty(len(tokens))
        self.sampler.compute_totals(tokens, self.params.bos, totals)
        return totals
