"""Parallel, deterministic gather and scatter between n-grams and their contexts and suffixes."""

from collections.abc import Callable, Sequence

import numpy as np

from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import _arrays, arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.transform.closure import add_missing_suffixes
from ngramlm.trie.context_runs import ContextRun
from ngramlm.trie.trie import Trie
from ngramlm.util import threads
from ngramlm.util.types import Array


class LinkedRun(ContextRun):
    """A `ContextRun` with the suffix index of each n-gram."""

    def __init__(self, children: Column, contexts: slice, suffixes: Array) -> None:
        super().__init__(children, contexts)
        self.suffixes = suffixes[self.nodes]

    def gather_by_suffix(self, column: Array) -> Array:
        return arrays.gather(column, self.suffixes)


class SuffixLinks:
    """A suffix-closed trie, with the suffix index of each n-gram.

    Its lists, and those of the associated columns, are indexed by order. Order 0 holds the empty n-gram,
    which is the context and the suffix of every unigram.
    """

    def __init__(self, trie: Trie, suffixes: Sequence[Array], jobs: int) -> None:
        """`suffixes` has a column for each order from 2."""
        self.trie = trie
        self.jobs = jobs
        self.order = trie.order
        self.sizes = [1, *trie.sizes]
        unsigned = (arrays.view_as_unsigned(column)[:] for column in suffixes)
        self.suffixes = [np.empty(0, np.uint32), np.zeros(self.sizes[1], np.uint32), *unsigned]
        self.children = [np.array([0, self.sizes[1]]), *trie.children]

    def visit_runs(self, order: int, visitor: Callable[[LinkedRun], None]) -> None:
        """Calls `visitor` in parallel on each run of the n-grams of `order`."""
        chunks = arrays.split_groups(self.children[order - 1])
        threads.map_parallel(lambda contexts: visitor(self._get_run(order, contexts)), chunks, self.jobs)

    def add_to_suffixes(self, order: int, get_values: Callable[[LinkedRun], Array], sums: Array) -> Array:
        """Adds each n-gram's value to `sums` at its suffix. A single thread adds, for deterministic rounding."""

        def compute_chunk(contexts: slice) -> tuple[Array, Array]:
            run = self._get_run(order, contexts)
            return np.ascontiguousarray(get_values(run), np.float64), run.suffixes

        chunks = arrays.split_groups(self.children[order - 1])
        for values, suffixes in threads.imap_ordered(compute_chunk, chunks, min(self.jobs, len(chunks))):
            _arrays.scatter_add(values, suffixes, sums)
        return sums

    def _get_run(self, order: int, contexts: slice) -> LinkedRun:
        return LinkedRun(self.children[order - 1], contexts, self.suffixes[order])

    def truncate(self, order: int) -> SuffixLinks:
        trie = Trie(self.trie.words[:order], self.trie.children[: order - 1], self.trie.nested[:order])
        return SuffixLinks(trie, self.suffixes[2 : order + 1], self.jobs)

    def select(self, keep_masks: Sequence[Array | None]) -> SuffixLinks:
        """Returns the n-grams that each order's mask selects. None selects all, and is required for orders 0 and 1."""
        workspace, suffixes = Workspace(self.jobs), []
        for order in range(2, self.order + 1):
            suffixes.append(workspace.select(self.suffixes[order], keep_masks[order])[:])
            if (lower_mask := keep_masks[order - 1]) is not None:
                suffixes[-1] = arrays.gather(arrays.compute_offsets(lower_mask), suffixes[-1], self.jobs)
        return SuffixLinks(self.trie.select(keep_masks[1:], workspace), suffixes, self.jobs)


def link_suffixes(model: ArrayTrieModel, jobs: int) -> tuple[ArrayTrieModel, SuffixLinks]:
    """Returns `model` with any missing suffixes added, and its suffix links."""
    suffixes = list(model.trie.find_suffixes(jobs))
    if any(column.min(initial=0) < 0 for column in suffixes):
        return link_suffixes(add_missing_suffixes(model, jobs), jobs)
    return model, SuffixLinks(Trie(model.trie.words, model.trie.children, [True] * model.order), suffixes, jobs)
