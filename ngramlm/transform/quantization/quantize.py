"""Replaces probabilities and backoff weights with codebook indexes, and packs the trie."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ngramlm.model.quantization import QuantizationRecord
from ngramlm.model.sampling.context_sums import ContextSample
from ngramlm.model.tries import ArrayTrieModel, PackedTrieModel, TrieColumns
from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import BOS
from ngramlm.transform.quantization import _clustering, codebooks
from ngramlm.transform.quantization.codebooks import Codebook, ValueHistogram
from ngramlm.trie import packing, ranking
from ngramlm.trie.packing import TrieColumn
from ngramlm.util import threads
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Array

MAX_NORMALIZED_ERROR = 0.01


class QuantizationConfig(NamedTuple):
    method: str
    levels: int
    backoff_levels: int
    for_kenlm: bool = False  # KenLM reserves two codes of each backoff codebook for zeros.


class _Task(NamedTuple):
    """A column to quantize."""

    name: str
    values: Column
    levels: int
    exact: tuple[float, ...]
    zero_code_count: int = 0  # The number of codes reserved for 0, even if it does not occur.
    words: Column | None = None  # If set, identifies the n-grams that end in `<s>`, whose values are never queried.


def quantize_trie(
    model: ArrayTrieModel, config: QuantizationConfig, jobs: int, consume: bool = False
) -> PackedTrieModel:
    """Returns a quantized model. Unigrams, zero probabilities and backoff weights of 1 stay exact.

    With `consume`, each value column of `model` is freed once it is quantized, which leaves `model` unusable.
    """
    trie, workspace, context_sample = model.trie, model.storage.get_workspace(jobs), ContextSample(model, 200)
    for array in model.get_arrays().values():
        memory.release_pages(array)
    memory.trim_heap()

    def quantize_levels(source: list[Column], get_task: Callable[[int], _Task]) -> tuple[list[TrieColumn], list[float]]:
        columns: list[TrieColumn] = list(source[:1])
        errors = []
        for level in range(1, len(source)):
            column, error = _quantize_column(get_task(level), config.method, workspace)
            columns.append(column)
            errors.append(error)
            memory.release_pages(source[level])
            if consume:
                source[level] = np.empty(0, source[level].dtype)
            memory.trim_heap()
        return columns, errors

    def get_backoff_task(level: int) -> _Task:
        name, zero_code_count = f"{level + 1}-gram backoffs", 2 if config.for_kenlm else 0
        return _Task(name, model.backoffs[level], config.backoff_levels, (-np.inf, 0.0), zero_code_count)

    def get_log_prob_task(level: int) -> _Task:
        name = f"{level + 1}-gram probabilities"
        return _Task(name, model.log_probs[level], config.levels, (-np.inf,), words=trie.words[level])

    # Quantizing the values first frees memory for the suffix search.
    backoffs, backoff_errors = quantize_levels(model.backoffs, get_backoff_task)
    log_probs, log_prob_errors = quantize_levels(model.log_probs, get_log_prob_task)
    keys, nested = ranking.pack_keys(trie, workspace)
    children = [*trie.children[:1], *(packing.pack_integers(offsets, 1, workspace) for offsets in trie.children[1:])]
    columns = TrieColumns(keys, children, log_probs, backoffs)
    packed = PackedTrieModel(
        model.vocabulary, columns, nested, model.traits, model.provenance, None, model.storage.workspace
    )
    sum_error = context_sample.measure_change(packed) if any(log_prob_errors + backoff_errors) else 0
    packed.traits = model.traits._replace(normalized=model.traits.normalized and sum_error <= MAX_NORMALIZED_ERROR)
    record = QuantizationRecord(
        config.method, config.levels, config.backoff_levels, log_prob_errors, backoff_errors, sum_error
    )
    packed.provenance = model.provenance | record.to_provenance()
    return packed


def _quantize_column(task: _Task, method: str, workspace: Workspace) -> tuple[TrieColumn, float]:
    """Returns the quantized column and its root mean square error."""
    values, size = task.values, len(task.values)
    exact = [value for value in task.exact if _contains_value(value, values, workspace)]
    reserved = max(len(exact), task.zero_code_count + int(np.count_nonzero(exact)))

    def build_lossy_mask(chunk: slice, words: Column | None) -> Array:
        mask = np.ones(chunk.stop - chunk.start, bool) if words is None else words[chunk] != BOS
        for value in exact:
            mask &= values[chunk] != value
        return mask

    def build_histogram(words: Column | None) -> ValueHistogram:
        def read_chunk(chunk: slice) -> Array:
            return values[chunk][build_lossy_mask(chunk, words)] if exact or words is not None else values[chunk]

        return ValueHistogram(read_chunk, size, task.levels, workspace)

    # Values that are never queried are excluded only if the codebook cannot hold all distinct values.
    words, histogram = None, build_histogram(None)
    exceeds_levels = len(histogram.distinct.values) + len(exact) > task.levels
    if exceeds_levels and task.words is not None and _contains_value(BOS, task.words, workspace):
        words, histogram = task.words, build_histogram(task.words)
    distinct = histogram.distinct.values
    cell_count = min(task.levels - reserved, len(distinct))
    if len(distinct) and cell_count < 1:
        raise UsageError(f"the {task.name} need {reserved + 1} levels or more, as {reserved} values must stay exact")
    fit_codebook, is_lossless = codebooks.METHODS[method], cell_count == len(distinct)
    edges, centroids = Codebook(distinct, distinct) if is_lossless else fit_codebook(histogram, cell_count)
    codebook = np.array([*centroids, *exact] or [0], np.float32)

    def encode_chunk(chunk: slice) -> list[Array]:
        original, codes = values[chunk], np.empty(chunk.stop - chunk.start, np.uint32)
        _clustering.assign_codes(original, edges, codes)
        for code, value in enumerate(exact, cell_count):
            np.putmask(codes, original == value, code)
        mask = build_lossy_mask(chunk, words)
        errors = np.subtract(arrays.gather(codebook, codes), original, out=np.zeros_like(original), where=mask)
        return [codes, np.square(errors, dtype=np.float64).sum(keepdims=True)]

    chunks = threads.split_range(size, arrays.CHUNK_SIZE)
    codes, squared_errors = workspace.build(encode_chunk, chunks, (np.uint32, size), (np.float64, len(chunks)))
    error = (squared_errors[:].sum() / max(size, 1)) ** 0.5
    return packing.pack_codes(codes, codebook, workspace), float(f"{error:.4g}") or 0


def _contains_value(value: float, column: Column, workspace: Workspace) -> bool:
    chunks = threads.split_range(len(column), 8 * arrays.CHUNK_SIZE)
    return any(workspace.map(lambda chunk: value in column[chunk], chunks))
