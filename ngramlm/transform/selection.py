"""Selects a subset of a model's n-grams without changing their values. The columns may be on disk."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.storage import ModelFile
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.text.vocabulary import SPECIALS, UNK
from ngramlm.trie.trie import Trie
from ngramlm.util import threads
from ngramlm.util.types import Array


def truncate_order(model: ArrayTrieModel, order: int) -> ArrayTrieModel:
    """Returns the model without the n-grams above `order`. It shares the remaining columns."""
    if order >= model.order:
        return model
    trie = Trie(model.trie.words[:order], model.trie.children[: order - 1], model.nested[:order])
    return model.with_ngrams(trie, model.log_probs[:order], model.backoffs[: order - 1])


def select_words(model: ArrayTrieModel, is_kept_mask: Array, jobs: int, keeps_unk: bool = True) -> ArrayTrieModel:
    """Returns the model without the n-grams that contain an unselected word. The special tokens are kept.

    `is_kept_mask` is indexed by word id. The kept words are renumbered in order, and nothing is renormalized.
    Unless `keeps_unk`, the n-grams with `<unk>` are removed too, which closes the vocabulary.
    """
    is_kept = is_kept_mask | (np.arange(len(is_kept_mask)) < len(SPECIALS))
    removes_unk = not (keeps_unk or model.traits.closed_vocabulary)
    if is_kept.all() and not removes_unk:
        return model
    is_allowed = is_kept.copy()
    is_allowed[UNK] = not removes_unk
    masks = model.trie.mask_by_words(is_allowed, model.storage.get_workspace(jobs))
    selected = select_ngrams(model, [is_kept, *masks[1:]], jobs)
    if removes_unk:
        selected.log_probs[0][:][UNK] = ABSENT_UNK_LOG_PROB
        for backoffs in selected.backoffs[:1]:
            backoffs[:][UNK] = 0
        selected.traits = model.traits._replace(closed_vocabulary=True)
    return selected


def select_ngrams(model: ArrayTrieModel, masks: Sequence[Column | None], jobs: int) -> ArrayTrieModel:
    """Returns the n-grams that each level's mask selects, under the preconditions of `Trie.select`."""
    workspace = model.storage.get_workspace(jobs)

    def select_values(columns: Sequence[Column]) -> list[Column]:
        selected = [workspace.select(column, mask) for column, mask in zip(columns, masks, strict=False)]
        return [*(unigrams[:] for unigrams in selected[:1]), *selected[1:]]  # Unigram values are always in memory.

    return ArrayTrieModel.from_trie(
        model.vocabulary if masks[0] is None else model.vocabulary.select(np.flatnonzero(masks[0][:])),
        model.trie.select(masks, workspace),
        select_values(model.log_probs),
        select_values(model.backoffs),
        model.traits,
        model.provenance,
        ModelFile(model.storage.file.name),
        model.storage.workspace,
    )


def select_higher_orders(model: ArrayTrieModel, masks: Sequence[Array], jobs: int) -> ArrayTrieModel:
    """Returns all unigrams, and the n-grams that the mask of each order from 2 selects, in new value columns.

    A selected n-gram's context must be selected. Its suffix need not be.
    """
    selected = select_ngrams(model, [None, *masks], jobs)
    trie = Trie(selected.trie.words, selected.trie.children, [level < 2 for level in range(model.order)])
    log_probs, backoffs = (
        [*(unigrams[:].copy() for unigrams in columns[:1]), *columns[1:]]
        for columns in (selected.log_probs, selected.backoffs)
    )
    return selected.with_ngrams(trie, log_probs, backoffs)


def propagate_to_contexts(model: ArrayTrieModel, values: list[Array], jobs: int) -> None:
    """Raises each n-gram's value to the maximum over its extensions. `values` has a column for each order from 2."""

    def propagate_run(level: int, contexts: slice) -> None:
        offsets = model.trie.children[level][contexts.start : contexts.stop + 1].astype(np.int64)
        parents = np.flatnonzero(np.diff(offsets))
        maxima = np.maximum.reduceat(values[level][: offsets[-1]], offsets[parents])
        context_values = values[level - 1][contexts]
        context_values[parents] = np.maximum(context_values[parents], maxima)

    for level in range(model.order - 2, 0, -1):
        threads.map_parallel(partial(propagate_run, level), arrays.split_groups(model.trie.children[level]), jobs)
