"""Scores one sentence or one word in a single compiled call, with the interface of the `kenlm` module."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from time import monotonic
from typing import Any, NamedTuple

import cython
import numpy as np
from cython import address
from cython.cimports.cpython.bytes import PyBytes_AsString
from cython.cimports.cpython.unicode import PyUnicode_AsUTF8AndSize
from cython.cimports.libc.string import memchr, memcmp, memcpy
from cython.cimports.ngramlm.model._scoring import Match, Scorer
from cython.cimports.ngramlm.text._fields import scan
from cython.cimports.ngramlm.text._words import WordTable
from cython.cimports.ngramlm.trie._search import History
from cython.cimports.ngramlm.util.native import (
    BOS,
    EOS,
    MISSING,
    UNK,
    Bits,
    ByteBuffer,
    ByteCursor,
    BytePointer,
    Bytes,
    DoubleBuffer,
    Doubles,
    Flag,
    Id,
    IdBuffer,
    Ids,
    Index,
    IndexBuffer,
    Real,
    SizeCursor,
    Void,
)

from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import LanguageModel, TokenScores
from ngramlm.readers.block_reader import MAX_TOKEN_BYTES
from ngramlm.text.fields import WHITESPACE

_WHITESPACE = cython.declare(Bits, WHITESPACE)
_MAX_TOKEN_BYTES = cython.declare(Index, MAX_TOKEN_BYTES)


class FullScoreReturn(NamedTuple):
    """A word's `log_prob`, the `ngram_length` that it matched, and whether it is an `oov` (out of vocabulary)."""

    log_prob: float
    ngram_length: int
    oov: bool


@cython.final
@cython.cclass
class State:
    """A history, initially empty. Two states are equal if they are equivalent for the model."""

    owner: SentenceScorer
    history: History
    tokens: tuple[int, ...]  # Replaces `history` if the model is not a back-off model.

    def _get_key(self) -> tuple[int, ...]:
        """Returns the level and node of the longest n-gram that can affect a score, or else `tokens`."""
        if self.owner is None or self.owner.scorer is None:
            return self.tokens or ()
        scorer: Scorer = self.owner.scorer
        level: cython.int
        for level in range(scorer.search.order - 2, -1, -1):
            if scorer.affects_scores(level, self.history.nodes[level]):
                return level, self.history.nodes[level]
        return ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._get_key() == other._get_key()

    def __lt__(self, other: State) -> bool:
        return bool(self._get_key() < other._get_key())

    def __le__(self, other: State) -> bool:
        return bool(self._get_key() <= other._get_key())

    def __hash__(self) -> int:
        return hash(self._get_key())

    def __copy__(self) -> State:
        copy: State = State()
        copy.owner, copy.history, copy.tokens = self.owner, self.history, self.tokens
        return copy

    def __deepcopy__(self, memo: object) -> State:
        return self.__copy__()


