"""Malformed and unusual input records."""

import json
import re
from pathlib import Path

import pytest
from helpers import run_cli

import ngramlm

pytestmark = pytest.mark.usefixtures("input_files")


@pytest.mark.parametrize("command", [["estimate"], ["filter", "m.nlm", "--annotate", "p"]])
@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (b'{"text": "a"}\n\n' * 3, ["--field", "txt"], "<stdin>:1: no line was valid.* 'txt' is missing"),
        (b"a\n" * 49 + b"\xff\n\n" * 51, [], "<stdin>:50: 51 of 100 lines could not be decoded"),
    ],
)
def test_skip_bad_fails_when_majority_of_lines_is_invalid(command, text, options, message):
    errors = run_cli(*command, *options, "--skip-bad", "-o", "out", stdin=text, status=1)[1]
    assert re.search(message, errors)
    assert not Path("out").exists()


def test_skip_bad_allows_exactly_half_invalid_lines():
    assert "skipped 50 bad lines" in run_cli("count", "--skip-bad", stdin=b"a\n\xff\n" * 50)[1]


@pytest.mark.parametrize(("padding", "expected_padding"), [("\u2028", ""), ("\u00a0", ""), (" \u3000\r", " \r")])
def test_annotation_precedes_closing_brace(padding, expected_padding):
    output = run_cli("filter", "m.nlm", "--field", "t", "--annotate", "p", stdin=f'{{"t": "a"}}{padding}\n{padding}\n')[
        0
    ]
    assert output == f'{{"t": "a", "p": {ngramlm.load("m.nlm").scores(["a"]).perplexity[0]:.6f}}}{expected_padding}\n'


def test_cr_is_whitespace_inside_json_and_line_ending_between_documents():
    text = '{"id": 1,\r"t": "a"}\n{"t":\r"the"}\r{"t": "pan"}\r\n'
    assert (
        run_cli("query", "m.nlm", "--field", "t", stdin=text)[0] == run_cli("query", "m.nlm", stdin="a\nthe\npan\n")[0]
    )
    annotated = run_cli("filter", "m.nlm", "--field", "t", "--annotate", "p", stdin=text)[0]
    assert [json.loads(line)["t"] for line in annotated.split("\n")[:-1]] == ["a", "the", "pan"]
    assert "<stdin>:4: not valid JSON" in run_cli("count", "--field", "t", stdin=text + "{\n", status=1)[1]


def test_normalize_rejects_over_256_consecutive_combining_marks():
    marks = "\u0301\u0316" * 128
    assert ngramlm.count([f"x{marks} {'-' * 999}"], 1, normalize="nfc")["</s>"] == 1
    errors = run_cli("count", "--normalize", "nfc", stdin=f"a\nx{marks * 999}\n", status=1)[1]
    assert "<stdin>:2: a run of combining marks exceeds the limit of 256" in errors
