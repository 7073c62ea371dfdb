"""Searching a trie node's children."""

import itertools

import numpy as np
import pytest

from ngramlm.storage import arrays
from ngramlm.trie.trie import Trie

VOCABULARY_SIZE = 80


@pytest.mark.parametrize("offset_type", [np.uint32, np.int64])
@pytest.mark.parametrize("batch_size", [2, VOCABULARY_SIZE * VOCABULARY_SIZE])
@pytest.mark.parametrize("last_child_count", [0, 1, 15, 16, 17, VOCABULARY_SIZE])
def test_find_matches_only_children_of_query_parent(last_child_count, batch_size, offset_type):
    # The vectorized scan reads past short sibling lists. It must ignore matches there, and stop at the column's end.
    rng = np.random.default_rng(last_child_count)
    child_counts = np.append(
        rng.permutation(VOCABULARY_SIZE - 1) // rng.choice([1, 8], VOCABULARY_SIZE - 1), last_child_count
    )
    siblings = [np.sort(rng.choice(VOCABULARY_SIZE, size, replace=False)) for size in child_counts]
    columns = [np.arange(VOCABULARY_SIZE, dtype=np.uint32), np.concatenate(siblings).astype(np.uint32)]
    trie = Trie(columns, [arrays.compute_offsets(child_counts).astype(offset_type)], [True, True])
    pairs = ((parent, word) for parent, words in enumerate(siblings) for word in words)
    nodes = {pair: node for node, pair in enumerate(pairs)}
    queries = list(itertools.product(range(VOCABULARY_SIZE), repeat=2))
    rows = np.array(queries, np.uint32).T
    found_nodes = np.concatenate(
        [trie.find(rows[:, start : start + batch_size]) for start in range(0, len(queries), batch_size)]
    )
    assert found_nodes.tolist() == [nodes.get(pair, -1) for pair in queries]
