"""Sums token scores over ranges of positions."""

from typing import Any

import cython
from cython.cimports.libc.math import INFINITY
from cython.cimports.ngramlm.util.native import UNK, Bytes, DoubleBuffer, Doubles, Ids, Index, IndexBuffer, Indexes


def sum_scores(ids: Ids, log_probs: Doubles, lengths: Bytes, offsets: Indexes, totals: Any) -> None:
    """Sums the scores of each range of positions, from left to right.

    ids, log_probs, lengths: (positions,). A length is the matched n-gram order, or 0 if the token is not predicted.
    offsets: (ranges + 1,).
    totals: Output, a `ScoreTotals` of four (ranges,) arrays.
    """
    log_prob_sums: DoubleBuffer
    known_log_prob_sums: DoubleBuffer
    token_counts: IndexBuffer
    oov_counts: IndexBuffer
    log_prob_sums, token_counts, oov_counts, known_log_prob_sums = totals
    i: Index
    position: Index
    with cython.nogil:
        for i in range(offsets.shape[0] - 1):
            log_prob: cython.double = 0
            known_log_prob: cython.double = 0
            token_count: Index = 0
            oov_count: Index = 0
            for position in range(offsets[i], offsets[i + 1]):
                log_prob += log_probs[position]
                known_log_prob += log_probs[position] * (ids[position] != UNK) if log_probs[position] > -INFINITY else 0
                token_count += lengths[position] > 0
                oov_count += ids[position] == UNK
            log_prob_sums[i] = log_prob
            known_log_prob_sums[i] = known_log_prob
            token_counts[i] = token_count
            oov_counts[i] = oov_count
