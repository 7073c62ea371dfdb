"""The hash table from a word's bytes to its id."""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcmp, memcpy
from cython.cimports.ngramlm.text._words import BATCH_SIZE, Prefix, WordPointer
from cython.cimports.ngramlm.util.native import (
    EOS,
    MISSING,
    UNK,
    AnyPointer,
    BitFieldBuffer,
    Bits,
    Byte,
    ByteBuffer,
    BytePointer,
    Bytes,
    Flag,
    Id,
    IdBuffer,
    IdCursor,
    IdPointer,
    Ids,
    Index,
    Indexes,
    IndexPointer,
    Short,
    Void,
    prefetch,
)

from ngramlm.util.errors import NgramError

_HEX_DIGITS = cython.declare(BytePointer, b"0123456789abcdef")
_PREFIX_MASKS = cython.declare(Byte[32])
_PREFIX_MASKS[:] = b"\xff" * 16 + bytes(16)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _load_prefix(word: BytePointer, length: Index, readable_size: Index) -> Prefix:
    """Returns the zero-padded first 16 bytes of `word`, which is (readable_size,) with readable_size >= length."""
    prefix = cython.declare(Prefix)
    mask = cython.declare(Prefix)
    if readable_size < 16:
        return _copy_prefix(word, length)
    memcpy(cython.address(prefix), word, 16)
    memcpy(cython.address(mask), _PREFIX_MASKS + 16 - min(length, 16), 16)
    prefix.low &= mask.low
    prefix.high &= mask.high
    return prefix


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_prefix(word: BytePointer, length: Index) -> Prefix:
    prefix = cython.declare(Prefix)
    prefix.low = prefix.high = 0
    memcpy(cython.address(prefix), word, length)
    return prefix


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _mix_hash(hash_value: Bits, value: Bits) -> Bits:
    multiplier: Bits = 0x9E3779B97F4A7C15
    return (hash_value ^ (hash_value >> 32) ^ value) * multiplier


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _hash_word(word: BytePointer, length: Index, readable_size: Index) -> Bits:
    """Returns the hash of `word` (readable_size,). It is part of the .nlm format, which stores the table."""
    prefix: Prefix = _load_prefix(word, length, readable_size)
    hash_value: Bits = _mix_hash(_mix_hash(0, prefix.low), prefix.high)
    i: Index
    for i in range(16, length, 16):
        prefix = _load_prefix(word + i, length - i, readable_size - i)
        hash_value = _mix_hash(_mix_hash(hash_value, prefix.low), prefix.high)
    return hash_value


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _hash_murmur64a(word: BytePointer, length: Index) -> Bits:
    """Returns Appleby's MurmurHash64A of `word` (length,) with seed 0, which identifies a word in KenLM's files."""
    factor: Bits = 0xC6A4A7935BD1E995
    hash_value: Bits = length * factor
    block: Bits = 0
    i: Index
    for i in range(0, length - 7, 8):
        memcpy(cython.address(block), word + i, 8)
        block *= factor
        hash_value = (hash_value ^ (block ^ (block >> 47)) * factor) * factor
    if length & 7:
        block = 0
        memcpy(cython.address(block), word + (length & ~7), length & 7)
        hash_value = (hash_value ^ block) * factor
    hash_value = (hash_value ^ (hash_value >> 47)) * factor
    return hash_value ^ (hash_value >> 47)


def compute_murmur_hashes(text: Bytes, starts: Indexes, lengths: Ids, hashes: BitFieldBuffer) -> None:
    """Computes the MurmurHash64A of each span.

    text: (n_bytes,).
    starts, lengths: (n_spans,).
    hashes: (n_spans,), output.
    """
    i: Index
    with cython.nogil:
        for i in range(starts.shape[0]):
            hashes[i] = _hash_murmur64a(cython.address(text[0]) + starts[i], lengths[i])


