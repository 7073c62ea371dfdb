"""Hash tables that find a child in about one probe, for the first levels of an unpacked trie."""

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.ngramlm.trie._pairs import NODE_BITS, Table
from cython.cimports.ngramlm.trie._search import BATCH, TAG_BITS, Search, SearchesPointer
from cython.cimports.ngramlm.util.native import BitFieldBuffer, Bits, Id, Ids, Index, Short, Void, prefetch

MAX_NODES = 1 << NODE_BITS  # 16 MB. A larger index takes about as long to build as it saves.


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_to_bucket(pair: Bits, size: Bits) -> Id:
    multiplier: Bits = 0x9E3779B97F4A7C15
    return (pair * multiplier >> 32) * size >> 32


@cython.cclass
class PairIndex(Search):
    """Linear-probing hash tables from (parent, word) to child, for the levels below `order`, which must be nonempty.

    An entry is `(parent * words + word + 1) << NODE_BITS | child`, or 0 if empty. As in `TrieSearch`, corrupt columns
    give wrong nodes, never an out-of-bounds read.
    """

    def __init__(self, words: Sequence[Any], children: Sequence[Any]) -> None:
        self.tables: Any
        self.order = len(words)
        self.words = len(words[0])
        self.buffers: list[Any] = []
        for level in range(1, self.order):
            self._build_table(level, words[level], children[level - 1])

    def _build_table(self, level: cython.int, words: Ids, offsets: Ids) -> None:
        """Builds the table of `level` from its `words` (nodes,) and child `offsets` (parents + 1,)."""
        size: Bits = 2 * words.shape[0]
        entries: BitFieldBuffer = np.zeros(size, np.uint64)
        batch = cython.declare(Bits[1024])
        parent: Index = 0
        first: Index
        i: Index
        with cython.nogil:
            # N-grams that start with frequent words are inserted first, so they have the shortest probe sequences.
            for first in range(0, words.shape[0], 1024):
                count: Index = min(1024, words.shape[0] - first)
                for i in range(count):
                    while parent + 2 < offsets.shape[0] and offsets[parent + 1] <= first + i:
                        parent += 1
                    pair: Bits = parent * self.words + words[first + i] + 1
                    batch[i] = pair << NODE_BITS | first + i
                    prefetch(cython.address(entries[_hash_to_bucket(pair, size)]))
                for i in range(count):
                    bucket: Bits = _hash_to_bucket(batch[i] >> NODE_BITS, size)
                    while entries[bucket]:
                        bucket = (bucket + 1) * (bucket + 1 < size)
                    entries[bucket] = batch[i]
        self.buffers.append(entries)
        self.tables[level] = Table(entries=cython.address(entries[0]), size=size)

    def extend(self, level: cython.int, searches: SearchesPointer) -> Void:
        """Runs the searches. Records no ranks, so each position's word remains the rank limit for the next level."""
        table: Table = self.tables[level]
        words: Bits = self.words
        pairs = cython.declare(Bits[BATCH])
        buckets = cython.declare(Id[BATCH])
        pending_count: Index = searches.parent_count
        found: Index = 0
        failed: Index = searches.failed_count
        i: Index
        for i in range(pending_count):
            parent: Bits = searches.parents[i]
            pairs[i] = (parent >> TAG_BITS) * words + searches.tokens[cython.cast(Short, parent)] + 1
            buckets[i] = _hash_to_bucket(pairs[i], table.size)
            prefetch(table.entries + buckets[i])
        while pending_count:
            remaining: Index = 0
            for i in range(pending_count):
                parent = searches.parents[i]
                pair: Bits = pairs[i]
                bucket: Bits = buckets[i]
                entry: Bits = table.entries[bucket]
                searches.found[found] = (entry & ((1 << NODE_BITS) - 1)) << TAG_BITS | cython.cast(Short, parent)
                searches.failed[failed] = searches.parents[remaining] = parent
                pairs[remaining] = pair
                buckets[remaining] = (bucket + 1) * (bucket + 1 < table.size)
                found += entry >> NODE_BITS == pair
                failed += entry == 0
                remaining += (entry >> NODE_BITS != pair) & (entry != 0)
            pending_count = remaining
        searches.found_count = found
        searches.failed_count = failed
