"""`filter`: top-k selection, output directories and line endings."""

import gzip
import json
import math
from pathlib import Path

import numpy as np
import pytest
from helpers import generate_zipf_lines, run_cli
from hypothesis import given
from hypothesis import strategies as st

import ngramlm
from ngramlm.readers import block_reader

TRAIN_LINES = generate_zipf_lines(300, 30)
TEST_LINES = generate_zipf_lines(200, 40, seed=1)


@pytest.fixture(scope="module")
def model():
    return ngramlm.estimate(TRAIN_LINES)


def select_lowest_scoring(lines, scores, keep_count):
    ranked_indexes = sorted(range(len(lines)), key=lambda index: (scores[index], index))
    return [lines[index] for index in sorted(ranked_indexes[:keep_count])]


def read_output_lines(name="out"):
    return Path(name).read_text().splitlines()


@given(st.lists(st.sampled_from([*TEST_LINES[:6], ""]), max_size=30), st.integers(0, 31), st.booleans())
def test_keep_selects_lowest_scores_in_input_order_with_stable_ties(model, lines, keep_count, is_iterator):
    report = model.filter(iter(lines) if is_iterator else lines, "out", keep=keep_count)
    nonempty_lines = list(filter(None, lines))
    assert read_output_lines() == select_lowest_scoring(
        nonempty_lines, model.scores(nonempty_lines).perplexity, keep_count
    )
    assert (report.read, report.kept, report.skipped) == (len(lines), len(read_output_lines()), 0)


def test_keep_percentage_applies_after_limits_across_all_inputs(model, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", 100)
    scores = model.scores(TEST_LINES)
    passing_lines = [
        line
        for line, oovs, tokens in zip(TEST_LINES, scores.oovs, scores.tokens, strict=True)
        if oovs / (tokens - 1) <= 0.1
    ]
    expected = select_lowest_scoring(
        passing_lines, model.scores(passing_lines).perplexity, math.floor(0.125 * len(passing_lines))
    )
    assert 0 < len(expected) < len(passing_lines) < len(TEST_LINES)
    Path("a").write_text("\n".join(TEST_LINES[:120]))
    Path("b").write_bytes(gzip.compress("\n".join(TEST_LINES[120:]).encode()))
    report = model.filter([Path("a"), Path("b")], "out", keep="12.5%", max_oov_rate=0.1)
    assert read_output_lines() == expected
    assert report.worst_kept == model.scores(expected).perplexity.max()
    percentiles = np.percentile(scores.perplexity, list(report.percentiles), method="inverted_cdf")
    assert list(report.percentiles.values()) == pytest.approx(percentiles, rel=0.0014)
    model.save("m.nlm")
    output, errors = run_cli(
        "filter", "m.nlm", "-", "b", "--keep", "12.5%", "--max-oov-rate", 0.1, stdin=Path("a").read_text()
    )
    assert output.splitlines() == expected
    assert f"kept {len(expected)} of 200 records" in errors
    assert run_cli("filter", "m.nlm", "a", "--keep", 1, "-q")[1] == ""


def test_moore_lewis_keeps_lowest_differences(model):
    general_model = ngramlm.estimate(generate_zipf_lines(300, 30, seed=2))
    differences = np.log2(model.scores(TRAIN_LINES).perplexity / general_model.scores(TRAIN_LINES).perplexity)
    assert not general_model.scores(TRAIN_LINES).oovs.any()
    report = model.filter(TRAIN_LINES, "out", against=general_model, keep=20, annotate="difference")
    assert [line.split("\t")[0] for line in read_output_lines()] == select_lowest_scoring(
        TRAIN_LINES, differences.round(9), 20
    )
    assert report.percentiles[50] == pytest.approx(np.percentile(differences, 50, method="inverted_cdf"), abs=0.002)


def test_skipped_records_are_counted_and_never_kept(model):
    report = model.filter(['{"t": "w0"}', "{", '{"t": null}'], "out", field="t", keep="100%", skip_bad=True)
    assert (report.read, report.kept, report.skipped, read_output_lines()) == (3, 1, 2, ['{"t": "w0"}'])


@pytest.mark.parametrize("limits", [{"keep": 1}, {"max_oov_rate": 0}])
def test_output_dir_gets_one_file_per_input(model, limits):
    contents = {
        "0.jsonl": "",
        "1.jsonl.gz": json.dumps({"t": "w0"}) + "\n",
        "2.jsonl": '{"t": "zebra"}\n',
        "3.jsonl": "",
    }
    Path("in").mkdir()
    for name, content in contents.items():
        Path("in", name).write_bytes(gzip.compress(content.encode()) if name.endswith("gz") else content.encode())
    model.filter(Path("in").glob("*"), output_dir="out/best", field="t", **limits)
    outputs = {path.name: path.read_bytes() for path in Path("out/best").iterdir()}
    assert gzip.decompress(outputs.pop("1.jsonl.gz")).decode() == contents["1.jsonl.gz"]
    assert outputs == {"0.jsonl": b"", "2.jsonl": b"", "3.jsonl": b""}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a/x", "a/x", "--output-dir", "out"], "among the inputs more than once"),
        (["a/x", "--output-dir", "a"], "same file as the input"),
        (["-", "--output-dir", "out"], "named files"),
        (["a/x", "--output-dir", "out", "-o", "y"], "one of --output and --output-dir"),
        (["a/x", "-o", "y.parquet"], "takes Parquet inputs alone"),
        (["a/x", "--keep", "0.1"], "such as 5000 or 10%"),
        (["a/x", "--keep", "101%"], "such as 5000 or 10%"),
    ],
)
def test_usage_error_leaves_files_unchanged(model, arguments, message):
    model.save("m.nlm")
    for directory in "ab":
        Path(directory).mkdir()
        Path(directory, "x").write_text("w0\n")
    assert message in run_cli("filter", "m.nlm", "--max-oov-rate", 1, *arguments, status=2)[1]
    assert sorted(map(str, Path().rglob("*"))) == ["a", "a/x", "b", "b/x", "m.nlm"]
    assert read_output_lines("a/x") == ["w0"]


