"""Writes kept rows as Parquet, with the physical types, list layouts and codecs of their input."""

import base64
import io
import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

from ngramlm.readers.parquet import metadata_footer
from ngramlm.readers.parquet.metadata_footer import SchemaNode, list_leaves, match_columns
from ngramlm.readers.parquet.rows import FileLayout, KeptRows
from ngramlm.util import extras
from ngramlm.util.errors import InputError, quote, warn

pa, pq = (extras.require(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))

_ROW_GROUP_SIZE = 1 << 24
_DEFAULT_CODEC = "SNAPPY"
_SPARK_SCHEMA_KEY = b"org.apache.spark.sql.parquet.row.metadata"
_AVRO_SCHEMA_KEYS = (b"parquet.avro.schema", b"avro.schema")


def write_rows(blocks: Iterable[KeptRows], file: BinaryIO) -> None:
    """Writes one Parquet file from at least one block. The first input that has a kept row sets the layout."""
    blocks = check_same_columns(blocks)
    first = next(blocks)
    if not len(first.batch):
        first = next((rows for rows in blocks if len(rows.batch)), first)
    schema = first.batch.schema.with_metadata(_update_metadata(first))
    options, root = _plan_output(schema, first.layout.root)
    sink = Sink(file)
    writer = pq.ParquetWriter(pa.PythonFile(sink, "w"), schema, **options)
    try:
        for batches in _group_batches(_warn_of_changes(itertools.chain([first], blocks), root)):
            writer.write_table(pa.Table.from_batches(batches))
            batches.clear()
    finally:
        sink.target = file_tail = io.BytesIO()  # After an error, the output gets no footer.
        writer.close()
    arrow_schema = base64.b64encode(first.schema.with_metadata(schema.metadata or {}).serialize())
    file.write(metadata_footer.replace_schema(file_tail.getvalue(), root, arrow_schema))


class Sink:
    """A stream for pyarrow that can be redirected, and that pyarrow cannot close."""

    closed = False

    def __init__(self, target: BinaryIO) -> None:
        self.target = target

    def write(self, data: bytes) -> int:
        return self.target.write(data)


def check_same_columns(blocks: Iterable[KeptRows]) -> Iterator[KeptRows]:
    first = None
    for rows in blocks:
        first = first or rows
        if rows.schema != first.schema or rows.batch.schema != first.batch.schema:
            pairs = itertools.zip_longest(_describe_fields(rows), _describe_fields(first), fillvalue="no column")
            actual, expected = next(pair for pair in pairs if pair[0] != pair[1])
            cause = f"the inputs have different columns: {actual} here, but {expected} in {first.layout.name}"
            raise InputError(rows.layout.name, None, f"{cause}; use `output_dir`")
        yield rows


def _describe_fields(rows: KeptRows) -> list[str]:
    return [
        f"{quote(field.name)} ({field.type}{'' if field.nullable else ' not null'}"
        f"{'' if field.type == stored_field.type else ' with INT96'})"
        for field, stored_field in zip(rows.schema, rows.batch.schema, strict=True)
    ]


def _group_batches(blocks: Iterable[KeptRows]) -> Iterator[list[Any]]:
    """Yields the record batches of each row group."""
    batches, size = [], 0
    for rows in blocks:
        if len(rows.batch):
            batches.append(rows.batch)
            size += rows.batch.get_total_buffer_size()  # Including its own copy of each dictionary.
        if size >= _ROW_GROUP_SIZE:
            yield batches
            batches, size = [], 0
    if batches:
        yield batches


