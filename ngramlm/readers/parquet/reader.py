"""Reads the rows of a Parquet or Arrow file as records. Row numbers serve as line numbers."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import IO, Any, NamedTuple

import numpy as np

from ngramlm.io import temp_files
from ngramlm.readers import field_paths, text_field, values
from ngramlm.readers.block_reader import Block, ReaderConfig, RecordKind
from ngramlm.readers.lines import Records, join_spans
from ngramlm.readers.parquet import arrow_ipc, batches, json_values, metadata_footer, partitions, rows
from ngramlm.readers.parquet.rows import FileLayout, KeptRows, get_item_type, get_members
from ngramlm.readers.record_formats import ARROW_FILE_MAGIC, RecordFormat
from ngramlm.readers.sources import OpenFile
from ngramlm.text import _fields
from ngramlm.util import extras
from ngramlm.util.errors import InputError, quote
from ngramlm.util.types import Array

pa, pq = (extras.require(name, "parquet") for name in ("pyarrow", "pyarrow.parquet"))

_SAMPLE_ROW_COUNT = 20


class Rows(Records):
    def __init__(self, batch: Any, layout: FileLayout, template: Block, reader_config: ReaderConfig) -> None:
        self.batch, self.layout, self.template, self.config = batch, layout, template, reader_config

    def __len__(self) -> int:
        return len(self.batch)

    @cached_property
    def block(self) -> Block:
        options = self.config.options
        texts, text_type = self._get_column(options.field)
        if pa.types.is_map(text_type) or pa.types.is_timestamp(text_type):
            cause = f"the field {quote(options.field or '')} is a {text_type}, and not text"
            raise InputError(self.layout.name, None, cause)
        if options.id_field is None and not options.paragraphs and (text := _join_strings(texts)) is not None:
            return self.template._replace(text=text)
        # Decoding row by row lets the error for invalid UTF-8 name its row.
        texts = texts.cast(pa.large_binary()) if _is_string(texts.type) else texts
        ids = [None] * len(texts)
        if options.id_field is not None:
            ids = json_values.convert_column(*self._get_column(options.id_field))
        pairs = zip(texts.to_pylist(), ids, strict=True)
        return values.build_block(pairs, lambda pair: pair, self.template, self.config)

    def _get_column(self, name: str | None) -> tuple[Any, Any]:
        """Returns the array of a possibly nested field, and its type in `layout.schema`."""
        first, *inner = field_paths.find_keys(name or "", self.batch.schema, get_members, get_item_type) or []
        column, logical_type = self.batch.column(first), self.layout.schema.field(first).type
        for key in inner:
            if isinstance(key, int):
                column, logical_type = _take_list_items(column, key), logical_type.value_type
            else:
                index = column.type.get_field_index(key)
                column, logical_type = column.flatten()[index], logical_type.field(index).type
        return column, logical_type

    def select(self, is_kept: Array, key: str | None, scores: Array) -> KeptRows:
        return rows.select_rows(self.batch, self.layout, self.template.first_line, is_kept, key, scores)


def read_rows(open_file: OpenFile, record_format: RecordFormat, reader_config: ReaderConfig) -> Iterator[Rows]:
    """Yields the rows of a file in batches. An empty file yields one empty batch, which carries its schema."""
    file, partition_values = open_file.file, partitions.parse_partition_values(open_file.range.path)
    with ExitStack() as stack:
        try:
            if record_format == "Arrow" and not file.header.startswith(ARROW_FILE_MAGIC):
                schema, stored_batches = arrow_ipc.open_stream(file)
                read_batches = partial(arrow_ipc.read_batches, stored_batches)
                stored = _StoredTable(FileLayout(file.label, schema), schema, None, read_batches)
            else:
                source: IO[bytes] = file
                if not file.is_mappable:  # The footer is at the end, so the source must be seekable.
                    source = stack.enter_context(temp_files.spool_input(file, reader_config.temp_dir))
                stored = (_open_parquet_file if record_format == "Parquet" else _open_arrow_file)(source, file.label)
            layout = stored.layout._replace(partition_values=partition_values)
            yield from _read_table(stored._replace(layout=layout), reader_config)
        except (pa.ArrowException, OSError) as error:
            raise InputError(file.label, None, f"the {record_format} file is truncated or corrupt ({error})") from error


class _StoredTable(NamedTuple):
    layout: FileLayout
    batch_schema: Any
    row_count: int | None  # None for a stream.
    read_batches: Callable[[list[str] | None], Iterator[Any]]  # Takes the top-level columns, or None for all.


def _open_parquet_file(source: IO[bytes], name: str) -> _StoredTable:
    file = batches.open_file(source)
    root, metadata = _read_schema(source, file.metadata)
    layout, batch_schema = FileLayout(name, file.schema_arrow, root), batches.open_file(source, metadata).schema_arrow
    return _StoredTable(layout, batch_schema, metadata.num_rows, partial(batches.read_batches, source, metadata))


def _open_arrow_file(source: IO[bytes], name: str) -> _StoredTable:
    schema, row_count, stored_batches = arrow_ipc.open_file(source)
    layout = FileLayout(name, schema, is_arrow_file=True)
    return _StoredTable(layout, schema, row_count, partial(arrow_ipc.read_batches, stored_batches))


def _read_table(stored: _StoredTable, reader_config: ReaderConfig) -> Iterator[Rows]:
    layout, batch_schema = stored.layout, stored.batch_schema
    if reader_config.options.field is None:
        raise InputError(layout.name, None, _describe_missing_field_option(stored))
    schema, index = _add_pandas_index(layout.schema)
    if index is not None and len(index) == stored.row_count:  # Else another program has changed the rows already.
        layout = layout._replace(schema=schema)
        batch_schema = batch_schema.append(schema.field(-1)).with_metadata(schema.metadata)
    else:
        index = None
    try:
        columns = _select_columns(layout.schema, reader_config)
    except ValueError as error:
        raise InputError(layout.name, None, str(error)) from None
    template = Block(b"", layout.name, 1, RecordKind("document"))
    for batch in stored.read_batches(None if index else columns):
        if index:
            labels = np.array(index[template.first_line - 1 :][: len(batch)], np.int64)
            column = pa.Array.from_buffers(pa.int64(), len(labels), [None, pa.py_buffer(labels)])
            batch = pa.RecordBatch.from_arrays([*batch.columns, column], schema=batch_schema)
        yield Rows(batch, layout, template, reader_config)
        template = template._replace(first_line=template.first_line + len(batch))
    if template.first_line == 1:
        yield Rows(rows.build_empty_batch(batch_schema), layout, template, reader_config)


def _describe_missing_field_option(stored: _StoredTable) -> str:
    """Returns an error message that lists the columns, and names the field with the most prose in the first rows."""
    batch, columns = next(stored.read_batches(None), None), {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True) if batch is not None else ():
        with suppress(ValueError, OverflowError):  # Python has no value for some timestamps.
            columns[name] = column[:_SAMPLE_ROW_COUNT].to_pylist()
    field = text_field.choose_text_field({name: value} for name, column in columns.items() for value in column)
    advice = "with `field`" if field is None else f"as in `field={quote(field, len(field))}`"
    kind, names = "an Arrow" if stored.layout.root is None else "a Parquet", _format_names(stored.layout.schema)
    return f"this is {kind} file; name the column that has the text, {advice}; it has {names}"


def _format_names(schema: Any) -> str:
    return quote(", ".join(schema.names), 1000)


def _read_schema(source: IO[bytes], metadata: Any) -> tuple[metadata_footer.SchemaNode, Any]:
    """Returns the Parquet schema with each leaf's codec, and `metadata` changed so that INT96 is read as bytes."""
    footer = metadata_footer.read_footer(source)
    root = metadata_footer.parse_schema(footer)
    leaves = [leaf for _, leaf in metadata_footer.list_leaves(root.children)]
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    if (row_group := next((group for group in row_groups if group.num_rows), None)) is not None:
        for index, leaf in enumerate(leaves):
            # LZ4_HADOOP is the only codec that pyarrow reads but has no name for.
            leaf.codec = row_group.column(index).compression.replace("UNKNOWN", "LZ4_HADOOP")
    if any(leaf.physical_type == "INT96" for leaf in leaves):
        metadata = pq.read_metadata(pa.BufferReader(metadata_footer.declare_int96_as_binary(footer)))
    return root, metadata


