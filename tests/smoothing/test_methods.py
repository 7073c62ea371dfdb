"""Smoothing methods, compared with the reference implementation and with lmplz."""

import functools
import itertools
import math
import warnings

import pytest
import reference
from helpers import (
    assert_sums_to_one,
    corpora,
    cutoffs,
    drops_every_word,
    generate_zipf_lines,
    load_from_bytes,
    save_to_bytes,
    to_reference,
)
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


def assert_matches_reference(arpa, expected, contexts):
    assert set(arpa.log_probs) == expected.kept
    expected.probability = functools.cache(expected.probability)  # The recursion repeats the lower orders.
    for context, word in itertools.product(contexts, expected.vocabulary):
        assert arpa.probability(word, context) == pytest.approx(
            expected.probability(word, context), rel=2e-5, abs=1e-12
        )


@pytest.mark.parametrize("method", reference.METHODS)
@given(corpora, st.integers(1, 4), cutoffs, st.booleans(), st.booleans())
def test_method_matches_reference(method, corpus, order, prune, bos, eos):
    options = {"prune": prune[:order], "bos": bos, "eos": eos}
    if drops_every_word(corpus, prune[0]):
        with pytest.raises(ngramlm.UsageError, match="drops every word"):
            ngramlm.estimate(corpus, order, smoothing=method, **options)
        return
    arpa = to_reference(ngramlm.estimate(corpus, order, smoothing=method, **options))
    expected = reference.METHODS[method](corpus, order, **options)
    unseen_contexts = itertools.product([word for word in expected.vocabulary if word != "</s>"][-2:], repeat=order - 1)
    assert_matches_reference(arpa, expected, [*arpa.contexts(), *unseen_contexts])
    if method != "stupid-backoff":
        assert_sums_to_one(arpa)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("absolute", {"discount": 0.3}),
        ("kneser-ney-original", {"discount": 1}),
        ("dirichlet", {"mu": 2}),
        ("add-k", {"k": 0.1}),
    ],
)
@given(corpora)
def test_method_matches_reference_with_explicit_parameters(method, options, corpus):
    arpa = to_reference(ngramlm.estimate(corpus, smoothing=method, **options))
    assert_matches_reference(arpa, reference.METHODS[method](corpus, 3, **options), arpa.contexts())


@pytest.mark.parametrize("lambdas", [[0.1, 0.3, 0.6], [0.01, 0.09, 0.3, 0.6], [0.5, 0, 0.5]])
@given(corpora)
def test_jelinek_mercer_matches_reference_with_explicit_lambdas(lambdas, corpus):
    arpa = to_reference(ngramlm.estimate(corpus, smoothing="jelinek-mercer", lambdas=lambdas))
    counts = reference.Model(corpus, 3)
    for *context, word in itertools.product(["<s>", *counts.vocabulary], *[counts.vocabulary] * 2):
        expected = reference.compute_flat_interpolation(counts, [0, *lambdas][-4:], word, tuple(context))
        assert arpa.probability(word, tuple(context)) == pytest.approx(expected, rel=2e-5)


def test_tuned_lambdas_are_local_optimum():
    corpus, held_out = generate_zipf_lines(300), generate_zipf_lines(200, seed=1) + generate_zipf_lines(300)[:60]
    tuned = ngramlm.estimate(corpus, smoothing="jelinek-mercer", tune=held_out)
    for source_index, target_index in itertools.permutations(range(4), 2):
        lambdas = list(tuned.info()["lambdas"])
        lambdas[target_index] += lambdas[source_index] / 20
        lambdas[source_index] *= 0.95
        perturbed = ngramlm.estimate(corpus, smoothing="jelinek-mercer", lambdas=lambdas)
        assert tuned.perplexity(held_out).perplexity < perturbed.perplexity(held_out).perplexity


def test_laplace_with_closed_vocabulary_matches_formula():
    corpus = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]
    arpa = to_reference(ngramlm.estimate(corpus, 2, smoothing="add-k", closed_vocab=True))
    # The vocabulary size is 11: ten words and </s>.
    assert arpa.probability("am", ("I",)) == pytest.approx((2 + 1) / (3 + 11), rel=1e-5)
    assert arpa.probability("ham", ("<s>",)) == pytest.approx(1 / (3 + 11), rel=1e-5)
    assert "<unk>" not in arpa.vocabulary


def test_stupid_backoff_warns_that_scores_are_unnormalized():
    with pytest.warns(ngramlm.NgramWarning, match="not probabilities"):
        load_from_bytes(save_to_bytes(ngramlm.estimate(["a b"], smoothing="stupid-backoff"))).perplexity(["a b"])


@pytest.mark.parametrize("method", ["kneser-ney", "katz"])
def test_method_matches_reference_with_estimated_discounts(method):
    corpus = generate_zipf_lines(150, vocabulary=2000)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        arpa = to_reference(ngramlm.estimate(corpus, 2, smoothing=method))
    assert_matches_reference(arpa, reference.METHODS[method](corpus, 2), [(), ("<s>",), ("w0",), ("w9",)])


