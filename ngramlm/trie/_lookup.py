"""Reads and searches the columns of a trie."""

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.ngramlm.trie._lookup import Column, ColumnPointer, Encoding, Mixed, Range, Unpacked
from cython.cimports.ngramlm.trie._search import (
    BATCH,
    MAX_ORDER,
    TAG_BITS,
    HistoryPointer,
    Search,
    Searches,
    SearchesPointer,
)
from cython.cimports.ngramlm.util.native import (
    SCAN_SIZE,
    Bits,
    BitsPointer,
    BytePointer,
    Bytes,
    DoubleCursor,
    Flag,
    FloatPointer,
    Id,
    IdPointer,
    Ids,
    Index,
    IndexBuffer,
    IndexCursor,
    IndexPointer,
    NaturalBuffer,
    Real,
    Short,
    Void,
    if_at_most,
    place_among,
    prefetch,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read_header(column: ColumnPointer, i: Index) -> Index:
    if column.has_wide_blocks:
        return cython.cast(IndexPointer, column.blocks)[i]
    return cython.cast(cython.p_int, column.blocks)[i]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unpack(column: ColumnPointer, i: Index) -> Bits:
    """Returns the integer at index `i` of a packed column."""
    width: Bits = column.width
    bit: Bits = i * width
    base: Index = 0
    if column.blocks:
        start: Index = _read_header(column, i >> 5 << 1)
        width = (_read_header(column, (i >> 5 << 1) + 2) - start) & 63
        bit = min(32 * start + (i & 31) * width, column.last_bit)
        base = _read_header(column, (i >> 5 << 1) + 1) + column.slope * (i & 31)
    window: Bits = 0
    memcpy(cython.address(window), column.data + (bit >> 3), 8)
    return base + ((window >> (bit & 7)) & ~(~cython.cast(Bits, 0) << width))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read(column: ColumnPointer, i: Index) -> Bits:
    if column.width == 32:
        return cython.cast(IdPointer, column.data)[i]
    if column.width == 64:
        return cython.cast(BitsPointer, column.data)[i]
    return _unpack(column, i)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read_value(column: ColumnPointer, i: Index) -> Real:
    if column.codebook:
        return column.codebook[min(_unpack(column, i), column.last_code)]
    return cython.cast(FloatPointer, column.data)[i]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefetch_header(column: ColumnPointer, i: Index) -> Void:
    """Prefetches the block header that `_prefetch_value` reads for index `i`."""
    size: Index = 8 if column.has_wide_blocks else 4
    prefetch(column.blocks + size * (i >> 5 << 1))
    prefetch(column.blocks + size * ((i >> 5 << 1) + 2))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _prefetch_value(column: ColumnPointer, i: Index) -> Void:
    if column.width == 32:
        prefetch(column.data + 4 * i)
    elif column.blocks:
        start: Index = _read_header(column, i >> 5 << 1)
        prefetch(column.data + 4 * start + ((i & 31) * (_read_header(column, (i >> 5 << 1) + 2) - start) >> 3))
    else:
        prefetch(column.data + (i * column.width >> 3))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_child_range(offsets: ColumnPointer, node: Index, level_size: Bits) -> Range:
    """Returns the range of the children of `node`. Even an empty range starts at a readable node."""
    start: Bits = _read(offsets, node)
    first: Bits = min(start, level_size - (level_size > 0))
    return Range(first=first, size=min(_read(offsets, node + 1) - start, level_size - first))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bisect_keys(keys: ColumnPointer, node: Index, span: Bits, key: Id) -> Index:
    """Returns the last of the `span` nodes from `node` whose key is at most `key`, or else the first.

    A single search is bound by memory latency, so each step prefetches both possible next midpoints.
    """
    while span > 1:
        half: Bits = span >> 1
        if span > 32:
            _prefetch_value(keys, node + (half >> 1))
            _prefetch_value(keys, node + half + (half >> 1))
        node = if_at_most(_read(keys, node + half), key, node + half, node)
        span -= half
    return node


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _scan_keys(keys: ColumnPointer, node: Index, span: Index, key: Id) -> Index:
    """Returns the offset of `key` among `span <= SCAN_SIZE` unpacked keys; at least `span` if it is absent."""
    if node + SCAN_SIZE <= keys.size:
        return place_among(cython.cast(IdPointer, keys.data) + node, key)
    offset: Index = 0
    while offset < span and _read(keys, node + offset) != key:
        offset += 1
    return offset


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _search_batch(
    keys: Column, children: Column, searches: SearchesPointer, queries: IdPointer, limits: IdPointer, encoding: Encoding
) -> Void:
    """Runs a batch of binary searches interleaved, so that their cache misses overlap.

    `queries` and `limits` (BATCH,) hold the key and the maximum rank for each token position. The results are output to
    `searches`. A search of unpacked keys ends in a linear scan.

    Every byte is prefetched, in minimal loops: the CPU's reorder window is a few hundred instructions, so a longer loop
    would have fewer misses in flight.
    """
    if Encoding is Unpacked:  # A separate specialization, in which the width tests are constant-folded.
        keys.width = children.width = 32
    first = cython.declare(Index[BATCH])
    nodes = cython.declare(Index[BATCH])
    spans = cython.declare(Id[BATCH])
    query_keys = cython.declare(Id[BATCH])
    pending = cython.declare(Short[BATCH])
    offsets = cython.declare(Short[BATCH])  # The offset of each key in its remaining span.
    count: Index = searches.parent_count
    max_scan_size: Index = SCAN_SIZE if Encoding is Unpacked else 1
    pending_count: Index = 0
    j: Index
    i: Index
    if Encoding is Mixed and children.blocks:
        for i in range(count):
            _prefetch_header(cython.address(children), searches.parents[i] >> TAG_BITS)
    for i in range(count):
        _prefetch_value(cython.address(children), searches.parents[i] >> TAG_BITS)
        _prefetch_value(cython.address(children), (searches.parents[i] >> TAG_BITS) + 1)
    for i in range(count):
        position: Short = searches.parents[i]
        siblings: Range = _get_child_range(cython.address(children), searches.parents[i] >> TAG_BITS, keys.size)
        span: Index = min(siblings.size, cython.cast(Index, limits[position]) + 1)
        first[i] = nodes[i] = siblings.first
        spans[i] = span
        query_keys[i] = queries[position]
        pending[pending_count] = i
        pending_count += span > max_scan_size
    if Encoding is Mixed and keys.blocks:
        for i in range(count):
            _prefetch_header(cython.address(keys), nodes[i] + (spans[i] >> 1))
    for j in range(pending_count):
        i = pending[j]
        _prefetch_value(cython.address(keys), nodes[i] + (spans[i] >> 1))
    while pending_count > 3:
        remaining: Index = 0
        for j in range(pending_count):
            i = pending[j]
            half: Index = spans[i] >> 1
            middle: Index = nodes[i] + half
            node: Index = if_at_most(_read(cython.address(keys), middle), query_keys[i], middle, nodes[i])
            span = spans[i] - half
            _prefetch_value(cython.address(keys), node + (span >> 1))
            nodes[i] = node
            spans[i] = span
            pending[remaining] = i
            remaining += span > max_scan_size
        pending_count = remaining
    for j in range(pending_count):
        i = pending[j]
        nodes[i] = _bisect_keys(cython.address(keys), nodes[i], spans[i], query_keys[i])
        spans[i] = 1
    for i in range(count):
        _prefetch_value(cython.address(keys), nodes[i])
        if Encoding is Unpacked:
            _prefetch_value(cython.address(keys), nodes[i] + SCAN_SIZE - 1)
    for i in range(count):
        if Encoding is Unpacked:
            offsets[i] = _scan_keys(cython.address(keys), nodes[i], spans[i], query_keys[i])
        else:  # At most one key is left, so offset 1 is outside the span.
            offsets[i] = _read(cython.address(keys), nodes[i]) != query_keys[i]
    found: Index = 0
    failed: Index = searches.failed_count
    for i in range(count):
        parent: Bits = searches.parents[i]
        position = parent
        node = nodes[i] + offsets[i]
        is_found: Index = offsets[i] < spans[i]
        searches.ranks[position] = node - first[i]
        searches.found[found] = node << TAG_BITS | position
        searches.failed[failed] = parent
        found += is_found
        failed += 1 - is_found
    searches.found_count = found
    searches.failed_count = failed


@cython.cclass
class TrieSearch(Search):
    """Thread-safe search of a trie. It keeps pointers to all columns, so that a call has little overhead.

    A node's key is its last word. With `ranked`, in nested levels it is instead the rank of the node's suffix among the
    suffix's siblings, which sorts identically and is far smaller. An `index` handles the batched searches of the first
    `index.order` levels.

    The column lengths must be consistent. The contents are not trusted: corrupt data gives wrong nodes, never an
    out-of-bounds read.
    """

    def __init__(
        self,
        keys: Sequence[Any],
        children: Sequence[Any],
        nested: Sequence[bool],
        log_probs: Sequence[Any] = (),
        backoffs: Sequence[Any] = (),
        ranked: bool = False,
        index: Search = None,
    ) -> None:
        self.levels: Any
        self.order, self.words = len(keys), len(keys[0])
        self.index = Search() if index is None else index
        assert 1 <= self.order <= MAX_ORDER
        self.buffers: list[Any] = []
        for level in range(self.order):
            self.levels[level].keys = self._wrap_column(keys[level])
            self.nested[level] = nested[level]
            self.levels[level].ranked = ranked and nested[level]
        for level, column in enumerate(children):
            self.levels[level].children = self._wrap_column(column)
        for level, column in enumerate(log_probs):
            self.levels[level].log_probs = self._wrap_column(column)
        for level, column in enumerate(backoffs):
            self.levels[level].backoffs = self._wrap_column(column)

    def _wrap_column(self, column: Any) -> Column:
        view = cython.declare(Column)
        memset(cython.address(view), 0, cython.sizeof(Column))
        view.size = len(column)
        if isinstance(column, np.ndarray):
            view.data, view.width = self._retain_buffer(column), 8 * column.itemsize
            return view
        view.data, view.last_bit = self._retain_buffer(column.data), 8 * (column.data.nbytes - 8)
        view.width, view.slope = column.width, column.slope
        if column.blocks is not None:
            view.blocks, view.has_wide_blocks = self._retain_buffer(column.blocks), column.blocks.itemsize == 8
        if column.codebook is not None:
            view.codebook = cython.cast(FloatPointer, self._retain_buffer(column.codebook))
            view.last_code = len(column.codebook) - 1
        return view

    def _retain_buffer(self, array: Any) -> BytePointer:
        data: Bytes = array.view("u1") if len(array) else bytes(8)
        self.buffers.append(data)
        return cython.address(data[0])

    def children(self, level: cython.int, node: Index) -> Range:
        """Returns the range of the children of `node` in the next level, and prefetches their keys and values."""
        keys: ColumnPointer = cython.address(self.levels[level + 1].keys)
        found: Range = _get_child_range(cython.address(self.levels[level].children), node, keys.size)
        if keys.blocks:
            return found
        _prefetch_value(keys, found.first)
        _prefetch_value(keys, found.first + min(16, found.size))
        _prefetch_value(cython.address(self.levels[level + 1].log_probs), found.first)
        if level + 2 < self.order:
            _prefetch_value(cython.address(self.levels[level + 1].children), found.first)
            _prefetch_value(cython.address(self.levels[level + 1].backoffs), found.first)
        return found

    def find_child(self, level: cython.int, siblings: Range, word: Id, suffix_rank: Index) -> Index:
        """Returns the rank among `siblings` of the node that ends in `word`, or -1. See `extend`."""
        keys: ColumnPointer = cython.address(self.levels[level].keys)
        key: Id = suffix_rank if self.levels[level].ranked else word
        span: Index = min(siblings.size, (suffix_rank if self.nested[level] else word) + 1)
        if span <= 0:
            return -1
        node: Index = _bisect_keys(keys, siblings.first, span, key)
        return node - siblings.first if _read(keys, node) == key else -1

    def key(self, level: cython.int, node: Index) -> Id:
        return _read(cython.address(self.levels[level].keys), node)

    def log_prob(self, level: cython.int, node: Index) -> Real:
        return _read_value(cython.address(self.levels[level].log_probs), node)

    def backoff(self, level: cython.int, node: Index) -> Real:
        return _read_value(cython.address(self.levels[level].backoffs), node)

    def is_context(self, level: cython.int, node: Index) -> Flag:
        return self.children(level, node).size > 0

    def extend_history(self, history: HistoryPointer, word: Id, nodes: IndexCursor) -> Void:
        siblings = cython.declare(Range[MAX_ORDER])
        level: cython.int
        for level in range(1, self.order):  # A separate loop, so that their cache misses overlap.
            context: Index = history.nodes[level - 1]
            siblings[level] = self.children(level - 1, context) if context >= 0 else Range(first=0, size=0)
        rank: Index = word
        for level in range(1, self.order):
            rank = self.find_child(level, siblings[level], word, rank) if siblings[level].size else -1
            nodes[level] = siblings[level].first + rank if rank >= 0 else -1

    def extend(self, level: cython.int, searches: SearchesPointer) -> Void:
        """Runs the searches. In a nested level, the rank of an n-gram's suffix is an upper bound on its own rank."""
        ranks: IdPointer = searches.ranks
        if level < self.index.order:
            self.index.extend(level, searches)
        else:
            keys: IdPointer = ranks if self.levels[level].ranked else searches.tokens
            self._bisect_all(level, searches, keys, ranks if self.nested[level] else searches.tokens)

    def _bisect_all(self, level: cython.int, searches: SearchesPointer, keys: IdPointer, limits: IdPointer) -> Void:
        """Searches each parent's children for `keys[position]`, up to rank `limits[position]`; both are (BATCH,)."""
        column: Column = self.levels[level].keys
        children: Column = self.levels[level - 1].children
        if column.width == 32 and children.width == 32:
            _search_batch(column, children, searches, keys, limits, cython.cast(Unpacked, 0))
        else:
            _search_batch(column, children, searches, keys, limits, cython.cast(Mixed, 0))

    def read_log_probs(self, levels: BytePointer, nodes: IndexPointer, count: Index, out: DoubleCursor) -> Void:
        i: Index
        for i in range(count):
            _prefetch_value(cython.address(self.levels[levels[i]].log_probs), nodes[i])
        for i in range(count):
            out[i] = _read_value(cython.address(self.levels[levels[i]].log_probs), nodes[i])

    def prefetch_values(self, level: cython.int, tagged: BitsPointer, count: Index) -> Void:
        i: Index
        for i in range(count):
            _prefetch_value(cython.address(self.levels[level].log_probs), tagged[i] >> TAG_BITS)
            if level + 1 < self.order:
                _prefetch_value(cython.address(self.levels[level].backoffs), tagged[i] >> TAG_BITS)
                _prefetch_value(cython.address(self.levels[level].children), tagged[i] >> TAG_BITS)

    def add_backoffs(self, level: cython.int, tagged: BitsPointer, count: Index, sums: DoubleCursor) -> Void:
        backoffs: Column = self.levels[level].backoffs
        i: Index
        for i in range(count):
            _prefetch_value(cython.address(backoffs), tagged[i] >> TAG_BITS)
        for i in range(count):
            sums[cython.cast(Short, tagged[i])] += _read_value(cython.address(backoffs), tagged[i] >> TAG_BITS)

    def descend_to_children(self, level: cython.int, nodes: IndexBuffer, keys: Ids) -> None:
        """Replaces each node of `level - 1` by its child with the given key, or by -1.

        nodes: (n,), input and output. keys: (n,).
        """
        searches = cython.declare(Searches)
        children = cython.declare(Index[BATCH])
        positions = cython.declare(Short[BATCH])
        parents: Bits = self.levels[level - 1].keys.size
        last: Index = 0
        i: Index
        with cython.nogil:
            while last < nodes.shape[0]:
                first: Index = last
                last = min(first + BATCH, nodes.shape[0])
                count: Index = 0
                position: Index = 0
                parent: Bits = ~nodes[first]
                key: Id = 0
                for i in range(first, last):
                    # Sorted n-grams repeat their prefixes; a duplicate reuses the previous search.
                    change: Bits = (parent ^ nodes[i]) | (key ^ keys[i])
                    parent, key = nodes[i], keys[i]
                    positions[i - first] = position = if_at_most(change, 0, position, i - first)
                    children[i - first] = -1
                    searches.parents[count] = parent << TAG_BITS | position
                    count += (change != 0) & (parent < parents)
                searches.parent_count = count
                searches.failed_count = 0
                batch_keys: IdPointer = cython.address(keys[first])
                self._bisect_all(level, cython.address(searches), batch_keys, batch_keys)
                for i in range(searches.found_count):
                    children[cython.cast(Short, searches.found[i])] = searches.found[i] >> TAG_BITS
                for i in range(first, last):
                    nodes[i] = children[positions[i - first]]

    def read_column(self, column: Any, values: NaturalBuffer) -> None:
        """Decodes `column` into the output `values` (len(column),)."""
        view: Column = self._wrap_column(column)
        i: Index
        with cython.nogil:
            for i in range(values.shape[0]):
                values[i] = _read(cython.address(view), i)
