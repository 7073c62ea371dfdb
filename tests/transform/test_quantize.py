"""Codebook training and model quantization."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import reference
from helpers import (
    CASES,
    CLEAN,
    TEST,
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
from ngramlm.storage.workspace import Workspace
from ngramlm.transform.quantization import codebooks


@pytest.fixture(scope="module")
def model():
    return ngramlm.estimate(generate_zipf_lines(4000, vocabulary=1000), 4)


def get_column(arpa, column_name, order):
    return np.array([value for ngram, value in getattr(arpa, column_name).items() if len(ngram) == order], np.float32)


def compute_squared_error(method, values, levels):
    histogram = codebooks.ValueHistogram(values.__getitem__, len(values), levels, Workspace(2))
    edges, centroids = codebooks.METHODS[method](histogram, levels)
    assert len(centroids) == levels
    quantized_values = centroids[np.searchsorted(edges[1:], values, "right")]
    return ((values - quantized_values) ** 2).sum(), quantized_values, centroids


def compute_min_squared_error(values, levels):
    """Returns the minimum squared error with `levels` centroids, by dynamic programming over all split points."""
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    count_sums, value_sums, square_sums = (np.append(0, np.cumsum(counts * distinct**power)) for power in range(3))
    with np.errstate(all="ignore"):
        cost = np.where(
            count_sums > count_sums[:, None],
            square_sums
            - square_sums[:, None]
            - (value_sums - value_sums[:, None]) ** 2 / (count_sums - count_sums[:, None]),
            np.inf,
        )
    min_errors = cost[0]
    for _ in range(levels - 1):
        min_errors = (min_errors[:, None] + cost).min(axis=0)
    return min_errors[-1]


@pytest.mark.parametrize("levels", [2, 7, 32])
@pytest.mark.parametrize("column_name", ["log_probs", "backoffs"])
def test_lloyd_error_is_near_optimum(model, column_name, levels):
    column_values = get_column(to_reference(model), column_name, 2)[:1500]
    error, quantized_values, centroids = compute_squared_error("lloyd", column_values, levels)
    assert error <= 1.05 * compute_min_squared_error(column_values, levels)
    assert np.abs(column_values - quantized_values) == pytest.approx(
        np.abs(column_values[:, None] - centroids).min(axis=1), abs=1e-6
    )


@given(st.lists(st.integers(-400, 0), min_size=20, max_size=200).filter(lambda v: len(set(v)) > 9), st.integers(1, 9))
def test_lloyd_error_does_not_exceed_binning_error(values, levels):
    values = np.array(values, np.float32) / 37
    assert (
        compute_squared_error("lloyd", values, levels)[0] <= compute_squared_error("binning", values, levels)[0] + 1e-9
    )


def test_lloyd_error_is_near_optimum_with_rounded_histogram():
    """Compares with the optimal quantizer of a uniform distribution: equal-width bins of variance width^2 / 12."""
    values = np.random.default_rng(0).uniform(-8, 0, 1_000_000).astype(np.float32)
    assert len(np.unique(values)) > 4 * codebooks.get_max_distinct(256)
    assert compute_squared_error("lloyd", values, 256)[0] / len(values) == pytest.approx((8 / 256) ** 2 / 12, rel=0.01)


def test_binning_splits_distinct_values_evenly():
    values = np.array([-9, -8, -8, -8, -8, -4, -3, -2, -1], np.float32)
    assert list(compute_squared_error("binning", values, 2)[2]) == [-7, -2]


@pytest.mark.parametrize("method", ["lloyd", "binning"])
@pytest.mark.parametrize("levels", [2, 5, 256, 65536])
def test_packed_scores_match_arpa_and_exact_values_are_preserved(model, method, levels):
    quantized = load_from_bytes(save_to_bytes(model.quantize(levels=levels, method=method), "q.nlm"))
    before, after = to_reference(model), to_reference(quantized)
    text = generate_zipf_lines(300, vocabulary=1200, seed=1) + generate_zipf_lines(4000, vocabulary=1000)[:300]
    assert list(quantized.scores(text).log10_prob) == pytest.approx([after.score(line) for line in text], abs=1e-5)
    assert list(after.log_probs) == list(before.log_probs)
    for column_name in ("log_probs", "backoffs"):
        assert np.array_equal(get_column(after, column_name, 1), get_column(before, column_name, 1))
        for order in (2, 3, 4):
            original_values, quantized_values = (
                get_column(before, column_name, order),
                get_column(after, column_name, order),
            )
            assert len(set(quantized_values)) <= levels
            assert np.array_equal(original_values, quantized_values) or len(set(original_values)) > levels - 2
            assert column_name == "log_probs" or not quantized_values[original_values == 0].any()


def test_quantize_reduces_size_and_reports_rms_error(model):
    quantized = model.quantize(4)
    assert len(save_to_bytes(quantized, "q.nlm")) < 0.4 * len(save_to_bytes(model, "m.nlm"))
    errors = get_column(to_reference(quantized), "log_probs", 3) - get_column(to_reference(model), "log_probs", 3)
    reported = quantized.info()["quantization"]["log_prob_rms_errors"][1]
    assert reported == pytest.approx(math.sqrt((errors**2).mean()), rel=1e-3)


@given(corpora, st.integers(1, 5), st.sampled_from([2, 3, 256]))
def test_quantize_does_not_enlarge_tiny_model(corpus, order, levels):
    tiny = ngramlm.estimate(corpus, order)
    assert len(save_to_bytes(tiny.quantize(levels=levels), "q.nlm")) <= len(save_to_bytes(tiny, "m.nlm"))


@pytest.mark.parametrize("path", sorted((CASES / "accept").iterdir()), ids=lambda path: path.stem)
def test_quantize_is_lossless_with_enough_levels(path):
    original = ngramlm.load(path)
    quantized = load_from_bytes(save_to_bytes(original.quantize(), "q.nlm"))
    assert save_to_bytes(quantized) == save_to_bytes(original)
    assert list(quantized.scores(CASES / "sentences.txt")[0]) == list(original.scores(CASES / "sentences.txt")[0])


def test_quantize_rejects_too_few_levels_for_reserved_values():
    text = (
        save_to_bytes(ngramlm.estimate(generate_zipf_lines(50)))
        .decode()
        .replace("\t<s> w0\t", "\t<s> w0\t-99\n-1\t</s> w0\t", 1)
    )
    bigram_count = text.split("ngram 2=")[1].split("\n")[0]
    model = load_from_bytes(text.replace(f"ngram 2={bigram_count}", f"ngram 2={int(bigram_count) + 1}"))
    with pytest.raises(ngramlm.UsageError, match="2-gram backoffs need 3 levels"):
        model.quantize(1)
    assert to_reference(model.quantize(levels=3)).backoffs["<s>", "w0"] == -math.inf


def test_coarse_quantization_marks_model_unnormalized(model):
    assert model.quantize(10).perplexity(["w0"]).normalized
    coarse = model.quantize(2)
    assert coarse.info()["quantization"]["sum_error"] > 0.01
    for reloaded in (load_from_bytes(save_to_bytes(coarse)), load_from_bytes(save_to_bytes(coarse, "q.nlm"))):
        assert "not normalized" in reloaded.perplexity(["w0"]).failures(1e9)[0]


def test_quantize_command_reports_sizes_and_errors(recipes):
    report = json.loads(run_cli("quantize", recipes, "--bits", 3, "--eval", TEST, "-o", "q.nlm", "--format", "json")[0])
    assert (report["bytes_before"], report["bytes_after"]) == (recipes.stat().st_size, Path("q.nlm").stat().st_size)
    before, after = (to_reference(ngramlm.load(path)) for path in (recipes, "q.nlm"))
    lines = TEST.read_text().splitlines()
    errors = np.concatenate([np.subtract(after.token_scores(line), before.token_scores(line)) for line in lines])
    assert report["rms_error"] == pytest.approx(math.sqrt((errors**2).mean()), abs=1e-5)
    assert report["perplexity_after"] == pytest.approx(10 ** (-sum(map(after.score, lines)) / len(errors)), rel=1e-5)


def test_quantize_command_reports_to_stderr_when_model_is_on_stdout():
    arpa, report = run_cli("quantize", CLEAN)
    assert arpa.encode() == save_to_bytes(ngramlm.load(CLEAN))
    assert "log_prob_rms_errors" in report
    assert "not both" in run_cli("quantize", CLEAN, "--bits", 4, "--levels", 9, status=2)[1]


def test_backoff_bits_sets_separate_codebook_size(recipes):
    arpa = reference.Arpa(run_cli("quantize", recipes, "--bits", 5, "--backoff-bits", 2)[0])
    log_probs, backoffs = (
        {values[ngram] for ngram in values if len(ngram) == 2} for values in (arpa.log_probs, arpa.backoffs)
    )
    assert (len(log_probs), len(backoffs)) == (32, 4)
