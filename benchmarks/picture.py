"""Draws the README's picture from the manual's figures: picture.py docs/benchmarks.md docs/speed.png"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

JOBS = ["text to binary", "text to ARPA", "query", "perplexity", "lmplz's ARPA to binary"]
CORPORA = {"headline": "prose", "multilingual": "multilingual"}


def wall_ratios(page):
    """By the job's name, from every table that has such a column."""
    ratios, column = {}, None
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if not cells or cells[0] == "Job":
            column = cells.index("Wall ratio") if "Wall ratio" in cells else None
        elif column and cells[column].replace(".", "").isdigit():
            ratios[cells[0]] = float(cells[column])
    return ratios


def main():
    ratios = wall_ratios(Path(sys.argv[1]).read_text(encoding="utf-8"))
    figure = Figure(figsize=(6.4, 2.8), dpi=110)
    axes = figure.add_subplot(xlabel="times as fast as KenLM, on two cores")
    for number, (prefix, corpus) in enumerate(CORPORA.items()):
        positions = [row + 0.4 * number - 0.2 for row in range(len(JOBS))]
        bars = axes.barh(positions, [ratios[f"{prefix}: {job}"] for job in JOBS], 0.38, label=corpus)
        axes.bar_label(bars, fmt=" {:.1f}x", size=8)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_yticks(range(len(JOBS)), JOBS)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(sys.argv[2], bbox_inches="tight")


if __name__ == "__main__":
    main()
