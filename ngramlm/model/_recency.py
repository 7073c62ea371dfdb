"""Counts unigrams and bigrams in a sliding window."""

import cython
import numpy as np
from cython.cimports.ngramlm.util.native import (
    EOS,
    UNK,
    BitFieldBuffer,
    Bits,
    Id,
    IdBuffer,
    IdRowBuffer,
    Ids,
    Index,
    IndexBuffer,
    Indexes,
)


def count_recent(words: Ids, starts: Indexes, window: Index, vocabulary_size: Index, counts: IdRowBuffer) -> None:
    """Computes, for each word w after v, the window's token count, c(w), c(v) and c(vw).

    The window holds at most `window` words before w, all in its document. A bigram is in it if its second word is. An
    OOV token occupies a position, but is never counted.

    words: (size,). starts: (size + 1,), the index at which each word's document starts. counts: (4, size), output.
    """
    size: Index = words.shape[0]
    mask: Bits = (1 << int(2 * size + 1).bit_length()) - 1
    bigram_keys: BitFieldBuffer = np.zeros(mask + 1, np.uint64)
    bigram_counts: IdBuffer = np.zeros(mask + 1, np.uint32)
    bigram_buckets: IndexBuffer = np.empty(size, np.int64)
    word_counts: IdBuffer = np.zeros(vocabulary_size, np.uint32)
    context_counts: IdBuffer = np.zeros(vocabulary_size, np.uint32)
    hash_multiplier: Bits = 0x9E3779B97F4A7C15
    total: Id = 0
    oldest: Index = 0
    i: Index
    with cython.nogil:
        for i in range(size):
            while oldest < max(i - window, starts[i]):
                in_vocabulary: Id = words[oldest] != UNK
                total -= in_vocabulary
                word_counts[words[oldest]] -= in_vocabulary
                context_counts[(bigram_keys[bigram_buckets[oldest]] >> 32) - 1] -= in_vocabulary
                bigram_counts[bigram_buckets[oldest]] -= in_vocabulary
                oldest += 1
            previous: Id = words[i - 1] if i > starts[i] else EOS
            key: Bits = (cython.cast(Bits, previous) + 1) << 32 | words[i]
            bucket: Bits = (key * hash_multiplier >> 24) & mask
            while bigram_keys[bucket] and bigram_keys[bucket] != key:
                bucket = (bucket + 1) & mask
            bigram_keys[bucket] = key
            bigram_buckets[i] = bucket
            counts[0, i] = total
            counts[1, i] = word_counts[words[i]]
            counts[2, i] = context_counts[previous]
            counts[3, i] = bigram_counts[bucket]
            in_vocabulary = words[i] != UNK
            total += in_vocabulary
            word_counts[words[i]] += in_vocabulary
            context_counts[previous] += in_vocabulary
            bigram_counts[bucket] += in_vocabulary
