"""Converts between last words and the suffix ranks that replace them in a packed trie; see `TrieSearch`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.trie.packing import TrieColumn, pack_integers, unpack_column
from ngramlm.trie.trie import Trie
from ngramlm.util.errors import NgramError


def pack_keys(trie: Trie, workspace: Workspace) -> tuple[list[TrieColumn], list[bool]]:
    """Returns the keys of each level, and whether each level is nested. A unigram's rank is its word id."""
    keys: list[TrieColumn] = [trie.words[0]]
    context_suffixes: Column = trie.words[0]
    for level, suffixes in enumerate(trie.iter_suffix_columns(workspace), 1):
        if arrays.find_min_or_zero(suffixes) < 0:
            break
        ranks = suffixes
        if level > 1:
            starts = _find_sibling_starts(trie, level, context_suffixes, workspace)
            ranks = _apply_lazily(np.subtract, suffixes, starts, np.uint32)
            del starts
        keys.append(pack_integers(ranks, 0, workspace))
        context_suffixes = suffixes
        del ranks
        memory.trim_heap()
    nested = [level < len(keys) for level in range(trie.order)]
    return keys + [pack_integers(words, 0, workspace) for words in trie.words[len(keys) :]], nested


def unpack_trie(
    keys: Sequence[TrieColumn], children: Sequence[TrieColumn], nested: Sequence[bool], workspace: Workspace
) -> Trie:
    offsets = [unpack_column(column, workspace) for column in children]
    trie = Trie([unpack_column(column, workspace, np.uint32) for column in keys], offsets, nested)
    trie.check_offsets()
    suffixes: Column = trie.words[0]
    for level in range(1, trie.order):
        is_ranked = level > 1 and nested[level]
        if is_ranked:
            starts = _find_sibling_starts(trie, level, suffixes, workspace)
            suffixes = workspace.materialize(_apply_lazily(np.add, trie.words[level], starts, offsets[level - 2].dtype))
            del starts
        else:
            suffixes = trie.words[level]
        if arrays.find_max_or_zero(suffixes) >= max(1, trie.sizes[level - 1 if nested[level] else 0]):
            raise NgramError(f"corrupt model: a {level + 1}-gram has a word id or rank that is out of range")
        if is_ranked:
            trie.words[level] = workspace.materialize(workspace.gather(trie.words[level - 1], suffixes))
    return trie


def _find_sibling_starts(trie: Trie, level: int, context_suffixes: Column, workspace: Workspace) -> Column:
    """Returns, for each node of `level`, the first sibling of its suffix."""
    parents = trie.broadcast_to_children(level, arrays.view_as_unsigned(context_suffixes))
    return workspace.gather(trie.children[level - 2], parents)


def _apply_lazily(operation: np.ufunc, left: Column, right: Column, dtype: Any) -> Column:
    return LazyColumn(len(left), dtype, lambda s: operation(left[s], right[s], dtype=dtype, casting="unsafe"))
