"""Measures what a back-off model's probabilities sum to, in the contexts of text that the model generates."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ngramlm.model._scoring import Scorer
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import LanguageModel, cache_per_model
from ngramlm.model.sampling.predictor import SamplingParams
from ngramlm.model.tries import TrieModel
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import BOS, EOS
from ngramlm.util import threads
from ngramlm.util.types import Array
lazy from ngramlm.model.cache import CacheModel
lazy from ngramlm.model.mixture import MixtureModel
lazy from ngramlm.model.sampling.sparse_predictor import SparsePredictor

MEAN_SUM_TOLERANCE = 0.03  # Quantizing to 8 bits moves the mean sum less than this.
_MAX_SENTENCE_LENGTH = 50
_PREDICTOR_BYTES_PER_WORD = 512  # An upper bound on a predictor's caches.
# Without a trie, each context costs a lookup of every word, so the sample shrinks as the vocabulary grows.
_MAX_LOOKUPS, _MIN_CONTEXTS, _MAX_CONTEXTS = 1 << 21, 24, 256


class ContextSample:
    """The contexts of some generated sentences, and in `sums`, the sum of p(w|h) over all words in each."""

    def __init__(self, model: TrieModel, sentence_count: int) -> None:
        self._params = SamplingParams(model.traits.text.bos, allow_unk=True)
        workspace = model.storage.workspace
        fits_in_memory = workspace is None or workspace.memory >= _PREDICTOR_BYTES_PER_WORD * len(model.vocabulary)
        self._batches = threads.split_range(sentence_count, sentence_count if fits_in_memory else 10)
        self._texts, sums = [], []
        for batch, predictor in zip(self._batches, self._create_predictors(model), strict=True):
            indexes = np.arange(batch.start, batch.stop)
            tokens = predictor.sample(np.array([BOS], np.uint32), 0, indexes, _MAX_SENTENCE_LENGTH)
            self._texts.append(np.roll(np.where(tokens == EOS, BOS, tokens), 1))
            sums.append(predictor.compute_sums(self._texts[-1]))
        self.sums: Array = np.concatenate(sums)

    def measure_change(self, other: TrieModel) -> float:
        """Returns the relative change of the sums in `other`: exp(mean |log(other sum / sum)|) - 1."""
        sums = list(map(SparsePredictor.compute_sums, self._create_predictors(other), self._texts, strict=True))
        with np.errstate(all="ignore"):
            changes = np.abs(np.log(np.concatenate(sums) / self.sums))
        return float(f"{np.expm1(np.nan_to_num(changes).mean()):.3g}")

    def _create_predictors(self, model: TrieModel) -> Iterator[SparsePredictor]:
        """Yields a new predictor for each batch of sentences."""
        mapped, on_lookup = model.map_within_budget()
        scorer = Scorer(mapped.create_search())  # The model's cached scorer would keep all its columns alive.
        callback = partial(on_lookup, 1) if model.storage.workspace else None
        return (SparsePredictor(scorer, self._params, callback) for _ in self._batches)


@cache_per_model
def get_mean_sum(model: LanguageModel) -> float | None:
    """Returns what the probabilities after a typical context sum to, or None if the method guarantees 1."""
    if isinstance(model, CacheModel):
        return get_mean_sum(model.base)
    if isinstance(model, MixtureModel) and any(sums := [get_mean_sum(component) for component in model.models]):
        return sum(weight * (mean_sum or 1) for weight, mean_sum in zip(model.weights, sums, strict=True))
    return measure_mean_sum(model) if isinstance(model, BackoffModel) and "smoothing" not in model.provenance else None


def is_near_one(mean_sum: float, model: LanguageModel) -> bool:
    """Returns whether a mean sum is within the tolerance. The unlisted words of a padded vocabulary hold some mass."""
    return mean_sum <= 1 + MEAN_SUM_TOLERANCE and (mean_sum >= 1 - MEAN_SUM_TOLERANCE or model.traits.vocab_pad > 0)


def measure_mean_sum(model: BackoffModel) -> float:
    """Returns the geometric mean of the sums, which is the factor by which they understate a perplexity."""
    sums = ContextSample(model, 40).sums if isinstance(model, TrieModel) else _sample_dense_sums(model)
    return float(f"{np.exp(np.log(np.clip(sums, 1e-30, 1e30)).mean()):.4g}")


def _sample_dense_sums(model: BackoffModel) -> Array:
    sums = np.empty(min(max(_MAX_LOOKUPS // len(model.vocabulary), _MIN_CONTEXTS), _MAX_CONTEXTS))
    state = start = model.begin(1, model.traits.text.bos)
    for index, quantile in enumerate(np.random.default_rng(0).random(len(sums))):
        cumulative = np.cumsum(arrays.exp10(model.next_log_probs(state)[0]))
        sums[index] = cumulative[-1]
        word = cumulative.searchsorted([quantile * sums[index]], "right").astype(np.uint32)
        state = start if word[0] in (EOS, len(cumulative)) else model.advance(state, word)[1]
    return sums
