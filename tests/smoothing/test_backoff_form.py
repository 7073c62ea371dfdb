"""The back-off form of the discounting methods, compared with the reference implementation."""

import pytest
from helpers import assert_sums_to_one, corpora, generate_zipf_lines, limit_memory, run_cli, save_to_bytes, to_reference
from hypothesis import given
from hypothesis import strategies as st
from reference_backoff import SrilmModel

import ngramlm

REFERENCE_METHODS = {
    "kneser-ney": "kndiscount",
    "kneser-ney-original": "ukndiscount",
    "witten-bell": "wbdiscount",
    "absolute": "cdiscount",
}


@pytest.mark.parametrize("method", REFERENCE_METHODS)
@given(corpora, st.integers(1, 4))
def test_backoff_form_matches_reference(method, corpus, order):
    arpa = to_reference(ngramlm.estimate(corpus, order, smoothing=method, interpolate=False))
    expected = SrilmModel(corpus, [(REFERENCE_METHODS[method], None)] * order, [1] * order, [True, False, False, False])
    assert set(arpa.log_probs) == expected.listed
    for context in arpa.contexts():
        actual = [arpa.probability(word, context) for word in expected.vocabulary]
        assert actual == pytest.approx([expected.probability(word, context) for word in expected.vocabulary], rel=3e-5)


@pytest.mark.parametrize("method", REFERENCE_METHODS)
def test_pruned_backoff_form_is_normalized_and_independent_of_resources(method):
    lines, options = generate_zipf_lines(80), {"smoothing": method, "interpolate": False, "prune": [1, 1, 2]}
    model = ngramlm.estimate(lines, 4, jobs=1, **options)
    assert_sums_to_one(to_reference(model))
    with limit_memory(4000):
        assert save_to_bytes(ngramlm.estimate(lines, 4, jobs=3, **options), "m.nlm") == save_to_bytes(model, "m.nlm")


def test_no_interpolate_rejects_method_without_backoff_form():
    _, errors = run_cli("estimate", "--smoothing", "katz", "--no-interpolate", stdin="a b\n", status=2)
    assert "--no-interpolate has no effect on katz" in errors
