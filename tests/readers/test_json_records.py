"""JSONL input: field paths, record ids, annotations and invalid records."""

import json
from pathlib import Path

import pytest
from helpers import run_cli, save_to_bytes

import ngramlm

LINES = ["a b c", "b a"]


def to_json_lines(*values):
    return list(map(json.dumps, values))


def test_field_path_prefers_dotted_key_to_nested_field():
    text = to_json_lines({"a": {"b": "x"}}, {"a.b": "y", "a": {"b": "z"}}, {"a": {"b": "x"}, "b": "z"})
    assert [ngramlm.count(text, field="a.b")[word] for word in "xyz"] == [2, 1, 0]
    with pytest.raises(ngramlm.InputError, match=r"'a\.c' is missing"):
        ngramlm.count(text, field="a.c")
    assert "--field 'a.b'" in run_cli("count", stdin=text[0], status=1)[1]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (
            '{"t": "a", "m": {"x": 1.10, "s": "}"}, "n": 1e3}',
            '{"t": "a", "m": {"x": 1.10, "s": "}", "p": #}, "n": 1e3}',
        ),
        ('{"t":"a", "m":{ }}\r', '{"t":"a", "m":{"p": #}}\r'),
        ('{"m" : null , "t": "a"}', '{"m" : {"p": #} , "t": "a"}'),
        ('{"t": "a", "é": {"m": {}}}', '{"t": "a", "é": {"m": {}}, "m": {"p": #}}'),
    ],
)
def test_nested_annotation_preserves_other_bytes(line, expected):
    model = ngramlm.estimate(LINES)
    Path("in").write_bytes(f"{line}\n\n".encode())
    model.filter("in", "out", field="t", annotate="m.p")
    assert Path("out").read_bytes().decode() == expected.replace("#", f"{model.scores(['a']).perplexity[0]:.6f}") + "\n"


@pytest.mark.parametrize("existing_fields", [{"m": {"p": 1}}, {"m.p": 1}, {"m": "text"}])
def test_annotation_rejects_existing_key(existing_fields):
    with pytest.raises(ngramlm.InputError, match=r":1: .*(already|holds no fields)"):
        ngramlm.estimate(LINES).filter(to_json_lines({"t": "a"} | existing_fields), "out", field="t", annotate="m.p")
    assert not Path("out").exists()


def test_id_field_is_output_as_escaped_string():
    ngramlm.estimate(LINES).save("m.nlm")
    ids = ["doc 1", 7, 'a\t"b"\n']
    text = "\n".join(to_json_lines(*({"t": "a", "m": {"id": record_id}} for record_id in ids)))
    for command in ("query", "predict"):
        output = run_cli(command, "m.nlm", "--field", "t", "--id-field", "m.id", "--format", "json", stdin=text)[0]
        assert [json.loads(line)["id"] for line in output.splitlines()] == list(map(str, ids))
        output = run_cli(command, "m.nlm", "--field", "t", "--id-field", "m.id", stdin=text)[0]
        assert [line.split("\t")[0] for line in output.splitlines()] == ["doc 1", "7", r'a\t"b"\n']
    assert "'id' is missing" in run_cli("query", "m.nlm", "--field", "t", "--id-field", "id", stdin=text, status=1)[1]
    assert "--id-field needs --field" in run_cli("query", "m.nlm", "--id-field", "id", stdin=text, status=2)[1]


def test_numeric_ids_keep_json_text():
    ids = ["1.10", "1e3", "1E+400", "-0", "0", "-0.0", "0.1234567890123456789012", "12345678901234567890123", "true"]
    text = [f'{{"t": [1, 2], "m": {{"id": {record_id}}}}}' for record_id in ids]
    output = b"".join(ngramlm.estimate(LINES).query(text, field="t", id_field="m.id")).decode()
    assert [line.split("\t")[0] for line in output.splitlines()] == ids


def test_jsonl_document_is_split_into_lines():
    documents = ['a "b"\nc\r\n\né', "", "c c"]
    Path("docs").write_text(
        "\r\n".join(json.dumps({"id": 1, "text": text}) for text in documents) + "\n\n", "utf-8-sig"
    )
    model = ngramlm.estimate("docs", field="text")
    assert save_to_bytes(model) == save_to_bytes(ngramlm.estimate(['a "b"', "c", "é", "c c"]))
    assert list(model.scores("docs", field="text").tokens) == [7, 1, 3, 1]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"text": "a"', "not valid JSON"),
        ('{"text": "a"} 1', "one JSON object"),
        ('["a"]', "one JSON object"),
        ('{"body": "a"}', "'text' is missing; this has 'body'"),
        ('{"text": null}', "not a string"),
        ('{"text": "\\ud800"}', "surrogate"),
        ('{"text": "a\\nb <s> c"}', "sentence marker"),
    ],
)
def test_invalid_record_reports_line_or_is_skipped(record, message):
    Path("docs").write_text('{"text": "x\\ny\\nz"}\n' + record + "\n")
    with pytest.raises(ngramlm.InputError, match=f"docs:2: .*{message}"):
        ngramlm.count("docs", field="text")
    with pytest.warns(ngramlm.NgramWarning, match="skipped 1 bad line"):
        assert ngramlm.count("docs", field="text", skip_bad=True)["z"] == 1
