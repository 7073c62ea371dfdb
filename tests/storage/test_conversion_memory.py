"""Peak memory and errors of `convert` and `quantize` on large models."""

import gzip
import os
import random
import re
from pathlib import Path

import pytest
from helpers import generate_zipf_lines, measure_peak_megabytes, run_cli

import ngramlm


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """Returns a directory that contains a model of over 3 million n-grams, in three formats."""
    directory = tmp_path_factory.mktemp("models")
    model = ngramlm.estimate([" ".join(generate_zipf_lines(220_000, vocabulary=20_000))], 6)
    for name in ("in.arpa", "in.nlm", "in.trie"):
        model.save(directory / name)
    (directory / "in.nlm.gz").write_bytes(gzip.compress((directory / "in.nlm").read_bytes(), 1))
    return directory


@pytest.mark.linux
@pytest.mark.parametrize(
    ("command", "source", "output"),
    [("convert", "in.arpa", "m.nlm"), ("quantize", "in.nlm.gz", "m.nlm"), ("quantize", "in.nlm", "m.trie")],
)
def test_conversion_peak_memory_is_within_budget(model_directory, command, source, output):
    arguments = [command, "-q", "-", "--temp-dir", "."]
    assert measure_peak_megabytes(*arguments, "-o", f"unlimited.{output}", stdin=model_directory / source) > 90
    assert measure_peak_megabytes(*arguments, "-o", output, "--memory", "90M", stdin=model_directory / source) < 90
    assert Path(output).read_bytes() == Path(f"unlimited.{output}").read_bytes()
    assert sorted(os.listdir()) == [output, f"unlimited.{output}"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["convert", "in.trie"], "a KenLM trie is loaded entirely into memory"),
        (["convert", "in.nlm", "--renormalize"], "renormalizing"),
        (["quantize", "in.nlm", "--bits", "16"], "codebooks of this size"),
    ],
)
def test_operation_exceeding_budget_is_rejected(model_directory, arguments, cause):
    errors = run_cli(*arguments, "--memory", "90M", "-o", Path("m.nlm").absolute(), cwd=model_directory, status=1)[1]
    assert re.search(f"--memory of 90M is too small for .*{cause}", errors)
    assert not os.listdir()


def test_checksum_mismatch_is_detected_under_budget(model_directory):
    content = bytearray((model_directory / "in.nlm").read_bytes())
    content[len(content) // 2] ^= 1
    Path("corrupt.nlm").write_bytes(content)
    assert "checksum is wrong" in run_cli("convert", "corrupt.nlm", "--memory", "90M", status=1)[1]


@pytest.mark.linux
@pytest.mark.parametrize(
    ("words", "order", "arguments"),
    [
        (["a", "b", "c"], 16, ["quantize", "-o", "m.trie"]),
        (["a", "b"], 32, ["convert", "-o", "m.bin"]),
        ([f"{number:0500}" for number in range(200)], 5, ["convert", "-o", "m.arpa"]),
    ],
    ids=["order-16", "order-32", "long-words"],
)
def test_high_orders_and_long_words_stay_within_minimum_budget(words, order, arguments):
    rng = random.Random(0)
    lines = [" ".join(rng.choices(words, k=50)) for _ in range(30_000 // len(words) // 3 + 400)]
    ngramlm.estimate(lines, order).save("in.nlm")
    assert measure_peak_megabytes(*arguments, "-q", "-", "--memory", "77M", stdin=Path("in.nlm")) < 77
