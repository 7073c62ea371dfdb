"""`compare`: bootstrap intervals, rows and table layout."""

import json
import math
from pathlib import Path

import pytest
from helpers import TEST, TRAIN, generate_zipf_lines, run_cli

import ngramlm


def test_bootstrap_interval_matches_delta_method():
    models, text = (
        [ngramlm.estimate(generate_zipf_lines(500), order) for order in (1, 3, 1)],
        generate_zipf_lines(1500, seed=1),
    )
    baseline_row, trigram_row, identical_row = ngramlm.compare(models, text)
    influences = []
    for scores in (model.scores(text) for model in models[:2]):
        mean = scores.log10_prob.sum() / scores.tokens.sum()
        influences.append(10**-mean * math.log(10) * (scores.log10_prob - mean * scores.tokens) / scores.tokens.sum())
    margin = 1.96 * math.sqrt(((influences[1] - influences[0]) ** 2).sum())
    center = trigram_row.perplexity - baseline_row.perplexity
    assert (trigram_row.difference_low, trigram_row.difference_high) == pytest.approx(
        (center - margin, center + margin), abs=margin / 8
    )
    assert (identical_row.difference_low, identical_row.difference_high) == (0, 0)


def test_compare_reports_each_model_and_warns_on_vocabulary_mismatch(recipes):
    ngramlm.estimate(TRAIN, 2).save("bigram.arpa")
    ngramlm.estimate(TRAIN, min_count=2).save("small_vocab.nlm")
    output, errors = run_cli(
        "compare", recipes, "bigram.arpa", "--text", "-", "--format", "json", stdin=TEST.read_text()
    )
    rows = list(map(json.loads, output.splitlines()))
    assert [row["perplexity"] for row in rows] == [
        ngramlm.load(row["name"]).perplexity(TEST).perplexity for row in rows
    ]
    assert (rows[0]["difference_low"], errors) == (None, "")
    table, errors = run_cli("compare", recipes, "small_vocab.nlm", "--text", TEST)
    assert (len(table.splitlines()), "differ in vocabulary" in errors) == (3, True)


def test_compare_uses_dict_keys_as_model_names(recipes):
    unigram_model, text = ngramlm.estimate(["heat the oil"], 1), ["heat the oil"]
    rows = ngramlm.compare({"small": unigram_model, "large": recipes}, text)
    assert [(row.name, row.perplexity) for row in rows] == [
        ("small", unigram_model.perplexity(text).perplexity),
        ("large", ngramlm.load(recipes).perplexity(text).perplexity),
    ]
    with pytest.raises(TypeError, match="must map each name to a model"):
        ngramlm.compare({unigram_model: "small"}, text)


def test_compare_table_fits_80_columns():
    names = [f"experiments/{run_name}/a-rather-long-name-for-a-model.nlm" for run_name in ("first", "second")]
    for name, smoothing in zip(names, ("kneser-ney", "mle"), strict=True):
        Path(name).parent.mkdir(parents=True)
        ngramlm.estimate(TRAIN, smoothing=smoothing).save(name)
    lines = run_cli("compare", *names, "--text", TEST)[0].splitlines()
    assert max(map(len, lines)) <= 80
    assert len({line.split()[0] for line in lines}) == 3
    output = run_cli("compare", *names, "--text", TEST, "--format", "json")[0]
    assert [json.loads(line)["name"] for line in output.splitlines()] == names


@pytest.mark.parametrize("name", ["m.nlm", "m.bin", "m.trie"])
def test_compare_reports_binary_file_size(name):
    ngramlm.estimate(TRAIN).quantize(4).save(name)
    assert ngramlm.compare([name], TEST)[0].bytes == Path(name).stat().st_size
