"""Kernels for the formulas of `Siblings.interpolate` and `Siblings.back_off`, which all methods share."""

import cython
import numpy as np
from cython.cimports.ngramlm.util.native import Bytes, DoubleBuffer, Doubles, Flag, Index, Indexes, Naturals, Real

# The lower-order mass of unseen words is computed by subtraction, and could round to 0.
MIN_UNSEEN_MASS = cython.declare(Real, 1e-15)


def interpolate(
    counts: Naturals,
    discounts: Doubles,
    contexts: Indexes,
    lower_probs: Doubles,
    probabilities: DoubleBuffer,
    backoffs: DoubleBuffer,
) -> None:
    """Computes interpolated probabilities and backoff weights.

    Args:
        counts: (ngram_count,) c(hw).
        discounts: (ngram_count,) The amount subtracted from each count.
        contexts: (ngram_count,) Each n-gram's index into `backoffs`.
        lower_probs: (ngram_count,) p(w|h').
        probabilities: (ngram_count,) Output: p(w|h).
        backoffs: (context_count,) Input: each context's pseudocount. Output: its backoff weight.
    """
    totals: DoubleBuffer = np.array(backoffs)
    i: Index
    with cython.nogil:
        for i in range(counts.shape[0]):
            totals[contexts[i]] += counts[i]
            backoffs[contexts[i]] += discounts[i]
        for i in range(totals.shape[0]):
            is_empty: Real = totals[i] == 0
            totals[i] += is_empty
            backoffs[i] = (backoffs[i] + is_empty) / totals[i]
        for i in range(counts.shape[0]):
            context: Index = contexts[i]
            probabilities[i] = (counts[i] - discounts[i]) / totals[context] + backoffs[context] * lower_probs[i]


def back_off(
    counts: Naturals,
    discounts: Doubles,
    contexts: Indexes,
    lower_probs: Doubles,
    is_estimated: Bytes,
    vocabulary_size: Index,
    interpolates: Flag,
    probabilities: DoubleBuffer,
    backoffs: DoubleBuffer,
) -> None:
    """Computes probabilities, and the backoff weights that normalize them. The arguments are those of `interpolate`.

    Args:
        is_estimated: (ngram_count,) 1 if the n-gram has its own estimate, and 0 if it backs off.
    """
    # Sums per context. The last two are over the words that have their own estimate.
    context_count: Index = backoffs.shape[0]
    totals: DoubleBuffer = np.array(backoffs)
    discounted: DoubleBuffer = np.array(backoffs)
    dropped: DoubleBuffer = np.zeros(context_count)
    word_counts: DoubleBuffer = np.zeros(context_count)
    lower_masses: DoubleBuffer = np.zeros(context_count)
    interpolation_weights: DoubleBuffer = np.empty(context_count)
    i: Index
    context: Index
    weight: Real
    with cython.nogil:
        for i in range(counts.shape[0]):
            context, weight = contexts[i], is_estimated[i]
            totals[context] += counts[i]
            discounted[context] += discounts[i]
            dropped[context] += (1 - weight) * (counts[i] - discounts[i])
            word_counts[context] += weight
            lower_masses[context] += weight * lower_probs[i]
        for i in range(context_count):
            is_full: Flag = word_counts[i] == vocabulary_size
            extra_count: Real = (discounted[i] + dropped[i] <= 0) & (not is_full)
            totals[i] += extra_count
            interpolated: Real = discounted[i] if interpolates | is_full else 0
            interpolation_weights[i] = interpolated / totals[i]
            leftover: Real = (discounted[i] - interpolated + dropped[i] + extra_count) / totals[i]
            weight = interpolation_weights[i] + leftover / max(1 - lower_masses[i], MIN_UNSEEN_MASS)
            backoffs[i] = 1 if is_full | (word_counts[i] == 0) else weight
        for i in range(counts.shape[0]):
            context, weight = contexts[i], is_estimated[i]
            lower_weight: Real = weight * interpolation_weights[context] + (1 - weight) * backoffs[context]
            probabilities[i] = weight * (counts[i] - discounts[i]) / totals[context] + lower_weight * lower_probs[i]
