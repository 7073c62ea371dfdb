"""Enumerates the words that can follow a history, without a pass over the vocabulary."""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython import address
from cython.cimports.libc.math import INFINITY, NAN, exp, log
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.model._scoring import Scorer
from cython.cimports.ngramlm.model.sampling._successors import (
    CUMULATIVE,
    SCRATCH_PER_KIND,
    SCRATCH_PER_LEVEL,
    SMALL_GROUP,
    SORTED,
    TOTAL,
    BitsCursor,
    Candidates,
    Successor,
)
from cython.cimports.ngramlm.trie._lookup import Level, Range
from cython.cimports.ngramlm.util.native import (
    BOS,
    UNK,
    AnyPointer,
    Bits,
    BitsPointer,
    DoubleCursor,
    Flag,
    FlagCursor,
    FloatCursor,
    FloatPointer,
    FloatRowBuffer,
    Floats,
    Id,
    IdPointer,
    Index,
    Indexes,
    IndexRows,
    Real,
    Void,
)

_Callback = Callable[[], None] | None


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_keys(left: AnyPointer, right: AnyPointer) -> cython.int:
    left_key: Bits = cython.cast(BitsPointer, left)[0]
    right_key: Bits = cython.cast(BitsPointer, right)[0]
    sign: cython.int = (left_key > right_key) - (left_key < right_key)
    return sign


