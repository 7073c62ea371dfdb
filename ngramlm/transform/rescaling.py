"""Warns when pruning or mixing, whose output is always normalized, has an unnormalized input."""

from ngramlm.model.normalization import compute_unigram_sum
from ngramlm.model.sampling.context_sums import MEAN_SUM_TOLERANCE, get_mean_sum
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.util.errors import warn


def warn_if_rescaled(model: ArrayTrieModel, name: str, action: str) -> bool:
    """Returns whether `model` is unnormalized, and warns if so. The sums are measured, as few files record that."""
    is_unnormalized = (
        not model.traits.normalized
        or abs(compute_unigram_sum(model) - 1) > 1e-3
        or (get_mean_sum(model) or 1) > 1 + MEAN_SUM_TOLERANCE
    )
    if is_unnormalized:
        warn(f"{name} does not sum to 1, so {action} also rescales its probabilities", model.storage.file.name)
    return is_unnormalized
