"""Selects the lowest-scoring records, and collects a filter's statistics."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
lazy from fractions import Fraction

import numpy as np

from ngramlm.readers.lines import Records
from ngramlm.readers.writing import SelectedRecords
from ngramlm.storage import arrays
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Array

_PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
# The histogram is in bits per token, so that it covers both perplexities and cross-entropy differences.
_BINS_PER_BIT, _MIN_BITS, _BIN_COUNT = 256, -128, 1 << 17


class FilterReport(NamedTuple):
    """The result of `filter`.

    Attributes:
        read: All records, the skipped ones included. A blank line in JSON Lines is not a record.
        kept: The records that were written.
        skipped: The invalid records that were skipped.
        percentiles: The score at 1, 10, 25, 50, 75, 90 and 99 percent of all records that have one. A perplexity is
            within 0.14%, and a difference within 0.002 bits.
        worst_kept: The highest score that was kept, as a threshold for more of the same data; NaN if there is none.
    """

    read: int
    kept: int
    skipped: int
    percentiles: dict[int, float]
    worst_kept: float

    def __str__(self) -> str:
        lines = [f"kept {self.kept:,} of {self.read:,} records ({self.kept / max(self.read, 1):.1%})"]
        if not math.isnan(self.worst_kept):
            lines[0] += f", with scores up to {self.worst_kept:.7g}"
        if self.skipped:
            lines[0] += f"; skipped {self.skipped:,}"
        if self.percentiles:
            lines.append(
                "scores: " + "  ".join(f"{percent}% {score:.4g}" for percent, score in self.percentiles.items())
            )
        return "\n".join(lines)


class FilterStats:
    """Accumulates statistics over the blocks or splits of a text, in constant memory."""

    def __init__(self, are_perplexities: bool) -> None:
        self.are_perplexities = are_perplexities
        self.read = self.kept = self.skipped = 0
        self.worst_kept = math.nan
        self.histogram = np.zeros(_BIN_COUNT, np.int64)

    def record_read(self, scores: Array, skipped: int, blank_line_count: int) -> None:
        self.read += len(scores) - blank_line_count
        self.skipped += skipped
        valid_scores = scores[~np.isnan(scores)]
        with np.errstate(all="ignore"):
            bits = np.log2(valid_scores) if self.are_perplexities else valid_scores
        np.add.at(self.histogram, np.clip((bits - _MIN_BITS) * _BINS_PER_BIT, 0, _BIN_COUNT - 1).astype(np.int64), 1)

    def record_kept(self, scores: Array) -> None:
        self.kept += len(scores)
        self.worst_kept = float(np.fmax.reduce(scores, initial=self.worst_kept))

    def add(self, other: FilterStats) -> None:
        self.read += other.read
        self.kept += other.kept
        self.skipped += other.skipped
        self.worst_kept = float(np.fmax(self.worst_kept, other.worst_kept))
        self.histogram += other.histogram

    def build_report(self) -> FilterReport:
        cumulative = np.cumsum(self.histogram)
        bins = cumulative.searchsorted(np.ceil(np.array(_PERCENTILES) * cumulative[-1] / 100))
        bits = np.where(bins == _BIN_COUNT - 1, np.inf, (bins + 0.5) / _BINS_PER_BIT + _MIN_BITS)
        scores = (2**bits if self.are_perplexities else bits).tolist()
        percentiles = dict(zip(_PERCENTILES, scores, strict=True)) if cumulative[-1] else {}
        return FilterReport(self.read, self.kept, self.skipped, percentiles, self.worst_kept)


def parse_keep(keep: int | str) -> int | Fraction:
    """Parses `keep` as a record count or a fraction."""
    if re.fullmatch(r"\d+", text := str(keep).strip(), re.ASCII):
        return int(text)
    if re.fullmatch(r"(\d+\.?\d*|\.\d+)%", text, re.ASCII) and (fraction := Fraction(text[:-1]) / 100) <= 1:
        return fraction
    raise UsageError(f"`keep` takes a number of records or a percentage, such as 5000 or 10%, not {keep!r}")


def keep_best(scores: Array, keep: int | Fraction) -> None:
    """Sets all but the `keep` lowest scores to NaN. A fraction is of the non-NaN scores. Earlier records win ties."""
    candidate_count = len(scores) - int(np.count_nonzero(np.isnan(scores)))
    keep_count = math.floor(keep * candidate_count) if isinstance(keep, Fraction) else keep
    if keep_count < candidate_count:
        scores[~arrays.mask_smallest([scores], keep_count)[0]] = np.nan


def attach_scores(blocks: Iterable[Records], scores: Array) -> Iterator[tuple[Records, Array]]:
    start = 0
    for records in blocks:
        stop = start + len(records)
        yield records, scores[start:stop]
        start = stop


def select_scored_records(key: str | None, scored: tuple[Records, Array]) -> SelectedRecords:
    """Returns the records whose score is not NaN."""
    records, scores = scored
    return SelectedRecords(records.input_index, records.select(~np.isnan(scores), key, scores))
