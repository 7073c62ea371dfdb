"""Filtering Hive-partitioned Parquet."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import ngramlm

ROWS = [{"text": "c", "key": None}, {"text": "a b", "key": "en"}, {"text": "b c", "key": "x/y z"}]


@pytest.fixture
def model():
    pq.write_to_dataset(pa.Table.from_pylist(ROWS), "run=1", partition_cols=["key"])
    return ngramlm.estimate(["a b c", "a b", "b c a"], 2, smoothing="witten-bell")


def test_single_output_keeps_partition_columns(model):
    model.filter("run=1", "out.parquet", field="text", keep="100%")
    assert pq.read_table("out.parquet").to_pylist() == ROWS
    model.filter("run=1", "out.jsonl", field="text", keep="100%")
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == ROWS


def test_output_directory_keeps_partition_values_only_in_names(model):
    model.filter("run=1", output_dir="out", field="text", keep="100%")
    assert [pq.read_schema(path).names for path in Path("out").glob("*/*")] == [["text"]] * 3


def test_stored_partition_column_is_not_duplicated(model):
    Path("in/key=1").mkdir(parents=True)
    pq.write_table(table := pa.table({"key": [1], "text": ["a"]}), "in/key=1/0.parquet")
    model.filter("in", "out.parquet", field="text", keep="100%")
    assert pq.read_table("out.parquet") == table
