"""`filter_scores` and `query --penalize-oov`, on a unigram model whose `<unk>` is its most probable word."""

import json
import math

import numpy as np
import pytest
from helpers import load_from_bytes, run_cli

PROBABILITIES = {"<unk>": 0.5, "</s>": 0.25, "a": 0.2, "b": 0.05}
UNIFORM = dict.fromkeys(PROBABILITIES, 0.25)


def format_unigram_arpa(probabilities):
    entries = "".join(f"{math.log10(value):.7f}\t{word}\n" for word, value in probabilities.items())
    return f"\\data\\\nngram 1={len(probabilities) + 1}\n\\1-grams:\n-99\t<s>\n{entries}\\end\\\n"


def test_filter_scores_penalizes_oov_as_rarest_word():
    model = load_from_bytes(format_unigram_arpa(PROBABILITIES))
    lines = ["a", "zebra", ""]
    expected = [(0.2 * 0.25) ** -0.5, (0.05 * 0.25) ** -0.5, math.nan]
    assert model.filter_scores(lines) == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert model.scores(lines).perplexity[1] == pytest.approx((0.5 * 0.25) ** -0.5, rel=1e-5)
    assert model.filter_scores([]).shape == (0,)


@pytest.mark.parametrize("has_general_model", [False, True])
def test_filter_scores_equal_annotations(tmp_path, has_general_model):
    model = load_from_bytes(format_unigram_arpa(PROBABILITIES))
    against = load_from_bytes(format_unigram_arpa(UNIFORM)) if has_general_model else None
    lines = ["a b", "zebra a", "b"]
    model.filter(lines, "out.txt", annotate="score", against=against)
    annotations = np.loadtxt(tmp_path / "out.txt", delimiter="\t", usecols=1)
    assert model.filter_scores(lines, against) == pytest.approx(annotations, abs=1e-6)


def test_query_penalize_oov_lowers_only_oov_scores(tmp_path):
    (tmp_path / "m.arpa").write_text(format_unigram_arpa(PROBABILITIES))
    output, _ = run_cli("query", "m.arpa", "--penalize-oov", "--words", "--format", "json", stdin="a zebra\n")
    scores = [word["log10_prob"] for word in json.loads(output)["words"]]
    assert scores == pytest.approx(np.log10([0.2, 0.05, 0.25]), abs=1e-5)
