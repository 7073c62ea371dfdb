"""Keeps, drops or annotates records by their perplexity."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from ngramlm.model.base import CacheState, compute_perplexity
from ngramlm.readers.lines import Records
from ngramlm.readers.record_reader import PreloadedRecords
from ngramlm.readers.sources import Source
from ngramlm.readers.writing import SelectedRecords
from ngramlm.storage import arrays
from ngramlm.tasks import selection
from ngramlm.tasks.scoring import ScoredBlock, TextScorer
from ngramlm.tasks.selection import FilterStats
from ngramlm.text.vocabulary import UNK
from ngramlm.tokenization.options import TextOptions
from ngramlm.util import threads
from ngramlm.util.errors import NgramError, UsageError
from ngramlm.util.parameters import ParameterSpec
from ngramlm.util.types import Array, Path
lazy from ngramlm.readers.two_pass import open_two_passes


class FilterOptions(NamedTuple):
    min_perplexity: Annotated[float | None, ParameterSpec("Drop records with a lower perplexity.")] = None
    max_perplexity: Annotated[float | None, ParameterSpec("Drop records with a higher perplexity.")] = None
    max_difference: Annotated[float | None, ParameterSpec("Maximum cross-entropy difference from `against`.")] = None
    max_oov_rate: Annotated[float | None, ParameterSpec("Maximum OOV rate of a record.", minimum=0, maximum=1)] = None
    keep: Annotated[int | str | None, ParameterSpec("Keep the best N, or N%, of the records within the limits.")] = None
    annotate: Annotated[str | None, ParameterSpec("Add the score under this key; in plain text, after a tab.")] = None

    def check(self, has_against: bool) -> None:
        if self.max_difference is not None and not has_against:
            raise UsageError("`max_difference` needs `against`")
        if has_against and self.annotate is None and self.max_difference is None and self.keep is None:
            raise UsageError("`against` needs `max_difference`, `keep` or `annotate`")
        if self.keep is not None:
            selection.parse_keep(self.keep)
        if self == FilterOptions():
            raise UsageError("specify a limit such as `max_perplexity`, or `keep` or `annotate`")
        if (self.min_perplexity or 0) > (self.max_perplexity or math.inf):
            raise UsageError(f"`min_perplexity` {self.min_perplexity} is above `max_perplexity` {self.max_perplexity}")


class _BlockResult(NamedTuple):
    scores: Array  # NaN for a record that has no words.
    passes: Array
    skipped: int
    blank_line_count: int  # Blank JSONL lines have an entry in `scores`, but are not records.
    selected: SelectedRecords | None


class Filter:
    """Scores records by perplexity or, with `against`, by cross-entropy difference in bits per token."""

    def __init__(self, scorer: TextScorer, against: TextScorer | None, limits: FilterOptions) -> None:
        limits.check(against is not None)
        if against is not None and _get_tokenization(against.options) != _get_tokenization(scorer.options):
            raise NgramError("the model and `against` use different tokens, so their scores are not comparable")
        self.against, self.options = against and against._replace(penalizes_oovs=True), limits
        self.keeps_order = scorer.keeps_order or (against is not None and against.keeps_order)
        self.stats = FilterStats(are_perplexities=against is None)
        config = scorer.reader_config._replace(
            annotation_key=limits.annotate, needs_all_columns=True, is_interactive=limits.keep is None
        )
        self.scorer = scorer._replace(
            reader_config=config, jobs=1 if self.keeps_order else scorer.jobs, penalizes_oovs=True
        )

    def apply(self, source: Source, temp_dir: Path | None = None) -> Iterator[SelectedRecords]:
        """Yields the kept records in input order, and updates `stats`."""
        if self.options.keep is None:
            for scores, passes, _, _, selected in self._iter_results(source):
                assert selected
                self.stats.record_kept(scores[passes])
                yield selected
            return
        with open_two_passes(source, self.scorer.reader_config, temp_dir) as (first_pass, second_pass):
            scores = self.score_candidates(first_pass)
            self.keep_best(scores)
            yield from self.select_records(second_pass, scores)

    def score_candidates(self, blocks: Iterable[Records]) -> Array:
        """Runs the first pass of `keep`. Returns each record's score, or NaN if it violates a limit."""
        scores = arrays.GrowableArray(np.float64, 0)
        for result in self._iter_results(PreloadedRecords(blocks)):
            scores.extend(np.where(result.passes, result.scores, np.nan))
        return scores.get_view()

    def compute_scores(self, source: Source) -> Array:
        """Returns each record's score, which is NaN for an empty or skipped record."""
        return np.concatenate([np.empty(0), *(result.scores for result in self._iter_results(source))])

    def keep_best(self, scores: Array) -> None:
        selection.keep_best(scores, selection.parse_keep(self.options.keep or 0))
        self.stats.record_kept(scores[~np.isnan(scores)])

    def select_records(self, blocks: Iterable[Records], scores: Array) -> Iterator[SelectedRecords]:
        """Runs the second pass of `keep`, which yields the records whose score is not NaN."""
        select = partial(selection.select_scored_records, self.options.annotate)
        return threads.imap_ordered(select, selection.attach_scores(blocks, scores), self.scorer.jobs)

    def _iter_results(self, source: Source | PreloadedRecords) -> Iterator[_BlockResult]:
        for result in self.scorer.stream(source, partial(self._evaluate_block, {}), by_record=True, live=True):
            self.stats.record_read(result.scores, result.skipped, result.blank_line_count)
            yield result

    def _evaluate_block(self, general_cache_state: CacheState, scored: ScoredBlock) -> _BlockResult:
        limits, records = self.options, scored.records
        with np.errstate(all="ignore"):
            scores = perplexity = compute_perplexity(-_compute_surprisal(scored), 1)
            if self.against:
                general = self.against.score_records(records, general_cache_state)
                _cap_oov_scores(scored, general)
                scores = (_compute_surprisal(scored) - _compute_surprisal(general)) * math.log2(10)
        passes, skipped = np.ones(len(perplexity), bool), list(set(scored.sentences.block.skipped))
        blank_lines = records.find_blank_lines()
        passes[[*skipped, *blank_lines]] = False
        # An empty record's score is NaN, which fails every comparison.
        if limits.min_perplexity is not None:
            passes &= perplexity >= limits.min_perplexity
        if limits.max_perplexity is not None:
            passes &= perplexity <= limits.max_perplexity
        if limits.max_difference is not None:
            passes &= scores <= limits.max_difference
        if limits.max_oov_rate is not None:
            with np.errstate(all="ignore"):
                passes &= scored.compute_record_totals().oovs / scored.sentences.word_counts <= limits.max_oov_rate
        selected = None  # Under `keep`, the second pass selects the records.
        if limits.keep is None:
            selected = SelectedRecords(records.input_index, records.select(passes, limits.annotate, scores))
        return _BlockResult(scores, passes, len(skipped), len(blank_lines), selected)


