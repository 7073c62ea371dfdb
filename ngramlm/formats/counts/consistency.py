"""Validates that imported counts are consistent with some corpus."""

import numpy as np

from ngramlm.counts.counts import NgramCounts
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import BOS, EOS
from ngramlm.util import threads
from ngramlm.util.errors import InputError, quote

_FREQUENT_RATIO = 10  # A context is frequent if its count is at least this multiple of the cutoff.


def check_counts(counts: NgramCounts, name: str, balanced_order: int) -> None:
    """Checks that each n-gram's count is at least the sum over its left extensions, and over its right extensions.

    Below `balanced_order` they must be equal, unless the n-gram has BOS or EOS on that side.
    """
    for level in range(len(counts.trie.children)):
        _check_level(counts, name, level, must_balance=level + 1 < balanced_order)


def _check_level(counts: NgramCounts, name: str, level: int, must_balance: bool) -> None:
    workspace, children, words = counts.workspace, counts.trie.children[level], counts.get_word_column(level)
    level_counts, child_counts = counts.get_count_column(level), counts.counts[level + 1]
    chunks = threads.split_range(len(child_counts), 4 * arrays.CHUNK_SIZE)
    total = sum(workspace.map(lambda nodes: int(child_counts[nodes].sum(dtype=np.int64)), chunks))
    # A narrow dtype may wrap around, but the residuals are still correct if `total` fits in it.
    dtype = np.promote_types(level_counts.dtype, arrays.choose_index_dtype(total))
    residuals = workspace.scatter_subtract(level_counts, dtype, counts.suffixes[level + 1], child_counts, spare=0)
    bos_range = counts.trie.find_range_by_first_word(BOS, level)

    def find_mismatch(nodes: slice) -> tuple[int, int] | None:
        """Returns the first of `nodes` with an inconsistent count and the total count of its extensions, or None."""
        offsets, ngram_counts = children[nodes.start : nodes.stop + 1], level_counts[nodes]
        prefix_sums = arrays.compute_offsets(child_counts[int(offsets[0]) : int(offsets[-1])])
        right_totals = np.diff(arrays.gather(prefix_sums, offsets - offsets[0]))
        left_totals = ngram_counts - residuals[nodes]
        is_mismatch = (right_totals > ngram_counts) | (left_totals > ngram_counts)
        if must_balance:
            indexes = np.arange(nodes.start, nodes.stop)
            is_mismatch |= (left_totals < ngram_counts) & ((indexes < bos_range.start) | (indexes >= bos_range.stop))
            is_mismatch |= (right_totals < ngram_counts) & (words[nodes] != EOS)
        i = int(is_mismatch.argmax())
        return (nodes.start + i, int(max(right_totals[i], left_totals[i]))) if is_mismatch[i] else None

    for node, extension_total in filter(None, workspace.map(find_mismatch, arrays.split_groups(children))):
        ids = counts.trie.get_rows(level, slice(node, node + 1))[:, 0]
        ngram = quote(" ".join(counts.vocabulary[word] for word in ids), 80)
        if must_balance:
            message = f"only the top order is listed, and n-grams around {ngram} are missing"
            raise InputError(name, None, f"{message}, so the lower orders cannot be derived; list all orders")
        message = f"{ngram} occurs {level_counts[node]} times, but {extension_total} times in {level + 2}-grams"
        raise InputError(name, None, f"inconsistent counts: {message}")


def check_not_truncated(counts: NgramCounts, name: str, min_counts: dict[int, float]) -> None:
    """Checks that most frequent contexts have an extension, as they do after a cutoff but not in a truncated file.

    `min_counts` maps each order with missing n-grams to its minimum count.
    """
    for order, min_count in min_counts.items():
        frequent, childless = _count_frequent_contexts(counts, order - 2, _FREQUENT_RATIO * min_count)
        if childless >= max(5, frequent / 4):
            message = f"{childless:,} of the {frequent:,} most frequent contexts have no {order}-gram at all"
            raise InputError(name, None, f"{message}, which no cutoff explains; is a file truncated or missing?")


def _count_frequent_contexts(counts: NgramCounts, level: int, threshold: float) -> list[int]:
    """Returns the number of contexts with a count of at least `threshold`, and how many of them have no children."""
    children, words = counts.trie.children[level], counts.get_word_column(level)
    level_counts = counts.get_count_column(level)

    def count_chunk(nodes: slice) -> tuple[int, int]:
        is_frequent = (level_counts[nodes] >= threshold) & (words[nodes] != EOS)
        is_childless = np.diff(children[nodes.start : nodes.stop + 1]) == 0
        return int(np.count_nonzero(is_frequent)), int(np.count_nonzero(is_frequent & is_childless))

    return list(np.sum([(0, 0), *counts.workspace.map(count_chunk, arrays.split_groups(children))], axis=0))
