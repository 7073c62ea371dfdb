"""Groups the word spans of a block into sentences, each enclosed in `<s>` and `</s>`."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.string import memcmp
from cython.cimports.ngramlm.util.native import (
    BOS,
    EOS,
    MISSING,
    UNK,
    BytePointer,
    Bytes,
    Flag,
    Id,
    IdBuffer,
    Ids,
    Index,
    IndexBuffer,
    Indexes,
    Void,
)


@cython.final
@cython.cclass
class SentenceParser:
    """Converts spans to tokens. A word keeps its span; a marker has length 0 and its id as the start.

    A record is the text up to an LF. A line is invalid if it has a misplaced marker: one that neither opens, closes nor
    separates sentences.

    text: (n_bytes,).
    starts, lengths: (n_spans,).
    """

    text: Bytes
    span_starts: Indexes
    span_lengths: Ids
    token_starts: IndexBuffer
    token_lengths: IdBuffer
    sentence_offsets: IndexBuffer
    record_offsets: IndexBuffer
    record_id_spans: IndexBuffer
    arrays: tuple[Any, ...]
    has_bos_alias: Flag
    has_eos_alias: Flag
    token_count: Index
    sentence_count: Index
    record_count: Index
    invalid_line_count = cython.declare(Index, visibility="readonly")
    first_misplaced_span = cython.declare(Index, visibility="readonly")

    def __init__(self, text: Bytes, starts: Indexes, lengths: Ids, line_count: Index, listed_aliases: Any) -> None:
        self.has_bos_alias = "<BOS>" not in listed_aliases
        self.has_eos_alias = "<EOS>" not in listed_aliases
        self.text = text
        self.span_starts = starts
        self.span_lengths = lengths
        # `</s> <s>` is two spans and two tokens, so a line has at most one more token than spans.
        span_count = starts.shape[0]
        self.arrays = (
            np.empty(span_count + line_count + 1, np.int64),
            np.empty(span_count + line_count + 1, np.uint32),
            np.empty(span_count // 3 + line_count + 1, np.int64),
            np.empty(line_count + 1, np.int64),
            np.empty(line_count, np.int64),
        )
        self.token_starts, self.token_lengths, self.sentence_offsets = self.arrays[:3]
        self.record_offsets, self.record_id_spans = self.arrays[3:]
        self.sentence_offsets[0] = self.record_offsets[0] = 0
        self.first_misplaced_span = -1

    def parse(self, has_ids: Flag, keep_blank: Flag, drop_invalid: Flag) -> tuple[Any, ...]:
        """Parses all lines, and returns five arrays.

        They are the token starts and lengths (n_tokens,), the sentence offsets (n_sentences + 1,), the record offsets
        (n_records + 1,), and the index of each record's id span (n_records,).
        """
        span: Index = 0
        id_span: Index = -1
        with cython.nogil:
            while span < self.span_starts.shape[0]:
                if has_ids and self.span_lengths[span]:
                    id_span = span if id_span < 0 else id_span
                    span += 1
                span = self._parse_line(span, drop_invalid)
                if self.text[self.span_starts[span]] == 10 or span + 1 == self.span_starts.shape[0]:
                    if keep_blank and self.sentence_count == self.record_offsets[self.record_count]:
                        self._append_token(BOS, 0)
                        self._close_sentence(True)
                    self.record_id_spans[self.record_count] = span if id_span < 0 else id_span
                    self.record_count += 1
                    self.record_offsets[self.record_count] = self.sentence_count
                    id_span = -1
                span += 1
        sizes = (self.token_count, self.token_count, self.sentence_count + 1, self.record_count + 1, self.record_count)
        return tuple([array[:size] for array, size in zip(self.arrays, sizes, strict=True)])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _parse_line(self, first_span: Index, drop_invalid: Flag) -> Index:
        """Appends the sentences of one line, and returns the index of its line-end span."""
        first_sentence: Index = self.sentence_count
        is_invalid: Flag = False
        span: Index = first_span
        self._append_token(BOS, 0)
        while True:
            position: Index = self.token_count
            while self.span_lengths[span] and self._get_marker_id(span) == UNK:
                self.token_starts[position] = self.span_starts[span]
                self.token_lengths[position] = self.span_lengths[span]
                position += 1
                span += 1
            self.token_count = position
            if self.span_lengths[span] == 0:
                break
            marker: Index = self._get_marker_id(span)
            is_last: Flag = self.span_lengths[span + 1] == 0
            if marker == EOS and not is_last and self._get_marker_id(span + 1) == BOS:
                self._close_sentence(False)
                self._append_token(BOS, 0)
                span += 1
            elif not (span == first_span if marker == BOS else is_last):
                is_invalid = True
                self.first_misplaced_span = span if self.first_misplaced_span < 0 else self.first_misplaced_span
                self._append_token(self.span_starts[span], self.span_lengths[span])
            span += 1
        self._close_sentence(False)
        self.invalid_line_count += is_invalid
        if is_invalid and drop_invalid:
            self.sentence_count = first_sentence
            self.token_count = self.sentence_offsets[first_sentence]
        return span

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _get_marker_id(self, span: Index) -> Index:
        """Returns BOS or EOS if the span is that marker or its alias (`<BOS>`, `<EOS>`), and UNK otherwise."""
        word: BytePointer = cython.address(self.text[self.span_starts[span]])
        if word[0] != 60:  # "<"
            return UNK
        length: Index = self.span_lengths[span]
        if length == 5:
            if self.has_bos_alias and memcmp(word, b"<BOS>", 5) == 0:
                return BOS
            return EOS if self.has_eos_alias and memcmp(word, b"<EOS>", 5) == 0 else UNK
        if length == 3 and memcmp(word, b"<s>", 3) == 0:
            return BOS
        return EOS if length == 4 and memcmp(word, b"</s>", 4) == 0 else UNK

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _append_token(self, start: Index, length: Index) -> Void:
        self.token_starts[self.token_count] = start
        self.token_lengths[self.token_count] = length
        self.token_count += 1

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _close_sentence(self, keep_empty: Flag) -> Void:
        if self.token_count == self.sentence_offsets[self.sentence_count] + 1 and not keep_empty:
            self.token_count -= 1
            return
        self._append_token(EOS, 0)
        self.sentence_count += 1
        self.sentence_offsets[self.sentence_count] = self.token_count


def replace_missing_with_unk(ids: IdBuffer, oov_positions: IndexBuffer) -> int:
    """Replaces MISSING with UNK, and returns the number of replacements.

    ids: (n_tokens,), input and output.
    oov_positions: (n_tokens,), output. Its first entries are the replaced positions.
    """
    count: Index = 0
    i: Index
    with cython.nogil:
        for i in range(ids.shape[0]):
            oov_positions[count] = i
            count += ids[i] == MISSING
        for i in range(count):
            ids[oov_positions[i]] = UNK
    return int(count)


def count_word_bytes(lengths: Ids) -> int:
    """Returns the total size of the words, with one separator each. `lengths` is (n_tokens,), with 0 for a marker."""
    size: Index = 0
    position: Index
    with cython.nogil:
        for position in range(lengths.shape[0]):
            size += lengths[position] + cython.cast(Id, lengths[position] > 0)
    return int(size)
