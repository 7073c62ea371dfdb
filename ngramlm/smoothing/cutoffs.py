"""Count cutoffs: which n-grams get their own estimate, and which the model lists."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ngramlm.counts.batches import MAX_COUNT
from ngramlm.counts.counts import NgramCounts
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.text.vocabulary import MISSING, SPECIALS, Vocabulary
from ngramlm.trie.context_runs import ContextRun
from ngramlm.util import threads
from ngramlm.util.errors import UsageError, warn
from ngramlm.util.types import Array

type Masks = list[Column | None]  # A mask for each level. None selects the whole level.


def expand_cutoffs(cutoffs: Sequence[float], order: int) -> list[int]:
    """Returns a count cutoff for each order, repeating the last of `cutoffs`."""
    if any(cutoff % 1 != 0 for cutoff in cutoffs):
        raise UsageError("`prune` takes integer counts; for an entropy threshold, use the `prune` command")
    if len(cutoffs) > order:
        raise UsageError(f"`prune` has {len(cutoffs)} cutoffs, but the order is {order}")
    counts = [int(cutoff) for cutoff in cutoffs] or [0]
    if sorted([0, *counts]) != [0, *counts]:
        raise UsageError(f"`prune` cutoffs must be non-negative and non-decreasing, but are {counts}")
    return [min(count, MAX_COUNT) for count in counts + counts[-1:] * (order - len(counts))]


def check_unigram_cutoff(counts: NgramCounts, cutoff: int) -> None:
    """Rejects a cutoff that drops every word, and warns of one that drops most tokens."""
    hint = "`prune` takes one comma-separated cutoff per order, as in 0,1,1"
    word_counts = counts.counts[0][len(SPECIALS) :]
    if not cutoff or not len(word_counts):
        return
    if word_counts.max() <= cutoff:
        raise UsageError(f"the unigram cutoff {cutoff} drops every word; {hint}")
    if (dropped_fraction := word_counts[word_counts <= cutoff].sum() / word_counts.sum()) > 0.5:
        warn(f"the unigram cutoff {cutoff} drops {dropped_fraction:.0%} of the tokens; {hint}")


def apply_cutoffs(counts: NgramCounts, cutoffs: Sequence[int], word_masks: Masks) -> Masks:
    """Selects the n-grams of `word_masks` whose current count exceeds their order's cutoff."""
    masks: Masks = []
    for level, (cutoff, word_mask) in enumerate(zip(cutoffs, word_masks, strict=True)):
        if cutoff:
            workspace, column = counts.get_workspace(level), counts.counts[level]
            work = partial(_exceeds_cutoff, column, cutoff, word_mask)
            (word_mask,) = workspace.build(work, _split_column(column), (bool, len(column)))
        masks.append(word_mask)
    return masks


def prune_raw_counts(counts: NgramCounts, cutoffs: Sequence[int], masks: Masks, word_list: Vocabulary | None) -> Masks:
    """Applies `cutoffs` to the n-grams of `word_list`, or without one to those of `masks`. Special tokens are kept."""
    if word_list is not None:
        is_listed = word_list.find_verbatim(counts.vocabulary.get_spans()) != MISSING
        is_listed[: len(SPECIALS)] = True
        masks = [*counts.trie.mask_by_words(is_listed, counts.workspace)]
    masks = apply_cutoffs(counts, cutoffs, masks)
    if masks[0] is not None:
        masks[0] = masks[0][:] | (np.arange(counts.trie.sizes[0]) < len(SPECIALS))
    return masks


def zero_unselected(counts: NgramCounts, level: int, mask: Column | None) -> Column:
    """Returns the counts of `level`, with 0 outside `mask`."""
    column = counts.counts[level]
    if mask is None:
        return column
    workspace = counts.get_workspace(level)
    output = column.dtype, len(column)
    return workspace.build(lambda chunk: [column[chunk] * mask[chunk]], _split_column(column), output)[0]


def add_contexts(counts: NgramCounts, masks: Masks) -> Masks:
    """Returns `masks`, extended to the context of every selected n-gram and to all unigrams."""
    extended: Masks = [None, *masks[1:]]
    for level in range(counts.trie.order - 2, 0, -1):
        if (mask := masks[level]) is not None:
            children = counts.trie.children[level]
            work = partial(_is_selected_or_context, mask, children, extended[level + 1])
            (extended[level],) = counts.workspace.build(work, arrays.split_groups(children), (bool, len(mask)))
    return extended


def _exceeds_cutoff(counts: Column, cutoff: int, mask: Column | None, chunk: slice) -> list[Array]:
    return [counts[chunk] > cutoff if mask is None else (counts[chunk] > cutoff) & mask[chunk]]


def _is_selected_or_context(mask: Column, children: Column, child_mask: Column | None, contexts: slice) -> list[Array]:
    run = ContextRun(children, contexts)
    offsets = run.offsets if child_mask is None else arrays.compute_offsets(child_mask[run.nodes])[run.offsets]
    return [mask[contexts] | (offsets[1:] > offsets[:-1])]


def _split_column(column: Column) -> list[slice]:
    return threads.split_range(len(column), arrays.CHUNK_SIZE)
