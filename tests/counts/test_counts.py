"""Counting n-grams, and saving, reading and merging counts."""

import random
from pathlib import Path

import pytest
import reference
from helpers import assert_sums_to_one, corpora, generate_zipf_lines, save_to_bytes, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


def parse_counts(counts):
    rows = [line.split("\t") for line in save_to_bytes(counts).decode().splitlines() if "\t" in line]
    return {tuple(words.split()): int(count) for words, count in rows}


def write_text(name, text):
    Path(name).write_text(text)
    return name


@given(corpora, st.integers(1, 9), st.booleans(), st.booleans())
def test_counts_match_reference(corpus, order, bos, eos):
    assert parse_counts(ngramlm.count(corpus, order, bos=bos, eos=eos)) == reference.count(corpus, order, bos, eos)


def test_counts_match_reference_across_threads_and_blocks():
    corpus = generate_zipf_lines(30_000, vocabulary=2000)
    assert parse_counts(ngramlm.count(corpus, 3, jobs=3)) == reference.count(corpus, 3)


def test_unigrams_are_sorted_by_count_then_bytes():
    tied_words = [
        "b",
        "a",
        "a\x01",
        "ab",
        "é",
        "prefixed_one",
        "prefixed",
        "prefixed_0",
        "prefixed\x01",
        "x" * 40,
        "x" * 39,
    ]
    unigrams = [words[0] for words in parse_counts(ngramlm.count([" ".join([*tied_words, "z", "z"])], 1))]
    assert unigrams == ["<s>", "</s>", "z", *sorted(tied_words, key=str.encode)]


def test_unigram_sort_handles_counts_above_16_bits():
    counts = {"f": 1 << 40, "d": 65537, "e": 65537, "c": 65536, "b": 65535, "a": 65534}
    write_text("counts", "".join(f"{word}\t{count}\n" for word, count in sorted(counts.items())))
    assert list(parse_counts(ngramlm.count(order=1, counts="counts"))) == [(word,) for word in counts]


def test_getitem_returns_ngram_count():
    counts = ngramlm.count(["a b a b"], 2)
    assert [counts[ngram] for ngram in ("a b", "b a", "a a", "<s>", "zebra a")] == [2, 1, 0, 1, 0]


@given(corpora, corpora, corpora, st.integers(1, 4), st.booleans())
def test_model_from_shards_equals_model_from_concatenated_text(first, second, third, order, bos):
    ngramlm.count(first, order + 1, bos=bos).save("first.gz")
    shards = ["first.gz", ngramlm.count(second, order, bos=bos)]
    from_shards = ngramlm.estimate(third, order, counts=shards)
    assert save_to_bytes(from_shards, "m.nlm") == save_to_bytes(
        ngramlm.estimate(first + second + third, order, bos=bos), "m.nlm"
    )


def test_reader_accepts_concatenated_shuffled_counts_with_extra_whitespace():
    corpus = ["# ngramlm {} a", *generate_zipf_lines(200)]
    shards = [
        save_to_bytes(ngramlm.count(shard_lines, eos=False)).decode() for shard_lines in (corpus[:50], corpus[50:])
    ]
    lines = "".join(shards).splitlines()
    random.Random(0).shuffle(lines)
    write_text("all", "\r\n\n".join(lines).replace("\t", " \t "))
    assert save_to_bytes(ngramlm.estimate(counts="all")) == save_to_bytes(ngramlm.estimate(corpus, eos=False))


@given(corpora, st.integers(2, 3))
def test_lower_orders_are_derived_from_highest_order(corpus, order):
    top_order_lines = [
        f"{' '.join(ngram)}\t{count}\n"
        for ngram, count in reference.count(corpus, order).items()
        if len(ngram) == order
    ]
    assert parse_counts(
        ngramlm.count(order=order, counts=write_text("top", "".join(top_order_lines)))
    ) == reference.count(corpus, order)


def test_counts_above_32_bits_are_summed_and_smoothed():
    scaled_counts = {ngram: count << 33 for ngram, count in reference.count(["a b a", "b a"], 3).items()}
    write_text("huge", "".join(f"{' '.join(ngram)}\t{count}\n" for ngram, count in scaled_counts.items()))
    assert parse_counts(ngramlm.count(counts=["huge", "huge"])) == {
        ngram: 2 * count for ngram, count in scaled_counts.items()
    }
    arpa = to_reference(ngramlm.estimate(counts="huge"))
    assert arpa.probability("a", ("a", "b")) == pytest.approx(1)
    assert_sums_to_one(arpa)