@cython.final
@cython.cclass
class Successors:
    """A history's group of listed successors at each level. A word's score comes from its longest n-gram.

    A word's *weight* is its probability to the power 1 / temperature. The tables of large groups are cached, since
    those are the frequent contexts. An instance is not thread-safe.

    A memory-limited job passes a `callback`, which runs before each word. The cache is then smaller.
    """

    def __init__(
        self, scorer: Scorer, temperature: float, allow_unk: bool, use_cache: bool = True, callback: _Callback = None
    ) -> None:
        self.history: Any
        self.groups: Any
        self.sorted_ranks: Any
        self.sorted_ends: Any
        self.heads: Any
        self.callback: Any
        self.scorer, self.search = scorer, scorer.search
        self.exponent_scale = log(10) / temperature
        self.allow_unk = allow_unk
        self.callback, self.has_callback = callback, callback is not None
        sizes = [self.search.levels[level].keys.size for level in range(self.search.order)]
        # The cache is a hash table of arena offsets. Both are cleared when one more step might not fit.
        self.max_step_size = 2 * len(sizes) * (sizes[0] + 4) if use_cache else 0
        # The most frequent contexts are each followed by much of the vocabulary, and must all fit together.
        capacity = min(3 * sum(sizes), max(1 << 18 if callback else 1 << 24, 32 * sizes[0])) if use_cache else 0
        self.arena = np.empty(1024 + len(sizes) * SCRATCH_PER_LEVEL + self.max_step_size + capacity)
        self.cache_keys = np.zeros(1 << (capacity // 32 + 8 * len(sizes)).bit_length(), np.uint64)
        self.cache_offsets = np.empty(self.cache_keys.shape[0], np.int64)
        self.cache_size = 0
        self.arena_used = SCRATCH_PER_LEVEL * len(sizes)

    def set_history(self, tokens: IdPointer, length: Index, bos: Flag) -> Void:
        """Sets the history to `tokens` (length,)."""
        self.scorer.set_history(tokens, length, address(self.history), bos)
        self._find_groups()

    def advance(self, word: Id, bos: Flag) -> Void:
        if self.has_callback:
            with cython.gil:
                self.callback()
        self.scorer.score_word(word, address(self.history), bos)
        self._find_groups()

    def _find_groups(self) -> Void:
        is_cache_full: Flag = 2 * (self.cache_size + 3 * self.search.order) > self.cache_keys.shape[0]
        if is_cache_full or self.arena_used + self.max_step_size > self.arena.shape[0]:
            self.cache_keys[:] = 0
            self.cache_size = 0
            self.arena_used = SCRATCH_PER_LEVEL * self.search.order
        vocabulary_size: Index = self.search.levels[0].keys.size
        log_scale: Real = 0
        level: cython.int
        for level in range(self.search.order - 1, -1, -1):
            context: Index = self.history.nodes[level - 1] if level else 0
            children: Range = Range(first=0, size=vocabulary_size if level == 0 else 0)
            self.groups[level].log_scale = log_scale
            if level and context >= 0:
                children = self.search.children(level - 1, context)
                log_scale += self.search.backoff(level - 1, context)
            self.groups[level].context = context
            self.groups[level].first = children.first
            self.groups[level].size = min(children.size, vocabulary_size)

    def is_allowed(self, word: Id) -> Flag:
        return word > BOS or (word == UNK and self.allow_unk)

    def compute_weight(self, log_prob: Real) -> Real:
        return exp(self.exponent_scale * log_prob) if log_prob > -INFINITY else 0

    def get_successor(self, level: cython.int, rank: Index) -> Successor:
        """Returns the n-gram at index `rank` of a level's group."""
        log_prob: Real = self.groups[level].log_scale + self.search.log_prob(level, self.groups[level].first + rank)
        return Successor(word=self._get_word(level, rank), level=level, rank=rank, log_prob=log_prob)

    def _get_word(self, level: cython.int, rank: Index) -> Id:
        """Returns the last word of the n-gram at index `rank` of a group. In a corrupt model, it may be `<s>`."""
        key: Index = self.search.key(level, self.groups[level].first + rank)
        while level and self.search.levels[level].ranked and key < self.groups[level - 1].size:
            level -= 1
            key = self.search.key(level, self.groups[level].first + key)
        word: Id = key if key < self.groups[0].size else BOS
        return word

    def _find_longest(self, successor: Successor, stop_level: cython.int) -> Successor:
        """Returns the longest n-gram below `stop_level` that has the same last word as `successor`."""
        level: cython.int
        for level in range(successor.level + 1, stop_level):
            siblings: Range = Range(first=self.groups[level].first, size=self.groups[level].size)
            suffix_rank: Index = successor.rank if successor.level == level - 1 else -1
            rank: Index = self.search.find_child(level, siblings, successor.word, suffix_rank)
            if rank >= 0:
                successor.level = level
                successor.rank = rank
                successor.log_prob = self.groups[level].log_scale + self.search.log_prob(level, siblings.first + rank)
        return successor

    def is_selectable(self, successor: Successor) -> Flag:
        """Returns whether the n-gram's word is allowed, and no longer n-gram overrides its probability."""
        order: cython.int = self.search.order
        return self.is_allowed(successor.word) and self._find_longest(successor, order).level == successor.level

    def score_word(self, word: Id, stop_level: cython.int) -> Real:
        """Returns the log probability of `word` according to the levels below `stop_level`."""
        return self._find_longest(self.get_successor(0, word), stop_level).log_prob

    def _get_table(self, kind: cython.int, level: cython.int, size: Index, is_new: FlagCursor) -> DoubleCursor:
        """Returns a group's table of shape (size,). Sets `is_new[0]` if the caller must fill it."""
        is_new[0] = True
        if self.groups[level].size <= SMALL_GROUP:
            return address(self.arena[SCRATCH_PER_LEVEL * level + SCRATCH_PER_KIND * kind])
        hash_multiplier: Bits = 0x9E3779B97F4A7C15
        key: Bits = (self.groups[level].context + 1) << 7 | level << 2 | kind
        bucket: Index = (key * hash_multiplier >> 32) & (self.cache_keys.shape[0] - 1)
        while self.cache_keys[bucket] != key and self.cache_keys[bucket]:
            bucket = (bucket + 1) & (self.cache_keys.shape[0] - 1)
        is_new[0] = self.cache_keys[bucket] == 0
        if is_new[0]:
            self.cache_keys[bucket] = key
            self.cache_offsets[bucket] = self.arena_used
            self.cache_size += 1
            self.arena_used += size
        return address(self.arena[self.cache_offsets[bucket]])

    def get_cumulative(self, level: cython.int) -> DoubleCursor:
        """Returns (size + 2,): a group's maximum log probability, then its relative total and cumulative weights."""
        size: Index = self.groups[level].size
        is_new: Flag = False
        sums: DoubleCursor = self._get_table(CUMULATIVE, level, size + 2, address(is_new))
        rank: Index
        if is_new:
            sums[0] = -INFINITY
            sums[1] = 0
            for rank in range(size):
                sums[2 + rank] = self.search.log_prob(level, self.groups[level].first + rank)
                sums[0] = max(sums[0], sums[2 + rank])
            for rank in range(size):
                sums[1] += self.compute_weight(sums[2 + rank] - sums[0])
                sums[2 + rank] = sums[1]
        return sums

    def compute_total(self, log_unit: Real) -> Real:
        """Returns the total weight of the allowed words relative to `log_unit`, or NaN if rounding error dominates.

        Each group adds its weight, and subtracts the weight that its words have in the lower-order groups.
        """
        added: Real = 0
        removed: Real = 0
        is_new: Flag = False
        level: cython.int
        rank: Index
        for level in range(self.search.order):
            log_scale: Real = self.groups[level].log_scale
            if self.groups[level].size == 0 or log_scale == -INFINITY:
                continue
            sums: DoubleCursor = self.get_cumulative(level)
            scale: Real = self.compute_weight(log_scale + sums[0] - log_unit)
            added += scale * sums[1]
            overridden: DoubleCursor = self._get_table(TOTAL, level, 1, address(is_new))
            if is_new:
                overridden[0] = 0
                for rank in range(self.groups[level].size if level else 0):
                    word: Id = self._get_word(level, rank)
                    overridden[0] += self.compute_weight(self.score_word(word, level) - log_scale - sums[0])
            removed += scale * overridden[0]
        for rank in range(BOS + 1):
            if not self.is_allowed(rank):
                removed += self.compute_weight(self.score_word(rank, self.search.order) - log_unit)
        return added - removed if added - removed > 1e-6 * added else NAN

    def start_ranking(self, candidates: Candidates) -> Void:
        """Prepares `pop_best` by sorting each group by descending probability and then by rank.

        Of the unigrams, only the candidates are sorted. Histories with the same candidates share the result.
        """
        is_new: Flag = False
        bits: Id = 0
        level: cython.int
        i: Index
        self.candidates = candidates
        for level in range(self.search.order):
            is_filtered: Flag = level == 0 and candidates.order != cython.NULL
            size: Index = candidates.high - candidates.low if is_filtered else self.groups[level].size
            if is_filtered:  # The empty context has no node, so its cache key encodes the range instead.
                self.groups[0].context = 1 + candidates.low * self.groups[0].size + size
            keys: BitsCursor = cython.cast(BitsCursor, self._get_table(SORTED, level, size, address(is_new)))
            self.groups[0].context = 0
            if is_new:
                for i in range(size):
                    rank: Index = candidates.order[candidates.low + i] if is_filtered else i
                    # Non-negative floats sort like their bit patterns. The shifts clear the sign of -0.0.
                    surprisal: cython.float = max(-self.search.log_prob(level, self.groups[level].first + rank), 0.0)
                    memcpy(address(bits), address(surprisal), 4)
                    keys[i] = cython.cast(Bits, bits << 1 >> 1) << 32 | rank
                qsort(keys, size, 8, _compare_keys)
            self.sorted_ranks[level] = keys
            self.sorted_ends[level] = keys + size
            self._advance_head(level)

    def _advance_head(self, level: cython.int) -> Void:
        """Sets `heads[level]` to the level's next candidate."""
        while self.sorted_ranks[level] < self.sorted_ends[level]:
            rank: Id = self.sorted_ranks[level][0]
            self.sorted_ranks[level] += 1
            if self.candidates.order == cython.NULL or (
                self.candidates.low <= self.candidates.ranks[self._get_word(level, rank)] < self.candidates.high
            ):
                self.heads[level] = self.get_successor(level, rank)
                return
        self.heads[level].log_prob = -INFINITY

    def pop_best(self) -> Successor:
        """Returns the next allowed word by descending probability, then by id; `log_prob` is -inf if none is left."""
        level: cython.int
        while True:
            best: Successor = Successor(word=0, level=0, rank=0, log_prob=-INFINITY)
            for level in range(self.search.order):
                head: Successor = self.heads[level]
                if head.log_prob > best.log_prob or (head.log_prob == best.log_prob and head.word < best.word):
                    best = head
            if best.log_prob == -INFINITY:
                return best
            self._advance_head(best.level)
            if self.is_selectable(best):
                return best

    def fill_log_probs(self, states: IndexRows, limits: Indexes, unigrams: Floats, rows: FloatRowBuffer) -> None:
        """Computes every word's log probability after each state, given in the format of `Scorer.advance`.

        states: (count, width). limits: (order,). unigrams: (vocabulary_size,). rows: (count, vocabulary_size), output.
        """
        i: Index
        level: cython.int
        word: Index
        with cython.nogil:
            for i in range(states.shape[0]):
                for level in range(self.search.order - 1):
                    self.history.nodes[level] = states[i, level] if states[i, level] < limits[level] else -1
                self._find_groups()
                row: FloatCursor = address(rows[i, 0])
                shift: cython.float = self.groups[0].log_scale
                for word in range(unigrams.shape[0]):
                    row[word] = unigrams[word] + shift
                for level in range(1, self.search.order):
                    self._write_group(level, row)
                row[BOS] = -INFINITY

    def _write_group(self, level: cython.int, row: FloatCursor) -> Void:
        """Writes a group's log probabilities to `row` (vocabulary_size,). Unpacked columns take a faster path."""
        columns: Level = self.search.levels[level]
        size: Index = self.groups[level].size
        rank: Index
        if columns.ranked or columns.keys.width != 32 or columns.log_probs.codebook:
            for rank in range(size):
                successor: Successor = self.get_successor(level, rank)
                row[successor.word] = successor.log_prob
            return
        words: IdPointer = cython.cast(IdPointer, columns.keys.data) + self.groups[level].first
        log_probs: FloatPointer = cython.cast(FloatPointer, columns.log_probs.data) + self.groups[level].first
        shift: cython.float = self.groups[level].log_scale
        last_word: Id = self.groups[0].size - 1
        for rank in range(size):
            row[min(words[rank], last_word)] = log_probs[rank] + shift
