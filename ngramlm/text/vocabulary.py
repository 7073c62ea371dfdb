"""The mapping between words and ids."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ngramlm.storage import arrays
from ngramlm.text import _words, fields
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.util import threads
from ngramlm.util.errors import NgramError, UsageError, quote
from ngramlm.util.types import Array

UNK, BOS, EOS = 0, 1, 2
SPECIALS = ("<unk>", "<s>", "</s>")
UNK_STRINGS = ("<unk>", "<UNK>")
MARKERS = ("<s>", "</s>", "<BOS>", "<EOS>")
PAUSE = "-pau-"  # SRILM's pause token.
MISSING = 0xFFFFFFFF


def find_unk_strings(text: bytes) -> set[str]:
    """Returns those of `<unk>` and `<UNK>` that occur in `text` as words."""
    # A lookbehind after the literal keeps the search fast.
    return {word for word in UNK_STRINGS if re.search(word.encode() + rb"(?<!\S.....)(?!\S)", text)}


class Vocabulary:
    """Ids 0, 1 and 2 are the OOV token, `<s>` and `</s>`. `<unk>` and `<UNK>` map to 0 unless they have an id."""

    def __init__(self, text: Array, offsets: Array, slots: Array) -> None:
        self.table = _words.WordTable(text, offsets, slots, len(offsets) - 1)

    @classmethod
    def from_special_tokens(cls, unk: str | None = None) -> Vocabulary:
        """Returns a vocabulary of only the special tokens."""
        unk = SPECIALS[UNK] if unk is None else unk
        if unk in MARKERS or not re.fullmatch("[^\0\t-\r \ud800-\udfff]+", unk):
            raise UsageError(f"invalid `unk` {quote(unk)}: it must be a single token, and not a sentence marker")
        return cls.from_distinct(fields.from_words([unk, *SPECIALS[BOS:]]))

    @classmethod
    def from_distinct(cls, words: TokenSpans) -> Vocabulary:
        text, offsets = words.join()
        vocabulary = cls(text, offsets.astype(np.uint32), np.empty(1, np.uint32))
        vocabulary.table.rehash(2 * len(words.starts))
        return vocabulary

    def __len__(self) -> int:
        return int(self.table.size)

    def __getitem__(self, word_id: int) -> str:
        start, end = self.table.offsets[word_id : word_id + 2]
        return bytes(self.table.text[start : end - 1]).decode(errors="replace")

    def __iter__(self) -> Iterator[str]:
        return iter(self.get_strings().decode())

    def get_sizes(self) -> tuple[int, int]:
        """Returns the word count, and the approximate size of the word strings, whose buffer grows by doubling."""
        return len(self), len(self.table.text) // 2

    def require_word_strings(self, file_name: str = "") -> None:
        if self.table.stores_hashes:
            name = file_name or "this KenLM file"
            raise NgramError(f"{name} was built without word strings (`build_binary -v`), so it only supports scoring")

    def get_strings(self) -> Strings:
        self.require_word_strings()
        return self._get_stored_strings()

    def _get_stored_strings(self) -> Strings:
        offsets = self.table.offsets[: len(self) + 1].astype(np.int64)
        if offsets[0] != 0 or offsets[-1] > len(self.table.text) or np.diff(offsets).min() < 2:
            raise NgramError("the model's vocabulary is corrupt: its word offsets are invalid")
        return Strings(self.table.text[: offsets[-1]], offsets)

    def get_spans(self) -> TokenSpans:
        return self.get_strings().to_spans()

    def find(self, words: TokenSpans, jobs: int = 1) -> Array:
        """Returns each word's id, or MISSING."""
        ids = np.empty(len(words.starts), np.uint32)
        chunks = threads.split_range(len(ids), arrays.LARGE_CHUNK_SIZE)
        threads.map_parallel(lambda chunk: self.table.find(*words.select(chunk), ids[chunk]), chunks, jobs)
        return ids

    def find_verbatim(self, words: TokenSpans, jobs: int = 1) -> Array:
        """Finds words like `find`, but treats `<unk>` and `<UNK>` as ordinary words unless id 0 has that string."""
        ids = self.find(words, jobs)
        if len(indexes := np.flatnonzero(ids == UNK)):
            is_alias = self.from_special_tokens(self[UNK]).add_verbatim(words.select(indexes)) != UNK
            ids[indexes[is_alias]] = MISSING
        return ids

    def add(self, words: TokenSpans, is_verbatim: bool = False) -> Array:
        """Returns each word's id, assigning consecutive ids to new words.

        With `is_verbatim` the result is that of `add_verbatim`, which is slower unless most words are new.
        """
        ids = np.empty(len(words.starts), np.uint32)
        # `find` is faster than `add`, and small chunks let it resolve most repeats of a new word.
        for chunk in threads.split_range(len(ids), arrays.CHUNK_SIZE // 2):
            self.table.find(*words.select(chunk), ids[chunk])
            if is_verbatim:
                ids[chunk][ids[chunk] == UNK] = MISSING
            self.table.add(*words.select(chunk), ids[chunk])
        return ids

    def add_verbatim(self, words: TokenSpans) -> Array:
        """Adds words like `add`, but treats `<unk>` and `<UNK>` as ordinary words unless id 0 has that string."""
        ids = np.where(words.lengths == 0, words.starts, MISSING).astype(np.uint32)
        self.table.add(*words, ids)
        return ids

    @cached_property
    def listed_aliases(self) -> tuple[str, ...]:
        """The aliases of special tokens that are ordinary words here. It is cached, so add all words first."""
        aliases = ["<BOS>", "<EOS>", *UNK_STRINGS]
        ids = self.find(fields.from_words(aliases)).tolist()
        return tuple(alias for alias, word_id in zip(aliases, ids, strict=True) if EOS < word_id < MISSING)

    def reassign_unk(self, word: str, keeps_old_unk: bool) -> tuple[Vocabulary, Array]:
        """Returns a vocabulary in which the existing `word` has id 0, and the old id of each new id.

        With `keeps_old_unk`, the former OOV token becomes an ordinary word.
        """
        self.from_special_tokens(word)  # Raises if `word` is invalid.
        (word_id,) = self.find(fields.from_words([word]))
        old_ids = np.arange(len(self))
        old_ids[[UNK, word_id]] = word_id, UNK
        old_ids = old_ids if keeps_old_unk else np.delete(old_ids, word_id)
        other_words = self._get_stored_strings().to_spans().select(old_ids[BOS:]).join().text.tobytes()
        vocabulary = self.from_distinct(Strings.from_separated(f"{word}\n".encode() + other_words, b"\n").to_spans())
        vocabulary.table.stores_hashes = self.table.stores_hashes
        return vocabulary, old_ids

    def select(self, ids: Array) -> Vocabulary:
        """Returns a vocabulary of the words `ids` in that order, which must start with the special tokens."""
        return self.from_distinct(self.get_spans().select(ids))

    def compact(self) -> Vocabulary:
        """Returns a copy whose arrays do not depend on how the words were added."""
        return self.from_distinct(self.get_spans())

    def rename_unk(self, unk: str) -> Vocabulary:
        """Returns a compact copy whose OOV token is `unk`."""
        if unk == self[UNK]:
            return self.compact()
        renamed = self.from_special_tokens(unk)
        renamed.add_verbatim(self.get_spans().select(slice(len(SPECIALS), None)))
        if len(renamed) != len(self):
            raise UsageError(f"invalid `unk` {quote(unk)}: it is already a word in the model's vocabulary")
        return renamed.compact()

    def sort_by_bytes(self) -> Array:
        """Returns the ids of all words except the special tokens, in byte order."""
        words = self.get_spans().select(slice(len(SPECIALS), None))
        prefixes = np.empty(len(words.starts), np.uint64)
        _words.read_prefixes(*words, prefixes)
        order = np.argsort(prefixes.byteswap())
        starts = arrays.gather(words.starts, order)
        sorted_starts = starts.copy()
        _words.sort_ties(words.text, arrays.gather(prefixes, order), sorted_starts.view(np.uint64))
        moved = np.flatnonzero(sorted_starts != starts)
        order[moved[np.argsort(sorted_starts[moved])]] = np.sort(order[moved])  # Starts increase with ids.
        return order + len(SPECIALS)

    def sort_by_frequency(self, counts: Array) -> Array:
        """Returns the ids in model order: the special tokens, then by descending count, with ties in byte order."""
        ids, max_count = self.sort_by_bytes(), np.iinfo(np.uint16).max
        # NumPy sorts 16-bit keys in linear time, and few counts exceed 16 bits.
        capped = arrays.gather(np.minimum(counts, max_count).astype(np.uint32), ids).astype(np.uint16)
        ids = arrays.gather(ids, np.argsort(max_count - capped, kind="stable"))
        frequent = ids[: np.count_nonzero(capped == max_count)]
        frequent[:] = frequent[np.argsort(-counts[frequent].astype(np.int64), kind="stable")]
        return np.concatenate([np.arange(len(SPECIALS)), ids])

    def compute_digest(self) -> int:
        """Returns a hash of the set of words, which is independent of their order and of the OOV token."""
        return _words.compute_digest(*self._get_stored_strings().to_spans().select(slice(len(SPECIALS), None)), False)
