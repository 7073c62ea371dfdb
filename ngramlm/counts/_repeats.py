"""Finds the duplicate sentences of a text."""

import cython
from cython.cimports.libc.string import memcpy
from cython.cimports.ngramlm.util.native import EOS, BitFieldBuffer, BitFields, Bits, Id, IdBuffer, Ids, Index, prefetch


def hash_sentences(tokens: Ids, first_position: Index, ends: IdBuffer, hashes: BitFieldBuffer) -> int:
    """Records the position after each `</s>` and a hash of its sentence, and returns the number of sentences.

    tokens: (n,). ends, hashes: (n,), output.
    """
    multiplier: Bits = 0x9E3779B97F4A7C15
    hash_value: Bits = 0
    sentence_count: Index = 0
    i: Index
    with cython.nogil:
        for i in range(tokens.shape[0]):
            token: Id = tokens[i]
            hash_value = (hash_value << 23 | hash_value >> 41) + token * multiplier
            ends[sentence_count] = first_position + i + 1
            hashes[sentence_count] = hash_value
            is_end: Bits = token == EOS
            sentence_count += is_end
            hash_value &= is_end - 1
    return int(sentence_count)


def count_duplicates(
    tokens: Ids,
    start: Index,
    ends: Ids,
    hashes: BitFields,
    buckets: BitFieldBuffer,
    starts: IdBuffer,
    lengths: IdBuffer,
    duplicates: IdBuffer,
    unique_count: Index,
) -> int:
    """Counts each sentence from `start` as a duplicate or appends it as unique; returns the new `unique_count`.

    A bucket holds `hash << 32 | index` of the latest unique sentence that mapped to it. An evicted sentence is appended
    again, which costs only time.

    tokens: (token_count,). ends, hashes: (sentences,). buckets: (bucket_count,), input and output. starts, lengths,
    duplicates: (capacity,), input and output.
    """
    bucket_count: Bits = buckets.shape[0]
    last: Index = ends.shape[0] - 1
    i: Index
    with cython.nogil:
        for i in range(ends.shape[0]):
            prefetch(cython.address(buckets[(hashes[min(i + 32, last)] >> 32) * bucket_count >> 32]))
            bucket: Index = (hashes[i] >> 32) * bucket_count >> 32
            length: Index = ends[i] - start
            candidate: Bits = buckets[bucket] ^ hashes[i] << 32  # A sentence index if the hashes are equal.
            matched: Index = 0
            if candidate < cython.cast(Bits, unique_count) and lengths[candidate] == length:
                while matched < length and tokens[starts[candidate] + matched] == tokens[start + matched]:
                    matched += 1
            if matched == length:
                duplicates[candidate] += 1
            else:
                buckets[bucket] = hashes[i] << 32 | unique_count
                starts[unique_count] = start
                lengths[unique_count] = length
                duplicates[unique_count] = 0
                unique_count += 1
            start += length
    return int(unique_count)


def join_sentences(tokens: Ids, starts: Ids, lengths: Ids, out: IdBuffer) -> None:
    """Concatenates sentences. tokens: (token_count,). starts, lengths: (n,). out: at least (sum(lengths),), output."""
    end: Index = 0
    i: Index
    with cython.nogil:
        for i in range(starts.shape[0]):
            memcpy(cython.address(out[end]), cython.address(tokens[starts[i]]), 4 * cython.cast(Index, lengths[i]))
            end += lengths[i]
