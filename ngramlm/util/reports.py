"""Formats reports as text or JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import Any
lazy import json

from ngramlm.util.errors import escape_unprintable


def render(report: Mapping[str, Any], format: str) -> str:
    if format == "json":
        return json.dumps(replace_nonfinite(report), ensure_ascii=False)
    width = max(map(len, report), default=0) + 2
    return "\n".join(f"{key:<{width}}{_format_value(value)}" for key, value in report.items())


def render_table(rows: Sequence[Sequence[str]], width: int) -> str:
    """Aligns the first column left and the others right. To fit `width`, narrows the gaps and then the names."""
    names, *columns = zip(*(map(escape_unprintable, row) for row in rows), strict=True)
    widths = [max(map(len, column)) for column in columns]
    gap = "  " if max(map(len, names)) + sum(widths) + 2 * len(widths) <= width else " "
    names = _truncate_names(names, width - sum(widths) - len(gap) * len(widths))
    name_width = max(map(len, names))
    return "\n".join(
        gap.join([name.ljust(name_width), *map(str.rjust, cells, widths, strict=True)])
        for name, *cells in zip(names, *columns, strict=True)
    )


def _truncate_names(names: Sequence[str], width: int) -> tuple[str, ...]:
    """Truncates long names at the start, or else at the end or in the middle, so that they stay distinct."""
    limit = max(width, 12) - len("..")
    for head in (0, *range(limit, 0, -1)):
        short = tuple(
            name if len(name) <= limit + 2 else f"{name[:head]}..{name[len(name) - limit + head :]}" for name in names
        )
        if len(set(short)) == len(set(names)):
            return short
    return tuple(names)


def replace_nonfinite(value: Any) -> Any:
    """Replaces infinities and NaN, which JSON cannot represent, by None, recursively."""
    if isinstance(value, Mapping):
        return {key: replace_nonfinite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [replace_nonfinite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{key} {_format_value(item)}" for key, item in value.items()) or "-"
    if isinstance(value, list | tuple):
        is_nested = value and isinstance(value[0], list | tuple)
        return (" | " if is_nested else " ").join(map(_format_value, value)) or "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else str(value)