def test_kneser_ney_discounts_match_lmplz():
    """Compares with the discounts that `lmplz -o 4` prints (no order falls back) and the perplexity from `query`."""
    lmplz_values = [
        [0.63373, 1.14787, 1.69526],
        [0.802242, 1.03903, 1.33813],
        [0.878443, 1.05026, 1.13814],
        [0.926503, 1.1451, 1.17482],
    ]
    model = ngramlm.estimate(generate_zipf_lines(20_000, vocabulary=20_000), 4)
    assert model.info()["discounts"] == [pytest.approx(discounts, abs=1e-5) for discounts in lmplz_values]
    assert model.perplexity(generate_zipf_lines(500, vocabulary=20_000, seed=1)).perplexity == pytest.approx(
        79.70154, abs=1e-4
    )


def test_kneser_ney_probabilities_match_lmplz():
    arpa = to_reference(ngramlm.estimate(["a b c", "a b", "b a c a"]))
    lmplz_values = {
        "<unk>": -1,
        "</s>": -0.60206,
        "a": -0.60206,
        "b": -0.69897,
        "<s> a": -0.33881855,
        "a b": -0.57403123,
        "<s> a b": -0.19836766,
        "a b c": -0.41642344,
        "a b </s>": -0.40248764,
    }
    assert len(arpa.log_probs) == 6 + 10 + 8
    assert {ngram: arpa.log_probs[tuple(ngram.split())] for ngram in lmplz_values} == pytest.approx(
        lmplz_values, abs=1e-6
    )
    assert set(arpa.backoffs.values()) == {0, -0.30103}


@pytest.mark.parametrize("method", ["kneser-ney", "katz"])
@pytest.mark.parametrize(
    "corpus",
    [["a"], ["a b c"] * 1000, ["a a", "a <unk>", "a"] * 9, [" ".join("abracadabra" * 4)]],
    ids=["single-word", "no-backoff-mass", "context-with-all-successors", "characters"],
)
@pytest.mark.parametrize("order", [2, 5, 32])
def test_degenerate_corpus_warns_once_and_has_no_zero_probability(method, corpus, order):
    with pytest.warns(ngramlm.NgramWarning, match="no usable discounts") as caught_warnings:
        arpa = to_reference(ngramlm.estimate(corpus, order, smoothing=method))
    assert len(caught_warnings) == 1
    assert arpa.order == order
    assert_sums_to_one(arpa, 1e-4)
    assert all(arpa.log_prob(word, context) > -math.inf for word in arpa.vocabulary for context in arpa.contexts())


def test_zero_discount_triggers_fallback():
    # n1 = n2 = 1 and n3 = 2 give Y = 1/3 and D2 = 2 - 3 Y n3 / n2 = 0.
    with pytest.warns(ngramlm.NgramWarning, match="order 1 give no usable"):
        ngramlm.estimate(["a a b b b c c c"], 1)


@pytest.mark.parametrize("method", reference.METHODS)
def test_model_bytes_are_independent_of_jobs(method):
    corpus = generate_zipf_lines(40_000, vocabulary=5000)
    model_bytes = [save_to_bytes(ngramlm.estimate(corpus, 4, smoothing=method, jobs=jobs), "m.nlm") for jobs in (1, 3)]
    assert model_bytes[0] == model_bytes[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"order": 0}, "from 1 to 32"),
        ({"order": 33}, "from 1 to 32"),
        ({"prune": [1, 0]}, "non-decreasing"),
        ({"prune": [-1]}, "non-negative"),
        ({"prune": [0, 0, 0, 1]}, "4 cutoffs"),
        ({"prune": [1e-8]}, "`prune` command"),
        ({"smoothing": "best"}, "`smoothing` must be one of"),
        ({"k": 2}, "no effect on kneser-ney; it is for `smoothing` add-k"),
        ({"smoothing": "katz", "tune": ["a"]}, "no effect"),
        ({"smoothing": "add-k", "k": 0}, "above 0"),
        ({"smoothing": "absolute", "discount": 1.5}, "at most 1"),
        ({"smoothing": "jelinek-mercer", "lambdas": [0.5, 0.5]}, "needs 3 weights"),
        ({"smoothing": "jelinek-mercer", "lambdas": [0.5, 0.5, 0.5]}, "sum to 1"),
        ({"smoothing": "jelinek-mercer", "lambdas": [0.2, 0.3, 0.5], "tune": ["a"]}, "not both"),
        ({"jobs": 0}, "`jobs` must be from 1"),
    ],
)
def test_estimate_rejects_invalid_options(arguments, message):
    with pytest.raises(ngramlm.UsageError, match=message):
        ngramlm.estimate(["a b"], **arguments)
