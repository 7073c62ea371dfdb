"""`filter`: thresholds, annotations and Moore-Lewis cross-entropy differences."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, TEST, TRAIN, run_cli

import ngramlm

FLUENT, SHUFFLED = "heat the oil in a large pan .", "pan large a in oil the heat"
FABLES = ROOT / "sample_corpora/fables.train.txt"


def test_filter_preserves_line_bytes_and_order(recipes):
    text = f" {FLUENT}\t\r\n{SHUFFLED}\n\n<s> {FLUENT}\n"
    assert run_cli("filter", recipes, "--max-perplexity", 20, stdin=text)[0] == f" {FLUENT}\t\r\n<s> {FLUENT}\n"
    assert run_cli("filter", recipes, "--min-perplexity", 20, stdin=text)[0] == f"{SHUFFLED}\n"
    fluent_perplexity, shuffled_perplexity = ngramlm.load(recipes).scores([FLUENT, SHUFFLED]).perplexity
    annotated = (
        f" {FLUENT}\t\t{fluent_perplexity:.6f}\r\n{SHUFFLED}\t{shuffled_perplexity:.6f}\n"
        f"\tnan\n<s> {FLUENT}\t{fluent_perplexity:.6f}\n"
    )
    assert run_cli("filter", recipes, "--annotate", "ppl", stdin=text)[0] == annotated


def test_filter_preserves_explicit_encoding(recipes):
    run_cli("filter", recipes, "--encoding", "cp1252", "--max-perplexity", 1e9, "-o", "out.gz", stdin=b"caf\xe9\n")
    assert gzip.decompress(Path("out.gz").read_bytes()) == b"caf\xe9\n"


def test_document_perplexity_weights_lines_by_token_count(recipes):
    model = ngramlm.load(recipes)
    records = [
        f'{{ "n":1.0, "text" :"{FLUENT}\\n\\nserve" }} \r\n',
        '{"text": " "}\n',
        "\n",
        f'{{"text":"{SHUFFLED}"}}\n',
    ]
    scores = model.scores([FLUENT, "serve"])
    expected = 10 ** (-scores.log10_prob.sum() / scores.tokens.sum())
    output = run_cli("filter", recipes, "--field", "text", "--annotate", 'p"', stdin="".join(records))[0].splitlines(
        True
    )
    assert output[:2] == [records[0].replace("}", f', "p\\"": {expected:.6f}}}'), '{"text": " ", "p\\"": null}\n']
    assert len(output) == 3
    for limit, kept_index in (("--max-perplexity=20", 0), ("--min-perplexity=20", 3)):
        assert run_cli("filter", recipes, "--field", "text", limit, stdin="".join(records))[0] == records[kept_index]


def test_filter_rejects_or_skips_invalid_records(recipes):
    text = '{"text": "a"}\n{"text": 7}\n{"text": "a", "ppl": 1}\n'
    arguments = ["filter", recipes, "--field", "text", "--annotate", "ppl"]
    assert "<stdin>:2: the field 'text' is not a string" in run_cli(*arguments, "-o", "out", stdin=text, status=1)[1]
    assert not Path("out").exists()
    output, errors = run_cli(*arguments, "--skip-bad", stdin=text)
    assert (len(output.splitlines()), "skipped 2 bad lines" in errors) == (1, True)
    assert "specify a limit" in run_cli("filter", recipes, status=2)[1]


def test_filter_against_scores_moore_lewis_difference(recipes):
    ngramlm.estimate(FABLES, lowercase=True).save("fables.nlm")
    lines = [FLUENT, "There was once a heron ."]
    records = "".join(json.dumps({"text": line}) + "\n" for line in lines)
    arguments = ["filter", recipes, "--against", "fables.nlm", "--field", "text"]
    in_domain_entropy, general_entropy = (
        np.log2(ngramlm.load(path).scores(lines).perplexity) for path in (recipes, "fables.nlm")
    )
    annotated = run_cli(*arguments, "--annotate", "d", stdin=records)[0].splitlines()
    assert [json.loads(line)["d"] for line in annotated] == pytest.approx(in_domain_entropy - general_entropy, abs=1e-6)
    assert run_cli(*arguments, "--max-difference", 0, stdin=records)[0] == records.splitlines(True)[0]


def test_filter_rejects_mismatched_tokenization_and_empty_range(recipes):
    ngramlm.estimate(TRAIN, chars=True).save("chars.nlm")
    assert (
        "different tokens" in run_cli("filter", recipes, TEST, "--against", "chars.nlm", "--annotate", "d", status=1)[1]
    )
    assert "is above" in run_cli("filter", recipes, TEST, "--min-perplexity", 9, "--max-perplexity", 2, status=2)[1]
