"""Tests of the `compute-best-mix` shim."""

import gzip
import math

import pytest

from ngramlm.shims.main import invoke

PROBABILITIES = [[0.5, 0.01, 0, 0.2, 0, 0.3], [0.1, 0.2, 0, 0.1, 0.05, 0.3], [0.05, 0.3, 0, 0.4, 0.01, 0.1]]


def format_scores(probabilities, words="a [ <unk> </s> | </s>"):
    lines = ["reading 5 1-grams", "p( a | b ) = [1gram] 0.1 [ -1 ]"]  # A message, and an echoed sentence.
    for word, probability in zip(words.split(), probabilities, strict=True):
        log_prob = math.log10(probability) if probability else -math.inf
        lines.append(f"\tp( {word} | [ ...) \t= [2gram] {probability} [ {log_prob} ]")
    return "\n".join([*lines, "0 zeroprobs, logprob= -1 ppl= 2 ppl1= 3\n"])


@pytest.fixture(autouse=True)
def score_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").write_text(format_scores(PROBABILITIES[0]))
    (tmp_path / "b").write_text(format_scores(PROBABILITIES[1], "<UNK> [ <UNK> </s> | </s>"), newline="\r\n")
    (tmp_path / "c.gz").write_bytes(gzip.compress(format_scores(PROBABILITIES[2]).encode()))


def format_weights(weights):
    return "(" + " ".join(f"{weight:g}" for weight in weights) + ")"


@pytest.mark.parametrize(
    ("arguments", "weights", "precision"),
    [
        (["a", "b"], [1 / 2] * 2, 0.001),
        (["a", "b", "c.gz"], [1 / 3] * 3, 0.001),
        (["lambda=9 1", "precision=0.02", "a", "b"], [0.9, 0.1], 0.02),
    ],
)
def test_output_follows_em_until_weights_change_less_than_precision(capfd, arguments, weights, precision):
    tokens = [token for token in zip(*PROBABILITIES[: len(weights)], strict=True) if any(token)]
    iterations, change = [], 1
    while change >= precision:
        mixed = [math.sumprod(weights, token) for token in tokens]
        perplexity = math.prod(mixed) ** (-1 / 5)
        iterations.append(f"iteration {len(iterations) + 1}, lambda = {format_weights(weights)}, ppl = {perplexity:g}")
        updated = [
            sum(weight * token[index] / total for token, total in zip(tokens, mixed, strict=True)) / 5
            for index, weight in enumerate(weights)
        ]
        change, weights = max(abs(new - old) for new, old in zip(updated, weights, strict=True)), updated
    cumulative = [weight / sum(weights[: index + 1]) for index, weight in enumerate(weights)]
    assert invoke("compute-best-mix", arguments) == 0
    stdout, stderr = capfd.readouterr()
    assert stderr.splitlines() == iterations
    assert stdout.splitlines() == [
        f"5 non-oov words, best lambda {format_weights(weights)}",
        f"pairwise cumulative lambda {format_weights(cumulative)}",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (format_scores([0.1], "</s>"), "a and bad do not score the same text: they have 6 and 1 tokens"),
        (format_scores([0.1] * 6, "a b c </s> </s> </s>"), "the length of sentence 2 differs"),
        (format_scores([0.1, math.nan], "a </s>"), "bad:4: invalid log10 probability 'nan'"),
        ("file t: 1 sentences, 1 words, 0 OOVs\n", "bad: no token probabilities"),
    ],
)
def test_invalid_or_mismatched_file_is_rejected(tmp_path, capfd, content, message):
    (tmp_path / "bad").write_text(content)
    assert invoke("compute-best-mix", ["a", "bad"]) == 1
    stdout, stderr = capfd.readouterr()
    assert not stdout
    assert message in stderr


@pytest.mark.parametrize("argument", ["lambda=1", "lambda=2 -1", "lambda=0 0", "lambda=x y", "precision=0", "addone=1"])
def test_invalid_assignment_is_rejected_by_name(capfd, argument):
    assert invoke("compute-best-mix", [argument, "a", "b"]) == 2
    assert argument.split("=")[0] + "=" in capfd.readouterr().err
