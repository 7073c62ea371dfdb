"""Fits a scalar quantization codebook to a column of values."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.transform.quantization import _clustering
from ngramlm.util import threads
from ngramlm.util.types import Array


class Codebook(NamedTuple):
    edges: Array  # Each cell's minimum value. Smaller values map to the first cell.
    centroids: Array


class WeightedValues(NamedTuple):
    """A column's sorted distinct values. Given `bounds`, cell i holds `values[bounds[i] : bounds[i + 1]]`."""

    values: Array
    weights: Array  # Prefix sums of the frequencies, starting at 0.
    sums: Array  # Prefix sums of frequency times value.

    def compute_means(self, bounds: Array) -> Array:
        means: Array = np.diff(self.sums[bounds]) / np.diff(self.weights[bounds])
        return means

    def compute_errors(self, bounds: Array) -> Array:
        """Returns the squared error of each cell about its mean."""
        errors = np.empty(len(bounds) - 1)
        _clustering.compute_errors(self.values, self.weights, bounds, self.compute_means(bounds), errors)
        return errors


def get_max_distinct(levels: int) -> int:
    """Returns the maximum histogram size for `levels`. A larger one costs memory for negligible accuracy."""
    return max(1 << 17, 32 * levels)


class ValueHistogram:
    """The histogram of a column of `size` values, of which `read_chunk` returns those to quantize in a chunk.

    If there are more than `get_max_distinct(levels)` distinct values, low mantissa bits are dropped until they fit.
    """

    def __init__(self, read_chunk: Callable[[slice], Array], size: int, levels: int, workspace: Workspace) -> None:
        self.read_chunk, self.size, self.workspace = read_chunk, size, workspace
        self.chunks = threads.split_range(size, max(4 * arrays.CHUNK_SIZE, 8 * levels))
        max_distinct, dropped_bits = get_max_distinct(levels), 0
        values, counts = np.empty(0, np.float32), np.empty(0, np.int64)
        jobs = min(workspace.jobs, len(self.chunks))
        for sorted_values in threads.imap_ordered(lambda chunk: np.sort(read_chunk(chunk)), self.chunks, jobs):
            values, counts = _clustering.merge_histogram(values, counts, sorted_values, dropped_bits)
            while len(values) > max_distinct:
                dropped_bits += 1
                values, counts = _clustering.merge_histogram(values, counts, sorted_values[:0], dropped_bits)
        weights, sums = np.append(0.0, np.cumsum(counts)), np.append(0.0, np.cumsum(counts * values))
        self.distinct = WeightedValues(values, weights, sums)


def fit_binning(histogram: ValueHistogram, cell_count: int) -> Codebook:
    """Returns a codebook with equally many distinct values per cell, ignoring their frequencies."""
    workspace, read_chunk, size = histogram.workspace, histogram.read_chunk, histogram.size
    (unique,) = workspace.build(lambda chunk: [np.unique(read_chunk(chunk))], histogram.chunks, (np.float32, size))
    (sorted_values,) = workspace.sort_by_keys(unique)
    del unique

    def mask_first_occurrences(chunk: slice) -> Array:
        previous = sorted_values[chunk.start - 1] if chunk.start else np.nan
        return np.append(sorted_values[chunk.start] != previous, np.diff(sorted_values[chunk]) != 0)

    values = workspace.select(sorted_values, LazyColumn(len(sorted_values), bool, mask_first_occurrences))
    bounds = _split_evenly(len(values), cell_count)
    sums = np.zeros(cell_count)
    for chunk in threads.split_range(len(values), arrays.CHUNK_SIZE):
        sums += arrays.sum_groups(values[chunk], arrays.compute_group_ids(bounds, chunk), cell_count)
    edges = arrays.gather_ascending(values.__getitem__, bounds[:-1], np.empty(cell_count, np.float32))
    return Codebook(edges, sums / np.diff(bounds))


def fit_lloyd(histogram: ValueHistogram, cell_count: int) -> Codebook:
    """Returns a codebook fitted by Lloyd's algorithm (k-means).

    It is initialized with the optimal partition over a few thousand candidate boundaries, because spikes in the
    distribution cause poor local minima from a smooth initialization.
    """
    distinct = histogram.distinct
    initializations = [_search_partition(distinct, cell_count), _split_evenly(len(distinct.values), cell_count)]
    bounds = min(initializations, key=lambda bounds: distinct.compute_errors(bounds).sum())
    _clustering.run_lloyd(*distinct, bounds)
    centroids = distinct.compute_means(bounds)
    # Each value maps to the nearest centroid, with ties to the lower one.
    midpoints = ((centroids[:-1] + centroids[1:]) / 2).astype(np.float32)
    return Codebook(np.append(distinct.values[:1], np.nextafter(midpoints, np.float32(np.inf))), centroids)


METHODS: dict[str, Callable[[ValueHistogram, int], Codebook]] = {"lloyd": fit_lloyd, "binning": fit_binning}


def _split_evenly(size: int, cell_count: int) -> Array:
    return np.arange(cell_count + 1) * size // cell_count


def _build_candidate_bounds(distinct: WeightedValues, cell_count: int) -> Array:
    """Returns boundaries spaced evenly by value, by cumulative frequency and by rank."""
    values, count = distinct.values, max(4096, 2 * cell_count)
    steps = np.arange(count + 1) / count
    by_value = np.searchsorted(values, (values[0] + steps * (values[-1] - values[0])).astype(np.float32))
    by_weight = np.searchsorted(distinct.weights, steps * distinct.weights[-1])
    by_rank = _split_evenly(len(values), count)
    return np.unique(np.concatenate([by_value, by_weight, np.maximum(by_weight - 1, 0), by_rank]))


def _search_partition(distinct: WeightedValues, cell_count: int) -> Array:
    """Returns the boundaries of `cell_count` cells, by bisection on the penalty per cell."""
    candidates = _build_candidate_bounds(distinct, cell_count)
    weights, sums = distinct.weights[candidates], distinct.sums[candidates]
    bounds = candidates[[0, -1]]
    high = float(distinct.compute_errors(bounds)[0])
    low = high * 1e-18
    for _ in range(24):
        if cell_count - (len(bounds) - 1) <= cell_count // 500:
            break
        penalty = (low * high) ** 0.5
        trial = candidates[_clustering.partition_with_penalty(weights, sums, penalty)]
        if len(trial) - 1 > cell_count:
            low = penalty
        else:
            high, bounds = penalty, trial
    while deficit := cell_count - (len(bounds) - 1):  # Split the highest-error cells to reach the count.
        splittable = np.flatnonzero(np.diff(bounds) > 1)
        worst = splittable[np.argsort(-distinct.compute_errors(bounds)[splittable], kind="stable")[:deficit]]
        bounds = np.union1d(bounds, (bounds[worst] + bounds[worst + 1]) // 2)
    return bounds
