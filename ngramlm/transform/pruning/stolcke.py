"""Entropy pruning that keeps the probabilities of the remaining n-grams (Stolcke 1998).

With h' the context h without its first word, and sums over the words v that h lists, removing hw costs:

    X = 1 - sum of p(v|h)       U = 1 - sum of p(v|h')       backoff = X / U
    new_backoff = (X + p(w|h)) / (U + p(w|h'))
    D = P(h) (p(w|h) ln(p(w|h) / (new_backoff p(w|h'))) + X ln(backoff / new_backoff))

Each n-gram is scored against the unpruned model. P(h) is the chain-rule product, with p(</s>) for a leading `<s>`.
The model must be in memory or mapped, and need not be suffix-closed.
"""

import math
from functools import partial

import numpy as np

from ngramlm.model.backoff import BackoffModel
from ngramlm.model.mixture import map_word_ids
from ngramlm.model.normalization import RunValues, recompute_backoffs
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import BOS, EOS
from ngramlm.transform.pruning.marginals import DEFAULT_BOS_PROBABILITY
from ngramlm.transform.selection import propagate_to_contexts, select_higher_orders
from ngramlm.util import progress, threads
from ngramlm.util.types import Array

_EPSILON = 1e-100  # Added to probabilities, to keep their ratios finite.


def prune_stolcke(
    model: ArrayTrieModel, threshold: float, jobs: int, min_order: int = 2, history_model: BackoffModel | None = None
) -> ArrayTrieModel:
    """Removes the n-grams whose removal increases the perplexity by less than the fraction `threshold`.

    Orders below `min_order` and the contexts of remaining n-grams are kept. `history_model` provides P(h).
    """
    min_score = np.float64(math.log1p(threshold))
    scores = _compute_scores(model, history_model or model, jobs)
    masks = [(score >= min_score) | (order < min_order) for order, score in enumerate(scores, 2)]
    del scores
    return recompute_backoffs(select_higher_orders(model, masks, jobs), jobs, in_place=True)


def prune_stolcke_to_size(model: ArrayTrieModel, max_size: int, jobs: int) -> ArrayTrieModel:
    """Keeps the `max_size` highest-scoring n-grams above order 1. There must be more than that many."""
    # Ties favor lower orders, which hold the contexts of longer n-grams.
    masks = arrays.mask_smallest([np.negative(s, out=s) for s in _compute_scores(model, model, jobs)], max_size)
    return recompute_backoffs(select_higher_orders(model, masks, jobs), jobs, in_place=True)


def _compute_scores(model: ArrayTrieModel, history_model: BackoffModel, jobs: int) -> list[Array]:
    """Returns D for each order from 2, in nats. A context scores at least as high as its extensions."""
    scores = [np.empty(size, np.float32) for size in model.sizes[1:]]

    def score_run(level: int, suffixes: Array, history_log_probs: Array, contexts: slice) -> None:
        run = RunValues(model, level, contexts, suffixes)
        scores[level][run.nodes] = run.broadcast(arrays.exp10(history_log_probs[contexts])) * _compute_divergences(run)

    history_log_probs = np.empty(0)
    levels = progress.track_steps(enumerate(model.trie.find_suffixes(jobs)), "pruning", " orders", model.order - 1)
    for level, suffixes in levels:
        history_log_probs = _compute_history_log_probs(model, history_model, level, history_log_probs, jobs)
        chunks = arrays.split_groups(model.trie.children[level])
        threads.map_parallel(partial(score_run, level, suffixes, history_log_probs), chunks, jobs)
    propagate_to_contexts(model, scores, jobs)
    return scores


def _compute_divergences(run: RunValues) -> Array:
    """Returns D / P(h) for each n-gram of `run`."""
    unlisted = np.maximum(1 - run.sum(run.lower), 0)
    leftover = np.where(unlisted > 0, np.maximum(1 - run.sum(run.probabilities), 0), 0)
    leftover, unlisted = run.broadcast(leftover + _EPSILON), run.broadcast(unlisted + _EPSILON)
    probabilities, lower = run.probabilities + _EPSILON, run.lower + _EPSILON
    new_backoffs = (leftover + probabilities) / (unlisted + lower)
    divergences = probabilities * arrays.log10(probabilities / (new_backoffs * lower))
    divergences += leftover * arrays.log10(leftover / (unlisted * new_backoffs))
    return np.asarray(np.maximum(divergences * math.log(10), 0))


def _compute_history_log_probs(
    model: ArrayTrieModel, history_model: BackoffModel, level: int, lower_log_probs: Array, jobs: int
) -> Array:
    """Returns log10 P(h) for the nodes of `level`, given that of the previous level."""
    word_ids = None if history_model is model else map_word_ids(model.vocabulary, history_model)

    def score_nodes(nodes: slice) -> list[Array]:
        if word_ids is None:
            log_probs = model.log_probs[level][nodes].astype(np.float64)
        else:
            log_probs = history_model.score_rows(word_ids.take(model.trie.get_rows(level, nodes)))
        if level:
            log_probs = log_probs + arrays.gather(lower_log_probs, model.trie.get_contexts(level, nodes))
        return [log_probs]

    (column,) = Workspace(jobs).build(score_nodes, model.trie.split_level(level), (np.float64, model.sizes[level]))
    log_probs = column[:]
    if level == 0:
        log_probs[BOS] = log_probs[EOS] if history_model.can_end_sentences else math.log10(DEFAULT_BOS_PROBABILITY)
    return log_probs
