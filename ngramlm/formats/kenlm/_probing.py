"""Searches and fills KenLM's linear probing hash tables.

A bucket is a 64-bit key followed by 32-bit values, unaligned. Key 0 marks an empty bucket. Probing starts at the home
bucket, key mod size, and wraps around. Below the highest order, the sign bit of a log probability is clear if the
n-gram is the suffix of a longer one.
"""

from collections.abc import Sequence
from typing import Any

import cython
from cython.cimports.libc.math import signbit
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.formats.kenlm._probing import PREFETCH_DISTANCE, Table, TablePointer
from cython.cimports.ngramlm.trie._search import BATCH, MAX_ORDER, TAG_BITS, HistoryPointer, Search, SearchesPointer
from cython.cimports.ngramlm.util.native import (
    BitFieldBuffer,
    BitFields,
    Bits,
    BitsPointer,
    ByteBuffer,
    BytePointer,
    Bytes,
    DoubleCursor,
    Flag,
    Id,
    IdPointer,
    Ids,
    Index,
    IndexCursor,
    IndexPointer,
    Real,
    Short,
    Void,
    prefetch,
    trailing_zeros,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _extend_key(key: Bits, previous_word: Bits) -> Bits:
    """Returns the key of an n-gram, given the `key` of its suffix. The key of a unigram is its word id."""
    key_factor: Bits = 8978948897894561157
    word_factor: Bits = 17894857484156487943
    return (key * key_factor) ^ ((previous_word + 1) * word_factor)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _load_key(table: TablePointer, bucket: Bits) -> Bits:
    key: Bits = 0
    memcpy(cython.address(key), table.buckets + bucket * table.bucket_bytes, 8)
    return key


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _load_value(table: TablePointer, bucket: Bits, value_index: Index) -> cython.float:
    value: cython.float = 0
    memcpy(cython.address(value), table.buckets + bucket * table.bucket_bytes + 8 + 4 * value_index, 4)
    return value


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefetch_home_bucket(table: TablePointer, key: Bits) -> Bits:
    """Returns the home bucket of `key`. Prefetches it and the next bucket, which half of all lookups reach."""
    bucket: Bits = key % table.size
    prefetch(table.buckets + bucket * table.bucket_bytes)
    prefetch(table.buckets + (bucket + 2) * table.bucket_bytes - 1)
    return bucket


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_bucket(table: TablePointer, key: Bits, bucket: Bits) -> Bits:
    """Returns the bucket with `key`, or else the first empty one. Terminates even if the table has neither."""
    probes_left: Bits = table.size
    while probes_left and _load_key(table, bucket) != key and _load_key(table, bucket) != 0:
        bucket = bucket + 1 if bucket + 1 < table.size else 0
        probes_left -= 1
    return bucket


@cython.cfunc
def _create_table(data: Bytes, bucket_bytes: Index) -> Table:
    """Returns a view of `data`, (n_buckets * bucket_bytes,), as a table."""
    return Table(buckets=cython.address(data[0]), size=data.shape[0] // bucket_bytes, bucket_bytes=bucket_bytes)


@cython.cclass
class ProbingSearch(Search):
    """Looks up n-grams in probing tables. A unigram node is a model word id; any other node is a bucket index.

    file_ids, log_probs, backoffs: (vocabulary_size,), by model word id.
    tables: a non-empty (n_buckets,) array for each order from 2.
    """

    def __init__(self, file_ids: Any, log_probs: Any, backoffs: Any, tables: Sequence[Any]) -> None:
        self.tables: Any
        self.order, self.words = len(tables) + 1, len(file_ids)
        assert self.order <= MAX_ORDER
        self.file_ids, self.unigram_log_probs, self.unigram_backoffs = file_ids, log_probs, backoffs
        self.table_arrays = list(tables)
        for level, table in enumerate(tables, 1):
            self.tables[level] = _create_table(table.view("u1"), table.itemsize)
            self.nested[level] = True

    def prefetch_ngrams(self, tokens: IdPointer, count: Index) -> Void:
        """Prefetches the home buckets of all n-grams in `tokens`, (count,)."""
        i: Index
        level: cython.int
        for i in range(1, count):
            key: Bits = self.file_ids[min(tokens[i], self.words - 1)]
            for level in range(1, min(self.order, i + 1)):
                key = _extend_key(key, self.file_ids[min(tokens[i - level], self.words - 1)])
                _prefetch_home_bucket(cython.address(self.tables[level]), key)

    def extend(self, level: cython.int, searches: SearchesPointer) -> Void:
        """Extends each search by one word to the left. Each pass probes one bucket per search, without branches.

        `searches.ranks[position]` stores whether the n-gram found is the suffix of a longer one.
        """
        table: Table = self.tables[level]
        file_ids: IdPointer = cython.address(self.file_ids[0])
        buckets = cython.declare(Bits[BATCH])
        active: Index = 0
        found: Index = 0
        failed: Index = searches.failed_count
        i: Index
        for i in range(searches.parent_count):
            parent: Bits = searches.parents[i]
            can_extend: Index = (level == 1) | (searches.ranks[cython.cast(Short, parent)] != 0)
            searches.parents[active] = searches.failed[failed] = parent
            active += can_extend
            failed += 1 - can_extend
        for i in range(active):
            position: Index = cython.cast(Short, searches.parents[i])
            key: Bits = file_ids[searches.tokens[position]] if level == 1 else searches.hashes[position]
            searches.hashes[position] = key = _extend_key(key, file_ids[searches.firsts[position]])
            buckets[i] = _prefetch_home_bucket(cython.address(table), key)
        passes_left: Bits = table.size + 1
        while active:
            passes_left -= 1
            remaining: Index = 0
            for i in range(active):
                parent = searches.parents[i]
                position = cython.cast(Short, parent)
                bucket: Bits = buckets[i]
                stored_key: Bits = _load_key(cython.address(table), bucket)
                is_found: Index = stored_key == searches.hashes[position]
                is_absent: Index = ((stored_key == 0) | (passes_left == 0)) & (1 - is_found)
                searches.found[found] = bucket << TAG_BITS | position
                searches.ranks[position] = not signbit(_load_value(cython.address(table), bucket, 0))
                searches.failed[failed] = searches.parents[remaining] = parent
                buckets[remaining] = (bucket + 1) * (bucket + 1 < table.size)
                found += is_found
                failed += is_absent
                remaining += 1 - is_found - is_absent
            active = remaining
            for i in range(active):
                prefetch(table.buckets + (buckets[i] + 2) * table.bucket_bytes - 1)
        searches.found_count = found
        searches.failed_count = failed

    def extend_history(self, history: HistoryPointer, word: Id, nodes: IndexCursor) -> Void:
        """Finds the n-gram of each order from 2 that ends in `word` after `history`.

        nodes: (order,), output from index 1; -1 if the n-gram is absent.
        """
        keys = cython.declare(Bits[MAX_ORDER])
        keys[0] = self.file_ids[word]
        level: cython.int
        for level in range(1, self.order):  # Prefetching all orders first overlaps the cache misses.
            nodes[level] = -1
            if history.nodes[level - 1] >= 0 and nodes[level - 1] >= 0:
                keys[level] = _extend_key(keys[level - 1], self.file_ids[history.words[level - 1]])
                nodes[level] = _prefetch_home_bucket(cython.address(self.tables[level]), keys[level])
        can_extend: Flag = True
        for level in range(1, self.order):
            table: TablePointer = cython.address(self.tables[level])
            if can_extend and nodes[level] >= 0:
                bucket: Bits = _find_bucket(table, keys[level], nodes[level])
                nodes[level] = cython.cast(Index, bucket) if _load_key(table, bucket) == keys[level] else -1
                can_extend = nodes[level] >= 0 and not signbit(_load_value(table, bucket, 0))
            else:
                nodes[level] = -1

    def log_prob(self, level: cython.int, node: Index) -> Real:
        if level == 0:
            return self.unigram_log_probs[node]
        return -abs(_load_value(cython.address(self.tables[level]), node, 0))

    def backoff(self, level: cython.int, node: Index) -> Real:
        return _load_value(cython.address(self.tables[level]), node, 1) if level else self.unigram_backoffs[node]

    def is_context(self, level: cython.int, node: Index) -> Flag:
        backoff: Real = self.backoff(level, node)
        return backoff != 0 or not signbit(backoff)

    def read_log_probs(self, levels: BytePointer, nodes: IndexPointer, count: Index, out: DoubleCursor) -> Void:
        """Reads the log probability of each node. The unigrams are viewed as table 0, which avoids a branch.

        levels, nodes: (count,). out: (count,), output.
        """
        tables = cython.declare(Table[MAX_ORDER])
        memcpy(tables, self.tables, self.order * cython.sizeof(Table))
        unigrams: BytePointer = cython.cast(BytePointer, cython.address(self.unigram_log_probs[0]))
        tables[0] = Table(buckets=unigrams - 8, size=0, bucket_bytes=4)
        i: Index
        for i in range(count):
            out[i] = -abs(_load_value(cython.address(tables[levels[i]]), nodes[i], 0))

    def add_backoffs(self, level: cython.int, tagged: BitsPointer, count: Index, sums: DoubleCursor) -> Void:
        """Adds the back-off of each node to the sum at its token position.

        tagged: (count,), each node << SLOT_BITS | position. sums: (n_positions,), updated in place.
        """
        i: Index
        for i in range(count):
            sums[cython.cast(Short, tagged[i])] += ProbingSearch.backoff(self, level, tagged[i] >> TAG_BITS)


def extend_keys(keys: BitFieldBuffer, previous_words: Ids) -> None:
    """Extends each key by one word to the left.

    keys: (n_ngrams,), updated in place. previous_words: (n_ngrams,).
    """
    i: Index
    with cython.nogil:
        for i in range(keys.shape[0]):
            keys[i] = _extend_key(keys[i], previous_words[i])


def insert_entries(
    data: ByteBuffer, bucket_bytes: Index, occupancy: BitFieldBuffer, keys: BitFields, log_probs: Ids, backoffs: Ids
) -> None:
    """Inserts each key, with the bit patterns of its values, into the first empty bucket of its probe sequence.

    data: (n_buckets * bucket_bytes,), the table, updated in place.
    occupancy: (n_buckets // 64 + 1,), updated in place; a bit per bucket, with the padding bits set. It locates the
        empty bucket without a cache miss in the table.
    keys, log_probs, backoffs: (n_entries,). `backoffs` is ignored if bucket_bytes is 12.
    """
    table: Table = _create_table(data, bucket_bytes)
    buckets = cython.declare(Bits[PREFETCH_DISTANCE])
    i: Index
    with cython.nogil:
        for i in range(keys.shape[0] + PREFETCH_DISTANCE):
            if i >= PREFETCH_DISTANCE:
                start: Index = buckets[i % PREFETCH_DISTANCE] * bucket_bytes
                memcpy(cython.address(data[start]), cython.address(keys[i - PREFETCH_DISTANCE]), 8)
                memcpy(cython.address(data[start + 8]), cython.address(log_probs[i - PREFETCH_DISTANCE]), 4)
                if bucket_bytes > 12:
                    memcpy(cython.address(data[start + 12]), cython.address(backoffs[i - PREFETCH_DISTANCE]), 4)
            if i < keys.shape[0]:
                home: Bits = keys[i] % table.size
                group: Index = home >> 6
                empty: Bits = ~occupancy[group] >> (home & 63) << (home & 63)
                while not empty:
                    group = group + 1 if group + 1 < occupancy.shape[0] else 0
                    empty = ~occupancy[group]
                occupancy[group] |= empty & -empty
                buckets[i % PREFETCH_DISTANCE] = 64 * group + trailing_zeros(empty)
                prefetch(table.buckets + buckets[i % PREFETCH_DISTANCE] * bucket_bytes)
                prefetch(table.buckets + (buckets[i % PREFETCH_DISTANCE] + 1) * bucket_bytes - 1)