def _plan_output(schema: Any, source: SchemaNode) -> tuple[dict[str, Any], SchemaNode]:
    """Returns the options for `ParquetWriter`, and the schema that replaces the one it writes."""
    source_leaves = [leaf for _, leaf in list_leaves(source.children)]
    options: dict[str, Any] = {
        "store_decimal_as_integer": any(leaf.is_integer_decimal for leaf in source_leaves),
        "data_page_version": "1.0",  # Every reader supports it.
        "write_page_checksum": True,
    }
    empty_file = io.BytesIO()
    pq.ParquetWriter(empty_file, schema, **options).close()
    root = metadata_footer.parse_schema(metadata_footer.read_footer(empty_file))
    pyarrow_paths = [".".join(path) for path, _ in list_leaves(root.children)]
    metadata_footer.restore_schema(root, source)
    for _, output_node, source_node in match_columns(root, source):
        for (_, leaf), (_, source_leaf) in zip(list_leaves([output_node]), list_leaves([source_node]), strict=True):
            leaf.codec = source_leaf.codec
    leaves = list(zip(pyarrow_paths, (leaf for _, leaf in list_leaves(root.children)), strict=True))
    for _, leaf in leaves:
        # pyarrow reads Hadoop's deprecated LZ4 framing, but writes only LZ4_RAW, which it calls LZ4.
        leaf.codec = (leaf.codec or source_leaves[0].codec or _DEFAULT_CODEC).removesuffix("_HADOOP")
    options["compression"] = {path: "NONE" if leaf.codec == "UNCOMPRESSED" else leaf.codec for path, leaf in leaves}
    # Bytewise minima and maxima would be wrong for INT96.
    options["write_statistics"] = [path for path, leaf in leaves if leaf.physical_type != "INT96"]
    return options, root


def _warn_of_changes(blocks: Iterable[KeptRows], output: SchemaNode) -> Iterator[KeptRows]:
    """Yields `blocks`, and warns once of each difference between an input's storage and the output's."""
    input_name, reported = None, set[tuple[str, str]]()
    for rows in blocks:
        if len(rows.batch) and rows.layout.name != input_name:
            input_name = rows.layout.name
            columns_by_change: dict[str, list[str]] = {}
            for change, column in _list_changes(output, rows.layout):
                if (change, column) not in reported:
                    reported.add((change, column))
                    columns_by_change.setdefault(change, []).append(column)
            if changes := [f"{key} in {quote(', '.join(names), 2000)}" for key, names in columns_by_change.items()]:
                warn(f"the output keeps all values, but changes {'; '.join(changes)}", subject=input_name)
        yield rows


def _list_changes(output: SchemaNode, layout: FileLayout) -> Iterator[tuple[str, str]]:
    """Yields `(change, column path)` for each physical type, codec or list layout that the output does not keep."""
    for prefix, output_node, source_node in match_columns(output, layout.root):
        leaf_pairs = zip(list_leaves([source_node], prefix), list_leaves([output_node], prefix), strict=True)
        for (source_path, source_leaf), (path, leaf) in leaf_pairs:
            before = source_leaf.physical_type, source_leaf.codec, ".".join(source_path)
            after = leaf.physical_type, leaf.codec, ".".join(path)
            yield from ((f"{old} to {new}", before[-1]) for old, new in zip(before, after, strict=True) if old != new)


def _update_metadata(rows: KeptRows) -> dict[bytes, bytes]:
    """Returns the key-value metadata, without a stale schema that would hide the score column from its readers."""
    metadata = dict(rows.schema.metadata or {})
    if rows.score_path:
        for key in _AVRO_SCHEMA_KEYS:
            metadata.pop(key, None)
        # Spark infers the schema if the key is absent or malformed.
        with suppress(KeyError, TypeError, ValueError):
            spark_schema = json.loads(metadata.pop(_SPARK_SCHEMA_KEY))
            _add_spark_field(spark_schema, rows.score_path)
            metadata[_SPARK_SCHEMA_KEY] = json.dumps(spark_schema).encode()
    return metadata


def _add_spark_field(struct_type: dict[str, Any], path: list[str]) -> None:
    name, *inner_path = path
    field = next((field for field in struct_type["fields"] if field["name"] == name), None)
    if field is None:
        field_type = {"type": "struct", "fields": []} if inner_path else "double"
        struct_type["fields"].append(field := {"name": name, "type": field_type, "nullable": True, "metadata": {}})
    if inner_path:
        for member in field["type"]["fields"]:
            member["nullable"] = True
        _add_spark_field(field["type"], inner_path)
