"""Reverses a trie, so that each n-gram's parent is its suffix, as in KenLM's tries."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.trie import _reversing
from ngramlm.trie.column_builder import ColumnTrieBuilder
from ngramlm.trie.trie import Trie
from ngramlm.util.types import Array


class MissingSuffixError(Exception):
    """The suffix of an n-gram is not in the trie."""


class ReversedLevel(NamedTuple):
    children: Column  # Child offsets of the previous level.
    words: Column
    permute: Callable[[Column], Column]  # Reorders a column of the original level.


def reverse_levels(trie: Trie, new_ids: Array, word_count: int, workspace: Workspace) -> Iterator[ReversedLevel]:
    """Yields the levels from 1 of the trie of reversed n-grams, with word ids mapped through `new_ids`."""
    return (_reverse_on_disk if workspace.is_on_disk else _reverse_in_memory)(trie, new_ids, word_count, workspace)


def _reverse_in_memory(trie: Trie, new_ids: Array, word_count: int, workspace: Workspace) -> Iterator[ReversedLevel]:
    """Reverses the levels by counting sort.

    The nodes with the same first word are contiguous. Visiting these runs in order of new id, and distributing their
    nodes by suffix, sorts all siblings without comparisons.
    """
    old_ids = np.argsort(new_ids, kind="stable")
    run_offsets = np.arange(trie.sizes[0] + 1)
    indexes, parent_count = new_ids, word_count
    for level, suffixes in enumerate(trie.find_suffixes(workspace.jobs), 1):
        if suffixes.min(initial=0) < 0:
            raise MissingSuffixError
        parents = arrays.gather(indexes, arrays.view_as_unsigned(suffixes)[:], workspace.jobs)
        children = arrays.compute_key_offsets(parents, parent_count)
        run_offsets = trie.children[level - 1][:][run_offsets].astype(np.int64)
        runs = run_offsets[old_ids], run_offsets[old_ids + 1], new_ids[old_ids]
        indexes, words = np.empty(len(parents), children.dtype), np.empty(len(parents), np.uint32)
        _reversing.distribute_nodes(parents, *runs, children.copy(), indexes, words)
        del parents
        yield ReversedLevel(children, words, partial(_scatter_column, indexes, workspace.jobs))
        parent_count = len(words)


def _scatter_column(indexes: Array, jobs: int, column: Column) -> Array:
    return arrays.scatter(column[:], indexes, jobs)


def _reverse_on_disk(trie: Trie, new_ids: Array, word_count: int, workspace: Workspace) -> Iterator[ReversedLevel]:
    """Reverses the levels by external sort, with each n-gram's old node as its value. Every suffix must be present."""
    builder = ColumnTrieBuilder(Trie([np.arange(word_count, dtype=np.uint32)], [], [True]), [[]], [], workspace)
    for level, size in enumerate(trie.sizes[1:], 1):
        rows = [workspace.gather(new_ids, row) for row in reversed(trie.build_row_columns(level, workspace))]
        nodes = LazyColumn(size, arrays.choose_index_dtype(size), lambda chunk: np.arange(chunk.start, chunk.stop))
        builder.add_level(rows, [nodes])
        del rows
        permute = partial(_gather_column, builder.values[level][0], workspace)
        yield ReversedLevel(builder.trie.children[-1], builder.trie.words[-1], permute)


def _gather_column(old_nodes: Column, workspace: Workspace, column: Column) -> Column:
    return workspace.materialize(workspace.gather(column, old_nodes))
