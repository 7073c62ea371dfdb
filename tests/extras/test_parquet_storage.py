"""Filtering preserves the values and the storage of Parquet columns, within a memory budget."""

import datetime
import decimal
import io
import json
import math
import struct
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import run_cli

import ngramlm
from ngramlm.readers import block_reader
from ngramlm.readers.parquet import batches, metadata_footer, thrift

pytestmark = pytest.mark.filterwarnings("error::ngramlm.NgramWarning")

TEXTS = ["a b", "zebra", "b a"]  # `filter_rows` drops the second.
TIMES = [datetime.datetime(9999, 12, 31, 23, 59, 59, 999999), None, datetime.datetime(1, 1, 1)]
SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"


def filter_rows(source="in.parquet", output="out.parquet", **options):
    ngramlm.estimate(["a b", "b a"], smoothing="witten-bell").filter(
        source, output, field="text", max_oov_rate=0.5, **options
    )


def describe_storage(path):
    metadata = pq.read_metadata(path)
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    return [
        (chunk.path_in_schema, chunk.physical_type, chunk.compression, str(column.logical_type))
        for chunk, column in zip(chunks, metadata.schema, strict=True)
    ]


def edit_footer(path, edit):
    """Calls `edit(schema elements, column metadata)`, to emulate other writers. Field ids follow parquet.thrift."""
    content = Path(path).read_bytes()
    footer = metadata_footer.read_footer(io.BytesIO(content))
    metadata = thrift.read_struct(io.BytesIO(footer))
    assert thrift.encode_struct(metadata) == footer
    edit(metadata[2][1], [chunk[3] for chunk in metadata[4][1][0][1][1]])
    edited = thrift.encode_struct(metadata)
    Path(path).write_bytes(content[: -8 - len(footer)] + edited + struct.pack("<I", len(edited)) + b"PAR1")


@pytest.mark.parametrize("annotate", [None, "score", "nested.score"])
@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_keeps_type_and_range_at_any_depth(annotate, store_schema):
    columns = {
        "text": TEXTS,
        "time": TIMES,
        "nested": [{"time": time, "history": [time, time]} for time in TIMES],
        "map": pa.array([[("key", time)] for time in TIMES], pa.map_(pa.string(), pa.timestamp("us"))),
    }
    pq.write_table(pa.table(columns), "in.parquet", use_deprecated_int96_timestamps=True, store_schema=store_schema)
    filter_rows(annotate=annotate)
    assert [column for column in describe_storage("out.parquet") if column[0] != annotate] == describe_storage(
        "in.parquet"
    )
    rows = pq.read_table("out.parquet", coerce_int96_timestamp_unit="us").to_pylist()
    for row in rows if annotate else ():
        del (row if annotate == "score" else row["nested"])["score"]
    assert rows == pa.table(columns).to_pylist()[::2]
    filter_rows(output="out.jsonl", annotate=annotate)
    document = json.loads(Path("out.jsonl").read_text().splitlines()[0])
    times = [document["time"], document["nested"]["history"][1], document["map"][0][1]]
    assert times == ["9999-12-31T23:59:59.999999"] * 3


def test_int96_keeps_nanoseconds_with_int64_timestamp_column():
    int96 = struct.pack("<qi", 123456789, 5373484)  # The Julian day number of 9999-12-31.
    columns = {"text": TEXTS, "old": pa.array([int96] * 3, pa.binary(12)), "new": pa.array([1, 2, 3], "timestamp[ns]")}
    pq.write_table(pa.table(columns), "in.parquet", store_schema=False, write_statistics=False, compression="none")

    def declare_int96(elements, chunks):
        elements[2][1] = chunks[1][1] = 3
        del elements[2][2]

    edit_footer("in.parquet", declare_int96)
    filter_rows()
    assert [column[1] for column in describe_storage("out.parquet")] == ["BYTE_ARRAY", "INT96", "INT64"]
    assert int96 in Path("out.parquet").read_bytes()
    assert pq.read_table("out.parquet")["new"].cast("int64").to_pylist() == [1, 3]
    filter_rows(output="out.jsonl")
    assert '"old": "9999-12-31T00:00:00.123456789"' in Path("out.jsonl").read_text()


