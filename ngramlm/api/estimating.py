"""The public functions that count n-grams and estimate a model."""

import os
from collections.abc import Iterable, Mapping
from typing import Unpack

from ngramlm.api import keywords
from ngramlm.api.counts import Counts
from ngramlm.api.model import Model, ModelOrigin
from ngramlm.api.options import Order, Unk
from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.counting.corpus import CountingConfig
from ngramlm.counting.counter import open_counts
from ngramlm.counting.imported_counts import DEFAULT_ORDER, DefaultOrder
from ngramlm.counts.counts import NgramCounts
from ngramlm.distributed.resources import Resources
from ngramlm.readers import sources
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.readers.sources import Source
from ngramlm.smoothing import cutoffs, estimator, registry
from ngramlm.smoothing.registry import SmoothingOptions
from ngramlm.storage.budget import Budget
from ngramlm.storage.budget_policy import BudgetedStoragePolicy
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.util import threads
from ngramlm.util.errors import WrongTypeError
from ngramlm.util.parameters import build_options, get_fields, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Array, Path

COUNTING = get_fields(VocabularyOptions) | get_fields(TextOptions) | get_fields(ReadOptions) | get_fields(Resources)
ESTIMATING = get_fields(SmoothingOptions) | COUNTING


CountsSource = Path | Counts | Iterable[Path | Counts]


@validate_arguments(COUNTING)
def count(
    text: Source | None = None,
    order: Order = None,
    *,
    counts: CountsSource = (),
    unk: Unk = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Counting],
) -> Counts:
    """Counts the n-grams of a text.

    Args:
        text: A path, or an iterable of lines, of `pathlib.Path` files, or of lists of tokens or ids.
        order: N-gram order, from 1 to 32; by default that of `counts`, or else 3.
        counts: Existing counts to add.
    """
    counting = _build_counting_config(text, counts, order or DefaultOrder.KEEP_ALL, unk, arguments)
    resources = build_options(Resources, arguments)
    with open_counts(counting, resources, Budget(resources.memory, threads.resolve_jobs(jobs))) as ngram_counts:
        return Counts(ngram_counts, _resolve_files(sources.list_paths(text)))


@validate_arguments(ESTIMATING)
def estimate(
    text: Source | None = None,
    order: Order = None,
    *,
    counts: CountsSource = (),
    unk: Unk = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Estimating],
) -> Model:
    """Estimates a model from text, from counts, or from both.

    Args:
        text: A path, or an iterable of lines, of `pathlib.Path` files, or of lists of tokens or ids.
        order: N-gram order, from 1 to 32; by default 3, or that of `counts` if it is lower.
        counts: Existing counts to add.
    """
    smoothing = build_options(SmoothingOptions, arguments)
    sources.check_not_file_names(tune := smoothing.tune)
    counting = _build_counting_config(text, counts, order or DefaultOrder.CAP_AT_DEFAULT, unk, arguments)
    counting = counting._replace(closed_vocab=smoothing.closed_vocab)
    # If the order is known, invalid options fail before the input is read.
    is_order_known = order or not counting.counts
    config = registry.build_estimator_config(smoothing, order or DEFAULT_ORDER) if is_order_known else None
    resources = build_options(Resources, arguments)
    budget = Budget(resources.memory, threads.resolve_jobs(jobs))
    with open_counts(counting, resources, budget) as ngram_counts:
        config = config or registry.build_estimator_config(smoothing, ngram_counts.trie.order)
        registry.check_method_supports_counts(config.orders[0].method, ngram_counts)
        cutoffs.check_unigram_cutoff(ngram_counts, config.orders[0].cutoff)
        held_out = None if tune is None else _read_held_out(tune, ngram_counts, counting.reader_config, budget)
        model = estimator.estimate_model(ngram_counts, config, held_out)
    counts_files = [source for source in counting.counts if not isinstance(source, NgramCounts)]
    policy = BudgetedStoragePolicy(resources.memory, resources.temp_dir, threads.resolve_jobs(jobs))
    input_files = _resolve_files([*sources.list_paths(text), *counts_files])
    return Model(model, ModelOrigin(input_files=input_files, policy=policy))


def _build_counting_config(
    text: Source | None,
    counts: CountsSource,
    order: int | DefaultOrder,
    unk: str | None,
    arguments: Mapping[str, object],
) -> CountingConfig:
    if isinstance(text, Counts):
        raise WrongTypeError("`text` cannot be a Counts object; pass it as `counts`")
    sources.check_not_file_names(text)
    inputs = [counts] if isinstance(counts, str | os.PathLike | Counts) else counts
    counts_sources = [source._counts if isinstance(source, Counts) else source for source in inputs]
    text_options = build_options(TextOptions, arguments).validate()
    temp_dir = build_options(Resources, arguments).temp_dir
    reader_config = ReaderConfig(build_options(ReadOptions, arguments).validate(), unk=unk, temp_dir=temp_dir)
    vocabulary_options = build_options(VocabularyOptions, arguments)
    return CountingConfig(text, counts_sources, order, text_options, reader_config, vocabulary_options)


def _read_held_out(text: Source, counts: NgramCounts, config: ReaderConfig, budget: Budget) -> Array:
    ids, _ = pipeline.read_ids(text, lambda block: block.lookup_ids(counts.vocabulary)[0], counts.options, config)
    bytes_per_token = 64 * (counts.trie.order + 2)  # At the peak of tuning.
    budget.require_bytes(len(ids) * bytes_per_token, len(counts.vocabulary), "the held-out text")
    return ids


def _resolve_files(paths: Iterable[Path]) -> list[Path]:
    """Returns the absolute paths of the regular files, which stay valid if the working directory changes."""
    return [os.path.abspath(path) for path in paths if os.path.isfile(path)]