def _add_pandas_index(schema: Any) -> tuple[Any, range | None]:
    """Returns `schema` with a last column for a named pandas RangeIndex, and its labels; else `(schema, None)`.

    Dropping rows would invalidate the range. An unnamed range is only row numbers, and stays, so that the shards of one
    table keep the same columns.
    """
    pandas_metadata = schema.pandas_metadata or {}
    index, *others = pandas_metadata.get("index_columns") or [None]
    if others or not isinstance(index, dict) or index["name"] is None:
        return schema, None
    label = index["name"]
    name = label if isinstance(label, str) and label not in schema.names else "__index_level_0__"
    column = {"name": label, "field_name": name, "pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    pandas_metadata |= {"index_columns": [name], "columns": [*pandas_metadata["columns"], column]}
    metadata = schema.metadata | {b"pandas": json.dumps(pandas_metadata).encode()}
    labels = range(index["start"], index["stop"], index["step"])
    return schema.append(pa.field(name, pa.int64())).with_metadata(metadata), labels


def _select_columns(schema: Any, reader_config: ReaderConfig) -> list[str] | None:
    """Returns the top-level columns to read, or None for all. Raises ValueError for a missing or ambiguous field."""
    columns = set()
    for field in (name for name in (reader_config.options.field, reader_config.options.id_field) if name is not None):
        if (keys := field_paths.find_keys(field, schema, get_members, get_item_type)) is None:
            raise ValueError(f"the field {quote(field)} is missing; this has {_format_names(schema)}")
        if schema.names.count(keys[0]) > 1:
            raise ValueError(f"more than one column is named {quote(keys[0])}")
        columns.add(keys[0])
    if reader_config.annotation_key is not None:
        field_paths.resolve_new_field(reader_config.annotation_key, schema, get_members)
    return None if reader_config.needs_all_columns else sorted(columns)


def _take_list_items(lists: Any, index: int) -> Any:
    """Returns the item at `index` of each list; null for a list that is null or too short."""
    lengths = extras.require("pyarrow.compute", "parquet").list_value_length(lists).to_pylist()
    sizes = np.array([length or 0 for length in lengths], np.int64)
    positions, has_item, items = sizes.cumsum() - sizes + index, sizes > index, lists.flatten()
    try:
        buffers = [rows.pack_bitmap(has_item), pa.py_buffer(positions)]
        return items.take(pa.Array.from_buffers(pa.int64(), len(positions), buffers))
    except pa.ArrowNotImplementedError:  # Some types, such as string views, can only be sliced.
        null = pa.nulls(1, items.type)
        pairs = zip(positions, has_item, strict=True)
        return pa.concat_arrays(
            [items[:0], *(items.slice(start, 1) if is_valid else null for start, is_valid in pairs)]
        )


def _is_string(data_type: Any) -> bool:
    return data_type in (pa.string(), pa.large_string())


def _join_strings(column: Any) -> bytes | None:
    """Returns a line per value of a string column, read from its buffers; None if it needs per-row validation."""
    if not _is_string(column.type) or column.null_count or not len(column):
        return None
    _, offsets, characters = column.buffers()
    bounds = np.frombuffer(offsets, np.int32 if column.type == pa.string() else np.int64)
    bounds = bounds[column.offset : column.offset + len(column) + 1].astype(np.int64)
    text = characters[bounds[0] : bounds[-1]].to_pybytes().replace(b"\n", b"\r")
    lines = join_spans(text, bounds[:-1] - bounds[0], bounds[1:] - bounds[0]).text.tobytes()
    return lines if _fields.inspect_lines(lines)[1] else None  # Valid UTF-8 without NUL.
