"""A set of n-grams as a sorted trie in columns."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.trie._lookup import TrieSearch
from ngramlm.trie._search import LONGEST_NGRAM
from ngramlm.trie.context_runs import ContextRun
from ngramlm.util import threads
from ngramlm.util.errors import NgramError
from ngramlm.util.types import Array

MAX_ORDER = LONGEST_NGRAM


class Trie:
    """Level k holds the n-grams of order k + 1, called nodes, sorted by (context, last word).

    `words[k]` is each node's last word; at level 0, a node is its word id. The children of node i are the nodes
    `children[k][i]` to `children[k][i + 1]` of the next level. `nested[k]` guarantees that every node's suffix, the
    n-gram without its first word, is in the trie too.

    N-grams are passed as *rows*: an array whose `[p, i]` is word p of n-gram i. If the columns are on disk, use
    `find_batched` and `find_node` instead of `lookup` and `find`.
    """

    def __init__(self, words: Sequence[Column], children: Sequence[Column], nested: Sequence[bool]) -> None:
        self.words, self.children, self.nested = list(words), list(children), list(nested)

    @property
    def order(self) -> int:
        return len(self.words)

    @property
    def sizes(self) -> list[int]:
        return [len(words) for words in self.words]

    @cached_property
    def lookup(self) -> TrieSearch:
        return TrieSearch(self.words, self.children, self.nested)

    def check_offsets(self) -> None:
        for offsets, size in zip(self.children, self.sizes[1:], strict=True):
            if offsets[0] != 0 or offsets[-1] != size or not arrays.is_sorted(offsets):
                raise NgramError(f"corrupt model: the trie's child offsets do not ascend from 0 to {size}")

    def get_contexts(self, level: int, nodes: slice) -> Array:
        """Returns the parent of each of `nodes`."""
        return arrays.compute_group_ids(self.children[level - 1], nodes)

    def get_rows(self, level: int, nodes: slice) -> Array:
        if level == 0:
            return np.arange(nodes.start, nodes.stop, dtype=np.uint32)[None]
        rows = np.empty((level + 1, nodes.stop - nodes.start), np.uint32)
        rows[level] = self.words[level][nodes]
        arrays.gather_ascending(partial(self.get_rows, level - 1), self.get_contexts(level, nodes), rows[:level])
        return rows

    def split_level(self, level: int) -> list[slice]:
        """Splits `level` into node ranges whose rows fit in one chunk."""
        return threads.split_range(self.sizes[level], arrays.get_chunk_size(level + 1))

    def build_row_columns(self, level: int, workspace: Workspace) -> list[Column]:
        """Returns the rows of all nodes of `level`."""
        outputs = [(np.uint32, self.sizes[level])] * (level + 1)
        return workspace.build(lambda nodes: list(self.get_rows(level, nodes)), self.split_level(level), *outputs)

    def broadcast_to_children(self, level: int, values: Column) -> Column:
        """Returns, for each node of `level`, the entry of `values` for its context."""

        def gather_chunk(nodes: slice) -> Array:
            contexts = self.get_contexts(level, nodes)
            return arrays.gather_ascending(values.__getitem__, contexts, np.empty(len(contexts), values.dtype))

        return LazyColumn(self.sizes[level], values.dtype, gather_chunk)

    def mask_by_words(self, word_mask: Array, workspace: Workspace) -> list[Column]:
        """Returns, for each level, the mask of the nodes whose words are all in `word_mask`."""

        def mask_chunk(words: Column, context_mask: Column, nodes: slice) -> list[Array]:
            return [context_mask[nodes] & word_mask.take(words[nodes])]

        masks: list[Column] = [word_mask]
        for level in range(1, self.order):
            work = partial(mask_chunk, self.words[level], self.broadcast_to_children(level, masks[-1]))
            masks += workspace.build(work, self.split_level(level), (bool, self.sizes[level]))
        return masks

    def find_range_by_first_word(self, word: int, level: int) -> slice:
        """Returns the nodes of `level` whose first word is `word`."""
        start, stop = word, word + 1
        for children in self.children[:level]:
            start, stop = int(children[start]), int(children[stop])
        return slice(start, stop)

    def find(self, rows: Array) -> Array:
        """Returns the node of each n-gram, or -1."""
        nodes: Array = rows[0].astype(np.int64)
        for level in range(1, len(rows)):
            self.lookup.descend_to_children(level, nodes, np.ascontiguousarray(rows[level]))
        return nodes

    def find_node(self, words: Sequence[int]) -> int:
        """Returns the node of one n-gram, or -1. The columns may be on disk."""
        node = words[0]
        for level, word in enumerate(words[1:], 1):
            start, stop = self.children[level - 1][node : node + 2].tolist()
            node = start + bisect.bisect_left(self.words[level][start:stop], word)
            if node == stop or self.words[level][node] != word:
                return -1
        return node

    def find_children(self, level: int, parents: Column, words: Column, workspace: Workspace) -> Column:
        """Returns the node of `level` for each parent and word, or -1. A parent may be -1."""
        table = _ChildTable(self.children[level - 1], self.words[level])
        return workspace.lookup_batched(table, arrays.choose_signed_dtype(self.sizes[level]), parents, words)

    def find_batched(self, rows: Sequence[Column], workspace: Workspace) -> Column:
        """Returns the node of each n-gram, or -1. The columns may be on disk."""
        nodes = rows[0]
        for level in range(1, len(rows)):
            nodes = self.find_children(level, nodes, rows[level], workspace)
        return nodes

    def iter_suffix_columns(self, workspace: Workspace) -> Iterator[Column]:
        """Yields, for each level from 1, each node's suffix in the previous level, or -1."""
        suffixes: Column = self.words[0]
        for level in range(1, self.order):
            if level == 1:
                suffixes = self.words[1]
            else:  # The context of a node's suffix is the suffix of its context.
                suffixes = self.broadcast_to_children(level, suffixes)
                suffixes = self.find_children(level - 1, suffixes, self.words[level], workspace)
            yield suffixes

    def find_suffixes(self, jobs: int) -> Iterator[Array]:
        """Yields the columns of `iter_suffix_columns` as in-memory arrays."""
        return (suffixes[:] for suffixes in self.iter_suffix_columns(Workspace(jobs)))

    def find_nesting(self, workspace: Workspace) -> list[bool]:
        """Returns, for each level, whether it and all lower levels are actually nested."""
        for level, suffixes in enumerate(self.iter_suffix_columns(workspace), 1):
            if arrays.find_min_or_zero(suffixes) < 0:
                return [True] * level + [False] * (self.order - level)
        return [True] * self.order

    def select(self, masks: Sequence[Column | None], workspace: Workspace) -> Trie:
        """Returns the trie of the nodes that each level's mask selects; None selects all.

        A selected node's context must be selected, and so must its suffix if the level is nested.
        """
        words = [workspace.select(column, mask) for column, mask in zip(self.words[1:], masks[1:], strict=True)]
        if masks[0] is None:
            words.insert(0, self.words[0])
        else:
            new_ids = arrays.compute_offsets(masks[0][:])
            words = [workspace.materialize(workspace.gather(workspace.store_array(new_ids), ids)) for ids in words]
            words.insert(0, np.arange(new_ids[-1], dtype=np.uint32))
        levels = zip(self.children, masks, masks[1:], strict=False)
        return Trie(words, [_select_offsets(*columns, workspace) for columns in levels], self.nested)


