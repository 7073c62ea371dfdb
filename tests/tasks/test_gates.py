"""`perplexity --max`, `compare --max-increase` and `check` on unnormalized models and mismatched vocabularies."""

import math
from pathlib import Path

import pytest
from helpers import ROOT, TEST, TRAIN, load_from_bytes, run_cli, save_to_bytes

import ngramlm


def build_unigram_model(probabilities):
    entries = "".join(f"{math.log10(value):.7f}\t{word}\n" for word, value in probabilities.items())
    return load_from_bytes(f"\\data\\\nngram 1={len(probabilities) + 1}\n\\1-grams:\n-99\t<s>\n{entries}\\end\\\n")


def write_unnormalized_arpa(factor):
    """Writes a bigram model whose distribution sums, for each non-empty context, to `factor`."""
    lines, section = [], None
    for line in save_to_bytes(ngramlm.estimate(TRAIN, 2, smoothing="add-k")).decode().split("\n"):
        section = line if line.startswith("\\") else section
        fields = line.split("\t")
        if len(fields) > 1:
            index = 2 if section == "\\1-grams:" else 0
            fields[index] = str(float(fields[index]) + math.log10(factor))
        lines.append("\t".join(fields))
    Path("unnormalized.arpa").write_text("\n".join(lines))


@pytest.mark.parametrize(("limit", "should_pass"), [("14%", False), ("16%", True)])
def test_max_increase_limits_perplexity_across_vocabularies(limit, should_pass):
    baseline = build_unigram_model({"<unk>": 0.2, "</s>": 0.4, "extraordinary": 0.4})
    lowered_probability = 0.4 / 1.15
    candidate = build_unigram_model(
        {
            "<unk>": 0.2,
            "</s>": lowered_probability,
            "extraordinary": lowered_probability,
            "x": 0.8 - 2 * lowered_probability,
        }
    )
    rows = ngramlm.compare([baseline, candidate], ["extraordinary"] * 5, max_increase=limit)
    assert (rows[1].failure is None) == should_pass


def test_max_increase_includes_oov_character_cost():
    baseline = build_unigram_model({"<unk>": 0.2, "</s>": 0.4, "a": 0.4})
    candidate = build_unigram_model({"<unk>": 0.5, "</s>": 0.4, "b": 0.1})
    rows = ngramlm.compare([baseline, candidate], ["a"], max_increase="5%")
    assert rows[1].perplexity < rows[0].perplexity
    assert f"{(0.5 * 0.4 * 2**-16) ** -0.5:.5g}" in rows[1].failure


def test_literal_unk_has_no_character_cost():
    model = build_unigram_model({"<unk>": 0.25, "</s>": 0.25, "a": 0.5})
    assert model.perplexity(["a <unk>"]).bits_per_character == pytest.approx(5 / 8)
    assert model.perplexity(["a zebra"]).bits_per_character == pytest.approx((5 + 8 * 6) / 8)


@pytest.mark.parametrize("name", ["m.arpa", "m.nlm", "m.bin", "m.trie"])
def test_gate_fails_on_sums_above_one(name):
    write_unnormalized_arpa(1.2)
    run_cli("convert", "unnormalized.arpa", "-o", name)
    assert "not normalized" in run_cli("perplexity", name, TEST, "--max", 1000, status=3)[1]
    model = ngramlm.load(name)
    assert model.info()["normalized"] is False
    assert model.info()["mean_sum"] == pytest.approx(1.2, abs=0.01)
    assert model.with_cache(9).perplexity(TEST).failures(1000)
    assert ngramlm.estimate(TRAIN).mixed_with({model: 0.5}).perplexity(TEST).failures(1000)
    assert not model.perplexity(TEST).failures(1000, allow_unnormalized=True)


@pytest.mark.parametrize("layout", ["probing", "trie", "quantized", "trie-unspelled", "probing-unspelled"])
def test_gate_passes_normalized_kenlm_binary(layout):
    assert ngramlm.load(ROOT / f"tests/data/kenlm/{layout}.bin").perplexity(TEST).failures(1e6) == []


def test_info_reports_sums_below_one():
    info = build_unigram_model({"<unk>": 0.1, "</s>": 0.3, "a": 0.4}).info()
    assert (info["normalized"], info["mean_sum"]) == (False, 0.8)


def test_check_fails_on_unnormalized_quantized_model():
    write_unnormalized_arpa(1.2)
    ngramlm.load("unnormalized.arpa").quantize(6).save("bad.nlm")
    ngramlm.estimate(TRAIN, 2).quantize(6).save("good.nlm")
    assert not ngramlm.check("bad.nlm").ok
    assert ngramlm.check("good.nlm").ok
    assert not ngramlm.check("good.nlm", tolerance=1e-6).ok


def test_max_increase_fails_just_below_actual_increase():
    baseline, add_k_model = ngramlm.estimate(TRAIN), ngramlm.estimate(TRAIN, 2, smoothing="add-k")
    char_model = ngramlm.estimate(TRAIN, 2, chars=True)
    reports = [model.perplexity(TEST) for model in (baseline, add_k_model, char_model)]
    assert reports[2].perplexity < reports[0].perplexity
    for model, increase in (
        (add_k_model, reports[1].perplexity / reports[0].perplexity - 1),
        (
            char_model,
            2 ** ((reports[2].bits_per_byte - reports[0].bits_per_byte) * reports[0].bytes / reports[0].tokens) - 1,
        ),
    ):
        baseline.save("base.nlm")
        model.save("new.nlm")
        arguments = ["compare", "base.nlm", "new.nlm", "--text", TEST, "--max-increase"]
        run_cli(*arguments, f"{increase * 100 + 0.01:.3f}%")
        assert "failed: new.nlm: " in run_cli(*arguments, f"{increase * 100 - 0.01:.3f}%", status=3)[1]
    assert "such as 1%" in run_cli(*arguments, "1", status=2)[1]
    rows = ngramlm.compare(
        [baseline, baseline, ngramlm.estimate(TRAIN, smoothing="stupid-backoff")], TEST, max_increase=0
    )
    assert [row.failure and "not normalized" in row.failure for row in rows] == [None, None, True]
