"""Sums the counts of a batch of n-grams."""

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.ngramlm.util.native import BOS, EOS, Id, Ids, Index, Indexes, Real


def sum_counts(first_words: Ids, last_words: Ids, counts: Indexes, alias_ids: Ids) -> tuple[float, ...]:
    """Returns the fields of `OrderTotals`.

    first_words, last_words, counts: (n_ngrams,). alias_ids: (4,), two pairs of a BOS and an EOS alias.
    """
    total: Real = 0
    bos_total: Real = 0
    eos_total: Real = 0
    bos_alias_total: Real = 0
    eos_alias_total: Real = 0
    min_count: Real = INFINITY
    i: Index
    with cython.nogil:
        for i in range(counts.shape[0]):
            first: Id = first_words[i]
            last: Id = last_words[i]
            count: Index = counts[i]
            total += count
            if first == BOS:
                bos_total += count
            if last == EOS:
                eos_total += count
            if first == alias_ids[0] or first == alias_ids[2]:
                bos_alias_total += count
            if last == alias_ids[1] or last == alias_ids[3]:
                eos_alias_total += count
            if 0 < count < min_count:
                min_count = count
    return total, bos_total, eos_total, bos_alias_total, eos_alias_total, min_count
