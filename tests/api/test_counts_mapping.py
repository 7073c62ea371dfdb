"""The mapping interface of `Counts`."""

from collections import Counter
from contextlib import nullcontext

import pytest
from helpers import generate_zipf_lines, limit_memory

import ngramlm
from ngramlm.storage import arrays


def test_counts_contain_only_counted_ngrams():
    counts = ngramlm.count(["a b c"], 2)
    assert [ngram in counts for ngram in ("a b", "a b c", "", 7)] == [True, False, False, False]


@pytest.mark.parametrize("memory", [None, "80M"])
def test_counts_support_len_items_and_most_common(memory, monkeypatch, tmp_path):
    monkeypatch.setattr(arrays, "CHUNK_SIZE", 64)
    lines = generate_zipf_lines(100, 20)
    sentences = [["<s>", *line.split(), "</s>"] for line in lines]
    expected = Counter(
        tuple(tokens[start : start + n])
        for tokens in sentences
        for n in (1, 2, 3)
        for start in range(len(tokens) - n + 1)
    )
    with limit_memory() if memory else nullcontext():  # `lines` would fit in the smallest valid `memory`.
        counts = ngramlm.count(lines, memory=memory, temp_dir=tmp_path)
    has_spill_files = any(path.is_file() and path.stat().st_size for path in tmp_path.rglob("*"))
    assert has_spill_files == (memory is not None)
    assert (len(counts), dict(counts.items()), set(counts)) == (len(expected), expected, set(expected))
    assert counts["w0", "w1"] == counts["w0 w1"] == expected["w0", "w1"]
    assert ("w0 w1",) not in counts
    assert dict(counts) == Counter(counts) == expected
    for order in (None, 1, 3):
        items = list(counts.items(order))
        assert dict(items) == {ngram: count for ngram, count in expected.items() if order in (None, len(ngram))}
        for size in (0, 1, 40, 10**6, None):
            assert counts.most_common(size, order) == sorted(items, key=lambda item: -item[1])[:size]
    with pytest.raises(ngramlm.UsageError, match="at most 3"):
        counts.items(4)


def test_counts_values_follow_order_of_items():
    counts = ngramlm.count(["a a a b"], 1)
    assert list(counts.values()) == [count for _, count in counts.items()]
    assert max(counts.values()) == 3