@cython.final
@cython.cclass
class WordTable:
    """A hash table with linear probing. Word `i` is `text[offsets[i] : offsets[i + 1] - 1]`, followed by an LF.

    `text` is (n_bytes,), `offsets` at least (size + 1,), and `slots` (n_buckets,), with an id or MISSING per bucket.
    The arrays may come from a corrupt file, so their values are not trusted. `find` is thread-safe; `add` requires
    exclusive access. With `stores_hashes`, each word except the special tokens is stored as its MurmurHash, in 16
    hexadecimal digits.
    """

    def __init__(self, text: Any, offsets: Any, slots: Any, size: int) -> None:
        self.text = self.text_view = text
        self.offsets = self.offset_view = offsets
        self.slots = self.bucket_view = slots
        self.size = size
        self.stores_hashes = False

    def get_bucket(self, hash_value: Bits) -> Index:
        return (hash_value >> 32) * cython.cast(Bits, self.bucket_view.shape[0]) >> 32

    def probe(self, word: BytePointer, length: Index, bucket: Index) -> Index:
        """Returns the id of `word` (length,), or if it is absent, -1 minus the index of the empty bucket for it."""
        for _ in range(self.bucket_view.shape[0]):
            word_id: Index = self.bucket_view[bucket]
            if word_id >= self.size:
                break
            start: Index = self.offset_view[word_id]
            end: Index = self.offset_view[word_id + 1]
            is_same_length: Flag = end - start == length + 1 and end <= self.text_view.shape[0]
            if is_same_length and memcmp(cython.address(self.text_view[start]), word, length) == 0:
                return word_id
            bucket = bucket + 1 if bucket + 1 < self.bucket_view.shape[0] else 0
        return -1 - bucket

    def find_word(self, word: BytePointer, length: Index, readable_size: Index) -> Id:
        """Returns the id of `word` (readable_size,), or MISSING."""
        return self.find_from_bucket(self.get_bucket(_hash_word(word, length, readable_size)), word, length)

    def find_from_bucket(self, bucket: Index, word: BytePointer, length: Index) -> Id:
        """Returns the id of `word` (length,), or MISSING, given the `bucket` that it hashes to."""
        result: Index = self.probe(word, length, bucket)
        if self.stores_hashes and not 0 <= result <= EOS:
            digits = cython.declare(Byte[16])
            hash_value: Bits = _hash_murmur64a(word, length)
            i: Index
            for i in range(16):
                digits[i] = _HEX_DIGITS[(hash_value >> (60 - 4 * i)) & 15]
            result = self.probe(digits, 16, self.get_bucket(_hash_word(digits, 16, 16)))
        if result >= 0:
            return result
        is_unk: Flag = length == 5 and (memcmp(word, b"<unk>", 5) == 0 or memcmp(word, b"<UNK>", 5) == 0)
        return UNK if is_unk else MISSING

    def find(self, text: Bytes, starts: Indexes, lengths: Ids, ids: IdBuffer) -> None:
        """Looks up the id of each span, or MISSING. A span of length 0 is a marker, and its start is the id.

        text: (n_bytes,).
        starts, lengths: (n_spans,).
        ids: (n_spans,), output.
        """
        with cython.nogil:
            if starts.shape[0]:
                self.find_spans(
                    cython.address(text[0]),
                    text.shape[0],
                    cython.address(starts[0]),
                    cython.address(lengths[0]),
                    starts.shape[0],
                    cython.address(ids[0]),
                )

    def find_spans(
        self, text: BytePointer, text_size: Index, starts: IndexPointer, lengths: IdPointer, count: Index, ids: IdCursor
    ) -> Void:
        """Implements `find`. `text` is (text_size,); `starts`, `lengths` and the output `ids` are (count,)."""
        first: Index = 0
        while first < count:
            batch_size: Index = min(BATCH_SIZE, count - first)
            self._find_batch(text, text_size, starts + first, lengths + first, batch_size, ids + first)
            first += batch_size

    def _find_batch(
        self, text: BytePointer, text_size: Index, starts: IndexPointer, lengths: IdPointer, count: Index, ids: IdCursor
    ) -> Void:
        """Implements `find_spans` for count <= BATCH_SIZE.

        The fast path resolves the words of up to 16 bytes that are in their first bucket. The `pending` rest are probed
        one by one, after prefetching their first three candidates. Each pass prefetches what the next one reads,
        because short loops keep more cache misses in flight than one long loop.
        """
        prefixes = cython.declare(Prefix[BATCH_SIZE])
        pending = cython.declare(Short[BATCH_SIZE])
        first_buckets = cython.declare(Id[BATCH_SIZE])
        is_pending = cython.declare(Byte[BATCH_SIZE])
        buckets: IdPointer = cython.address(self.bucket_view[0])
        offsets: IdPointer = cython.address(self.offset_view[0])
        stored_text: BytePointer = cython.address(self.text_view[0])
        last_id: Id = self.size - 1
        last_start: Index = -1 if self.stores_hashes else self.text_view.shape[0] - 16
        i: Index
        for i in range(count):
            prefixes[i] = _load_prefix(text + starts[i], lengths[i], text_size - starts[i])
            ids[i] = self.get_bucket(_mix_hash(_mix_hash(0, prefixes[i].low), prefixes[i].high))
        for i in range(count):
            prefetch(buckets + ids[i])
        for i in range(count):
            ids[i] = min(buckets[ids[i]], last_id)
            prefetch(offsets + ids[i])
            prefetch(offsets + ids[i] + 1)
        for i in range(count):
            prefetch(stored_text + offsets[ids[i]])
            prefetch(stored_text + offsets[ids[i]] + 15)
        for i in range(count):
            word_id: Index = ids[i]
            start: Index = offsets[word_id]
            length: Index = lengths[i]
            difference: Bits = 1
            if start <= last_start:
                prefix: Prefix = _load_prefix(stored_text + start, length, 16)
                difference = (prefix.low ^ prefixes[i].low) | (prefix.high ^ prefixes[i].high)
            difference |= offsets[word_id + 1] - start - 1 - length
            is_pending[i] = (difference | (length - 1) >> 4) != 0  # The shift leaves 0 for lengths from 1 to 16.
        pending_count: Index = 0
        for i in range(count):
            pending[pending_count] = i
            pending_count += is_pending[i]
        last_bucket: Index = self.bucket_view.shape[0] - 1
        word_count: Index = 0
        step: Index
        for i in range(pending_count):
            span: Index = pending[i]
            ids[span] = starts[span]  # A marker's start is its id, so it leaves the list.
            pending[word_count] = span
            word_count += lengths[span] > 0
        for i in range(word_count):
            span = pending[i]
            first_buckets[i] = self.get_bucket(_hash_word(text + starts[span], lengths[span], text_size - starts[span]))
            prefetch(buckets + first_buckets[i])
        for i in range(word_count):
            for step in range(3):
                prefetch(offsets + min(buckets[min(first_buckets[i] + step, last_bucket)], last_id))
        for i in range(word_count):
            for step in range(3):
                start = offsets[min(buckets[min(first_buckets[i] + step, last_bucket)], last_id)]
                prefetch(stored_text + start)
                prefetch(stored_text + start + 31)
        for i in range(word_count):
            span = pending[i]
            ids[span] = self.find_from_bucket(first_buckets[i], text + starts[span], lengths[span])

    def add(self, text: Bytes, starts: Indexes, lengths: Ids, ids: IdBuffer) -> None:
        """Assigns an id to each span whose id is MISSING, inserting its word if it is new.

        text: (n_bytes,).
        starts, lengths: (n_spans,).
        ids: (n_spans,), input and output.
        """
        word_count: Index = 0
        size: Index = 0
        i: Index
        with cython.nogil:
            for i in range(ids.shape[0]):
                word_count += ids[i] == MISSING
                size += (lengths[i] + 1) * (ids[i] == MISSING)
        self._reserve(self.size + word_count, self.offset_view[self.size] + size)
        buckets: IdBuffer = self.slots
        offsets: IdBuffer = self.offsets
        stored_text: ByteBuffer = self.text
        with cython.nogil:
            for i in range(ids.shape[0]):
                if ids[i] != MISSING:
                    continue
                word: BytePointer = cython.address(text[starts[i]])
                length: Index = lengths[i]
                readable_size: Index = text.shape[0] - starts[i]
                result: Index = self.probe(word, length, self.get_bucket(_hash_word(word, length, readable_size)))
                if result < 0:
                    end: Index = offsets[self.size] + length
                    memcpy(cython.address(stored_text[end - length]), word, length)
                    stored_text[end] = 10
                    offsets[self.size + 1] = end + 1
                    buckets[-1 - result] = self.size
                    result = self.size
                    self.size += 1
                ids[i] = result

    def _reserve(self, word_count: int, text_size: int) -> None:
        if text_size >= MISSING or word_count >= 1 << 30:
            raise NgramError(f"the vocabulary exceeds 2^30 words or 4 GiB: {word_count} words, {text_size} bytes")
        if text_size > len(self.text):
            self.text = self.text_view = np.resize(self.text, 2 * text_size)
        if word_count >= len(self.offsets):
            self.offsets = self.offset_view = np.resize(self.offsets, 2 * word_count + 1)
            self.rehash(4 * word_count)

    def rehash(self, bucket_count: int) -> None:
        """Rebuilds the buckets in id order, so that the frequent words get their first bucket."""
        self.slots = self.bucket_view = np.full(bucket_count, MISSING, np.uint32)
        buckets: IdBuffer = self.slots
        word_id: Index
        with cython.nogil:
            for word_id in range(self.size):
                start: Index = self.offset_view[word_id]
                length: Index = self.offset_view[word_id + 1] - start - 1
                word: BytePointer = cython.address(self.text_view[start])
                bucket: Index = self.get_bucket(_hash_word(word, length, self.text_view.shape[0] - start))
                while buckets[bucket] != MISSING:
                    bucket = bucket + 1 if bucket + 1 < buckets.shape[0] else 0
                buckets[bucket] = word_id