@pytest.mark.parametrize("as_integer", [False, True])
def test_decimal_types_list_names_and_codecs_are_preserved(as_integer):
    columns = {f"d{n}": pa.array([decimal.Decimal("-1.10")] * 3, pa.decimal128(n, 2)) for n in (5, 15, 25)}
    table = pa.table({"text": TEXTS, "ids": [[1], [], None], **columns})
    codecs = {"text": "zstd", "ids.list.item": "gzip", "d5": "none", "d15": "lz4", "d25": "brotli"}
    pq.write_table(
        table, "in.parquet", compression=codecs, store_decimal_as_integer=as_integer, use_compliant_nested_type=False
    )
    filter_rows()
    assert describe_storage("out.parquet") == describe_storage("in.parquet")
    assert pq.read_table("out.parquet").to_pylist() == table.to_pylist()[::2]


def test_two_level_list_and_enum_are_preserved():
    ids = pa.array([[1, 2], [], None], pa.list_(pa.field("element", pa.int32(), nullable=False)))
    pq.write_table(pa.table({"text": TEXTS, "suit": [b"HEARTS"] * 3, "ids": ids}), "in.parquet", store_schema=False)

    def declare_avro_layout(elements, chunks):
        elements[2].set_field(6, thrift.I32, 4)  # ENUM
        del elements[4]
        elements[4][3], elements[4][4] = 2, b"array"  # REPEATED
        chunks[2][3] = thrift.BINARY, [b"ids", b"array"]

    edit_footer("in.parquet", declare_avro_layout)
    filter_rows()
    assert describe_storage("out.parquet")[1:] == [
        ("suit", "BYTE_ARRAY", "SNAPPY", "Enum"),
        ("ids.array", "INT32", "SNAPPY", "None"),
    ]
    assert pq.read_table("out.parquet")["ids"].to_pylist() == [[1, 2], None]


def test_filter_reports_inputs_with_different_storage():
    table = pa.table(
        {"text": TEXTS, "price": [decimal.Decimal("1.10")] * 3, "time": pa.array([1] * 3, "timestamp[ns]")}
    )
    pq.write_table(table, "a", compression="zstd")
    pq.write_table(table, "b", compression="gzip", store_decimal_as_integer=True)
    pq.write_table(table, "c", use_deprecated_int96_timestamps=True)
    with pytest.warns(
        ngramlm.NgramWarning, match="b: .*GZIP to ZSTD in 'text, price, time'; INT32 to FIXED_LEN_BYTE_ARRAY in 'price'"
    ):
        filter_rows([Path("a"), Path("b")])
    assert pq.read_table("out.parquet").equals(pa.concat_tables([table.take([0, 2])] * 2))
    with pytest.raises(ngramlm.InputError, match=r"c: .*different columns: 'time' .*INT96"):
        filter_rows([Path("a"), Path("c")])


def test_annotate_adds_score_to_spark_schema():
    text_field = {"name": "text", "type": "string", "nullable": True, "metadata": {"comment": "body"}}
    metadata = {SPARK_KEY: json.dumps({"type": "struct", "fields": [text_field]})}
    pq.write_table(pa.table({"text": TEXTS}, metadata=metadata), "in.parquet")
    filter_rows(annotate="score")
    fields = json.loads(pq.read_metadata("out.parquet").metadata[SPARK_KEY])["fields"]
    assert fields == [text_field, {"name": "score", "type": "double", "nullable": True, "metadata": {}}]


