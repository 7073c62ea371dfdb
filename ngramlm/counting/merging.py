"""Merges the counts of shards, one level at a time, in tasks of bounded size.

A shard's nodes keep their order in the merged trie. So once the previous level is merged, the key
`merged context * V + word` ascends within each shard, and each key range can be merged independently.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngramlm.counting import _merging
from ngramlm.counts.counts import Level
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.storage.disk_columns import Appender, DiskColumn, Extent, spill_array, spill_chunks
from ngramlm.trie.trie import check_keys_fit
from ngramlm.util import threads
from ngramlm.util.types import Array

_BYTES_PER_ROW = 100
_MAX_ROWS = 1 << 19  # A larger task exceeds the CPU cache, which is worthwhile only with many shards.


class _SortedRun(NamedTuple):
    """One level of a shard, with the merged node ids of the previous level.

    `samples` are its keys at regular intervals. They stay in memory, so that a search reads few keys from disk.
    """

    keys: DiskColumn
    counts: Column
    suffixes: DiskColumn
    samples: Array


class _MergeResult(NamedTuple):
    """The output of one task. `offsets` and `node_maps` are relative to the task's first node.

    `node_maps` has an extent per shard, which maps the shard's nodes to merged nodes for the next level.
    """

    size: int
    max_count: int
    offsets: list[Extent]
    words: list[Extent]
    counts: list[Extent]
    suffixes: list[Extent]
    node_maps: list[Extent]


def merge_levels(shards: list[list[Level]], vocabulary_size: int, workspace: DiskWorkspace) -> Iterator[Level]:
    """Yields the merged levels. `shards` has each shard's levels from bigrams on, and is consumed."""
    node_maps: Sequence[DiskColumn | None] = [None] * len(shards)
    parents = vocabulary_size
    # A task merges about `rows` nodes. Its size is uncertain by one `step` per shard, so `step` is small.
    rows = max(64, min(max(_MAX_ROWS, len(shards) << 15), workspace.memory // (_BYTES_PER_ROW * workspace.jobs)))
    step = max(1, rows // (4 * len(shards)))
    while shards[0]:
        check_keys_fit(parents, vocabulary_size)
        levels = [shard.pop(0) for shard in shards]
        prepare = partial(_build_run, workspace.directory, vocabulary_size, step)
        dtype = arrays.choose_index_dtype(parents)
        # Each task holds two whole columns of a shard, so only a few fit at once.
        run_files = workspace.run(prepare, list(zip(levels, node_maps, strict=True)), min(workspace.jobs, 3))
        runs = [
            _SortedRun(workspace.make_column(keys, np.uint64), level.counts, workspace.make_column(ids, dtype), samples)
            for level, (keys, ids, samples) in zip(levels, run_files, strict=True)
        ]
        # Dropping a column deletes its files, so each is dropped right after its last use.
        levels.clear()
        node_maps = []
        split_keys = np.sort(np.concatenate([run.samples for run in runs]))[:: max(1, rows // (2 * step))]
        bounds = sorted({0, *split_keys.tolist(), parents * vocabulary_size})
        merge = partial(_merge_range, workspace.directory, vocabulary_size, step, runs, bool(shards[0]))
        results = workspace.run(merge, list(itertools.pairwise(bounds)) or [(0, 0)], workspace.jobs)
        del run_files, runs, merge
        level, node_maps = _assemble_level(results, dtype, workspace)
        parents = len(level.words)
        yield level


def _build_run(
    directory: str, vocabulary_size: int, step: int, job: tuple[Level, DiskColumn | None]
) -> tuple[list[Extent], list[Extent], Array]:
    """Returns the keys, suffixes and samples of a `_SortedRun`. Unigrams need no node map: their ids are global."""
    level, node_map = job
    children, merged = level.offsets[:], None if node_map is None else node_map[:]
    keys, suffixes, samples = Appender(directory), Appender(directory), [np.empty(0, np.uint64)]
    for nodes in threads.split_range(len(level.words), 2 * arrays.CHUNK_SIZE):
        contexts, suffix_ids = arrays.compute_group_ids(children, nodes), level.suffixes[nodes]
        if merged is not None:
            contexts, suffix_ids = arrays.gather(merged, contexts), arrays.gather(merged, suffix_ids)
        chunk_keys = contexts.astype(np.uint64) * np.uint64(vocabulary_size) + level.words[nodes]
        keys.append(chunk_keys)
        suffixes.append(suffix_ids)
        samples.append(chunk_keys[-nodes.start % step :: step].copy())
    return keys.extents, suffixes.extents, np.concatenate(samples)


def _merge_range(
    directory: str, vocabulary_size: int, step: int, runs: list[_SortedRun], needs_maps: bool, bounds: tuple[int, int]
) -> _MergeResult:
    """Merges the nodes of all shards whose keys are within `bounds`."""
    edges = np.array(bounds, np.uint64)
    inputs = []
    for run in runs:
        after_start, stop = run.samples.searchsorted(edges).tolist()
        start = max(after_start - 1, 0) * step
        window = run.keys[start : stop * step]
        first, last = window.searchsorted(edges).tolist()
        nodes = slice(start + first, start + last)
        inputs.append((window[first:last], run.counts[nodes].astype(np.int64), run.suffixes[nodes]))
    sizes = [len(columns[0]) for columns in inputs]
    keys, counts, suffixes = map(np.concatenate, zip(*inputs, strict=True))
    del inputs

    rows = arrays.sort_with_order(keys)
    totals, row_nodes = np.empty(len(keys), np.int64), np.empty(len(keys), np.uint32)
    size = _merging.merge_runs(keys, rows, counts, totals, row_nodes)
    keys, rows, counts = keys[:size], rows[:size], totals[:size]
    contexts = keys // np.uint64(vocabulary_size)
    words = keys - contexts * np.uint64(vocabulary_size)

    # A context's offset belongs to the task in which its first possible key falls.
    start, stop = (-(-bound // vocabulary_size) for bound in bounds)
    ranges = itertools.pairwise([*range(start, stop, _MAX_ROWS), stop])
    offsets = spill_chunks(
        directory, (_compute_offsets(contexts.view(np.int64), *context_range) for context_range in ranges)
    )
    columns = spill_array(directory, words), spill_array(directory, counts)
    suffix_extents = spill_array(directory, arrays.gather(suffixes, rows))
    node_maps = _split_extent(spill_chunks(directory, [row_nodes])[0], sizes) if needs_maps else []
    return _MergeResult(size, int(counts.max(initial=0)), offsets, *columns, suffix_extents, node_maps)


def _compute_offsets(contexts: Array, start: int, stop: int) -> Array:
    """Returns the first index in the sorted `contexts` of each context from `start` to `stop`."""
    first, last = contexts.searchsorted([start, stop]).tolist()
    return arrays.compute_key_offsets(contexts[first:last] - start, stop - start)[:-1] + np.int64(first)


def _split_extent(extent: Extent, sizes: list[int]) -> list[Extent]:
    starts = itertools.accumulate(sizes, initial=0)
    itemsize = np.dtype(extent.dtype).itemsize
    return [extent._replace(offset=start * itemsize, size=size) for start, size in zip(starts, sizes, strict=False)]


def _assemble_level(
    results: list[_MergeResult], suffix_dtype: type, workspace: DiskWorkspace
) -> tuple[Level, list[DiskColumn]]:
    """Joins the tasks' output into a level and a node map for each shard."""
    *bases, size = itertools.accumulate((result.size for result in results), initial=0)
    node_dtype = arrays.choose_index_dtype(size)
    count_dtype = arrays.choose_index_dtype(max(result.max_count for result in results))
    offsets = [extent._replace(base=base) for task, base in zip(results, bases, strict=True) for extent in task.offsets]
    level = Level(
        workspace.make_column([*offsets, *spill_chunks(workspace.directory, [np.array([size])])], node_dtype),
        workspace.join_extents((result.words for result in results), np.uint32),
        workspace.join_extents((result.counts for result in results), count_dtype),
        workspace.join_extents((result.suffixes for result in results), suffix_dtype),
    )
    by_shard = zip(*(result.node_maps for result in results), strict=True)
    node_maps = [[e._replace(base=base) for e, base in zip(shard, bases, strict=True)] for shard in by_shard]
    return level, [workspace.make_column(extents, node_dtype) for extents in node_maps]
