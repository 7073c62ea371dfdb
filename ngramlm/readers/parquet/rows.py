"""Selects and annotates the Parquet or Arrow rows that a filter keeps."""

from typing import Any, NamedTuple

import numpy as np

from ngramlm.readers import field_paths
from ngramlm.readers.parquet.partitions import PartitionValues
from ngramlm.readers.record_formats import RecordFormat
from ngramlm.util import extras
from ngramlm.util.types import Array

pa = extras.require("pyarrow", "parquet")


class FileLayout(NamedTuple):
    """How an input stores its columns."""

    name: str
    schema: Any  # The Arrow schema, in which INT96 is a timestamp. Record batches hold it as 12 bytes.
    root: Any = None  # The `SchemaNode` of a Parquet file; None for Arrow.
    is_arrow_file: bool = False  # As opposed to an Arrow stream, which has no footer.
    partition_values: PartitionValues = ()


class KeptRows(NamedTuple):
    batch: Any
    schema: Any  # `layout.schema`, with the score column if there is one.
    layout: FileLayout
    row_numbers: Array  # In the input, from 1.
    score_path: list[str] | None

    @property
    def record_format(self) -> RecordFormat:
        return "Arrow" if self.layout.root is None else "Parquet"


def select_rows(
    batch: Any, layout: FileLayout, first_row_number: int, is_kept: Array, key: str | None, scores: Array
) -> KeptRows:
    """Returns the rows of `batch` for which `is_kept` is true; with `key`, with their `scores` in that column."""
    has_int96 = batch.schema != layout.schema
    batch, schema, score_path = _filter_batch(batch, is_kept), layout.schema, None
    if key is not None:
        score_path = field_paths.resolve_new_field(key, batch.schema, get_members)
        batch = _add_scores(batch, score_path, scores[is_kept])
        schema = (_add_scores(build_empty_batch(schema), score_path, scores[:0]) if has_int96 else batch).schema
    return KeptRows(batch, schema, layout, first_row_number + np.flatnonzero(is_kept), score_path)


def append_partition_columns(rows: KeptRows) -> KeptRows:
    """Returns `rows` with a string column for each partition key that the file does not store."""
    for key, value in rows.layout.partition_values:
        if key not in rows.schema.names:
            field = pa.field(key, pa.string())
            batch = rows.batch.append_column(field, pa.repeat(pa.scalar(value, field.type), len(rows.batch)))
            rows = rows._replace(batch=batch, schema=rows.schema.append(field))
    return rows


def get_members(data_type: Any) -> dict[str, Any] | None:
    """Returns the field types of a schema or a struct by name, or None if `data_type` cannot have fields."""
    if isinstance(data_type, pa.Schema | pa.StructType):
        return {field.name: field.type for field in data_type}
    return {} if pa.types.is_null(data_type) else None


def get_item_type(data_type: Any, index: int) -> Any:
    """Returns the type of a list's items, whatever the `index`, or `field_paths.ABSENT` for any other type."""
    list_types = pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    is_list = isinstance(data_type, list_types) and not pa.types.is_map(data_type)
    return data_type.value_type if is_list else field_paths.ABSENT


def build_empty_batch(schema: Any) -> Any:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def pack_bitmap(flags: Array) -> Any:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _filter_batch(batch: Any, is_kept: Array) -> Any:
    try:
        return batch.filter(pa.Array.from_buffers(pa.bool_(), len(is_kept), [None, pack_bitmap(is_kept)]))
    except pa.ArrowNotImplementedError:  # Some types, such as string views, can only be sliced.
        return pa.concat_batches([batch[:0], *(batch.slice(row, 1) for row in np.flatnonzero(is_kept))])


def _add_scores(batch: Any, score_path: list[str], scores: Array) -> Any:
    """Adds a column with null for NaN. `pyarrow.array` would import pandas, which takes longer than a small job."""
    column = pa.Array.from_buffers(pa.float64(), len(scores), [pack_bitmap(~np.isnan(scores)), pa.py_buffer(scores)])
    fields, columns = _insert_field(list(batch.schema), batch.columns, score_path, column)
    return pa.RecordBatch.from_arrays(columns, schema=pa.schema(fields, batch.schema.metadata))


def _insert_field(fields: list[Any], columns: list[Any], path: list[str], scores: Any) -> tuple[list[Any], list[Any]]:
    """Returns the members of a table or a struct with `scores` at `path`. A null struct gets null members."""
    key, *inner_path = path
    names = [field.name for field in fields]
    index = names.index(key) if key in names else len(names)
    column = scores
    if inner_path:
        is_struct = key in names and pa.types.is_struct(fields[index].type)
        members = [field.with_nullable(True) for field in fields[index].type] if is_struct else []
        members, children = _insert_field(members, columns[index].flatten() if is_struct else [], inner_path, scores)
        column = pa.StructArray.from_arrays(children, fields=members)
    field = fields[index].with_type(column.type) if key in names else pa.field(key, column.type)
    return [*fields[:index], field, *fields[index + 1 :]], [*columns[:index], column, *columns[index + 1 :]]
