"""Removes the n-grams that are less probable than their backed-off estimates.

In a finite-state transducer, where backing off is an epsilon transition, the best path would bypass such an n-gram.
"""

import numpy as np

from ngramlm.model.normalization import MIN_MASS, RunValues, recompute_backoffs
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.transform.selection import propagate_to_contexts, select_higher_orders
from ngramlm.util.types import Array

_TOLERANCE = 1e-5  # A smaller relative difference is the rounding error of an ARPA file.


def prune_low_probabilities(model: ArrayTrieModel, jobs: int, min_order: int = 2) -> ArrayTrieModel:
    """Returns a normalized model in which p(w|h) >= backoff(h) p(w|h') for all n-grams of at least `min_order`.

    Lower orders are pruned first, since they change the estimates of higher ones. A pruned n-gram that is the context
    of a remaining one stays listed, with its backed-off probability.
    """
    keep_masks = [np.ones(size, bool) for size in model.sizes[1:]]

    def back_off_run(output: ArrayTrieModel, run: RunValues, unlisted: Array) -> None:
        if run.level + 2 < min_order:
            return
        leftover = 1 - run.sum(run.probabilities)
        backoffs = np.divide(leftover, unlisted, out=np.zeros_like(leftover), where=unlisted > MIN_MASS)
        is_low = run.probabilities < (1 - _TOLERANCE) * run.broadcast(backoffs) * run.lower
        # Removing these lowers the backoff weight, so no other n-gram of the context falls below its estimate.
        groups = run.groups[is_low]
        backoffs = (leftover + run.sum(run.probabilities * is_low))[groups]
        backoffs /= (unlisted + run.sum(run.lower * is_low))[groups]
        run.probabilities[is_low] = backoffs * run.lower[is_low]
        output.log_probs[run.level + 1][run.nodes][is_low] = arrays.log10(run.probabilities[is_low])
        keep_masks[run.level][run.nodes] = ~is_low

    adjusted = recompute_backoffs(model, jobs, adjust_run=back_off_run)
    propagate_to_contexts(adjusted, keep_masks, jobs)
    return select_higher_orders(adjusted, keep_masks, jobs)
