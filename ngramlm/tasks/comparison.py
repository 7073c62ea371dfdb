"""Compares models on one text."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramlm.model.base import LanguageModel, compute_perplexity
from ngramlm.readers.record_reader import PreloadedRecords, read_records
from ngramlm.readers.sources import Source
from ngramlm.tasks.perplexity import PerplexityReport, build_report, compute_stats
from ngramlm.tasks.scoring import TextScorer
from ngramlm.util.errors import NgramError, UsageError, warn
from ngramlm.util.types import Array

_RESAMPLE_COUNT = 2000
_MAX_BOOTSTRAP_BLOCKS = 4096


class Comparison(NamedTuple):
    """One model's row in a comparison.

    Attributes:
        name: The model's name.
        parameters: The number of n-grams, or of a network's weights.
        bytes: The size of its binary file, or else of its arrays as a .nlm file holds them.
        perplexity: On the text. This, `perplexity_excluding_oovs`, `bits_per_character` and `oov_rate` are as in a
            `PerplexityReport`.
        difference_low: With `difference_high`, a 95% confidence interval for its perplexity minus the first model's.
            Both are NaN for the first model.
        bits_per_byte: As in a `PerplexityReport`.
        method: Its smoothing method or its architecture; None if its file does not record that.
        failure: Why it does not pass `max_increase`; otherwise None.
    """

    name: str
    parameters: int
    bytes: int
    perplexity: float
    perplexity_excluding_oovs: float
    bits_per_character: float
    oov_rate: float
    difference_low: float
    difference_high: float
    bits_per_byte: float
    method: str | None
    failure: str | None


def parse_increase(increase: float | str) -> float:
    """Parses a percentage, or a fraction below 1. A bare 1 is rejected as ambiguous."""
    match = re.fullmatch(r"(?P<number>(\d+\.?\d*|\.\d+)(e-\d+)?)(?P<percent>%?)", str(increase), re.ASCII)
    if not match or (not match["percent"] and float(match["number"]) >= 1):
        raise UsageError(f"`max_increase` takes a percentage, such as 1%, or a fraction below 1, not {increase!r}")
    return float(match["number"]) / 100 if match["percent"] else float(match["number"])


def compare_models(
    scorers: Sequence[TextScorer], names: Sequence[str], source: Source, max_increase: float | None
) -> list[Comparison]:
    blocks = PreloadedRecords(list(read_records(source, scorers[0].reader_config)))
    line_sums: list[list[Array]] = [[] for _ in scorers]
    reports = []
    for scorer, name, sums in zip(scorers, names, line_sums, strict=True):
        stats = compute_stats(scorer._replace(warns_of_oovs=False), blocks, sums)  # The table shows the OOV rates.
        reports.append(build_report(scorer, stats, True, name))
    if not reports[0].tokens:
        raise NgramError("the text is empty: it has no sentences")
    if len({report.signature for report in reports}) > 1:
        warn("the models differ in vocabulary or text options, so their perplexities are not comparable", subject="")
    intervals = _bootstrap_intervals(np.array([np.concatenate(sums) for sums in line_sums]))
    return [
        Comparison(
            name=name,
            parameters=scorer.model.parameter_count,
            bytes=scorer.model.storage.size_in_bytes,
            perplexity=report.perplexity,
            perplexity_excluding_oovs=report.perplexity_excluding_oovs,
            bits_per_character=report.bits_per_character,
            oov_rate=report.oov_rate,
            difference_low=low,
            difference_high=high,
            bits_per_byte=report.bits_per_byte,
            method=_describe_method(scorer.model),
            failure=None if max_increase is None else _describe_failure(report, reports[0], max_increase),
        )
        for name, scorer, report, (low, high) in zip(names, scorers, reports, intervals, strict=True)
    ]


def _describe_method(model: LanguageModel) -> str | None:
    description = model.describe()
    method: str | None = description.get("smoothing") or description.get("architecture")
    if method and model.traits.text.splits_words:  # Their perplexities are per character or subword, not per word.
        return f"{method}, {'characters' if model.traits.text.chars else 'subwords'}"
    return method


def _describe_failure(report: PerplexityReport, baseline: PerplexityReport, max_increase: float) -> str | None:
    if not report.normalized:
        return "it is not normalized, so its perplexity is not comparable"
    if not math.isfinite(report.perplexity):
        return f"its perplexity is infinite: {report.zero_probabilities:,} tokens have probability zero"
    # Normalizing the code length difference by the baseline's token count expresses it as a perplexity.
    log10_difference = (report.code_length - baseline.code_length) / math.log2(10)
    perplexity = compute_perplexity(baseline.log10_prob - log10_difference, baseline.tokens)
    if report.signature == baseline.signature or not math.isfinite(baseline.perplexity):
        metric, perplexity = "perplexity", report.perplexity
    else:
        metric = "perplexity over the first model's tokens"
    if perplexity <= baseline.perplexity * (1 + max_increase):
        return None
    excess = f"is above the first model's {baseline.perplexity:.6g} by more than {100 * max_increase:g}%"
    return f"{metric}: {perplexity:.6g} {excess}"


def _bootstrap_intervals(sums: Array) -> list[list[float]]:
    """Returns paired bootstrap intervals for each model's perplexity minus the first model's.

    `sums[m, i]` is the log probability and token count of line i under model m. A long text is resampled in blocks of
    consecutive lines, which bounds the running time.
    """
    sums = sums[:, sums[0, :, 1] > 0]
    line_count = sums.shape[1]
    blocks = np.add.reduceat(sums, np.arange(0, line_count, math.ceil(line_count / _MAX_BOOTSTRAP_BLOCKS)), axis=1)
    blocks = np.ascontiguousarray(blocks.transpose(0, 2, 1))
    rng, size = np.random.default_rng(0), blocks.shape[2]
    totals = np.array([blocks.take(rng.integers(size, size=size), axis=2).sum(axis=2) for _ in range(_RESAMPLE_COUNT)])
    with np.errstate(all="ignore"):
        perplexities = compute_perplexity(totals[..., 0], totals[..., 1])
        bounds = np.quantile(perplexities - perplexities[:, :1], [0.025, 0.975], axis=0).T
    return [[np.nan, np.nan], *np.round(bounds[1:], 6).tolist()]
