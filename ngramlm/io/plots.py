"""Saves a matplotlib figure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ngramlm.io import outputs
from ngramlm.util import extras
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Path

# Each format, with the metadata that would otherwise record the time.
_FORMATS: dict[str, dict[str, None]] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def check_plot(path: Path) -> str:
    """Returns the image format of `path`. Raises an error if the plot cannot be saved; call it before a long job."""
    format = os.path.splitext(path)[1][1:].lower()
    if format not in _FORMATS:
        raise UsageError("a plot's name must end in .png, .svg or .pdf")
    outputs.check_writable(path)
    extras.require("matplotlib", "plot")
    return format


@contextmanager
def open_figure(path: Path) -> Iterator[Any]:
    """Yields the axes of a new figure, and saves the figure to `path` on exit."""
    format = check_plot(path)
    figure = extras.require("matplotlib.figure", "plot").Figure(figsize=(6.4, 4.2), dpi=150)
    axes = figure.add_subplot()
    axes.grid(alpha=0.3)
    yield axes
    with outputs.open_output(path) as file, extras.require("matplotlib", "plot").rc_context({"svg.hashsalt": ""}):
        figure.savefig(file, format=format, metadata=_FORMATS[format], bbox_inches="tight")
