"""The n-gram count trie."""

import copy
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import BOS, Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.trie.context_runs import ContextRun
from ngramlm.trie.trie import Trie, make_child_finder
from ngramlm.util.types import Array

EMPTY_COLUMN = np.empty(0, np.uint32)


class Level(NamedTuple):
    """The n-grams of one order, at least 2. `offsets` are the child offsets of the previous level."""

    offsets: Column
    words: Column
    counts: Column
    suffixes: Column


class LastWords:
    """A lazy column of a level's last words, which equal those of its nodes' suffixes."""

    def __init__(self, suffix_words: Array, suffixes: Array) -> None:
        self.suffix_words, self.suffixes, self.dtype = suffix_words, suffixes, suffix_words.dtype

    def __len__(self) -> int:
        return len(self.suffixes)

    def __getitem__(self, index: slice | int) -> Array:
        suffixes = self.suffixes[index]
        return arrays.gather(self.suffix_words, suffixes) if suffixes.ndim else self.suffix_words[suffixes]


class NgramCounts:
    """A trie, and for each level the nodes' counts and their suffixes in the previous level.

    Words are in the order of `Vocabulary.sort_by_frequency`, so the same text always gives the same columns. Until they
    are adjusted, the counts are raw and the unigram counts are an array. All other columns are in `workspace`.

    `has_cutoff` means that rare n-grams are missing, so a context's count can exceed the sum of its children's.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        word_counts: Array,
        levels: Iterable[Level],
        options: TextOptions,
        workspace: Workspace,
        has_cutoff: bool = False,
    ) -> None:
        self.vocabulary, self.options, self.workspace, self.has_cutoff = vocabulary, options, workspace, has_cutoff
        levels = list(levels)
        words: list[Column] = [np.arange(len(vocabulary), dtype=np.uint32), *(level.words for level in levels)]
        self.trie = Trie(words, [level.offsets for level in levels], [True] * len(words))
        word_counts = word_counts.astype(arrays.choose_index_dtype(word_counts.max()))
        self.counts = [word_counts, *(level.counts for level in levels)]
        self.suffixes = [EMPTY_COLUMN, *(level.suffixes for level in levels)]

    def must_write_special(self, word_id: int) -> bool:
        """Returns whether a special token must be written: it occurs, or its string `<UNK>` would otherwise be lost."""
        return bool(self.counts[0][word_id]) or self.vocabulary[word_id] == "<UNK>"

    def get_workspace(self, level: int) -> Workspace:
        """Returns the workspace for a new column of `level`. Unigram columns are always in memory."""
        return self.workspace if level else Workspace()

    def get_count_column(self, level: int) -> Column:
        """Returns the counts of `level` as a column that the workspace's tasks can read."""
        return self.counts[level] if level else self.workspace.store_array(self.counts[0][:])

    def get_word_column(self, level: int) -> Column:
        return self.trie.words[level] if level else self.workspace.store_array(self.trie.words[0][:])

    def with_adjusted_counts(self, levels: Iterable[int]) -> NgramCounts:
        """Returns a copy after `adjust_counts`. It shares all other columns."""
        adjusted = copy.copy(self)
        adjusted.counts = list(self.counts)
        adjusted.adjust_counts(levels)
        return adjusted

    def adjust_counts(self, levels: Iterable[int]) -> None:
        """Replaces the counts of `levels` by continuation counts: the number of distinct words before an n-gram.

        Occurrences at the start of a sentence, and all those of the highest order, keep their raw count.
        """
        for level in sorted(set(levels) - {self.trie.order - 1}):
            raw, suffixes, higher = self.get_count_column(level), self.suffixes[level + 1], self.counts[level + 1]
            self.counts[level] = self.workspace.scatter_subtract(raw, raw.dtype, suffixes, higher, spare=1)

    def lookup_counts(self, ids: Array) -> Iterator[tuple[Array, Array]]:
        """Yields, for each order, c(hw) and c(h) at each token w of the sentences in `ids`; 0 if unseen."""
        nodes = ids.astype(np.int64)
        token_count = int(self.counts[0][:].sum(dtype=np.int64)) - int(self.counts[0][BOS])
        yield self.counts[0][:][nodes], np.full(len(ids), token_count)
        for level, children in enumerate(self.trie.children, 1):
            contexts = np.where(ids == BOS, -1, np.roll(nodes, 1))
            by_context = np.argsort(contexts)
            sorted_contexts = contexts[by_context]
            nodes, (counts, totals) = np.full(len(ids), -1), np.zeros((2, len(ids)), np.int64)
            for chunk in arrays.split_groups(children):
                tokens = by_context[slice(*sorted_contexts.searchsorted([chunk.start, chunk.stop]))]
                run = ContextRun(children, chunk)
                sums, parents = arrays.compute_offsets(self.counts[level][run.nodes]), contexts[tokens] - chunk.start
                totals[tokens] = sums[run.offsets[parents + 1]] - sums[run.offsets[parents]]
                indexes = make_child_finder(run.offsets, self.trie.words[level][run.nodes])(parents, ids[tokens])
                tokens, indexes = tokens[indexes >= 0], indexes[indexes >= 0]
                nodes[tokens], counts[tokens] = indexes + run.nodes.start, sums[indexes + 1] - sums[indexes]
            yield counts, totals


def drop_words(levels: Iterable[Level], words: Collection[int]) -> Iterator[Level]:
    """Yields the in-memory `levels` without the n-grams that contain any of `words`."""
    parents = None
    for level in levels:
        if words:
            is_bigram = parents is None
            if parents is None:
                parents = ~np.isin(np.arange(len(level.offsets) - 1), list(words))
            mask = np.repeat(parents, np.diff(level.offsets[:])) & parents[level.suffixes[:]]
            offsets, suffixes = arrays.compute_offsets(mask)[level.offsets[:]], level.suffixes[:][mask]
            if not is_bigram:  # No unigram is removed, so word ids do not change.
                offsets, suffixes = offsets[np.append(parents, True)], arrays.compute_offsets(parents)[suffixes]
            level, parents = Level(offsets, level.words[:][mask], level.counts[:][mask], suffixes), mask
        yield level
        del level  # Otherwise it would stay in memory while the next level is counted.
