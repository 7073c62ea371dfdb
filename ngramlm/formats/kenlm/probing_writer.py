"""Writes KenLM's probing layout."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import BinaryIO

import numpy as np

from ngramlm.formats.kenlm import _probing, words, writing
from ngramlm.formats.kenlm.header import PROBING, KenlmHeader
from ngramlm.model.base import LanguageModel
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import UNK
from ngramlm.trie.trie import Trie
from ngramlm.util import progress, threads
from ngramlm.util.types import Array

_KEY_BYTES, _VALUE_BYTES = 8, 4


def write(source: LanguageModel, file: BinaryIO, jobs: int, options: writing.KenlmOptions) -> None:
    """Writes `source` in the probing layout. By default, word ids are preserved."""
    model = writing.prepare_model(source, jobs)
    listed_ids = options.get_listed_ids(model)
    size, workspace = len(listed_ids) + 1, model.storage.get_workspace(jobs)
    header = KenlmHeader(PROBING, [size, *model.sizes[1:]], options.multiplier, options.word_strings, model.traits)
    word_spans = model.vocabulary.get_spans().select(listed_ids)
    word_ids = np.arange(1, size, dtype=np.uint32)
    word_table = _build_table([[words.hash_words(word_spans), word_ids]], header.compute_bucket_count(size), 1)
    file.write(header.to_bytes() + np.array([0, size], np.uint32).tobytes() + word_table.tobytes())
    file_ids = None if np.array_equal(listed_ids, word_ids) else writing.assign_file_ids(model, listed_ids)
    del word_ids, word_table

    suffix_flags = _iter_suffix_flags(model.trie, workspace)
    unigrams = np.zeros((size + 1, 2), np.float32)
    unigram_values = _get_values(model, 0, next(suffix_flags), slice(0, model.sizes[0]))
    unigrams[:size] = np.stack(unigram_values, axis=1)[np.append(UNK, listed_ids)]
    file.write(unigrams.tobytes())

    def build_table_chunks(task: tuple[int, Column | None]) -> Iterator[Array]:
        level, is_suffix = task
        node_ranges = model.trie.split_level(level)
        build_entries = partial(_build_entries, model, file_ids, level, is_suffix)
        bucket_count, value_count = header.compute_bucket_count(model.sizes[level]), 1 if is_suffix is None else 2
        if not workspace.is_on_disk:
            return arrays.iter_chunks(_build_table(map(build_entries, node_ranges), bucket_count, value_count))
        outputs = [(dtype, model.sizes[level]) for dtype in [np.uint64] + [np.uint32] * value_count]
        return _build_table_on_disk(workspace.build(build_entries, node_ranges, *outputs), bucket_count, workspace)

    # In memory, each thread builds one table. On disk, the tables are built one at a time, by all threads.
    tables = threads.imap_ordered(build_table_chunks, enumerate(suffix_flags, 1), 1 if workspace.is_on_disk else jobs)
    for table in progress.track_steps(tables, "hashing", " orders", model.order - 1):
        for chunk in table:
            file.write(chunk.view(np.uint8).data)
    if options.word_strings:
        file.write(words.encode_word_strings(word_spans))


def _iter_suffix_flags(trie: Trie, workspace: Workspace) -> Iterator[Column | None]:
    """Yields a column per level that is nonzero where the n-gram is the suffix of a longer one; None for the top."""
    for size, suffixes in zip(trie.sizes, trie.iter_suffix_columns(workspace), strict=False):
        zeros = LazyColumn.from_constant(size, np.uint32, 0)
        ones = LazyColumn.from_constant(len(suffixes), np.uint32, 1)
        yield workspace.scatter_subtract(zeros, np.uint32, arrays.view_as_unsigned(suffixes), ones, spare=0)
    yield None


def _build_entries(
    model: ArrayTrieModel, file_ids: Array | None, level: int, is_suffix: Column | None, nodes: slice
) -> list[Array]:
    """Returns the hash keys of `nodes`, and the bit patterns of their values. `file_ids` renumbers the words."""
    rows = model.trie.get_rows(level, nodes)
    last_words, *earlier = (rows if file_ids is None else file_ids.take(rows))[::-1]
    keys = last_words.astype(np.uint64)
    for earlier_words in earlier:
        _probing.extend_keys(keys, earlier_words)
    return [keys, *(values.view(np.uint32) for values in _get_values(model, level, is_suffix, nodes))]


def _get_values(model: ArrayTrieModel, level: int, is_suffix: Column | None, nodes: slice) -> list[Array]:
    """Returns the log probabilities, with the sign bit clear for suffixes, and, below the top order, the back-offs."""
    values = writing.get_values(model, level, nodes)
    if is_suffix is not None:
        values[0] = np.copysign(values[0], np.where(is_suffix[nodes], np.float32(1), np.float32(-1)))
    return values


def _build_table(entries: Iterable[list[Array]], size: int, value_count: int) -> Array:
    table = np.zeros(size, f"V{_KEY_BYTES + _VALUE_BYTES * value_count}")
    occupancy = np.zeros(size // 64 + 1, np.uint64)
    occupancy[-1] = (1 << 64) - (1 << size % 64)
    for keys, *values in entries:
        _probing.insert_entries(table.view(np.uint8), table.itemsize, occupancy, keys, values[0], values[-1])
    return table


def _build_table_on_disk(entries: list[Column], size: int, workspace: Workspace) -> Iterator[Array]:
    """Yields a table in sequential chunks. Entries are sorted by home bucket, so no insertion seeks backward."""
    keys = entries[0]
    homes: Column = LazyColumn(len(keys), np.uint64, lambda rows: keys[rows] % np.uint64(size))
    homes, *entries = workspace.sort_by_keys(homes, *entries)
    bucket_dtype = np.dtype([("", column.dtype) for column in entries])

    def fill_buckets(rows: slice, buckets: Array, size: int) -> Array:
        table = np.zeros(size, bucket_dtype)
        for name, column in zip(bucket_dtype.names or (), entries, strict=True):
            table[name][buckets] = column[rows]
        return table

    # Entries that probe past the end wrap around to the first buckets.
    wrapped = sum(int(np.count_nonzero(buckets >= size)) for _, buckets in _assign_buckets(homes, len(homes), 0))
    yield fill_buckets(slice(len(homes) - wrapped, None), np.arange(wrapped), wrapped)
    written = wrapped
    for rows, buckets in _assign_buckets(homes, len(homes) - wrapped, first_free=wrapped):
        yield fill_buckets(rows, buckets - written, int(buckets[-1]) + 1 - written)
        written = int(buckets[-1]) + 1
    yield np.zeros(size - written, bucket_dtype)


def _assign_buckets(homes: Column, count: int, first_free: int) -> Iterator[tuple[slice, Array]]:
    """Yields ranges of entries and their buckets: bucket[i] = max(homes[i], bucket[i - 1] + 1)."""
    for rows in threads.split_range(count, arrays.CHUNK_SIZE):
        steps = np.arange(rows.stop - rows.start)
        buckets = steps + np.maximum.accumulate(np.maximum(homes[rows].astype(np.int64) - steps, first_free))
        first_free = int(buckets[-1]) + 1
        yield rows, buckets