def test_page_checksums_are_verified_and_written():
    pq.write_table(pa.table({"text": ["a b a b"]}), "in.parquet", compression="none", write_page_checksum=True)
    filter_rows()
    for path in (Path("in.parquet"), Path("out.parquet")):
        path.write_bytes(path.read_bytes().replace(b"a b a b", b"a b b b", 1))
        with pytest.raises(ngramlm.InputError, match=f"{path}: .*checksum"):
            ngramlm.count(path, field="text")


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
@pytest.mark.parametrize("is_nested", [False, True])
def test_json_output_rejects_non_finite_values(value, is_nested):
    weights = [{"all": [number]} if is_nested else number for number in (1.0, value, value)]
    pq.write_table(pa.table({"text": TEXTS, "weight": weights}), "in.parquet")
    with pytest.raises(ngramlm.InputError, match=rf"in.parquet:3: .*'weight'.*{value}"):
        filter_rows(output="out.jsonl")
    assert not Path("out.jsonl").exists()


@pytest.mark.parametrize("output", ["kept.csv", "kept.TSV.gz", "kept.txt", "kept.arrow", "kept.zip", "kept.jsonl.GZ"])
def test_filter_rejects_non_parquet_output_suffix(output):
    pq.write_table(pa.table({"text": TEXTS}), "in.parquet")
    with pytest.raises(ngramlm.UsageError, match=f"cannot write {output}"):
        filter_rows(output=output)
    assert not Path(output).exists()


def test_json_output_keeps_nanoseconds():
    columns = {"text": TEXTS, "instant": pa.array([1] * 3, "timestamp[ns]"), "time": pa.array([1] * 3, "time64[ns]")}
    nested_type = pa.struct({"times": pa.map_(pa.string(), pa.list_(pa.time64("ns")))})
    columns["nested"] = pa.array([{"times": [("key", [2, None])]}] * 3, nested_type)
    pq.write_table(pa.table(columns), "in.parquet")
    filter_rows(output="out.jsonl")
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0]) == {
        "text": "a b",
        "instant": "1970-01-01T00:00:00.000000001",
        "time": "00:00:00.000000001",
        "nested": {"times": [["key", ["00:00:00.000000002", None]]]},
    }


def test_piped_parquet_uses_temp_dir(recipes):
    pq.write_table(pa.table({"text": TEXTS}), "in.parquet")
    arguments = ["count", "--field", "text", "--temp-dir", "absent"]
    assert "temporary files in absent" in run_cli(*arguments, stdin=Path("in.parquet").read_bytes(), status=1)[1]
    arguments = ["filter", recipes, "--field", "text", "--keep", "1", "-o", "kept.txt"]
    assert "not plain text" in run_cli(*arguments, stdin=Path("in.parquet").read_bytes(), status=2)[1]


DOCUMENT = "word " * 10_000
REPEATED_COLUMNS = {
    "dictionary": (lambda: pa.array([DOCUMENT] * 600), {}),
    "short rows first": (lambda: pa.array([None] + ["a"] * 5000 + [DOCUMENT] * 600), {}),
    "arrow dictionary": (lambda: pa.array(["a"] * 5000 + [DOCUMENT] * 600).dictionary_encode(), {}),
    "nested": (lambda: pa.array([[]] * 700 + [[DOCUMENT]] * 600), {}),
    "views": (lambda: pa.array(["a"] * 5000 + [DOCUMENT] * 600, pa.string_view()), {}),
    "delta": (
        lambda: pa.array(["a"] * 5000 + [DOCUMENT] * 600),
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
    ),
    "ids": (lambda: pa.array([[7] * 6000] * 600), {}),
}


@pytest.mark.parametrize("case", REPEATED_COLUMNS)
def test_batches_are_sized_by_decoded_bytes(case):
    build_column, options = REPEATED_COLUMNS[case]
    pq.write_table(table := pa.table({"text": build_column()}), "in.parquet", **options)
    baseline_bytes, values = pa.total_allocated_bytes(), []
    with Path("in.parquet").open("rb") as file:
        for batch in batches.read_batches(file, pq.read_metadata("in.parquet"), None):
            assert pa.total_allocated_bytes() - baseline_bytes < 20e6  # The column decodes to about 30 MB.
            batch_values = batch.column(0).to_pylist()
            assert len(json.dumps(batch_values)) < 4 * block_reader.BLOCK_SIZE
            values += batch_values
    assert values == table["text"].to_pylist()
