"""Samples sentences from a back-off model, and lists its most probable next words."""

from typing import Any

import cython
import numpy as np
from cython import address
from cython.cimports.libc.math import INFINITY, NAN, isnan
from cython.cimports.ngramlm.model.sampling._successors import Candidates, Successor, Successors
from cython.cimports.ngramlm.trie._search import MAX_ORDER
from cython.cimports.ngramlm.util.native import (
    BOS,
    EOS,
    Bits,
    DoubleBuffer,
    DoubleCursor,
    DoublePointer,
    DoubleRowBuffer,
    Flag,
    Id,
    IdBuffer,
    IdCursor,
    IdRowBuffer,
    Ids,
    Index,
    Indexes,
    IndexRows,
    Real,
    Void,
)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mix_bits(bits: Bits) -> Bits:
    """Applies the output function of SplitMix64 (Steele, Lea and Flood 2014)."""
    multiplier1: Bits = 0xBF58476D1CE4E5B9
    multiplier2: Bits = 0x94D049BB133111EB
    bits = (bits ^ (bits >> 30)) * multiplier1
    bits = (bits ^ (bits >> 27)) * multiplier2
    return bits ^ (bits >> 31)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bisect_right(sums: DoublePointer, size: Index, threshold: Real) -> Index:
    """Returns the first index at which the cumulative `sums` (size,) exceed `threshold`, or else the last index."""
    i: Index = 0
    while size > 1:
        i += (size >> 1) * (sums[i + (size >> 1) - 1] <= threshold)
        size -= size >> 1
    return i


