"""Kernels for pruning scores: the relative entropy added by removing an n-gram and refitting the model."""

import cython
import numpy as np
from cython.cimports.libc.math import sqrt
from cython.cimports.ngramlm.util.native import (
    DoubleRowBuffer,
    FloatBuffer,
    Floats,
    Index,
    Naturals,
    Real,
    Sizes,
    prefetch,
)

from ngramlm.storage import _arrays


def compute_scores(
    marginals: Floats, suffix_usage: Floats, lower: Floats, backoff_mass: Floats, unlisted: Floats, scores: FloatBuffer
) -> None:
    """Computes the relative entropy that removing each hw adds, after q(w|h') and backoff(h) are refitted.

    Three events are then predicted from those two parameters, x and y. Each has a target probability:

        w after h                     T(hw)   predicted as x y
        w from h', by another path    C(h'w)  predicted as x e, where e = C(h'w) / q(w|h')
        another word, backing off     B(h)    predicted as y U(h)

    The optimal x and y preserve the totals T + C and T + B, so m = x y solves m e U = (T + C - m) (T + B - m).
    The loss is the sum over the three events of: target ln(target / predicted) + predicted - target.

    Args:
        marginals: (ngram_count,) T(hw).
        suffix_usage: (ngram_count,) C(h'w).
        lower: (ngram_count,) The lower-order probability q(w|h').
        backoff_mass: (ngram_count,) B(h).
        unlisted: (ngram_count,) U(h).
        scores: (ngram_count,) Output: the loss, in nats.
    """
    ratios: DoubleRowBuffer = np.empty((3, scores.shape[0]))
    logs: FloatBuffer = np.empty(3 * scores.shape[0], np.float32)
    size: Index = scores.shape[0]
    epsilon: Real = 1e-100
    i: Index
    with cython.nogil:
        for i in range(size):
            t: Real = marginals[i] + epsilon
            c: Real = suffix_usage[i] + epsilon
            b: Real = backoff_mass[i] + epsilon
            k: Real = c / (lower[i] + epsilon) * unlisted[i]
            # The smaller root, in a form that avoids catastrophic cancellation.
            root: Real = sqrt((c - b) * (c - b) + k * (k + 2 * (2 * t + c + b)))
            m: Real = 2 * (t + c) * (t + b) / (2 * t + c + b + k + root)
            ratios[0, i] = t / m
            ratios[1, i] = c / max(t + c - m, 1e-9 * c)
            ratios[2, i] = b / max(t + b - m, 1e-9 * b)
            scores[i] = t - m
    _arrays.log10(np.ravel(ratios), logs)
    with cython.nogil:
        for i in range(size):
            log10_loss: Real = marginals[i] * logs[i] + suffix_usage[i] * logs[size + i]
            log10_loss += backoff_mass[i] * logs[2 * size + i]
            scores[i] = max(scores[i] + log10_loss * 2.30258509299404568, 0)


def propagate_max_scores(scores: Floats, offsets: Sizes, suffixes: Naturals, lower_scores: FloatBuffer) -> None:
    """Raises the scores of each n-gram's context and suffix to at least the n-gram's score.

    Args:
        scores: (ngram_count,) The scores of one order.
        offsets: (context_count + 1,) Each context's range of n-grams.
        suffixes: (ngram_count,) Each n-gram's index into `lower_scores`.
        lower_scores: (context_count,) Input and output: the scores of the next lower order.
    """
    last: Index = scores.shape[0] - 1
    context: Index
    i: Index
    with cython.nogil:
        for context in range(lower_scores.shape[0]):
            for i in range(offsets[context], offsets[context + 1]):
                prefetch(cython.address(lower_scores[suffixes[min(i + 96, last)]]))
                lower_scores[context] = max(lower_scores[context], scores[i])
                lower_scores[suffixes[i]] = max(lower_scores[suffixes[i]], scores[i])