def compute_digest(text: Bytes, starts: Indexes, lengths: Ids, per_sentence: Flag) -> int:
    """Returns the sum of the hashes of the words, or of the sentences, which is independent of their order.

    text: (n_bytes,).
    starts, lengths: (n_spans,).
    """
    total: Bits = 0
    hash_value: Bits = 0
    i: Index
    with cython.nogil:
        for i in range(starts.shape[0]):
            word: BytePointer = cython.address(text[0]) + starts[i]
            hash_value = _mix_hash(hash_value, _hash_word(word, lengths[i], text.shape[0] - starts[i]))
            is_end: Bits = (lengths[i] == 0) | (not per_sentence)
            total += hash_value * is_end
            hash_value &= is_end - 1
    return int(total)


def read_prefixes(text: Bytes, starts: Indexes, lengths: Ids, prefixes: BitFieldBuffer) -> None:
    """Reads the zero-padded first 8 bytes of each span.

    text: (n_bytes,).
    starts, lengths: (n_spans,).
    prefixes: (n_spans,), output.
    """
    i: Index
    with cython.nogil:
        for i in range(starts.shape[0]):
            prefixes[i] = _load_prefix(cython.address(text[starts[i]]), lengths[i], text.shape[0] - starts[i]).low


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare_words(left: AnyPointer, right: AnyPointer) -> cython.int:
    left_word: BytePointer = cython.cast(WordPointer, left)[0]
    right_word: BytePointer = cython.cast(WordPointer, right)[0]
    while left_word[0] == right_word[0] and left_word[0] != 10:
        left_word += 1
        right_word += 1
    return (0 if left_word[0] == 10 else left_word[0]) - (0 if right_word[0] == 10 else right_word[0])


def sort_ties(text: Bytes, prefixes: BitFieldBuffer, starts: BitFieldBuffer) -> None:
    """Sorts in byte order each run of LF-terminated words with equal prefixes.

    text: (n_bytes,).
    prefixes: (n_words,), sorted.
    starts: (n_words,), input and output.
    """
    base: Bits = cython.cast(Bits, cython.address(text[0]))
    first: Index = 0
    i: Index
    with cython.nogil:
        for i in range(starts.shape[0]):
            starts[i] += base
            if i + 1 == starts.shape[0] or prefixes[i + 1] != prefixes[i]:
                if i > first:
                    qsort(cython.address(starts[first]), i + 1 - first, 8, _compare_words)
                first = i + 1
        for i in range(starts.shape[0]):
            starts[i] -= base
