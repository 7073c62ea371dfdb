"""Counting and estimating on disk give the same results as in memory."""

import gc
import os
from pathlib import Path

import pytest
import reference
from helpers import corpora, cutoffs, generate_zipf_lines, limit_memory, lines, save_to_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import ngramlm

vocabulary_options = st.sampled_from([{}, {"vocab_size": 2}, {"vocab": ["a", "b", "absent"], "closed_vocab": True}])


@pytest.mark.parametrize("smoothing", reference.METHODS)
@settings(max_examples=12)
@given(
    corpora, st.integers(1, 5), cutoffs, st.booleans(), st.booleans(), vocabulary_options, st.sampled_from([150, 1500])
)
def test_spilled_model_equals_in_memory_model(smoothing, corpus, order, prune, bos, eos, vocabulary, memory):
    options = {"smoothing": smoothing, "prune": prune[:order], "bos": bos, "eos": eos, **vocabulary}
    if smoothing == "jelinek-mercer":
        options["tune"] = ["a b a", "a c"]
    expected = ngramlm.estimate([*corpus, "a a a"], order, **options)
    with limit_memory(memory):
        spilled = ngramlm.estimate([*corpus, "a a a"], order, temp_dir=".", **options)
        assert os.listdir()
        assert (save_to_bytes(spilled), save_to_bytes(spilled, "m.nlm")) == (
            save_to_bytes(expected),
            save_to_bytes(expected, "m.nlm"),
        )
    assert spilled.score("a b") == expected.score("a b")
    del spilled
    gc.collect()
    assert not os.listdir()


@settings(max_examples=25)
@given(corpora, corpora, st.integers(1, 4))
def test_spilled_counts_equal_in_memory_counts(first, second, order):
    expected = ngramlm.count(first + second, order)
    with limit_memory():
        ngramlm.count(first, order).save("first")
        spilled = ngramlm.count(second, order, counts="first")
        assert save_to_bytes(spilled) == save_to_bytes(expected)
        assert save_to_bytes(ngramlm.estimate(order=order, counts=spilled), "m.nlm") == save_to_bytes(
            ngramlm.estimate(first + second, order), "m.nlm"
        )
        assert spilled[" ".join(["<s>", *second[0].split()][:order])] > 0


@pytest.mark.parametrize(
    "corpus", [["a b c"] * 300, [f"x w{number}" for number in range(300)], generate_zipf_lines(300)]
)
def test_spilling_handles_skewed_corpora_and_64_bit_indexes(corpus):
    expected = ngramlm.estimate(corpus, 4, prune=[0, 0, 1])
    with limit_memory(3000, max_32_bit_value=20):
        spilled = ngramlm.estimate(corpus, 4, prune=[0, 0, 1])
        assert save_to_bytes(spilled) == save_to_bytes(expected)
        assert list(spilled.scores(corpus)[0]) == list(expected.scores(corpus)[0])
    assert save_to_bytes(spilled.quantize(4)) == save_to_bytes(expected.quantize(4))


@settings(max_examples=60)
@given(
    st.lists(
        st.lists(lines | st.sampled_from(["A </s> <s> b", "<a>\v<b> c <EOS> <BOS> d"]), min_size=1, max_size=12).map(
            " ".join
        ),
        min_size=1,
        max_size=3,
    ),
    st.integers(1, 7),
    st.sampled_from([{}, {"ids": True}, {"chars": True}, {"lowercase": True, "eos": False}, {"vocab_size": 2}]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([7, 16, 50]),
    st.sampled_from([150, 3000]),
)
def test_counts_are_unchanged_when_line_exceeds_block_or_shard(corpus, order, options, line_end, block_size, memory):
    Path("text").write_bytes("".join(f"first {line}{line_end}" for line in corpus).encode())
    expected = save_to_bytes(ngramlm.count("text", order, **options))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", block_size)
        assert save_to_bytes(ngramlm.count("text", order, **options)) == expected
    with limit_memory(memory), pytest.MonkeyPatch.context() as patch:
        patch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", block_size)
        assert save_to_bytes(ngramlm.count("text", order, **options)) == expected


def test_jsonl_is_detected_when_first_line_exceeds_block():
    Path("text").write_text('{"text": "' + "a b " * 200 + '"}\n')
    with limit_memory(), pytest.raises(ngramlm.InputError, match="this is JSONL"):
        ngramlm.count("text")


def test_error_after_split_line_reports_line_number():
    Path("text").write_text("a b\n" + "a b " * 200 + "\n" + "a b " * 200 + "<s> a\n")
    with limit_memory(), pytest.raises(ngramlm.InputError, match="text:3: the sentence marker"):
        ngramlm.count("text")


def test_spilling_handles_64_bit_counts_and_rejects_inconsistent_counts():
    scaled_counts = {ngram: count << 31 for ngram, count in reference.count(generate_zipf_lines(40), 3).items()}
    Path("huge").write_text("".join(f"{' '.join(ngram)}\t{count}\n" for ngram, count in scaled_counts.items()))
    Path("inconsistent").write_text("w0 w0 w0\t99999999999999\nw0\t1\n")
    expected = save_to_bytes(ngramlm.estimate(counts=["huge"] * 3), "m.nlm")
    with limit_memory():
        assert save_to_bytes(ngramlm.estimate(counts=["huge"] * 3), "m.nlm") == expected
        with pytest.raises(ngramlm.InputError, match="inconsistent counts: 'w0 w0' occurs"):
            ngramlm.estimate(counts=["huge", "inconsistent"])
