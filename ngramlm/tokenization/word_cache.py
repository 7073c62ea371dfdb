"""A per-thread cache of the tokens of each word, so that the stages run once per distinct word."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ngramlm.storage import arrays
from ngramlm.text import _fields, fields
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.vocabulary import BOS, EOS, SPECIALS, UNK, Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.stages import apply_stages, build_stages, get_alphabet_mapper
from ngramlm.util.types import Array

_MAX_CACHED_WORDS = 1 << 19
_thread_state = threading.local()


class TokenizationCache:
    def __init__(self, options: TextOptions, unk: str | None, are_ids: bool) -> None:
        self.key = (options, unk, are_ids)
        self.stages = build_stages(options, are_ids)
        # The NUL prefix cannot occur in input, so a misplaced marker is cached like any other word.
        self.vocabulary = Vocabulary.from_distinct(fields.from_words([unk or SPECIALS[UNK], "\0<s>", "\0</s>"]))
        specials = Strings.from_separated(b"<unk>\n\n\n", b"\n")
        self._text = _make_growable(np.uint8, specials.text)
        self._text_offsets = _make_growable(np.int64, specials.offsets)
        # Each word's tokens, as spans in `_text`. A marker has length 0, and its id as the start.
        self._token_offsets = _make_growable(np.int64, [0, 1, 2, 3])
        self._token_starts = _make_growable(np.int64, [0, BOS, EOS])
        self._token_lengths = _make_growable(np.uint32, [len("<unk>"), 0, 0])
        # Whether each word gives at least one token, and none that may be a marker.
        self._is_regular = _make_growable(np.bool_, [True] * len(SPECIALS))
        # Whether each word has a character outside the alphabet. It is filled only with that option.
        self._is_unmatched = _make_growable(np.bool_, [False] * len(SPECIALS))
        self._alphabet_mapper = get_alphabet_mapper(options) if options.alphabet else None
        # A word model may have both <UNK> and <unk>, so <UNK> stays distinct until the vocabulary lookup.
        if not options.splits_words and not are_ids and unk is None:
            self.vocabulary.add_verbatim(fields.from_words(["<UNK>"]))
            self._append_tokens(apply_stages("<UNK>\n", self.stages).encode())
        # The token that `chars` puts between words is cached like a word.
        self.space_id = len(self.vocabulary) if options.chars and options.space else None
        if self.space_id is not None:
            self.vocabulary.add_verbatim(fields.from_words(["\0<space>"]))
            self._append_tokens(f"{options.space}\n".encode())

    @property
    def rewritten(self) -> Strings:
        """The rewritten text of each word. The markers are empty strings."""
        return Strings(self._text.get_view(), self._text_offsets.get_view())

    def has_tokens(self, ids: Array) -> Array:
        offsets = self._token_offsets.get_view()
        return np.asarray(offsets[ids + 1] > offsets[ids])

    def add_words(self, words: TokenSpans) -> Array:
        """Returns the cache id of each word, tokenizing the new ones."""
        old_size = len(self.vocabulary)
        ids, table = self.vocabulary.add(words), self.vocabulary.table
        if len(self.vocabulary) > old_size:
            new_words = table.text[table.offsets[old_size] : table.offsets[len(self.vocabulary)]]
            self._append_tokens(apply_stages(new_words.tobytes().decode(), self.stages).encode())
        return ids

    def _append_tokens(self, lines: bytes) -> None:
        """Stores `lines`, which has one line of tokens for each new word."""
        text = np.frombuffer(lines, np.uint8)
        _, starts, lengths = fields.split(lines)
        text_base, token_base = len(self._text), len(self._token_starts)
        line_ends, is_token = np.flatnonzero(lengths == 0), lengths > 0
        self._text.extend(text)
        self._text_offsets.extend(text_base + starts[line_ends] + 1)
        self._token_offsets.extend(token_base + line_ends - np.arange(len(line_ends)))
        self._token_starts.extend(text_base + starts[is_token])
        self._token_lengths.extend(lengths[is_token])
        is_regular = np.diff(line_ends, prepend=-1) > 1
        may_be_marker = is_token & (text[starts] == ord("<")) & (text[starts + lengths - 1] == ord(">"))
        may_be_marker &= text.take(starts + lengths - 2, mode="clip") | 32 == ord("s")  # A marker ends in s> or S>.
        is_regular[line_ends.searchsorted(np.flatnonzero(may_be_marker))] = False
        self._is_regular.extend(is_regular)
        if self._alphabet_mapper:
            words = lines.decode().replace(self.stages[-1].word_separator, " ")
            self._is_unmatched.extend(np.array(self._alphabet_mapper.mask_unmatched_lines(words), np.bool_))

    def find_unmatched_words(self, ids: Array) -> Array:
        """Returns the indexes of the words `ids` that have a character outside the alphabet."""
        return np.flatnonzero(self._is_unmatched.get_view().take(ids))

    def preserves_sentences(self, ids: Array) -> bool:
        """Returns whether each of the words `ids` gives at least one token, and none that may be a marker."""
        is_regular = self._is_regular.get_view()
        return bool(is_regular.all() or is_regular.take(ids).all())

    def expand_words(self, ids: Array, sentence_offsets: Array) -> tuple[TokenSpans, Array]:
        """Returns the spans of the tokens of the words `ids`, and the offset of each sentence among them."""
        offsets = self._token_offsets.get_view()
        positions = np.empty(len(ids) + 1, np.int64)
        _fields.compute_run_offsets(ids, offsets, positions)
        count = positions[-1]
        tokens = TokenSpans(self._text.get_view(), np.empty(count, np.int64), np.empty(count, np.uint32))
        _fields.copy_runs(ids, offsets, self._token_starts.get_view(), self._token_lengths.get_view(), *tokens[1:])
        return tokens, positions[sentence_offsets]


def _make_growable(dtype: type[np.generic], values: Array | list[int] | list[bool]) -> arrays.GrowableArray:
    column = arrays.GrowableArray(dtype, 0)
    column.extend(np.array(values, dtype))
    return column


@contextmanager
def borrow_cache(options: TextOptions, unk: str | None, are_ids: bool) -> Iterator[TokenizationCache]:
    """Yields the calling thread's cache. After an exception it may be inconsistent, so it is discarded."""
    cache = vars(_thread_state).pop("cache", None)
    if cache is None or cache.key != (options, unk, are_ids) or len(cache.vocabulary) > _MAX_CACHED_WORDS:
        cache = TokenizationCache(options, unk, are_ids)
    yield cache
    _thread_state.cache = cache
