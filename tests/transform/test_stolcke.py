"""`prune` with `method="stolcke"` and with `vocab_size`."""

import pytest
import reference
from helpers import TRAIN, assert_sums_to_one, corpora, generate_zipf_lines, limit_memory, save_to_bytes, to_reference
from hypothesis import given, settings
from hypothesis import strategies as st
from reference_pruning import assert_same_model, build_arpa, prune_by_threshold

import ngramlm

LINES = generate_zipf_lines(80, 30)


@pytest.mark.parametrize("options", [{}, {"smoothing": "witten-bell", "order": 4}], ids=str)
def test_threshold_matches_reference_also_without_suffixes(options):
    model = ngramlm.estimate(LINES, **options)
    pruned = model.prune(3e-4, method="stolcke")
    arpa = to_reference(pruned)
    assert_same_model(arpa, prune_by_threshold(to_reference(model), 3e-4))
    assert any(ngram[1:] not in arpa.log_probs for ngram in arpa.log_probs if len(ngram) > 2)
    assert_same_model(to_reference(pruned.prune(1e-3, method="stolcke")), prune_by_threshold(arpa, 1e-3))


def test_size_matches_reference_and_is_recorded():
    model = ngramlm.estimate(LINES)
    pruned = model.prune(size=50, method="stolcke")
    assert_same_model(to_reference(pruned), reference.prune_stolcke(to_reference(model), 50))
    assert pruned.info()["pruning"] == {"ngrams_before": model.info()["ngrams"], "size": 50, "method": "stolcke"}


def test_order_keeps_lower_order_probabilities():
    model = ngramlm.estimate(LINES)
    arpa = to_reference(model)
    expected = build_arpa(arpa, {ngram: value for ngram, value in arpa.log_probs.items() if len(ngram) < 3}, 2)
    assert_same_model(to_reference(model.prune(order=2, method="stolcke")), expected)


@settings(max_examples=25)
@given(corpora, st.sampled_from(["kneser-ney", "katz", "mle", "stupid-backoff"]), st.integers(1, 4), st.booleans())
def test_pruned_model_sums_to_one_and_source_is_unchanged(corpus, smoothing, order, has_vocab):
    model = ngramlm.estimate(corpus, order, smoothing=smoothing)
    content = save_to_bytes(model)
    assert_sums_to_one(to_reference(model.prune(0.01, vocab=["a", "c"] if has_vocab else None, method="stolcke")))
    assert save_to_bytes(model) == content


def test_model_without_eos_keeps_bos_bigram():
    model = ngramlm.estimate([f"start {line}" for line in LINES], eos=False)
    assert ("<s>", "start") in to_reference(model.prune(1e-3, method="stolcke")).log_probs


def test_bytes_are_independent_of_jobs_and_memory():
    ngramlm.estimate(LINES, 4).save("model.nlm")
    options = {"threshold": 3e-4, "vocab_size": 20, "method": "stolcke"}
    expected = save_to_bytes(ngramlm.load("model.nlm").prune(**options, jobs=1), "pruned.nlm")
    with limit_memory():
        pruned = ngramlm.load("model.nlm", memory="1G").prune(**options, jobs=3)
    assert save_to_bytes(pruned, "pruned.nlm") == expected


def test_prune_rejects_memory_budget_below_model_size(monkeypatch):
    ngramlm.estimate(LINES).save("model.nlm")
    model = ngramlm.load("model.nlm", memory="200M")
    monkeypatch.setattr("ngramlm.storage.budget_policy._MAX_BYTES_PER_NGRAM", 1 << 20)
    with pytest.raises(ngramlm.NgramError, match="200M is too small for pruning"):
        model.prune(1e-4, method="stolcke")


@pytest.mark.parametrize("method", ["refit", "stolcke"])
def test_vocab_size_ranks_by_frequency_rather_than_kneser_ney_unigrams(method):
    lines = ["san francisco"] * 40 + [f"w{i} glasses" for i in range(10)]
    model = ngramlm.estimate(lines)
    unigrams = to_reference(model).log_probs
    assert unigrams["glasses",] > unigrams["francisco",]
    pruned = model.prune(vocab_size=2, method=method)
    assert set(pruned.vocabulary()) == set(ngramlm.estimate(lines, vocab_size=2).vocabulary())
    assert_sums_to_one(to_reference(pruned))


def test_vocab_size_of_katz_model_equals_that_of_estimate():
    lines = generate_zipf_lines(400, 200)
    pruned = ngramlm.estimate(lines, smoothing="katz").prune(vocab_size=60)
    assert pruned.vocabulary() == ngramlm.estimate(lines, vocab_size=60).vocabulary()


def test_vocab_size_selects_among_the_words_of_vocab():
    model = ngramlm.estimate(LINES)
    assert model.prune(vocab=["w1", "w2", "w20"], vocab_size=2).vocabulary()[3:] == ["w1", "w2"]


def test_nonbinding_vocab_size_keeps_every_word():
    model = ngramlm.estimate(TRAIN)
    assert model.prune(vocab_size=10**6).vocabulary() == model.vocabulary()
