"""Vocabulary size limits, closed vocabularies and padding."""

import pytest
from helpers import assert_sums_to_one, corpora, save_to_bytes, to_reference
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


@given(corpora, st.integers(1, 3), st.integers(0, 3), st.booleans())
def test_oov_words_are_trained_as_unk(corpus, vocab_size, min_count, from_counts):
    words = [word for line in corpus for word in line.split() if word != "<unk>"]
    vocabulary = sorted(
        {word for word in words if words.count(word) >= min_count}, key=lambda word: (-words.count(word), word)
    )[:vocab_size]
    mapped = [" ".join(word if word in vocabulary else "<unk>" for word in line.split()) for line in corpus]
    source = {"counts": ngramlm.count(corpus)} if from_counts else {"text": corpus}
    assert save_to_bytes(ngramlm.estimate(**source, vocab_size=vocab_size, min_count=min_count)) == save_to_bytes(
        ngramlm.estimate(mapped)
    )


def test_closed_vocabulary_drops_oov_words():
    with pytest.warns(ngramlm.NgramWarning, match="1 tokens that are not in the closed"):
        arpa = to_reference(ngramlm.estimate(["a b c a"], vocab=["a", "b"], closed_vocab=True))
    assert set(arpa.vocabulary) == {"a", "b", "</s>"}
    assert_sums_to_one(arpa)


def test_vocab_pad_sets_unk_probability_from_padded_size():
    model = ngramlm.estimate(["a b c", "a b", "b a c a"], vocab_pad=50)
    # Discounting reserves half of the unigram mass for the uniform distribution.
    assert to_reference(model).probability("<unk>", ()) == pytest.approx(0.5 / 50, rel=1e-5)
    model.save("padded.arpa")
    assert ngramlm.check("padded.arpa").ok


def test_vocab_persists_in_counts_file_and_supports_chars():
    ngramlm.count(["a b"], vocab=["a", "absent"]).save("counts")
    assert save_to_bytes(ngramlm.estimate(counts="counts")) == save_to_bytes(
        ngramlm.estimate(["a b"], vocab=["a", "absent"])
    )
    assert ngramlm.estimate(["ab c"], vocab=["ba"], chars=True).vocabulary()[3:] == ["<space>", "a", "b"]