def check_keys_fit(contexts: int, vocabulary_size: int) -> None:
    """Raises NgramError if the external sort key `context * vocabulary_size + word` can overflow 64 bits."""
    if contexts * vocabulary_size >= 1 << 64:
        raise NgramError(f"{contexts:,} contexts times {vocabulary_size:,} words exceeds the sort key limit of 2^64")


def make_child_finder(offsets: Array, words: Array) -> Callable[[Array, Array], Array]:
    """Returns a function that maps parents and words to child nodes, or -1, within a range of one level."""
    # The range is a two-level trie, of whose first level only the size matters.
    lookup = TrieSearch([offsets[1:], words], [offsets], [True, False])

    def find_nodes(parents: Array, query_words: Array) -> Array:
        lookup.descend_to_children(1, nodes := parents.astype(np.int64), query_words)
        return nodes

    return find_nodes


class _ChildTable:
    """One level as a `Table` that is indexed by parent and takes a word as a second argument."""

    _BYTES_PER_STEP = 20  # Per child, a window holds one word id and at most two 64-bit offsets.

    def __init__(self, offsets: Column, words: Column) -> None:
        self.offsets, self.words = offsets, words

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def split_windows(self, memory: int) -> list[slice]:
        return arrays.split_groups(self.offsets, step=max(1, memory // self._BYTES_PER_STEP))

    def load(self, window: slice) -> Callable[[Array, Array], Array]:
        offsets = self.offsets[window.start : window.stop + 1]
        first, stop = int(offsets[0]), int(offsets[-1])
        find_child = make_child_finder(offsets - offsets[0] if first else offsets, self.words[first:stop])

        def find_in_window(parents: Array, words: Array) -> Array:
            nodes = find_child(parents, words)
            return np.where(nodes < 0, -1, nodes + first) if first else nodes

        return find_in_window


def _select_offsets(offsets: Column, parent_mask: Column | None, mask: Column | None, workspace: Workspace) -> Column:
    if parent_mask is None and mask is None:
        return offsets

    def count_selected(chunk: slice) -> list[Array]:
        run = ContextRun(offsets, chunk)
        sizes = np.diff(run.offsets if mask is None else arrays.compute_offsets(mask[run.nodes])[run.offsets])
        return [sizes if parent_mask is None else sizes[parent_mask[chunk]]]

    (sizes,) = workspace.build(count_selected, arrays.split_groups(offsets), (np.uint32, len(offsets)))
    return workspace.compute_offsets(sizes)
