"""Pruning by size, threshold, order and vocabulary."""

import math

import pytest
from helpers import (
    CASES,
    TEST,
    TRAIN,
    assert_sums_to_one,
    corpora,
    generate_zipf_lines,
    load_from_bytes,
    run_cli,
    save_to_bytes,
    to_reference,
)
from hypothesis import given
from hypothesis import strategies as st

import ngramlm


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"smoothing": "katz", "prune": [0, 0, 1]},
        {"smoothing": "stupid-backoff", "min_count": 2},
        {"chars": True, "order": 6},
        {"bos": False, "eos": False},
        {"eos": False},
        {"bos": False},
        {"closed_vocab": True},
    ],
    ids=str,
)
def test_prune_degrades_perplexity_gradually_for_any_model_type(options):
    model = ngramlm.estimate(TRAIN, **options)
    unigram_count, *higher_order_counts = model.info()["ngrams"]
    half = model.prune(size=unigram_count + sum(higher_order_counts) // 2)
    quarter = half.prune(size=unigram_count + sum(higher_order_counts) // 4)
    perplexities = [pruned.perplexity(TRAIN).perplexity for pruned in (half, quarter, model.prune(size=unigram_count))]
    assert perplexities[0] < perplexities[1] < 0.7 * perplexities[2]
    assert math.isfinite(quarter.perplexity(TEST).perplexity)
    assert quarter.info()["closed_vocabulary"] == model.info()["closed_vocabulary"]
    quarter.save("pruned.arpa")
    assert ngramlm.check("pruned.arpa").ok


def test_prune_keeps_bos_bigram_in_no_eos_model():
    model = ngramlm.estimate([f"start {line}" for line in generate_zipf_lines(200, 20)], eos=False)
    assert ("<s>", "start") in to_reference(model.prune(size=30)).log_probs


def test_prune_preserves_padded_vocabulary_mass():
    model = ngramlm.estimate(TRAIN, vocab_pad=10_000)
    pruned = to_reference(model.prune(size=300))
    padding_mass = 1 - sum(pruned.probability(word, ()) for word in pruned.vocabulary)
    assert padding_mass == pytest.approx((10_000 - len(pruned.vocabulary)) * pruned.probability("<unk>", ()), rel=1e-2)


def test_nonbinding_limit_preserves_probabilities():
    model = ngramlm.estimate(TRAIN)
    for limits in ({"size": 10**6}, {"order": 3}, {"order": 9}, {"threshold": 0}):
        assert to_reference(model.prune(**limits)).log_probs == to_reference(model).log_probs


def test_pruned_bytes_are_independent_of_jobs():
    model = ngramlm.estimate(generate_zipf_lines(40_000, 3000), 4)
    assert len({save_to_bytes(model.prune(size=50_000, jobs=jobs), "m.nlm") for jobs in (1, 2, 5)}) == 1


@given(corpora, st.integers(1, 5), st.sampled_from(["kneser-ney", "katz", "mle"]), st.floats(0, 1.1), st.booleans())
def test_pruned_model_has_exact_size_and_is_normalized_and_closed(
    corpus, order, smoothing, keep_fraction, is_quantized
):
    model = ngramlm.estimate(corpus, order, smoothing=smoothing)
    model = model.quantize(3) if is_quantized else model
    unigram_count, *higher_order_counts = model.info()["ngrams"]
    size = unigram_count + int(keep_fraction * sum(higher_order_counts))
    arpa = to_reference(model.prune(size=size))
    assert len(arpa.log_probs) == min(size, unigram_count + sum(higher_order_counts))
    assert all(
        ngram[1:] in arpa.log_probs and ngram[:-1] in arpa.log_probs for ngram in arpa.log_probs if len(ngram) > 1
    )
    assert_sums_to_one(arpa)


@pytest.mark.parametrize("path", sorted((CASES / "accept").iterdir()), ids=lambda path: path.stem)
def test_pruned_foreign_model_is_normalized_and_suffix_closed(path):
    for limits in ({"threshold": 0.01}, {"order": 1}, {"order": 2}):
        arpa = to_reference(ngramlm.load(path).prune(**limits))
        assert all(ngram[1:] in arpa.log_probs for ngram in arpa.log_probs if len(ngram) > 1)
        assert_sums_to_one(arpa)


@pytest.mark.parametrize("backoff", [-99, 0, 9, 99])
@pytest.mark.parametrize("bigram_log_probs", [(-99,), (0,), (-99, -99, -99), (-0.5, -0.5, -0.5)], ids=str)
@pytest.mark.parametrize("limits", [{"size": 5}, {"size": 99}, {"order": 1}, {"threshold": 1e-9}], ids=str)
def test_prune_normalizes_contexts_with_zero_or_excess_mass(backoff, bigram_log_probs, limits):
    bigrams = "".join(f"{value}\ta {word}\n" for value, word in zip(bigram_log_probs, ("a", "b", "</s>"), strict=False))
    model = load_from_bytes(
        f"\\data\\\nngram 1=4\nngram 2={len(bigram_log_probs) + 1}\n\n\\1-grams:\n-99\t<s>\t{backoff}\n-0.60206\t</s>\n"
        f"-0.30103\ta\t{backoff}\n-0.60206\tb\n\n\\2-grams:\n-0.3\t<s> b\n{bigrams}\n\\end\\\n"
    )
    arpa = to_reference(model.prune(**limits))
    assert all(arpa.probability(word, ()) > 0 for word in ("a", "b", "</s>"))
    assert arpa.probability("b", ("<s>",)) > 0.01
    assert_sums_to_one(arpa)


def test_prune_restricts_model_to_vocabulary():
    model = ngramlm.estimate(TRAIN)
    before, after = to_reference(model), to_reference(model.prune(vocab=["the 1", "pan 2", "zebra 3"]))
    kept_words = {"<unk>", "<s>", "</s>", "the", "pan"}
    assert set(after.log_probs) == {ngram for ngram in before.log_probs if kept_words.issuperset(ngram)}
    assert after.log_probs["the",] == before.log_probs["the",]
    assert_sums_to_one(after)


def test_prune_command_applies_and_validates_limits(recipes):
    run_cli("prune", recipes, "--size", 300, "-o", "small.nlm")
    assert sum(ngramlm.load("small.nlm").info()["ngrams"]) == 300
    assert "unigrams are kept" in run_cli("prune", recipes, "--size", 5, status=2)[1]
    assert "--threshold, --size, --order, --vocab and --vocab-size" in run_cli("prune", recipes, status=2)[1]
    assert "not both" in run_cli("prune", recipes, "--size", 300, "--threshold", 1e-7, status=2)[1]
    run_cli("prune", recipes, "--order", 2, "--size", 300, "-o", "bigram.nlm")
    assert (ngramlm.load("bigram.nlm").order, sum(ngramlm.load("bigram.nlm").info()["ngrams"])) == (2, 300)


def test_prune_records_limits_in_metadata(recipes):
    unpruned = ngramlm.load(recipes)
    base_metadata = {"ngrams_before": unpruned.info()["ngrams"]}
    run_cli("prune", recipes, "--size", 400, "-o", "small.nlm")
    assert (
        f"ngrams_before {' '.join(map(str, base_metadata['ngrams_before']))}; size 400\n"
        in run_cli("info", "small.nlm")[0]
    )
    repruned = ngramlm.load("small.nlm").prune(1e-3, order=2).quantize()
    assert load_from_bytes(save_to_bytes(repruned, "m.nlm")).info()["pruning"] == base_metadata | {
        "size": 400,
        "order": 2,
        "threshold": 1e-3,
    }
    frequent_words = unpruned.vocabulary()[:100]
    assert unpruned.prune(vocab=frequent_words).info()["pruning"] == base_metadata | {"vocab": 100}
    assert "pruning" not in unpruned.info()
    assert "pruning" not in unpruned.prune(size=10**30, order=9, vocab=unpruned.vocabulary()).info()