@cython.cclass
class SentenceScorer:
    """Scores with reusable buffers. Threads can share it because its methods hold the GIL."""

    model: LanguageModel
    table: WordTable
    scorer: Scorer  # None unless it is a back-off model.
    has_bos: Flag
    has_eos: Flag
    rewrite: Any
    text: ByteBuffer
    starts: IndexBuffer
    lengths: IdBuffer
    ids: IdBuffer
    log_probs: DoubleBuffer
    ngram_lengths: ByteBuffer
    is_simple: Flag
    next_check_time: Real
    lookup_count: Index

    def _attach_model(self, model: LanguageModel, rewrite: Callable[[Any], Any] | None = None) -> None:
        self.model, self.table = model, model.vocabulary.table
        self.scorer = model.scorer if isinstance(model, BackoffModel) else None
        self.has_bos, self.has_eos = model.traits.text.bos, model.traits.text.eos
        self.rewrite = rewrite
        self._allocate_buffers(4096)

    def _allocate_buffers(self, size: int) -> None:
        # NumPy may release the GIL, so the attributes are assigned only after all buffers are allocated.
        buffers = [np.empty(size, dtype) for dtype in (np.uint8, np.int64, np.uint32, np.uint32, np.float64, np.uint8)]
        self.text, self.starts, self.lengths, self.ids, self.log_probs, self.ngram_lengths = buffers

    @cython.cfunc
    def _check_file(self) -> Void:
        """Raises an error if the model file changed. Rate-limited, as a check costs as much as scoring a sentence."""
        if self.table is None:
            raise RuntimeError("the model is not loaded")
        now: Real = monotonic()
        if now > self.next_check_time:
            self.model.storage.check_unchanged()
            self.next_check_time = now + 1e-4

    @cython.cfunc
    def _score_tokens(self, sentence: Any, bos: Flag, eos: Flag) -> Index:
        """Fills the buffers, with the first word at position 1, and returns the number of positions."""
        if self.rewrite is not None:
            sentence = self.rewrite(sentence)
        self._check_file()
        size: cython.Py_ssize_t = 0
        content: BytePointer = _get_utf8(sentence, address(size))
        while self.text.shape[0] < size + 32:
            self._allocate_buffers(2 * size + 32)
        text: ByteCursor = address(self.text[0])
        memcpy(text, content, size)
        text[size] = ord(" ")
        field_count: Index = scan(text, size + 1, _WHITESPACE, self.starts, self.lengths)
        count: Index = 0
        has_bom: Flag = memcmp(text, b"\xef\xbb\xbf", 3) == 0
        self.is_simple = size <= _MAX_TOKEN_BYTES and not memchr(text, 0, size) and not has_bom
        i: Index
        # A field of length 0 is a newline, which is dropped. A word that starts with "<" may be a special token.
        for i in range(field_count):
            self.is_simple &= self.lengths[i] != 0 and text[self.starts[i]] != ord("<")
            self.starts[count] = self.starts[i]
            self.lengths[count] = self.lengths[i]
            count += self.lengths[i] != 0
        self.table.find_spans(
            text, self.text.shape[0], address(self.starts[0]), address(self.lengths[0]), count, address(self.ids[1])
        )
        for i in range(1, count + 1):
            self.ids[i] = UNK if self.ids[i] == MISSING else self.ids[i]
        self.ids[0] = BOS if bos and self.has_bos else MISSING
        self.ids[count + 1] = EOS
        length: Index = count + 1 + (eos and self.has_eos)
        if self.scorer is None:
            ids = np.array(self.ids[:length])
            scores = self._score_with_model(ids[0 if ids[0] == BOS else 1 :].tolist())
            # Another thread may have overwritten the buffers during that call.
            for i in range(length):
                self.ids[i], self.log_probs[i], self.ngram_lengths[i] = ids[i], scores.log_probs[i], scores.lengths[i]
            return length
        self.scorer.score_range(
            address(self.ids[0]), 0, length, True, True, address(self.log_probs[0]), address(self.ngram_lengths[0])
        )
        return length

    def score(self, sentence: str | bytes, bos: Flag = True, eos: Flag = True) -> float:
        """Returns the log10 probability of a `sentence`, after `<s>` if `bos`, and with `</s>` if `eos`."""
        total: Real = 0
        i: Index
        for i in range(self._score_tokens(sentence, bos, eos)):
            total += self.log_probs[i]
        return float(total)

    def _try_score(self, sentence: Any, bos: Flag, eos: Flag) -> float | None:
        """Returns the score, or None if the text may have a newline, special token, byte order mark or error."""
        try:
            total = self.score(sentence, bos, eos)
        except UnicodeEncodeError:
            return None
        return total if self.is_simple else None

    def full_scores(
        self, sentence: str | bytes, bos: Flag = True, eos: Flag = True
    ) -> Iterator[tuple[float, int, bool]]:
        """Yields each token's log10 probability, matched n-gram length, and whether it is OOV.

        `sentence`, `bos` and `eos` are as for `score`.
        """
        length: Index = self._score_tokens(sentence, bos, eos)
        # Copy first: allocating a tuple can trigger garbage collection, whose finalizers may reuse the buffers.
        ids: Ids = self.ids[:length].copy()
        log_probs: Doubles = self.log_probs[:length].copy()
        ngram_lengths: Bytes = self.ngram_lengths[:length].copy()
        return iter([(log_probs[i], max(ngram_lengths[i], 1), ids[i] == UNK) for i in range(1, length)])

    def __contains__(self, word: str | bytes) -> bool:
        return bool(self._lookup_word(word) != UNK)

    @cython.cfunc
    def _lookup_word(self, word: Any) -> Index:
        if self.lookup_count % 32 == 0:  # Reading the clock is slow relative to one word lookup.
            self._check_file()
        self.lookup_count += 1
        if self.rewrite is not None:
            word = self.rewrite(word)
        size: cython.Py_ssize_t = 0
        content: BytePointer = _get_utf8(word, address(size))
        word_id: Id = self.table.find_word(content, size, size)
        return UNK if word_id == MISSING else word_id

    def BeginSentenceWrite(self, state: State) -> None:  # noqa: N802
        """Sets `state` to the start of a sentence."""
        self._reset_state(state, self.has_bos)

    def NullContextWrite(self, state: State) -> None:  # noqa: N802
        """Sets `state` to the empty context."""
        self._reset_state(state, False)

    @cython.cfunc
    def _reset_state(self, state: State, bos: Flag) -> Void:
        self._check_file()
        bos_id: Id = BOS
        state.owner, state.tokens = self, (BOS,) if bos else ()
        if self.scorer is not None:
            self.scorer.set_history(address(bos_id), 1, address(state.history), bos)

    def BaseScore(self, in_state: State, word: str | bytes, out_state: State) -> float:  # noqa: N802
        """Returns the log10 probability of a `word` after `in_state`. Sets `out_state` to the next state."""
        return float(self._advance_state(in_state, self._lookup_word(word), out_state).log_prob)

    def BaseFullScore(self, in_state: State, word: str | bytes, out_state: State) -> FullScoreReturn:  # noqa: N802
        """Returns the fields of `full_scores` for a `word` after `in_state`. Sets `out_state` to the next state."""
        word_id: Id = self._lookup_word(word)
        match: Match = self._advance_state(in_state, word_id, out_state)
        return FullScoreReturn(match.log_prob, max(match.length, 1), word_id == UNK)

    @cython.cfunc
    def _advance_state(self, in_state: State, word: Id, out_state: State) -> Match:
        if in_state.owner is None:
            self._reset_state(in_state := State(), False)
        elif in_state.owner is not self and in_state.owner.model.fingerprint != self.model.fingerprint:
            raise ValueError("the state belongs to another model")
        out_state.owner = self
        if self.scorer is None:
            tokens = (BOS,) if word == BOS else (*in_state.tokens, word)
            log_probs, lengths = self._score_with_model(tokens)
            limit = self.model.context_length
            out_state.tokens = tokens if limit is None else tokens[max(len(tokens) - limit, 0) :]
            return Match(log_prob=log_probs[len(log_probs) - 1], length=lengths[len(lengths) - 1])
        level: cython.int
        for level in range(self.scorer.search.order - 1):
            out_state.history.nodes[level] = in_state.history.nodes[level]
            out_state.history.words[level] = in_state.history.words[level]
        return self.scorer.score_word(word, address(out_state.history), True)

    def _score_with_model(self, tokens: Sequence[int]) -> TokenScores:
        """Scores with any kind of model. If `tokens` does not start with `<s>`, the scores have a leading position."""
        has_bos = len(tokens) > 0 and tokens[0] == BOS
        return self.model.score(np.array(tokens if has_bos else [BOS, *tokens], np.uint32), has_bos, True)


@cython.cfunc
def _get_utf8(text: Any, size: SizeCursor) -> BytePointer:
    """Returns a borrowed pointer to the UTF-8 bytes of `text`, and writes their count to `size[0]`."""
    if isinstance(text, bytes):
        size[0] = len(text)
        return cython.cast(BytePointer, PyBytes_AsString(text))
    return cython.cast(BytePointer, PyUnicode_AsUTF8AndSize(text, size))
