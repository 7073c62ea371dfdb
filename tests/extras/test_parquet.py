"""Reading and filtering Parquet files."""

import datetime
import decimal
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import generate_zipf_lines, run_cli, save_to_bytes

import ngramlm

LINES = generate_zipf_lines(50, 20)


def build_table(**columns):
    return pa.table(
        {
            "id": range(len(LINES)),
            "text": LINES,
            "meta": [{"url": f"u{index}", "copy": line} for index, line in enumerate(LINES)],
            "when": [datetime.datetime(2020, 1, 1 + index % 9) for index in range(len(LINES))],
            **columns,
        },
        metadata={"origin": "test"},
    )


@pytest.fixture
def model():
    ngramlm.estimate(LINES[:30]).save("m.nlm")
    return ngramlm.load("m.nlm")


@pytest.mark.parametrize(
    "column",
    [
        pa.array(LINES, pa.large_string()),
        pa.array(LINES, pa.string_view()),
        pa.array(LINES).dictionary_encode(),
        pa.array([line.encode() for line in LINES]),
        pa.array([line.split() for line in LINES]),
        pa.array([f"{line}\r\n" for line in LINES]),
    ],
    ids=lambda column: str(column.type),
)
def test_text_column_accepts_string_binary_and_list_types(column, model):
    pq.write_table(build_table(other=column, **{"a.b": column}), "in", row_group_size=7, compression="zstd")
    for field in ("other", "a.b", "meta.copy"):
        assert save_to_bytes(ngramlm.estimate("in", field=field)) == save_to_bytes(ngramlm.estimate(LINES))
    model.filter("in", "out", field="other", keep="100%")
    assert pq.read_table("out").to_pylist() == pq.read_table("in").to_pylist()


def test_parquet_supports_pipes_id_fields_documents_and_token_ids(model):
    pq.write_table(build_table(), "in.parquet")
    output = run_cli(
        "query", "m.nlm", "--field", "text", "--id-field", "meta.url", stdin=Path("in.parquet").read_bytes()
    )[0]
    assert (
        output == run_cli("query", "m.nlm", "--ids", stdin="".join(f"u{i} {line}\n" for i, line in enumerate(LINES)))[0]
    )
    pq.write_table(pa.table({"t": ["w0\nw1", ""], "ids": [[0, 1], [7]]}), "in.parquet")
    assert model.scores("in.parquet", field="t").tokens.tolist() == [4, 1]
    assert ngramlm.count("in.parquet", field="ids")["0 1"] == 1


@pytest.mark.parametrize("key", ["ppl", "meta.ppl", "quality.ngram.ppl"])
@pytest.mark.parametrize("is_piped", [False, True])
def test_filter_preserves_and_annotates_top_rows(model, key, is_piped):
    pq.write_table(
        input_table := build_table(price=[decimal.Decimal("1.10")] * len(LINES)), "in.parquet", row_group_size=7
    )
    run_options = {"stdin": Path("in.parquet").read_bytes()} if is_piped else {}
    arguments = ["--field", "text", "--keep", "10%", "--annotate", key, "-o", "out.parquet"]
    run_cli("filter", "m.nlm", "-" if is_piped else "in.parquet", *arguments, **run_options)
    perplexities = model.scores(LINES).perplexity
    top_indexes = sorted(perplexities.argsort(kind="stable")[:5].tolist())
    expected = input_table.take(top_indexes).to_pylist()
    for row, index in zip(expected, top_indexes, strict=True):
        *parents, leaf_key = key.split(".")
        for parent in parents:
            row = row.setdefault(parent, {})
        row[leaf_key] = pytest.approx(perplexities[index])
    actual = pq.read_table("out.parquet")
    assert actual.to_pylist() == expected
    assert actual.schema.metadata == {b"origin": b"test"}
    assert actual.schema.field("price") == input_table.schema.field("price")


def test_filter_preserves_shard_format_when_output_is_empty(model):
    pq.write_table(build_table(), "a.parquet")
    pq.write_table(build_table().slice(0, 0), "empty.parquet")
    pq.write_table(pa.table({"text": ["zebra"]}), "junk.parquet")
    Path("b.jsonl").write_text(json.dumps({"text": LINES[0]}))
    inputs = sorted(Path().glob("*.*[tl]"))
    model.filter(inputs, output_dir="out", field="text", max_oov_rate=0.99, annotate="p")
    assert [len(pq.read_table(f"out/{name}.parquet")) for name in ("empty", "junk")] == [0, 0]
    assert pq.read_table("out/a.parquet").column_names == pq.read_table("out/empty.parquet").column_names
    assert json.loads(Path("out/b.jsonl").read_text())["text"] == LINES[0]
    with pytest.raises(ngramlm.UsageError, match="Parquet inputs alone"):
        model.filter(inputs, "all.parquet", field="text", keep=3)
    with pytest.raises(ngramlm.NgramError, match="different columns"):
        model.filter([Path("a.parquet"), Path("junk.parquet")], "all.parquet", field="text", keep=3)
    assert not Path("all.parquet").exists()
    model.filter(inputs, "all.jsonl", field="text", keep="100%")
    documents = list(map(json.loads, Path("all.jsonl").read_text().splitlines()))
    assert [document["text"] for document in documents] == [*LINES, LINES[0], "zebra"]
    assert documents[0]["when"] == "2020-01-01T00:00:00"


@pytest.mark.parametrize(
    ("invalid_value", "cause"), [(None, "is not a string"), (b"a\0", "NUL"), (b"caf\xe9", "can't decode byte 0xe9")]
)
def test_invalid_row_reports_row_number_or_is_skipped(model, invalid_value, cause):
    pq.write_table(pa.table({"t": pa.array([b"w0"] * 8 + [invalid_value]).view(pa.string())}), "in", row_group_size=3)
    with pytest.raises(ngramlm.InputError, match=f"in:9: .*{cause}"):
        model.scores("in", field="t")
    assert model.filter("in", "out", field="t", annotate="p", skip_bad=True)[:3] == (9, 8, 1)


def test_file_level_errors_report_cause(model):
    pq.write_table(build_table(), "in")
    assert "as in --field 'text'; it has 'id, text, meta, when'" in run_cli("count", "in", status=1)[1]
    assert "'body' is missing" in run_cli("count", "in", "--field", "body", status=1)[1]
    for key, cause in (("meta.url", "already"), ("id.p", "holds no fields")):
        assert cause in run_cli("filter", "m.nlm", "in", "--field", "text", "--annotate", key, "-o", "out", status=1)[1]
    assert "this is a Parquet file" in run_cli("info", "in", status=1)[1]
    assert "truncated" in run_cli("count", "--field", "text", stdin=Path("in").read_bytes()[:-9], status=1)[1]


@pytest.mark.parametrize(
    "index", [pd.RangeIndex(101, 109, 2, name="doc"), pd.RangeIndex(4, name="text"), pd.Index(list("abcd"))]
)
def test_filter_preserves_pandas_index(model, index):
    frame = pd.DataFrame({"text": ["x y", "w0", "y x", "w0 w0"], "meta": None}, index)
    frame.to_parquet("in.parquet", row_group_size=3)
    model.filter("in.parquet", "out.parquet", field="text", keep=2, annotate="meta.p")
    actual = pd.read_parquet("out.parquet")
    assert (actual.index.name, actual.text.to_dict()) == (index.name, frame.text.iloc[[1, 3]].to_dict())
    assert [list(meta) for meta in actual.meta] == [["p"], ["p"]]
    with pytest.raises(ngramlm.UsageError, match="one of its columns"):
        model.scores(frame)
