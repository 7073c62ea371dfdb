"""Implements the back-off rule on top of any layout's `Search`."""

import cython
from cython import address
from cython.cimports.libc.string import memset
from cython.cimports.ngramlm.model._scoring import NOT_PREDICTED, Match, Tile, TilePointer
from cython.cimports.ngramlm.trie._search import (
    BATCH,
    MAX_ORDER,
    TAG_BITS,
    TILE,
    History,
    HistoryPointer,
    Search,
    Searches,
    SearchesPointer,
)
from cython.cimports.ngramlm.util.native import (
    BOS,
    EOS,
    Bits,
    Byte,
    ByteBuffer,
    ByteCursor,
    DoubleBuffer,
    DoubleCursor,
    Flag,
    Id,
    IdPointer,
    Ids,
    Index,
    IndexCursor,
    Indexes,
    IndexRowBuffer,
    IndexRows,
    Real,
    Short,
    Void,
)


@cython.final
@cython.cclass
class Scorer:
    def __init__(self, search: Search) -> None:
        self.search = search

    def score(
        self, tokens: Ids, start: Index, stop: Index, bos: Flag, eos: Flag, log_probs: DoubleBuffer, lengths: ByteBuffer
    ) -> None:
        """Scores `tokens[start:stop]`, with the earlier tokens as their context.

        tokens: (token_count,). log_probs, lengths: (token_count,), outputs, written from `start` to `stop`.
        """
        with cython.nogil:
            self.score_range(address(tokens[0]), start, stop, bos, eos, address(log_probs[0]), address(lengths[0]))

    def advance(
        self, states: IndexRows, words: Ids, limits: Indexes, log_probs: DoubleBuffer, next_states: IndexRowBuffer
    ) -> None:
        """Scores one word after each state, and computes the next state.

        A state is a `History` as a row: a node for each level below the top and then, if the search needs them, each
        node's first word. Entries that cannot affect a score are -1. A node >= its level's limit is treated as -1.

        states: (count, width). words: (count,). limits: (order,).
        log_probs: (count,), output. next_states: (count, width), output.
        """
        start: Index = 0
        with cython.nogil:
            while start < words.shape[0]:
                stop: Index = min(start + TILE, words.shape[0])
                self._advance_tile(
                    states[start:stop], words[start:stop], limits, log_probs[start:stop], next_states[start:stop]
                )
                start = stop

    def _advance_tile(
        self, states: IndexRows, words: Ids, limits: Indexes, log_probs: DoubleBuffer, next_states: IndexRowBuffer
    ) -> Void:
        """Implements `advance`, with the same arrays, for 1 to TILE words."""
        searches = cython.declare(Searches)
        tile = cython.declare(Tile)
        first_words = cython.declare(Id[BATCH])
        searches.tokens, searches.firsts = address(words[0]), first_words
        count: Index = words.shape[0]
        top_level: Index = self.search.order - 1
        has_words: Flag = states.shape[1] == 2 * top_level
        last_word: Id = self.search.words - 1
        i: Index
        level: cython.int
        memset(address(next_states[0, 0]), 255, count * states.shape[1] * 8)
        memset(address(tile), 0, cython.sizeof(Tile))
        for i in range(count):
            tile.best_node[i] = searches.ranks[i] = words[i]
        for level in range(1, top_level + 1):
            min_level: Byte = level - 1 if self.search.nested[level] else 0
            query_count: Index = 0
            miss_count: Index = 0
            for i in range(count):
                next_states[i, level - 1] = tile.best_node[i] | -(tile.best_level[i] != level - 1)
                context: Bits = states[i, level - 1]
                if has_words:
                    first_words[i] = min(cython.cast(Id, states[i, top_level + level - 1]), last_word)
                is_listed: Index = context < cython.cast(Bits, limits[level - 1])
                searches.parents[query_count] = searches.failed[miss_count] = context << TAG_BITS | i
                query_count += is_listed & (tile.best_level[i] >= min_level)
                miss_count += is_listed & (tile.best_level[i] < min_level)
            searches.parent_count, searches.failed_count = query_count, miss_count
            self._search_level(level, address(searches), address(tile))
            if level < top_level:
                self.search.prefetch_values(level, searches.found, searches.found_count)
        self.search.read_log_probs(tile.best_level, tile.best_node, count, address(log_probs[0]))
        for i in range(count):
            log_probs[i] += tile.backoff_sum[i]
            nodes: IndexCursor = address(next_states[i, 0])
            length: Index = min(tile.best_level[i] + 1, top_level)
            while length and not self.affects_scores(length - 1, nodes[length - 1]):
                length -= 1
                nodes[length] = -1
            for level in range(top_level if has_words else 0):
                first_word: Index = states[i, top_level + level - 1] if level else words[i]
                nodes[top_level + level] = first_word | -(level >= length)

    def affects_scores(self, level: cython.int, node: Index) -> Flag:
        """Returns whether a history that ends with this n-gram can score a word differently from its suffix."""
        return node >= 0 and (self.search.backoff(level, node) != 0 or self.search.is_context(level, node))

    def _search_level(self, level: cython.int, searches: SearchesPointer, tile: TilePointer) -> Void:
        """Searches one level, and updates `tile`: a hit becomes the best match, and a miss adds the back-off."""
        self.search.extend(level, searches)
        i: Index
        for i in range(searches.found_count):
            position: Short = searches.found[i]
            tile.best_level[position] = level
            tile.best_node[position] = searches.found[i] >> TAG_BITS
            tile.backoff_sum[position] = 0
        self.search.add_backoffs(level - 1, searches.failed, searches.failed_count, tile.backoff_sum)

    def score_range(
        self, ids: IdPointer, start: Index, stop: Index, bos: Flag, eos: Flag, scores: DoubleCursor, lengths: ByteCursor
    ) -> Void:
        """Implements `score` on pointers. ids: (token_count,). scores, lengths: (token_count,), outputs."""
        history = cython.declare(History)
        self.set_history(ids, start, address(history), bos)
        while start < stop:
            count: Index = min(TILE, stop - start)
            self.score_tile(ids + start, count, history.nodes, bos, eos, scores + start, lengths + start)
            start += count

    def set_history(self, tokens: IdPointer, length: Index, history: HistoryPointer, bos: Flag) -> Void:
        """Sets `history` (output) from the last order - 1 of `tokens` (length,)."""
        i: Index
        for i in range(self.search.order):
            history.nodes[i] = -1
        for i in range(max(0, length - self.search.order + 1), length):
            self.score_word(tokens[i], history, bos)

    def score_word(self, word: Id, history: HistoryPointer, bos: Flag) -> Match:
        """Scores one word and updates `history` in place, at half the cost of `score_tile` on a single token."""
        nodes = cython.declare(Index[MAX_ORDER])
        top_level: cython.int = self.search.order - 1
        level: cython.int
        if word >= self.search.words or word == BOS:
            for level in range(top_level):
                history.nodes[level] = -1
            history.nodes[0] = BOS if word == BOS and bos else -1
            history.words[0] = BOS
            return Match(log_prob=0, length=0)
        nodes[0] = word
        self.search.extend_history(history, word, nodes)
        best_level: cython.int = top_level
        while nodes[best_level] < 0:
            best_level -= 1
        log_prob: Real = self.search.log_prob(best_level, nodes[best_level])
        for level in range(top_level):
            if level >= best_level and history.nodes[level] >= 0:
                log_prob += self.search.backoff(level, history.nodes[level])
            history.nodes[level] = nodes[level]
            word, history.words[level] = history.words[level], word
        return Match(log_prob=log_prob, length=best_level + 1)

    def score_tile(
        self,
        tokens: IdPointer,
        count: Index,
        state: IndexCursor,
        bos: Flag,
        eos: Flag,
        log_probs: DoubleCursor,
        lengths: ByteCursor,
    ) -> Void:
        """Scores 1 to TILE tokens, one level at a time, and advances the history nodes in `state` past them.

        `<s>`, an id outside the vocabulary, and `</s>` unless `eos`, are not predicted: they get log probability 0 and
        length 0, and clear the history. Only `<s>`, if `bos`, then starts a new one. Appends are branchless: an item is
        always written, and the count is incremented conditionally.

        tokens: (count,). state: (order - 1,), input and output. log_probs, lengths: (count,), outputs.
        """
        searches = cython.declare(Searches)
        tile = cython.declare(Tile)

        searches.tokens = tokens
        is_context = cython.declare(Byte[BATCH])
        vocabulary_size: Id = self.search.words
        hit_count: Index = 0
        i: Index
        for i in range(count):
            word: Id = tokens[i]
            is_predicted: Flag = (word < vocabulary_size) & (word != BOS) & ((word != EOS) | eos)
            tile.best_level[i] = NOT_PREDICTED & (is_predicted - 1)
            tile.best_node[i] = searches.ranks[i] = word & -is_predicted
            tile.backoff_sum[i] = 0
            is_context[i] = is_predicted | ((word == BOS) & bos)
        for i in range(count):
            searches.found[hit_count] = cython.cast(Bits, tokens[i]) << TAG_BITS | i
            hit_count += is_context[i]
        tile.best_level[count] = NOT_PREDICTED
        last: Index = count - 1
        should_prefetch: Flag = count < 100  # A short tile leaves memory bandwidth for speculative prefetches.
        if should_prefetch:
            self.search.prefetch_ngrams(tokens, count)
            self.search.prefetch_values(0, searches.found, hit_count)

        level: cython.int
        for level in range(1, self.search.order):
            # In a nested level, an n-gram can exist only if its suffix was found.
            min_level: Byte = level - 1 if self.search.nested[level] else 0

            # Each n-gram found is the context of the next token; `state` is the context of the first token.
            # Adding 1 below moves a hit's tag to the next token. Here it cancels the -1, which leaves tag 0.
            searches.found[hit_count] = (cython.cast(Bits, state[level - 1]) << TAG_BITS) - 1
            hit_count += state[level - 1] >= 0
            state[level - 1] = tile.best_node[last] if tile.best_level[last] == level - 1 else -1
            query_count: Index = 0
            miss_count: Index = 0
            for i in range(hit_count):
                context: Bits = searches.found[i] + 1
                matched_level: Byte = tile.best_level[cython.cast(Short, context)]
                searches.parents[query_count] = searches.failed[miss_count] = context
                # Branch-free matched_level >= min_level: a negative difference wraps to above MAX_ORDER.
                query_count += cython.cast(Byte, matched_level - min_level) < MAX_ORDER
                miss_count += matched_level < min_level
            searches.parent_count, searches.failed_count = query_count, miss_count
            # The words of a found context are in `tokens`, possibly before the start of this tile.
            searches.firsts = tokens - level
            self._search_level(level, address(searches), address(tile))
            hit_count = searches.found_count
            if should_prefetch:
                self.search.prefetch_values(level, searches.found, hit_count)

        if tokens[last] == BOS and bos:
            state[0] = BOS

        for i in range(count):
            lengths[i] = tile.best_level[i] + 1
            tile.best_level[i] *= tile.best_level[i] != NOT_PREDICTED
        self.search.read_log_probs(tile.best_level, tile.best_node, count, log_probs)
        for i in range(count):
            log_probs[i] = log_probs[i] + tile.backoff_sum[i] if lengths[i] else 0
