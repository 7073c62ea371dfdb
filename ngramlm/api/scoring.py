"""The methods of `Model` that score text."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Literal, NamedTuple, Unpack

import numpy as np

from ngramlm.api import keywords, options
from ngramlm.api.base import ModelBase
from ngramlm.api.options import build_scorer
from ngramlm.distributed.resources import Resources
from ngramlm.model.backoff import BackoffModel
from ngramlm.readers import sources
from ngramlm.readers.sources import Source
from ngramlm.tasks.perplexity import PerplexityReport, build_report, compute_stats
from ngramlm.tasks.scoring import ScoredBlock
from ngramlm.util.parameters import build_options, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Array
lazy from ngramlm.distributed.remote_scoring import compute_stats_on_cluster
lazy from ngramlm.model._sentence import SentenceScorer
lazy from ngramlm.tasks.output import query, token_table


class Scores(NamedTuple):
    """Arrays with one element per line: `log10_prob`, the counts `tokens` and `oovs`, and `perplexity`."""

    log10_prob: Array
    tokens: Array
    oovs: Array
    perplexity: Array


class ScoringMixin(ModelBase):
    def score(
        self,
        sentence: str | Sequence[str] | Sequence[int],
        *,
        bos: bool = True,
        eos: bool = True,
        pretokenized: bool = False,
    ) -> float:
        """Returns the log10 probability of one line. For many lines, `scores` is several times faster.

        Args:
            sentence: The line, or a list of its tokens.
            bos: Prepend <s>.
            eos: Append </s>.
            pretokenized: Skip tokenization; `sentence` already consists of the model's tokens.
        """
        scorer = self._sentence_scorer if isinstance(sentence, (str, bytes)) else None
        score = scorer._try_score(sentence, bos, eos) if scorer else None
        if score is None:
            score = self.scores([sentence], bos=bos, eos=eos, pretokenized=pretokenized, jobs=1).log10_prob[0]
        return float(score)

    @cached_property
    def _sentence_scorer(self) -> SentenceScorer | None:
        model, text = self._model, self._model.traits.text
        if not isinstance(model, BackoffModel) or text.rewrites_words or (text.eos and not model.can_end_sentences):
            return None
        scorer = SentenceScorer()
        scorer._attach_model(model)
        return scorer

    @validate_arguments(options.SCORING)
    def scores(self, text: Source, *, jobs: Jobs = None, **arguments: Unpack[keywords.Scoring]) -> Scores:
        """Scores each line of a text. A blank line is the empty sentence.

        Args:
            text: Input text, as lines or paths.
        """

        def get_columns(scored: ScoredBlock) -> Scores:
            totals = scored.compute_record_totals()
            return Scores(totals.log10_prob, totals.tokens, totals.oovs, totals.perplexity)

        empty = Scores(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
        chunks = build_scorer(self._model, arguments, jobs).stream(text, get_columns, by_record=True)
        return Scores(*map(np.concatenate, zip(empty, *chunks, strict=True)))

    @validate_arguments(options.SCORING)
    def query(
        self,
        text: Source,
        *,
        format: Literal["text", "json", "kenlm", "table", "color"] = "text",
        words: bool = False,
        penalize_oov: bool = False,
        jobs: Jobs = None,
        **arguments: Unpack[keywords.Scoring],
    ) -> Iterator[memoryview]:
        """Streams the output of the `query` command as UTF-8, in chunks of whole lines.

        Args:
            text: Input text, as lines or paths.
            format: Output format.
            words: Add each token, with its log10 probability and matched order.
            penalize_oov: Score each OOV word as the `filter` command does, for ranking hypotheses.
        """
        scorer = build_scorer(self._model, arguments, jobs)._replace(penalizes_oovs=penalize_oov)
        if format == "table":
            return token_table.format_table(scorer, text)
        has_ids = scorer.reader_config.options.has_ids
        formatter = partial(query.format_records, format=format, with_words=words, with_ids=has_ids)
        return (lines.data for lines in scorer.stream(text, formatter, by_record=True, live=True))

    @validate_arguments(options.SCORING)
    def token_scores(
        self, text: Source, *, jobs: Jobs = None, **arguments: Unpack[keywords.Scoring]
    ) -> dict[str, Array]:
        """Returns each token's surprisal, as a dict of columns for `pandas.DataFrame`.

        The columns are `record`, `position`, `word_index`, `word`, `log10_prob`, `bits`, `order` and `oov`.

        Args:
            text: Input text, as lines or paths.
        """
        return token_table.build_columns(build_scorer(self._model, arguments, jobs), text)

    @validate_arguments(options.PERPLEXITY)
    def perplexity(
        self, text: Source, *, measure_sums: bool = True, jobs: Jobs = None, **arguments: Unpack[keywords.Perplexity]
    ) -> PerplexityReport:
        """Computes the model's perplexity and OOV rate on a text.

        Args:
            text: Input text, as lines or paths.
            measure_sums: Estimate whether an imported model is normalized, which the report's `failures` relies on.
        """
        sources.check_not_file_names(text)
        scorer, resources = build_scorer(self._model, arguments, jobs), build_options(Resources, arguments)
        if resources.scheduler is None:
            stats = compute_stats(scorer, text)
        else:
            stats = compute_stats_on_cluster(lambda: build_scorer(self._model, arguments, 1), text, resources)
        return build_report(scorer, stats, measure_sums)
