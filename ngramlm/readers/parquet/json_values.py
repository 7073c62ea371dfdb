"""Converts Parquet and Arrow rows to Python values and to JSON Lines."""

import datetime
import json
import math
import struct
from typing import Any

import numpy as np

from ngramlm.readers.parquet.rows import KeptRows
from ngramlm.util import extras
from ngramlm.util.errors import InputError, quote
from ngramlm.util.types import Array

pa = extras.require("pyarrow", "parquet")

_UNIX_EPOCH_JULIAN_DAY = 2440588


def convert_column(column: Any, logical_type: Any) -> list[Any]:
    """Returns a column's Python values. INT96 timestamps (bytes in `column`) and nanosecond times become ISO 8601."""
    if (integer_type := _replace_nanosecond_times(column.type)) != column.type:
        column = column.cast(integer_type)
    values = column.to_pylist()
    return values if column.type == logical_type else [_format_timestamps(value, logical_type) for value in values]


def encode_json_lines(rows: KeptRows) -> Array:
    """Returns a JSON document per row. Raises InputError for a value that JSON cannot represent, such as NaN."""
    names = rows.schema.names
    if len(set(names)) < len(names):
        raise _build_json_error(rows, None, "two columns have the same name")
    columns = []
    for field, column in zip(rows.schema, rows.batch.columns, strict=True):
        try:
            columns.append(convert_column(column, field.type))
        except (ValueError, OverflowError) as error:
            raise _build_json_error(rows, None, f"column {quote(field.name)}: {error}") from None
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, default=_format_temporal).encode
    lines = []
    for row_number, *values in zip(rows.row_numbers.tolist(), *columns, strict=True):
        document = dict(zip(names, values, strict=True))
        if rows.score_path:
            _replace_infinite_score(document, rows.score_path)
        try:
            lines.append(encode(document))
        except ValueError:
            for name, value in document.items():
                try:
                    encode(value)
                except ValueError as error:
                    raise _build_json_error(rows, row_number, f"column {quote(name)}: {error}") from None
    return np.frombuffer("\n".join([*lines, ""]).encode(), np.uint8)


def _build_json_error(rows: KeptRows, row_number: int | None, cause: str) -> InputError:
    hint = f"name the output .{rows.record_format.lower()}"
    return InputError(rows.layout.name, row_number, f"cannot convert to JSON ({cause})", hint)


def _replace_infinite_score(document: dict[str, Any], score_path: list[str]) -> None:
    """Replaces an infinite score with null, as annotating a JSON Lines input does."""
    *parents, key = score_path
    for parent in parents:
        document = document[parent]
    if document[key] is not None and math.isinf(document[key]):
        document[key] = None


def _format_temporal(value: Any) -> Any:
    if not hasattr(value, "isoformat"):
        raise ValueError(f"JSON has no type for {type(value).__name__}")
    return value.isoformat()


def _replace_nanosecond_times(data_type: Any) -> Any:
    """Returns `data_type` with int64 for each time64[ns], which `datetime.time` would truncate to microseconds."""
    if data_type == pa.time64("ns"):
        return pa.int64()
    fields = [data_type.field(index) for index in range(data_type.num_fields)]
    new_fields = [field.with_type(_replace_nanosecond_times(field.type)) for field in fields]
    if new_fields == fields:
        return data_type
    if pa.types.is_map(data_type):
        return pa.map_(*new_fields[0].type)
    return pa.struct(new_fields) if pa.types.is_struct(data_type) else pa.large_list(new_fields[0])


def _format_timestamps(value: Any, logical_type: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, bytes) and pa.types.is_timestamp(logical_type):
        return _format_int96(value)
    if isinstance(value, int) and pa.types.is_time64(logical_type):
        return _format_time(value)
    if pa.types.is_struct(logical_type):
        return {field.name: _format_timestamps(value[field.name], field.type) for field in logical_type}
    if pa.types.is_map(logical_type):
        key_type, item_type = logical_type.key_type, logical_type.item_type
        return [(_format_timestamps(key, key_type), _format_timestamps(item, item_type)) for key, item in value]
    if isinstance(value, list) and logical_type.num_fields:
        return [_format_timestamps(item, logical_type.value_type) for item in value]
    return value


def _format_int96(value: bytes) -> str:
    """Formats nanoseconds of the day and a Julian day number like `datetime.isoformat`, for any year."""
    nanoseconds, julian_day = struct.unpack("<qi", value)
    extra_days, nanoseconds = divmod(nanoseconds, 86_400 * 10**9)
    date = np.datetime64(julian_day + extra_days - _UNIX_EPOCH_JULIAN_DAY, "D")
    return f"{date}T{_format_time(nanoseconds)}"


def _format_time(nanoseconds: int) -> str:
    time = (datetime.datetime.min + datetime.timedelta(seconds=nanoseconds // 10**9)).time()
    fraction = f".{nanoseconds % 10**9:09}".removesuffix("000") if nanoseconds % 10**9 else ""
    return f"{time}{fraction}"
