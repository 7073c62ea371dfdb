"""Perplexity against size after pruning, as a table and a picture: pruning.py CORPORA PICTURE

The vocabulary is closed, so that the figures compare across tools. Words that training has not seen, and in kjv those
seen once, become an ordinary word. Every 20th training line of kjv is left out, since pocolm tunes on those.
"""

import sys
from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure

import ngramlm

ORDERS = {"kjv": 4, "ptb": 3}
# The test perplexity of pocolm on the same split, by size.
POCOLM_PERPLEXITIES = {
    "kjv": {29_271: 66.92, 69_719: 54.54, 133_014: 49.61, 328_986: 45.18},
    "ptb": {103_589: 171.39},
}
METHODS = ("refit", "stolcke")


def closed_split(directory, corpus):
    train, test = (
        [line.replace("<unk>", "UNKW").split() for line in (directory / f"{corpus}.{part}.txt").open(encoding="utf-8")]
        for part in ("train", "test")
    )
    min_count = 1
    if corpus == "kjv":
        min_count = 2
        del train[19::20]
    counts = Counter(word for words in train for word in words)
    for text in (train, test):
        yield [" ".join(word if counts[word] >= min_count else "UNKW" for word in words) for words in text if words]


def draw(rows, whole, path):
    figure = Figure(figsize=(6.4, 3.8), dpi=110)
    axes = figure.add_subplot(xscale="log", xlabel="n-grams kept", ylabel="test perplexity", title="kjv, 4-gram")
    sizes, *columns = zip(*rows, strict=True)
    for label, style, column in zip(
        ("ngramlm", "Stolcke's pruning", "pocolm"), ("o-", "s:", "^--"), columns, strict=True
    ):
        axes.plot(sizes, column, style, label=label, markersize=4)
    axes.axhline(whole, color="grey", linewidth=1, label="not pruned")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, bbox_inches="tight")


def main():
    print("| Source | N-grams kept | ngramlm | Stolcke's pruning | pocolm |\n|---|--:|--:|--:|--:|")
    for corpus, order in ORDERS.items():
        train, test = closed_split(Path(sys.argv[1]), corpus)
        model = ngramlm.estimate(train, order, closed_vocab=True)
        rows = [
            (size, *(model.prune(size=size, method=method).perplexity(test).perplexity for method in METHODS), pocolm)
            for size, pocolm in POCOLM_PERPLEXITIES[corpus].items()
        ]
        for size, *perplexities in rows:
            print(f"| `{corpus}` {order}-gram | {size:,} |", *(f"{value:.2f} |" for value in perplexities))
        if corpus == "kjv":
            draw(rows, model.perplexity(test).perplexity, sys.argv[2])


if __name__ == "__main__":
    main()