@cython.final
@cython.cclass
class Sampler:
    """Samples and ranks with the `Successors` of a history. An instance is not thread-safe."""

    successors: Successors
    order: cython.int
    random_state: Bits
    words: IdBuffer
    sums: DoubleBuffer

    def __init__(self, successors: Successors) -> None:
        self.successors = successors
        self.order = successors.search.order
        self.words = np.empty(successors.search.levels[0].keys.size, np.uint32)
        self.sums = np.empty(self.words.shape[0])

    def sample(
        self, prompt: Ids, bos: Flag, seed: Bits, indexes: Indexes, max_words: Index, top_k: Index, top_p: Real
    ) -> Any:
        """Returns the concatenated words of one sentence per index, each ending in `</s>`.

        prompt: (length,). indexes: (sentence_count,); an index and `seed` determine a sentence's random numbers.
        """
        words = np.empty(1 << 16, np.uint32)
        buffer: IdBuffer = words
        end: Index = 0
        sentence: Index
        with cython.nogil:
            for sentence in range(indexes.shape[0]):
                self.random_state = _mix_bits(_mix_bits(seed) + indexes[sentence])
                self.successors.set_history(address(prompt[0]), prompt.shape[0], bos)
                length: Index = 0
                word: Id = BOS
                while word != EOS:
                    if length == max_words:
                        word = EOS
                    else:
                        word = self._draw_word() if top_k == 0 and top_p >= 1 else self._draw_truncated(top_k, top_p)
                    if end == buffer.shape[0]:
                        with cython.gil:
                            buffer = words = np.resize(words, 2 * end)
                    buffer[end] = word
                    end += 1
                    length += 1
                    if word != EOS:
                        self.successors.advance(word, bos)
        return words[:end]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw_uniform(self) -> Real:
        increment: Bits = 0x9E3779B97F4A7C15
        self.random_state += increment
        return cython.cast(Index, _mix_bits(self.random_state) >> 11) / 9007199254740992.0  # 2^53

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw_word(self) -> Id:
        """Draws a word by rejection sampling: an n-gram drawn by weight is accepted if no longer one has its word.

        Each word is then accepted in proportion to its weight, even if the model is not normalized.
        """
        group_sums = cython.declare(DoubleCursor[MAX_ORDER])
        level_sums = cython.declare(Real[MAX_ORDER])
        log_unit: Real = -INFINITY
        level: cython.int
        for level in range(self.order):
            group_sums[level] = self.successors.get_cumulative(level)
            level_sums[level] = self.successors.groups[level].log_scale + group_sums[level][0]
            log_unit = max(log_unit, level_sums[level])
        total: Real = 0
        for level in range(self.order):
            total += self.successors.compute_weight(level_sums[level] - log_unit) * group_sums[level][1]
            level_sums[level] = total
        # After 200 rejections, or if the total weight is 0 or not finite, fall back to ranking the words.
        for _ in range(200 if 0 < total < INFINITY else 0):
            level = _bisect_right(level_sums, self.order, self._draw_uniform() * total)
            sums: DoubleCursor = group_sums[level]
            if sums[1] > 0:
                size: Index = self.successors.groups[level].size
                rank: Index = _bisect_right(sums + 2, size, self._draw_uniform() * sums[1])
                successor: Successor = self.successors.get_successor(level, rank)
                if self.successors.is_selectable(successor):
                    return successor.word
        return self._draw_truncated(0, 1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _draw_truncated(self, top_k: Index, top_p: Real) -> Id:
        """Draws from the smallest set that has `top_p` of the weight of the `top_k` best words (of all words if 0)."""
        self.successors.start_ranking(Candidates(order=cython.NULL, ranks=cython.NULL, low=0, high=0))
        successor: Successor = self.successors.pop_best()
        log_unit: Real = successor.log_prob
        nucleus_weight: Real = top_p * self.successors.compute_total(log_unit) if top_k == 0 and top_p < 1 else NAN
        max_count: Index = min(top_k, self.words.shape[0]) if top_k else self.words.shape[0]
        total: Real = 0
        count: Index = 0
        # The nucleus weighs less than `nucleus_weight` plus any of its words. So the threshold is drawn first, and
        # redrawn once it is known to lie outside, which avoids enumerating the words beyond it.
        threshold: Real = self._draw_uniform() * (nucleus_weight + 1)
        while successor.log_prob > -INFINITY:
            weight: Real = self.successors.compute_weight(successor.log_prob - log_unit)
            total += weight
            self.words[count] = successor.word
            self.sums[count] = total
            count += 1
            if threshold >= nucleus_weight + weight:
                threshold = self._draw_uniform() * (nucleus_weight + weight)
            if threshold < total:
                return self.words[_bisect_right(address(self.sums[0]), count, threshold)]
            if count == max_count or total >= nucleus_weight:
                break
            successor = self.successors.pop_best()
        if count == 0:
            return EOS
        if isnan(nucleus_weight):
            while count > 1 and self.sums[count - 2] >= top_p * total:
                count -= 1
        return self.words[_bisect_right(address(self.sums[0]), count, self._draw_uniform() * self.sums[count - 1])]

    def compute_totals(self, tokens: Ids, bos: Flag, totals: DoubleBuffer) -> None:
        """Sums the probabilities of the allowed words after each token. tokens: (count,). totals: (count,), output."""
        i: Index
        with cython.nogil:
            self.successors.set_history(cython.NULL, 0, bos)
            for i in range(tokens.shape[0]):
                self.successors.advance(tokens[i], bos)
                totals[i] = self.successors.compute_total(0)

    def find_top(self, ids: Ids, bos: Flag, bounds: IndexRows, word_order: Ids, ranks: Ids, best: Any) -> None:
        """Finds the most probable words after each history.

        ids: (token_count,). bounds: (row_count, 4), a history's range in `ids` and its candidates' in `word_order`.
        word_order, ranks: (vocabulary_size,), a permutation and its inverse; both empty if every word is a candidate.
        best: a `TopWords.create_empty(row_count, top_k)`, output.
        """
        words: IdRowBuffer = best.words
        log_probs: DoubleRowBuffer = best.log_probs
        top_k: Index = words.shape[1]
        candidates: Candidates = Candidates(order=cython.NULL, ranks=cython.NULL, low=0, high=0)
        if word_order.shape[0]:
            candidates.order, candidates.ranks = address(word_order[0]), address(ranks[0])
        row: Index
        i: Index
        with cython.nogil:
            for row in range(bounds.shape[0]):
                self.successors.set_history(address(ids[bounds[row, 0]]), bounds[row, 1] - bounds[row, 0], bos)
                candidates.low, candidates.high = bounds[row, 2], bounds[row, 3]
                # Scoring a few candidates directly is faster than searching a frequent context's successors.
                if word_order.shape[0] and candidates.high - candidates.low < 100:
                    for i in range(candidates.low, candidates.high):
                        self._insert_word(word_order[i], address(words[row, 0]), address(log_probs[row, 0]), top_k)
                    continue
                self.successors.start_ranking(candidates)
                for i in range(top_k):
                    successor: Successor = self.successors.pop_best()
                    if successor.log_prob == -INFINITY:
                        break
                    words[row, i], log_probs[row, i] = successor.word, successor.log_prob

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _insert_word(self, word: Id, words: IdCursor, log_probs: DoubleCursor, size: Index) -> Void:
        """Inserts `word` into a sorted top-k list. words, log_probs: (size,), input and output."""
        if not self.successors.is_allowed(word):
            return
        log_prob: Real = self.successors.score_word(word, self.order)
        i: Index = size
        while i and (log_prob > log_probs[i - 1] or (log_prob == log_probs[i - 1] and word < words[i - 1])):
            if i < size:
                words[i], log_probs[i] = words[i - 1], log_probs[i - 1]
            i -= 1
        if i < size:
            words[i], log_probs[i] = word, log_prob