@pytest.mark.parametrize("count", [200, 60_000, 3_000_000_000])
def test_sum_of_duplicate_entries_does_not_overflow(count):
    write_text("counts", f"a\t{count}\na a\t{count}\n" * 2)
    assert parse_counts(ngramlm.count(order=2, counts="counts")) == {("a",): 2 * count, ("a", "a"): 2 * count}


def test_reader_accepts_any_notation_of_integer_count():
    write_text("counts", "a\t12.0\nb\t1e3\nc\t007\nd\t1000000000000001\ne\t0\n")
    expected = {"a": 12, "b": 1000, "c": 7, "d": 10**15 + 1, "e": 0}
    assert parse_counts(ngramlm.count(order=1, counts="counts")) == {(word,): count for word, count in expected.items()}


@pytest.mark.parametrize(
    ("text", "order", "message"),
    [
        ("a\t1\nthe cat sat\n", 1, "counts:2: expected words and then an integer count"),
        ("a\t1.5\n", 1, "counts:1: expected words"),
        ("a\t-1\n", 1, "counts:1: expected words"),
        ("7\n", 1, "counts:1: expected words"),
        ("a\t1\nb\t1\na b\t1\n", 3, "of order 2, below `order=3`"),
        ("a\t1\na b\t1\n", 2, "'b' occurs 0 times"),
        ("a\t1\nb\t5\na b\t2\n", 2, "'a' occurs 1 times, but 2 times in 2-grams"),
        ("a\t1\nb\t1\nc\t1\nb c\t1\na b c\t1\n", 3, "'a b' occurs 0 times, but 1 times in 3-grams"),
        ("a\t1\nb\t1\nc\t1\na b\t1\na b c\t1\n", 3, "'b c' occurs 0 times, but 1 times in 3-grams"),
        (f"a\t{2**31}\nb\t{2**31}\nc\t1\na c\t{2**31}\nb c\t{2**31}\n", 2, f"'c' occurs 1 times, but {2**32}"),
        ("<s> a b\t2\na b </s>\t1\n", 3, "cannot be derived"),
        ("<s> a b </s>\t2\n", 4, "omits short sentences"),
        ('# ngramlm {"bos": false}\na\t1\n# ngramlm {"eos": false}\n', 1, "counts:3: .* different text options"),
        ("a " * 33 + "\t1\n", 1, "limit of 32"),
    ],
)
def test_estimate_rejects_invalid_counts(text, order, message):
    with pytest.raises(ngramlm.InputError, match=message):
        ngramlm.estimate(order=order, counts=write_text("counts", text))


def test_estimate_rejects_shards_with_different_text_options():
    ngramlm.count(["a b"], bos=False).save("one")
    ngramlm.count(["a b"]).save("other")
    with pytest.raises(ngramlm.InputError, match=r"other: .* other text options"):
        ngramlm.estimate(counts=["one", "other"])


def test_counts_of_lines_shorter_than_order_round_trip():
    ngramlm.count(["a b"], bos=False, eos=False).save("counts")
    assert save_to_bytes(ngramlm.estimate(counts="counts")) == save_to_bytes(
        ngramlm.estimate(["a b"], bos=False, eos=False)
    )


def test_word_starting_with_byte_order_mark_round_trips():
    corpus = ["a \ufeff \ufeffa a"]
    ngramlm.count(corpus).save("counts")
    assert save_to_bytes(ngramlm.estimate(counts="counts")) == save_to_bytes(ngramlm.estimate(corpus))


@pytest.mark.parametrize("options", [{}, {"lowercase": True, "eos": False}, {"min_count": 2}, {"unk": "w1"}], ids=str)
def test_estimate_leaves_counts_object_reusable(options):
    lines = generate_zipf_lines(300, 50)
    counts = ngramlm.count(lines, 4, **options)
    original_bytes = save_to_bytes(counts)
    for order, smoothing in ((4, "kneser-ney"), (2, "kneser-ney"), (1, "katz"), (4, "witten-bell")):
        expected = save_to_bytes(ngramlm.estimate(lines, order, smoothing=smoothing, **options), "m.nlm")
        assert save_to_bytes(ngramlm.estimate(None, order, counts=counts, smoothing=smoothing), "m.nlm") == expected
    assert save_to_bytes(counts) == original_bytes
