"""The methods of `Model` that sample sentences and predict words."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Literal, Unpack

import numpy as np

from ngramlm.api import keywords, options
from ngramlm.api.base import ModelBase
from ngramlm.api.options import build_scorer
from ngramlm.readers.sources import Source
from ngramlm.util.parameters import ParameterSpec, build_options, validate_arguments
from ngramlm.util.threads import Jobs
lazy from ngramlm.tasks import generation
lazy from ngramlm.tasks.prediction import NextWordRanker

Count = Annotated[int, ParameterSpec(minimum=0)]
TopCount = Annotated[int, ParameterSpec(minimum=1)]


class GenerationMixin(ModelBase):
    @validate_arguments(options.GENERATING)
    def generate(
        self, sentences: Count = 1, *, jobs: Jobs = None, **arguments: Unpack[keywords.Generating]
    ) -> list[str]:
        """Samples sentences. Sentence i depends only on the seed, i and the options.

        Args:
            sentences: Number of sentences.
        """
        return [*lines for lines in self.generate_batches(sentences, jobs=jobs, **arguments)]

    @validate_arguments(options.GENERATING)
    def generate_batches(
        self, sentences: Count = 1, *, jobs: Jobs = None, **arguments: Unpack[keywords.Generating]
    ) -> Iterator[list[str]]:
        """Streams the same sentences as `generate`, in batches.

        Args:
            sentences: Number of sentences.
        """
        scorer = build_scorer(self._model, arguments, jobs)
        return generation.generate_sentences(scorer, sentences, build_options(generation.GenerationOptions, arguments))

    @validate_arguments()
    def predict(
        self,
        context: str | Sequence[str] | Sequence[int],
        top: TopCount = 10,
        *,
        prefix: bool = False,
        allow_unk: bool = False,
        bos: bool = True,
        pretokenized: bool = False,
    ) -> list[tuple[str, float]]:
        """Returns the most probable next words, with their log10 probabilities.

        Args:
            context: The preceding words, as a line or as a list of tokens.
            top: Number of predictions.
            prefix: Complete the last word instead, unless a space follows it.
            allow_unk: Allow <unk> as a prediction.
            bos: Prepend <s> to the context.
            pretokenized: Skip tokenization; `context` already consists of the model's tokens.
        """
        scorer = build_scorer(self._model, {"bos": bos, "pretokenized": pretokenized}, 1)
        (best,) = self._ranker.predict(scorer, [context], top, prefix, allow_unk, lambda _, best: best)
        pairs = zip(best.words[0].tolist(), best.log_probs[0].tolist(), strict=True)
        return [(scorer.model.vocabulary[word], log_prob) for word, log_prob in pairs if log_prob > -np.inf]

    @validate_arguments(options.SCORING)
    def predict_lines(
        self,
        text: Source,
        top: TopCount = 10,
        *,
        prefix: bool = False,
        allow_unk: bool = False,
        format: Literal["text", "json"] = "text",
        jobs: Jobs = None,
        **arguments: Unpack[keywords.Scoring],
    ) -> Iterator[memoryview]:
        """Streams the output of the `predict` command as UTF-8, in chunks of whole lines.

        Args:
            text: Contexts, as lines or paths.
            top: Number of predictions.
            prefix: Complete each line's last word, unless a space follows it.
            allow_unk: Allow <unk> as a prediction.
            format: Output format.
        """
        scorer = build_scorer(self._model, arguments, jobs)
        formatter = self._ranker.create_formatter(format, scorer.reader_config.options.has_ids)
        return (lines.data for lines in self._ranker.predict(scorer, text, top, prefix, allow_unk, formatter))

    @cached_property
    def _ranker(self) -> NextWordRanker:
        return NextWordRanker(self._model)
