"""Validates interpolation weights, and fits them to held-out text."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ngramlm.util.errors import NgramError, UsageError
from ngramlm.util.types import Array

_MAX_ITERATIONS = 2000
_TOLERANCE = 1e-7


def validate_weights(weights: Sequence[float], parameter: str) -> list[float]:
    """Returns `weights` rescaled to sum to exactly 1, which tolerates rounded input such as 0.33,0.33,0.33."""
    total = math.fsum(weights)
    if not (abs(total - 1) <= 0.011 and min(weights) >= 0):
        raise UsageError(f"`{parameter}` must be non-negative and sum to 1, but {list(weights)} sums to {total:g}")
    return [weight / total for weight in weights]


def fit_weights(probabilities: Array, is_active: Array | None = None) -> Array:
    """Returns the maximum-likelihood mixture weights. The parameters are those of `iterate_weights`."""
    *_, weights = iterate_weights(probabilities, is_active)
    return weights


def iterate_weights(
    probabilities: Array, is_active: Array | None = None, initial: Array | None = None, tolerance: float = _TOLERANCE
) -> Iterator[Array]:
    """Yields the `initial` weights (by default uniform), then each EM update until all change by less than `tolerance`.

    `probabilities[m, t]` is the probability of token t under component m. Where `is_active[m, t]` is false, the weights
    of the other components are renormalized.
    """
    is_possible = probabilities.any(axis=0)
    if not is_possible.any():
        raise NgramError("the held-out text is empty, or all its tokens have probability 0")
    probabilities = probabilities[:, is_possible]
    # Each column of `patterns` is a set of active components, and `occurrences` counts its tokens.
    patterns, occurrences = np.ones((len(probabilities), 1)), np.array([probabilities.shape[1]])
    if is_active is not None:
        # The active components are always a prefix.
        occurrences = np.bincount(is_active[:, is_possible].sum(axis=0), minlength=len(probabilities) + 1)[1:]
        patterns = np.triu(np.ones((len(probabilities), len(probabilities))))
    weights = np.full(len(probabilities), 1 / len(probabilities)) if initial is None else initial
    yield weights
    for _ in range(_MAX_ITERATIONS):
        # New weight = expected token count / sum over the component's active tokens of 1 / (total active weight).
        scale = 1 / sum(weight * row for weight, row in zip(weights, probabilities, strict=True))
        expected_counts = weights * [(row * scale).sum() for row in probabilities]
        denominators = patterns * occurrences / np.maximum((patterns * weights[:, None]).sum(axis=0), 1e-300)
        updated = expected_counts / np.maximum(denominators.sum(axis=1), 1e-300)
        previous, weights = weights, updated / updated.sum()
        yield weights
        if np.abs(weights - previous).max() < tolerance:
            break