def test_filter_rejects_input_modified_between_passes(model, monkeypatch):
    Path("a").write_text("w0\nw1\n")
    monkeypatch.setattr("ngramlm.tasks.selection.keep_best", lambda *_: Path("a").write_text("w1\n"))
    with pytest.raises(ngramlm.InputError, match="changed while it was being read"):
        model.filter("a", "out", keep=1)
    assert not Path("out").exists()


@pytest.mark.parametrize("block_size", [3, block_reader.BLOCK_SIZE])
@pytest.mark.parametrize("limits", [{"max_oov_rate": 0}, {"keep": 2}])
@pytest.mark.parametrize(
    ("options", "content", "expected"),
    [
        ({}, b" w0 \rzebra\r\rw0 w0", b" w0 \rw0 w0\r"),
        ({}, b"w0\r" + b"zebra\r" * 9 + b"zebra\nw0 w0\r\nzebra\r", b"w0\rw0 w0\r\n"),
        ({"field": "t"}, b'{"t":"w0"} \r\r{"t":"zebra"}\r{"t":"w0 w0"}\r', b'{"t":"w0"} \r{"t":"w0 w0"}\r'),
        ({"paragraphs": True}, b"w0\rw0\r\rzebra\r\r\rw0", b"w0\rw0\r\rw0\r\r"),
    ],
)
def test_filter_preserves_cr_line_endings(model, block_size, limits, options, content, expected, monkeypatch):
    monkeypatch.setattr(block_reader, "BLOCK_SIZE", block_size)
    monkeypatch.setattr("ngramlm.readers.decoding.SAMPLE_SIZE", 40)
    Path("in").write_bytes(content)
    assert model.filter("in", "out", **limits, **options).kept == 2
    assert Path("out").read_bytes() == expected


def test_cr_inside_single_json_document_is_whitespace(model):
    Path("in").write_bytes(b'{\r"t":\r"w0"\r}')
    assert model.scores("in", field="t").tokens.tolist() == [2]


@pytest.mark.parametrize(
    "line_endings", [["\r", "\r"], ["\r\r\n", "\n", "\r\n", "\r" * 1_000_000 + "\n"]], ids=["CR", "LF"]
)
def test_annotation_precedes_trailing_crs(model, line_endings):
    Path("in").write_bytes("".join(f"w0{end}{end}" for end in line_endings).encode())
    model.filter("in", "out", annotate="p")
    score = model.scores(["w0"]).perplexity[0]
    assert Path("out").read_bytes() == "".join(f"w0\t{score:.6f}{end}\tnan{end}" for end in line_endings).encode()


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize(
    ("limits", "kept_count"), [({"annotate": "p"}, 2), ({"annotate": "m.p"}, 2), ({"keep": "100%"}, 1)]
)
def test_report_excludes_blank_jsonl_lines(model, line_ending, limits, kept_count):
    lines = [b"", b'{"t": "w0"}', b" \t", b'{"t": ""}', b'{"t": "\xff"}', "\u00a0".encode(), b'{"t": 1}', b""]
    Path("in").write_bytes(line_ending.join(lines) + line_ending)
    report = model.filter("in", "out", field="t", skip_bad=True, **limits)
    assert (report.read, report.kept, report.skipped, len(read_output_lines())) == (4, kept_count, 2, kept_count)
    assert np.isnan(model.filter_scores("in", field="t", skip_bad=True)).tolist() == [True, False] + [True] * 6
