"""Growth and eviction of the tokenization cache."""

import pytest
from helpers import run_cli, to_reference
from hypothesis import given, settings
from hypothesis import strategies as st

import ngramlm


@pytest.mark.parametrize("options", [{}, {"normalize": "nfkc"}, {"normalize": "ccnet"}])
@settings(max_examples=15)
@given(line_count=st.integers(1, 60), markup_indexes=st.sets(st.integers(0, 59), min_size=1, max_size=2))
def test_growing_cache_matches_lowercased_text(options, line_count, markup_indexes):
    """A word that resembles a special token makes its block read cache columns that other blocks only extend."""
    corpus = [
        f"W{'x' * index} <abs>" if index in markup_indexes else f"W{'x' * index} V{'y' * index}"
        for index in range(line_count)
    ]
    lowercased = [line.lower() for line in corpus]
    expected = ngramlm.estimate(lowercased, 2)
    model = ngramlm.estimate(corpus, 2, lowercase=True, jobs=1, **options)
    assert to_reference(model).log_probs == to_reference(expected).log_probs
    assert model.scores(corpus, jobs=1).log10_prob.tolist() == expected.scores(lowercased).log10_prob.tolist()


def test_cache_counts_million_distinct_words_after_markup():
    text = "<b> <abs>\n" + "".join(f"{number}\n" for number in range(1_000_000))
    output, _ = run_cli("count", "--lowercase", "-n", 1, "-j", 1, stdin=text)
    assert output.count("\t1\n") == 1_000_002