def _get_tokenization(options: TextOptions) -> tuple[object, ...]:
    """Returns the options that determine the tokenization."""
    return options.raw, options.chars, options.space, options.tokenizer, options.keep_spaces, options.uses_alphabet


def _cap_oov_scores(scored: ScoredBlock, general: ScoredBlock) -> None:
    """Caps each OOV's score at its score under the general model, since an OOV is no evidence for the main model."""
    main_offsets, general_offsets = scored.sentences.record_positions, general.sentences.record_positions
    positions = np.flatnonzero(scored.ids == UNK)
    records = main_offsets.searchsorted(positions, "right") - 1
    # If the models tokenize a record differently, the cap is the record's mean score.
    caps = -_compute_surprisal(general)[records]
    is_aligned = (np.diff(main_offsets) == np.diff(general_offsets))[records]
    general_positions = positions + (general_offsets - main_offsets)[records]
    caps[is_aligned] = general.scores.log_probs[general_positions[is_aligned]]
    scored.scores.log_probs[positions] = np.minimum(scored.scores.log_probs[positions], caps)


def _compute_surprisal(scored: ScoredBlock) -> Array:
    """Returns each record's mean -log10 probability per token, or NaN if it has no words."""
    totals = scored.compute_record_totals()
    per_token: Array = -totals.log10_prob / np.maximum(totals.tokens, 1)
    return np.where(scored.sentences.has_words, per_token, np.nan)
