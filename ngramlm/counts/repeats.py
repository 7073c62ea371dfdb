"""Merges duplicate sentences, so that each is sorted only once."""

from typing import NamedTuple

import numpy as np

from ngramlm.counts import _repeats
from ngramlm.storage import arrays
from ngramlm.util import threads
from ngramlm.util.types import Array

_MIN_SAVING = 0.15  # Adding the duplicate counts back costs about as much as sorting this fraction of the tokens.
_TOKENS_PER_BUCKET = 8


class MergedText(NamedTuple):
    """A text with its repeated sentences first. `duplicates` has the number of extra occurrences of their tokens."""

    tokens: Array
    duplicates: Array


def merge_repeats(tokens: Array, jobs: int) -> MergedText:
    """Merges the duplicates in `tokens`, which are whole sentences. Some may remain, and all do if there are few."""
    starts, lengths, duplicates = _find_unique_sentences(tokens, jobs)
    size = int(lengths.sum(dtype=np.int64))
    if size >= (1 - _MIN_SAVING) * len(tokens):
        return MergedText(tokens, np.empty(0, np.uint32))
    merged, is_repeated = np.empty(size, np.uint32), duplicates > 0
    token_duplicates = np.repeat(duplicates[is_repeated], lengths[is_repeated])
    _repeats.join_sentences(tokens, starts[is_repeated], lengths[is_repeated], merged)
    _repeats.join_sentences(tokens, starts[~is_repeated], lengths[~is_repeated], merged[len(token_duplicates) :])
    return MergedText(merged, token_duplicates)


def _find_unique_sentences(tokens: Array, jobs: int) -> tuple[Array, Array, Array]:
    """Returns the start, length and duplicate count of each unique sentence."""

    def hash_chunk(chunk: slice) -> tuple[Array, Array]:
        ends, hashes = np.empty(chunk.stop - chunk.start, np.uint32), np.empty(chunk.stop - chunk.start, np.uint64)
        sentence_count = _repeats.hash_sentences(tokens[chunk], chunk.start, ends, hashes)
        return ends[:sentence_count], hashes[:sentence_count]

    buckets = np.zeros(len(tokens) // _TOKENS_PER_BUCKET + 1, np.uint64)
    # A sentence has at least two tokens, BOS and EOS.
    starts, lengths, duplicates = (np.empty(len(tokens) // 2, np.uint32) for _ in range(3))
    chunks, start, count = threads.split_range(len(tokens), 4 * arrays.CHUNK_SIZE), 0, 0
    for ends, hashes in threads.imap_ordered(hash_chunk, chunks, min(jobs, len(chunks))):
        if len(ends):
            count = _repeats.count_duplicates(tokens, start, ends, hashes, buckets, starts, lengths, duplicates, count)
            start = int(ends[-1])
    return starts[:count], lengths[:count], duplicates[:count]
