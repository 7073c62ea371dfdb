"""Directories of Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import ngramlm


def test_filter_mirrors_hive_partitions():
    table = pa.table({"text": ["a b", "y z", "z", "z z", "c"], "lang": ["en", "en", "de", "fr", "fr"]})
    pq.write_to_dataset(table, "in", ["lang"], basename_template="part-{i}.parquet")
    Path("in/_SUCCESS").touch()
    Path("in/README.md").write_text("# A dataset card\n")
    ngramlm.estimate(["a b", "a b", "c"]).filter("in", output_dir="out", field="text", keep=2)
    assert pq.read_table("out").to_pydict() == {"text": ["a b", "c"], "lang": ["en", "fr"]}
