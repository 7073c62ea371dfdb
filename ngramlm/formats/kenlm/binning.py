"""KenLM's quantization: equal-frequency bins (Federico and Bertoldi, 2006), and rounding to the nearest bin mean."""

import numpy as np

from ngramlm.model.quantization import QuantizationRecord
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.transform.quantization import _clustering
from ngramlm.util import threads
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Array

_RESERVED_BACKOFF_CODES = 2


def quantize_model(model: ArrayTrieModel, log_prob_bits: int, backoff_bits: int, jobs: int) -> ArrayTrieModel:
    """Returns the model with the values that `build_binary -q` stores. `model` must be suffix-closed and finite.

    Unigrams and zero back-offs stay exact, and nothing is renormalized.
    """
    workspace = model.storage.get_workspace(jobs)
    levels, backoff_levels = 1 << log_prob_bits, 1 << backoff_bits
    backoff_bin_count = backoff_levels - _RESERVED_BACKOFF_CODES
    log_probs = [_quantize_column(column, levels, False, workspace) for column in model.log_probs[1:]]
    backoffs = [_quantize_column(column, backoff_bin_count, True, workspace) for column in model.backoffs[1:]]
    quantized = model.with_ngrams(model.trie, [model.log_probs[0], *log_probs], [model.backoffs[0], *backoffs])
    quantized.provenance = QuantizationRecord("KenLM", levels, backoff_levels, [], [], None).to_provenance()
    return quantized


def _quantize_column(column: Column, bin_count: int, keeps_zero: bool, workspace: Workspace) -> Column:
    mask = LazyColumn(len(column), bool, lambda rows: column[rows] != 0) if keeps_zero else None
    samples = workspace.select(column, mask)
    if len(samples) <= bin_count:  # Each value has its own bin.
        return column
    if bin_count == 0:
        raise UsageError("back-offs need at least 2 bits, because KenLM reserves 2 codes for a back-off of 0")
    means = _compute_bin_means(workspace.sort_by_keys(samples)[0], bin_count)
    next_means = np.append(means[1:], np.float32(np.inf))

    def round_chunk(rows: slice) -> list[Array]:
        values, bins = column[rows], np.empty(rows.stop - rows.start, np.uint32)
        _clustering.assign_codes(values, means, bins)
        # The distances are compared in float32, and a tie selects the larger mean.
        bins += values - arrays.gather(means, bins) >= arrays.gather(next_means, bins) - values
        rounded = arrays.gather(means, bins)
        return [np.where(values == 0, values, rounded) if keeps_zero else rounded]

    chunks = threads.split_range(len(column), arrays.CHUNK_SIZE)
    return workspace.build(round_chunk, chunks, (np.float32, len(column)))[0]


def _compute_bin_means(sorted_values: Column, bin_count: int) -> Array:
    """Returns the distinct means of `bin_count` bins of consecutive ranks, as float32."""
    bounds, sums = np.arange(bin_count + 1) * len(sorted_values) // bin_count, np.zeros(bin_count)
    for rows in threads.split_range(len(sorted_values), arrays.CHUNK_SIZE):
        bins = arrays.compute_group_ids(bounds, rows)
        sums[bins[0] : bins[-1] + 1] += arrays.sum_groups(sorted_values[rows], bins - bins[0], bins[-1] + 1 - bins[0])
    return np.unique((sums / np.diff(bounds)).astype(np.float32))
