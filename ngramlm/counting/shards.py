"""Counts a corpus that is too large for memory in shards that fit, and merges their counts.

A sentence may be longer than a shard. A shard that starts or ends inside one is padded with BOS or EOS, separated from
the text by a sentinel word. N-grams with the sentinel are dropped, and those that span shards are added separately.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from ngramlm.counting.corpus import EncodedCorpus
from ngramlm.counting.merging import merge_levels
from ngramlm.counts.batches import NgramBatch, build_identity_vocabulary, build_levels
from ngramlm.counts.counts import Level, drop_words
from ngramlm.counts.induced_sort import MAX_TOKENS, count_levels
from ngramlm.counts.token_chunks import TokenChunk, concatenate_chunks
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.storage.disk_columns import Extent, spill_array
from ngramlm.text.vocabulary import BOS, EOS
from ngramlm.util import progress, threads
from ngramlm.util.types import Array

_SpilledLevel = list[tuple[list[Extent], str]]  # The extents and dtype of each column of a `Level`.

# Peak memory of counting, in the worst case that every n-gram is distinct.
_BYTES_PER_TOKEN = 40
_BYTES_PER_TOKEN_WHEN_DROPPING = 64
_BYTES_PER_BATCH_WORD = 100
_PADDING_TOKENS = 4  # Each end of a shard may get BOS or EOS, and a sentinel.


def count_by_shards(corpus: EncodedCorpus, order: int, workspace: DiskWorkspace, jobs: int) -> list[Level]:
    """Returns the levels from bigrams on. Clears the corpus's chunks and batches, to delete their files early."""
    if order == 1:
        return []
    chunks, batches, dropped = corpus.token_chunks, corpus.batches, corpus.dropped_ids
    word_count = len(corpus.vocabulary)
    drops_words = dropped or any(chunk.ids[-1] != EOS for chunk in chunks)
    bytes_per_token = _BYTES_PER_TOKEN_WHEN_DROPPING if drops_words else _BYTES_PER_TOKEN
    max_tokens = min(workspace.memory // bytes_per_token, MAX_TOKENS - _PADDING_TOKENS)
    shards = list(_group_by_size(chunks, lambda chunk: len(chunk.ids), max_tokens))
    chunks.clear()
    batches += _iter_boundary_batches(shards, word_count, order)
    directory, shard_jobs = workspace.directory, jobs if workspace.is_local else 1
    spilled = workspace.run(
        partial(_count_shard, directory, word_count, order, dropped, shard_jobs), shards, max_concurrency=1
    )
    del shards
    groups = list(_group_by_size(batches, lambda batch: len(batch.rows), workspace.memory // _BYTES_PER_BATCH_WORD))
    for group in groups if groups or spilled else [[]]:  # Merging needs at least one shard, even if it is empty.
        built = build_levels(group, order, word_count, may_have_gaps=True, jobs=jobs)
        spilled.append(_spill_levels(directory, drop_words(built, dropped)))
        del built  # Frees the levels before the next group is built.
    batches.clear()
    levels = [[Level(*(workspace.make_column(*column) for column in level)) for level in shard] for shard in spilled]
    return list(progress.track_steps(merge_levels(levels, word_count, workspace), "merging", " orders", order - 1))


def _group_by_size[Item](items: Sequence[Item], get_size: Callable[[Item], int], max_size: int) -> Iterator[list[Item]]:
    """Splits `items` into consecutive groups of total size at most `max_size`; a larger item is its own group."""
    group: list[Item] = []
    size = 0
    for item in items:
        if group and size + get_size(item) > max_size:
            yield group
            group, size = [], 0
        group.append(item)
        size += get_size(item)
    if group:
        yield group


def _count_shard(
    directory: str, word_count: int, order: int, dropped: list[int], jobs: int, shard: list[TokenChunk]
) -> list[_SpilledLevel]:
    """Counts the n-grams that are entirely within `shard`."""
    shard = list(shard)  # `concatenate_chunks` clears its list, and a cluster may retry this task.
    sentinel = word_count
    prefix = np.array([] if shard[0].ids[0] == BOS else [BOS, sentinel], np.uint32)
    suffix = np.array([] if shard[-1].ids[-1] == EOS else [sentinel, EOS], np.uint32)
    if len(prefix) == len(suffix) == 0:
        levels = count_levels(lambda: concatenate_chunks(shard, jobs), word_count, order, jobs)
        return _spill_levels(directory, drop_words(levels, dropped), jobs)
    levels = count_levels(lambda: np.r_[prefix, concatenate_chunks(shard, jobs), suffix], word_count + 1, order, jobs)
    levels = drop_words(levels, [*dropped, sentinel])
    return _spill_levels(directory, map(_drop_sentinel_unigram, itertools.count(2), levels), jobs)


def _drop_sentinel_unigram(order: int, level: Level) -> Level:
    """Drops the last bigram offset, which belongs to the sentinel, the last unigram."""
    return level._replace(offsets=level.offsets[:-1]) if order == 2 else level


def _spill_levels(directory: str, levels: Iterable[Level], jobs: int = 1) -> list[_SpilledLevel]:
    def spill_level(level: Level) -> _SpilledLevel:
        return threads.map_parallel(lambda column: (spill_array(directory, column[:]), column.dtype.str), level, jobs)

    return list(map(spill_level, levels))  # A loop variable would keep each level alive while the next is counted.


def _iter_boundary_batches(shards: Sequence[Sequence[TokenChunk]], word_count: int, order: int) -> Iterator[NgramBatch]:
    """Yields the n-grams that start in one shard and end in a later one."""
    chunks, width = [*shard for shard in shards], order - 1
    rows: dict[int, list[Array]] = {}
    for shard, stop in zip(shards, itertools.accumulate(map(len, shards)), strict=True):
        if shard[-1].ids[-1] == EOS:
            continue
        before = _get_edge_tokens(shard[-width:], slice(-width, None))
        tokens = np.append(before, _get_edge_tokens(chunks[stop : stop + width], slice(width)))
        for start, end in itertools.product(range(len(before)), range(len(before) + 1, len(tokens) + 1)):
            if end - start <= order and EOS not in tokens[start : end - 1]:
                rows.setdefault(end - start, []).append(tokens[start:end])
    vocabulary = build_identity_vocabulary(word_count if rows else 0)
    for length, ngrams in rows.items():
        yield NgramBatch(vocabulary, length, np.stack(ngrams, axis=1).ravel(), np.ones(len(ngrams), np.int64))


def _get_edge_tokens(chunks: Sequence[TokenChunk], edge: slice) -> Array:
    """Returns the first or last tokens of `chunks`, as selected by `edge`."""
    return concatenate_chunks([chunk._replace(ids=chunk.ids[edge]) for chunk in chunks], 1)[edge]
