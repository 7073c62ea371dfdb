"""Reading and filtering Arrow IPC files and streams, and field paths through lists."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import generate_zipf_lines, run_cli, save_to_bytes

import ngramlm

LINES = generate_zipf_lines(50, 20)
TABLE = pa.table(
    {
        "path": [f"clips/a_long_directory_name/and_another_one/clip_{index}.wav" for index in range(len(LINES))],
        "text": [line.translate(str.maketrans("0123456789", "abcdefghij")) for line in LINES],
        "label": pa.array(["x", "y"] * 25).dictionary_encode(),
    },
    metadata={"origin": "test"},
)
TEXTS = TABLE["text"].to_pylist()
CONTAINERS = {"file": (pa.ipc.new_file, pa.ipc.open_file), "stream": (pa.ipc.new_stream, pa.ipc.open_stream)}


@pytest.fixture(scope="module")
def model():
    return ngramlm.estimate(TEXTS[:30], smoothing="witten-bell")


@pytest.fixture(autouse=True)
def shrink_block_size(monkeypatch):
    monkeypatch.setattr("ngramlm.readers.block_reader.BLOCK_SIZE", 512)


def write_table(table, container, name="in.arrow"):
    if container == "parquet":
        pq.write_table(table, name)
        return Path(name)
    with CONTAINERS[container][0](name, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, max_chunksize=30)
    return Path(name)


@pytest.mark.parametrize("container", CONTAINERS)
def test_column_gives_the_counts_of_its_text(container):
    content, expected = write_table(TABLE, container).read_bytes(), save_to_bytes(ngramlm.count(TEXTS))
    assert save_to_bytes(ngramlm.count("in.arrow", field="text")) == expected
    assert run_cli("count", "--field", "text", stdin=gzip.compress(content))[0].encode() == expected


def test_concatenated_streams_are_all_read():
    Path("twice").write_bytes(2 * write_table(TABLE, "stream").read_bytes())
    assert save_to_bytes(ngramlm.count("twice", field="text")) == save_to_bytes(ngramlm.count(2 * TEXTS))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("keep", [0, 10])
def test_filter_keeps_container_columns_and_metadata(container, keep, model):
    scores = model.filter_scores(TEXTS)
    indexes = sorted(scores.argsort(kind="stable")[:keep])
    expected = [TABLE.to_pylist()[index] | {"p": scores[index]} for index in indexes]
    for output in ("out.arrow", "out.jsonl"):
        model.filter(write_table(TABLE, container), output, field="text", keep=keep, annotate="p")
    actual = CONTAINERS[container][1]("out.arrow").read_all()
    assert actual.schema.equals(TABLE.schema.append(pa.field("p", pa.float64())), check_metadata=True)
    assert actual.to_pylist() == list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == expected


def test_filter_merges_files_with_different_dictionaries(model):
    other = TABLE.set_column(2, "label", pa.array(["z", "x"] * 25).dictionary_encode())
    paths = [write_table(TABLE, "file", "a"), write_table(other, "file", "b")]
    model.filter(paths, "out.feather", field="text", keep="100%")
    assert pa.ipc.open_file("out.feather").read_all().to_pylist() == TABLE.to_pylist() + other.to_pylist()


def test_filter_keeps_a_named_pandas_range_index(model):
    frame = pd.DataFrame({"text": TEXTS}, pd.RangeIndex(100, 150, name="number"))
    model.filter(write_table(pa.Table.from_pandas(frame), "file"), "out.feather", field="text", keep=1)
    actual = pa.ipc.open_file("out.feather").read_pandas()
    assert actual.index.tolist() == [100 + model.filter_scores(TEXTS).argmin()]


@pytest.mark.parametrize("container", [*CONTAINERS, "parquet"])
def test_error_without_field_lists_columns_and_names_prose(container):
    with pytest.raises(ngramlm.InputError, match=r"field='text'.*'path, text, label'"):
        ngramlm.count(write_table(TABLE, container))


@pytest.mark.parametrize("container", CONTAINERS)
def test_truncated_file_is_an_error(container):
    Path("truncated").write_bytes(write_table(TABLE, container).read_bytes()[:-100])
    with pytest.raises(ngramlm.InputError, match="truncated: the Arrow file is truncated or corrupt"):
        ngramlm.count("truncated", field="text")


@pytest.mark.parametrize("output", ["out.parquet", "out.csv", "out.txt"])
def test_filter_rejects_output_suffix_of_another_format(output, model):
    with pytest.raises(ngramlm.UsageError, match=f"cannot write {output}"):
        model.filter(write_table(TABLE, "stream"), output, field="text", keep=1)


@pytest.mark.parametrize(
    ("container", "list_type", "text_type"),
    [
        ("parquet", pa.list_, pa.string()),
        ("file", pa.list_view, pa.string()),
        ("stream", pa.large_list, pa.string_view()),
    ],
)
def test_field_path_indexes_a_list(container, list_type, text_type):
    lists = [[{"text": "other"}, {"text": text}] for text in TEXTS]
    lists[3:3] = [None, [], [{"text": "other"}]]
    path = write_table(pa.table({"items": pa.array(lists, list_type(pa.struct({"text": text_type})))}), container)
    with pytest.raises(ngramlm.InputError, match=r"in.arrow:4: the field 'items.1.text'"):
        ngramlm.count(path, field="items.1.text")
    with pytest.warns(ngramlm.NgramWarning, match="skipped 3 bad lines"):
        counts = ngramlm.count(path, field="items.1.text", skip_bad=True)
    assert save_to_bytes(counts) == save_to_bytes(ngramlm.count(TEXTS))
