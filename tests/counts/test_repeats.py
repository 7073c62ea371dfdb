"""Deduplication of repeated sentences before counting."""

from collections import Counter

import numpy as np
import pytest
import reference
from helpers import generate_zipf_lines

import ngramlm
from ngramlm.counts import _repeats, repeats
from ngramlm.text.vocabulary import BOS, EOS


def encode_sentences(sentences):
    return np.array([token for words in sentences for token in (BOS, *words, EOS)], np.uint32)


def test_repeated_sentences_are_merged_and_placed_first():
    merged = repeats.merge_repeats(encode_sentences([[7], *[[5, 6]] * 100, [5], [6, 5], [6, 5]]), 1)
    assert merged.tokens.tolist() == encode_sentences([[5, 6], [6, 5], [7], [5]]).tolist()
    assert merged.duplicates.tolist() == [99] * 4 + [1] * 4


def test_sentences_with_colliding_hashes_are_not_merged():
    tokens, ends = encode_sentences([[5, 6], [5, 7], [5], [5]]), np.array([4, 8, 11, 14], np.uint32)
    starts, lengths, copies = np.zeros((3, 4), np.uint32)
    hashes, buckets = np.zeros(4, np.uint64), np.zeros(1, np.uint64)
    assert _repeats.count_duplicates(tokens, 0, ends, hashes, buckets, starts, lengths, copies, 0) == 3
    assert (starts[:3].tolist(), copies[:3].tolist()) == ([0, 4, 8], [0, 0, 1])


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("order", [2, 4])
def test_counts_of_repeated_sentences_match_reference_across_chunks(order, jobs, monkeypatch):
    monkeypatch.setattr("ngramlm.storage.arrays.CHUNK_SIZE", 16)
    lines = [*generate_zipf_lines(600, vocabulary=30), " ".join(["w1", "w2"] * 200)]
    corpus = lines + lines[::2] + lines[::-3] + ["w0"] * 300
    assert Counter(ngramlm.count(corpus, order, jobs=jobs)) == reference.count(corpus, order)
