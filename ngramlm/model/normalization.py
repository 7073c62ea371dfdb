"""Computes the sum of each context's probabilities, and the back-offs that normalize it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.text import fields
from ngramlm.text.vocabulary import BOS, MISSING, PAUSE
from ngramlm.trie.context_runs import ContextRun
from ngramlm.util import threads
from ngramlm.util.types import Array

# A smaller leftover mass is rounding error, or too small to compute accurately by subtraction.
MIN_MASS = 1e-6
_MAX_ROUNDING_ERROR = 1e-4  # Of the unigram sum, in a file whose log probabilities have four decimals.

type RunAdjuster = Callable[[ArrayTrieModel, RunValues, Array], None]


def read_probabilities(model: ArrayTrieModel, level: int, nodes: slice, log_probs: Array | None = None) -> Array:
    """Returns the probabilities of some n-grams, or those of `log_probs`, with 0 where an n-gram ends in `<s>`."""
    probabilities = arrays.exp10(model.log_probs[level][nodes] if log_probs is None else log_probs)
    probabilities[model.trie.words[level][nodes] == BOS] = 0
    return probabilities


def compute_unlisted_mass(run: ContextRun, lower: Array, suffix_sums: Array | float) -> Array:
    """Returns the sum of p(w|h') over the words that h does not list. `lower` is p(w|h') of the listed words."""
    return np.maximum(suffix_sums - run.sum(lower), 0)


class RunValues(ContextRun):
    """A range of contexts h with its probabilities and back-offs, in linear space.

    Each n-gram has p(w|h) in `probabilities` and p(w|h') in `lower`. Both are 0 for `<s>`, which is never predicted.
    """

    def __init__(self, model: ArrayTrieModel, level: int, contexts: slice, suffixes: Array) -> None:
        """`suffixes` are those of the level above, with -1 for one that is not listed."""
        super().__init__(model.trie.children[level], contexts)
        suffixes = suffixes[self.nodes].astype(np.int64)
        lower = arrays.gather(model.log_probs[level][:], np.maximum(suffixes, 0)).astype(np.float64)
        if suffixes.min(initial=0) < 0:
            lower[suffixes < 0] = model.score_rows(model.trie.get_rows(level + 1, self.nodes)[1:, suffixes < 0])
        self.level = level
        self.probabilities = read_probabilities(model, level + 1, self.nodes)
        self.lower = read_probabilities(model, level + 1, self.nodes, lower)
        self.backoffs = arrays.exp10(model.backoffs[level][contexts])


def _sum_contexts(model: ArrayTrieModel, jobs: int, sum_run: Callable[[RunValues, Array], Array]) -> list[Array]:
    """Returns each context's `sum_run(run, unlisted_mass)`, from the lowest level up. Suffixes may be unlisted."""
    suffixes = [np.empty(0, np.int32), *model.trie.find_suffixes(jobs)]
    unigram_sum, sums = compute_unigram_sum(model), [np.empty(size) for size in model.sizes[:-1]]

    def gather_suffix_sums(level: int, contexts: slice) -> Array:
        """Returns the sum of each context's longest listed suffix."""
        if (nodes := suffixes[level][contexts]).min(initial=0) >= 0:
            return arrays.gather(sums[level - 1], arrays.view_as_unsigned(nodes)[:])
        suffix_sums = np.full(len(nodes), unigram_sum)
        rows, pending = model.trie.get_rows(level, contexts), np.arange(len(nodes))
        for length in range(level, 0, -1):
            nodes = model.trie.find(rows[-length:, pending])
            suffix_sums[pending[nodes >= 0]] = arrays.gather(sums[length - 1], nodes[nodes >= 0])
            pending = pending[nodes < 0]
        return suffix_sums

    def store_sums(level: int, contexts: slice) -> None:
        run = RunValues(model, level, contexts, suffixes[level + 1])
        unlisted = compute_unlisted_mass(run, run.lower, gather_suffix_sums(level, contexts) if level else unigram_sum)
        sums[level][contexts] = sum_run(run, unlisted)

    for level, children in enumerate(model.trie.children):
        threads.map_parallel(partial(store_sums, level), arrays.split_groups(children), jobs)
    return sums


def compute_unigram_sum(model: ArrayTrieModel) -> float:
    """Returns the sum of the unigram probabilities. A padded vocabulary's unlisted words have the remaining mass."""
    total = float(arrays.exp10(model.log_probs[0][:]).sum())
    return max(total, 1.0) if model.traits.vocab_pad else total


def compute_context_sums(model: ArrayTrieModel, jobs: int) -> list[Array]:
    """Returns, for each node below the top level, the sum of p(w|node) over all words."""
    return _sum_contexts(model, jobs, lambda run, unlisted: run.sum(run.probabilities) + run.backoffs * unlisted)


def renormalize(model: ArrayTrieModel, jobs: int, in_place: bool = False) -> ArrayTrieModel:
    """Returns the model with each back-off set to (1 - sum of listed p(w|h)) / (sum of unlisted p(w|h')).

    If the listed words have all the mass or cover the vocabulary, their probabilities are rescaled instead.
    """
    if abs(compute_unigram_sum(model) - 1) > 10 * MIN_MASS:
        model = _rescale_unigrams(model)
    normalized = _prepare_output(model, in_place)
    _sum_contexts(normalized, jobs, partial(_normalize_run, normalized))
    return normalized


def recompute_backoffs(
    model: ArrayTrieModel, jobs: int, in_place: bool = False, adjust_run: RunAdjuster | None = None
) -> ArrayTrieModel:
    """Normalizes like `renormalize`, but keeps the unigrams unless their sum is off by more than rounding error.

    `adjust_run(output_model, run, unlisted_mass)` may change the probabilities of a run before it is normalized.
    """
    normalized = _prepare_output(model if has_normalized_unigrams(model) else distribute_unigram_mass(model), in_place)

    def normalize_run(run: RunValues, unlisted: Array) -> Array:
        if adjust_run:
            adjust_run(normalized, run, unlisted)
        return _normalize_run(normalized, run, unlisted)

    _sum_contexts(normalized, jobs, normalize_run)
    return normalized


def has_normalized_unigrams(model: ArrayTrieModel) -> bool:
    """Returns whether the unigrams sum to 1, up to rounding error."""
    return abs(compute_unigram_sum(model) - 1) <= _MAX_ROUNDING_ERROR


def distribute_unigram_mass(model: ArrayTrieModel) -> ArrayTrieModel:
    """Returns the model with unigrams that sum to 1, by SRILM's rule. A sum above 1 is rescaled.

    The missing mass is divided evenly among the words with probability 0, or if there are none, among all words.
    """
    if (missing_mass := 1 - compute_unigram_sum(model)) < MIN_MASS:
        return model if missing_mass > -MIN_MASS else _rescale_unigrams(model)
    log_probs = model.log_probs[0][:].copy()
    is_predicted = np.arange(len(log_probs)) >= model.traits.first_word_id
    # A probability of 0 for one of these tokens means that the model never predicts it.
    non_events = model.vocabulary.find(fields.from_words(["<s>", "</s>", PAUSE]))
    non_events = non_events[non_events != MISSING]
    is_predicted[non_events] = log_probs[non_events] > -np.inf
    is_zero = is_predicted & (log_probs == -np.inf)
    if len(ids := np.flatnonzero(is_zero if is_zero.any() else is_predicted)):
        log_probs[ids] = arrays.log10(arrays.exp10(log_probs[ids]) + missing_mass / len(ids))
    return replace_unigrams(model, log_probs)


def _rescale_unigrams(model: ArrayTrieModel) -> ArrayTrieModel:
    log_probs = model.log_probs[0][:].copy()
    log_probs[model.traits.first_word_id :] -= arrays.log10(np.array([compute_unigram_sum(model)]))
    return replace_unigrams(model, log_probs)


def replace_unigrams(model: ArrayTrieModel, log_probs: Array) -> ArrayTrieModel:
    """Returns the model with other unigram `log_probs`. It shares all other columns."""
    return model.with_ngrams(model.trie, [log_probs, *model.log_probs[1:]], model.backoffs)


def _prepare_output(model: ArrayTrieModel, in_place: bool) -> ArrayTrieModel:
    """Returns a model that is marked as normalized, and whose value columns may be overwritten."""
    log_probs, backoffs = (
        [np.array(column[:], copy=not in_place) for column in columns] for columns in (model.log_probs, model.backoffs)
    )
    provenance = {key: value for key, value in model.provenance.items() if key != "quantization"}
    traits = model.traits._replace(normalized=True)
    return ArrayTrieModel.from_trie(model.vocabulary, model.trie, log_probs, backoffs, traits, provenance)


def _normalize_run(model: ArrayTrieModel, run: RunValues, unlisted: Array) -> Array:
    """Normalizes a run in place. Returns the sums of the stored values, so rounding does not accumulate over levels."""
    log_probs, backoffs = model.log_probs[run.level + 1][run.nodes], model.backoffs[run.level][run.contexts]
    listed = run.sum(run.probabilities)
    # A context that lists every word with probability 0 takes the distribution of its suffix.
    if (is_empty := (listed == 0) & (unlisted < MIN_MASS)).any():
        is_copied = is_empty[run.groups]
        run.probabilities[is_copied] = run.lower[is_copied]
        log_probs[is_copied] = arrays.log10(run.lower[is_copied])
        listed = run.sum(run.probabilities)
    leftover = 1 - listed
    has_mass = (listed > 0) | (run.sum(run.lower) > 0)  # Any other context is equivalent to its suffix.
    # Where no back-off can normalize, the unlisted mass does not grow, and the listed probabilities are rescaled.
    if (must_rescale := (leftover < MIN_MASS) | (unlisted < 1e-12)).any():
        leftover[must_rescale] = np.minimum(run.backoffs * unlisted, np.clip(-leftover, MIN_MASS, 0.5))[must_rescale]
        scales = np.divide(1 - leftover, listed, out=np.ones_like(leftover), where=must_rescale & (listed > 0))
        np.minimum(log_probs + arrays.log10(scales)[run.groups], 0, out=log_probs)
        listed = run.sum(np.where(run.probabilities > 0, arrays.exp10(log_probs), 0))
    arrays.log10(np.divide(leftover, unlisted, out=np.ones_like(leftover), where=has_mass & (unlisted > 0)), backoffs)
    sums: Array = listed + arrays.exp10(backoffs) * unlisted
    return sums
