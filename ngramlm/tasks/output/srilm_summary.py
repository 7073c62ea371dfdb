"""Formats perplexity totals in SRILM's two-line layout."""

from typing import NamedTuple

import numpy as np

from ngramlm.model.base import compute_perplexity
from ngramlm.text.render import Cell, GeneralFloats, Integers, render_rows
from ngramlm.util.types import Array


class SrilmTotals(NamedTuple):
    """Totals with one element per sentence or file. `log10_prob` excludes OOVs and zero-probability tokens."""

    sentences: Array
    words: Array
    tokens: Array  # The words, and each predicted `</s>`.
    oovs: Array
    zero_probabilities: Array
    log10_prob: Array

    def build_layout(self, precision: int) -> list[Cell | bytes]:
        """Returns the layout of the two lines, with `precision` significant digits."""
        excluded = self.oovs + self.zero_probabilities
        ppl, ppl1 = (
            GeneralFloats(compute_perplexity(self.log10_prob, count - excluded), precision, (b"", b"inf", b"undefined"))
            for count in (self.tokens, self.words)
        )
        return [
            *(Integers(self.sentences), b" sentences, ", Integers(self.words), b" words, "),
            *(Integers(self.oovs), b" OOVs\n", Integers(self.zero_probabilities), b" zeroprobs, logprob= "),
            *(GeneralFloats(self.log10_prob, precision), b" ppl= ", ppl, b" ppl1= ", ppl1, b"\n"),
        ]


def format_file_summary(name: str, totals: list[float], precision: int) -> str:
    """Returns the summary of the file `name`, without a final LF. `totals` has the fields of `SrilmTotals`."""
    layout = SrilmTotals(*np.array(totals)[:, None]).build_layout(precision)
    return f"file {name}: {render_rows(*layout).text[:-1].tobytes().decode()}"
