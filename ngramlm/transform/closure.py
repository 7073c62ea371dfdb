"""Adds the contexts and suffixes that a model lacks, without changing any score."""

from collections.abc import Callable, Sequence

import numpy as np

from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.trie.builder import TrieBuilder
from ngramlm.trie.column_builder import ColumnTrieBuilder
from ngramlm.trie.trie import Trie
from ngramlm.util import threads
from ngramlm.util.errors import warn
from ngramlm.util.types import Array

UNSCORED = (np.nan, 0.0)  # The initial log probability and log backoff of an added n-gram.
_DISK_BATCH_WORDS = 64

type _Columns = Sequence[Column]
type _MappedModel = tuple[ArrayTrieModel, Callable[[int], None]]  # The result of `map_within_budget`.
type _RowScorer = Callable[[ArrayTrieModel, Array], Array]


def get_value_columns(builder: TrieBuilder | ColumnTrieBuilder) -> tuple[_Columns, _Columns]:
    """Returns the log probabilities of each level of `builder`, and the backoffs of all but the top level."""
    return [columns[0] for columns in builder.values], [columns[1] for columns in builder.values[:-1]]


def score_added_contexts(model: ArrayTrieModel) -> ArrayTrieModel:
    """Assigns each added context its backed-off probability, lower orders first, since higher ones depend on them."""

    def score_by_backoff(mapped_model: ArrayTrieModel, rows: Array) -> Array:
        contexts = mapped_model.trie.find(rows[:-1])
        scores: Array = mapped_model.backoffs[len(rows) - 2][:][contexts] + mapped_model.score_rows(rows[1:])
        return scores

    for level in range(1, model.order - 1):
        if any(np.isnan(chunk).any() for chunk in arrays.iter_chunks(model.log_probs[level])):
            model = _fill_scores(model, level, model.map_within_budget(), score_by_backoff)
    return model


def add_missing_suffixes(model: ArrayTrieModel, jobs: int) -> ArrayTrieModel:
    """Returns a suffix-closed model. An added n-gram has its backed-off probability and a backoff weight of 1."""
    if all(model.nested) or all(model.trie.find_nesting(model.storage.get_workspace(jobs))):
        return _mark_nested(model, model.trie, model.log_probs, model.backoffs)
    values = [[log_probs, *model.backoffs[level : level + 1]] for level, log_probs in enumerate(model.log_probs)]
    builder = ColumnTrieBuilder(model.trie, values, UNSCORED, workspace := model.storage.get_workspace(jobs))
    for level in range(model.order - 1, 1, -1):  # Descending, because an added n-gram's suffix may be missing too.
        builder.insert(builder.trie.build_row_columns(level, workspace)[1:])
    closed = _mark_nested(model, builder.trie, *get_value_columns(builder))
    original, clipped_counts = model.map_within_budget(), []

    def score_rows(mapped_model: ArrayTrieModel, rows: Array) -> Array:
        scores = mapped_model.score_rows(rows)
        clipped_counts.append(int(np.count_nonzero(scores > 1e-5)))
        return scores

    for level in range(1, model.order - 1):
        closed = _fill_scores(closed, level, original, score_rows)
    if any(clipped_counts):
        warn(
            f"{sum(clipped_counts):,} added suffixes have a backed-off probability above 1, which was clipped to 1;"
            " `ngramlm convert --renormalize` repairs such a model"
        )
    return closed


def _mark_nested(model: ArrayTrieModel, trie: Trie, log_probs: _Columns, backoffs: _Columns) -> ArrayTrieModel:
    return model.with_ngrams(Trie(trie.words, trie.children, [True] * model.order), log_probs, backoffs)


def _fill_scores(model: ArrayTrieModel, level: int, source: _MappedModel, score_rows: _RowScorer) -> ArrayTrieModel:
    """Replaces each NaN log probability of `level` with the result of `score_rows`, clipped to at most 0."""
    mapped_model, record_lookups = source
    batch_size = max(1, _DISK_BATCH_WORDS // (level + 1)) if model.storage.workspace else arrays.CHUNK_SIZE

    def fill_chunk(nodes: slice) -> list[Array]:
        log_probs = model.log_probs[level][nodes].copy()
        added = np.flatnonzero(np.isnan(log_probs))
        rows = model.trie.get_rows(level, nodes) if len(added) else np.empty(0)
        for chunk in threads.split_range(len(added), batch_size):
            log_probs[added[chunk]] = np.minimum(score_rows(mapped_model, rows[:, added[chunk]]), 0)
            record_lookups(batch_size * (level + 1))
        return [log_probs]

    size, log_probs = model.sizes[level], list(model.log_probs)
    chunks = map(fill_chunk, model.trie.split_level(level))
    log_probs[level : level + 1] = (model.storage.workspace or Workspace()).collect(chunks, (np.float32, size))
    return model.with_ngrams(model.trie, log_probs, model.backoffs)
