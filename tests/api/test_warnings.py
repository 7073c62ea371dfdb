"""Warning deduplication and formatting."""

import subprocess
import warnings
from pathlib import Path

from helpers import COMMAND, TRAIN, run_cli

import ngramlm


def test_repeated_perplexity_calls_emit_each_warning_once():
    model = ngramlm.estimate(TRAIN, smoothing="stupid-backoff", closed_vocab=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for index in range(5):
            model.perplexity([f"x{index} y z"])
    assert len(caught) == 3


def test_warning_names_input_or_model_file():
    assert "warning: <stdin>: the counts" in run_cli("estimate", "-o", "m.arpa", "--closed-vocab", stdin="a b")[1]
    Path("in.txt").write_text("a zebra")
    with open("out.txt", "w") as output:
        result = subprocess.run(
            [*COMMAND, "query", "m.arpa", "in.txt"], stdout=output, stderr=subprocess.PIPE, text=True
        )
    assert result.stderr.startswith("ngramlm: warning: m.arpa: the model has no <unk>")


def test_cli_warning_is_one_line_and_quiet_suppresses_it():
    assert len(run_cli("estimate", stdin="a b\n")[1].splitlines()) == 1
    assert run_cli("estimate", "-q", stdin="a b\n")[1] == ""
