"""Plots the perplexity of models against their size."""

import itertools
from collections.abc import Sequence

from ngramlm.io.plots import open_figure
from ngramlm.tasks.comparison import Comparison
from ngramlm.util.errors import escape_unprintable
from ngramlm.util.types import Path


def plot_comparison(rows: Sequence[Comparison], path: Path) -> None:
    """Draws a marker for each model, and joins the models of each method with a line of one color."""
    handles, labels = [], []
    with open_figure(path) as axes:
        axes.set(xscale="log", yscale="log", xlabel="Size (MB)", ylabel="Perplexity (lower is better)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        axes.locator_params(subs=(1, 2, 5))
        for index, method in enumerate(dict.fromkeys(row.method for row in rows)):
            series = sorted((row for row in rows if row.method == method), key=lambda row: row.bytes)
            sizes, perplexities = [row.bytes / 1e6 for row in series], [row.perplexity for row in series]
            axes.plot(sizes, perplexities, color=f"C{index}", linestyle="-" if method else "")
            for row, size, marker in zip(series, sizes, itertools.cycle("osD^v<>pP*X"), strict=False):
                handles += axes.plot(size, row.perplexity, color=f"C{index}", marker=marker, linestyle="")
                labels.append(escape_unprintable(f"{row.name} ({method})" if method else row.name))
        legend = axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8)
        for text in legend.get_texts():
            text.set_parse_math(False)
