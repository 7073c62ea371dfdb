"""Functions of several models: fitting mixture weights, interpolation and comparison."""

import os
from collections.abc import Mapping, Sequence, Sized
from typing import Unpack

import numpy as np

from ngramlm.api import keywords, options
from ngramlm.api.model import Model, ensure_loaded
from ngramlm.io import outputs, plots
from ngramlm.io.files import get_display_name
from ngramlm.model import weights as weighting
from ngramlm.model.mixture import MixtureModel
from ngramlm.model.tries import list_ngrams
from ngramlm.readers import sources
from ngramlm.readers.sources import Source
from ngramlm.tasks import comparison
from ngramlm.tasks.comparison import Comparison
from ngramlm.tasks.output import comparison_plot
from ngramlm.tasks.scoring import EncodedBlock
from ngramlm.transform import mix as merging
from ngramlm.util import threads
from ngramlm.util.errors import UsageError, WrongTypeError
from ngramlm.util.parameters import validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Array, Path


@validate_arguments(options.SCORING)
def fit_weights(
    models: Sequence[Model | Path], text: Source, *, jobs: Jobs = None, **arguments: Unpack[keywords.Scoring]
) -> list[float]:
    """Returns the interpolation weights that minimize the mixture's perplexity on `text`.

    Args:
        models: The models, or their paths.
        text: Held-out text, as lines or paths.
    """
    sources.check_not_file_names(text)
    mixture = MixtureModel([model._model for model in _load_models(models)], [1 / len(models)] * len(models))
    scorer = options.build_scorer(mixture, arguments, jobs)

    def score_components(encoded: EncodedBlock) -> Array:
        by_component, lengths = mixture.score_components(
            encoded.ids, scorer.options.bos, scorer.options.eos, 1, encoded.document_context
        )
        return by_component[:, lengths > 0]

    chunks = scorer.stream_ids(text, score_components, by_record=False)
    fitted = weighting.fit_weights(np.concatenate([np.empty((len(models), 0)), *chunks], axis=1))
    return [round(weight, 6) for weight in fitted.tolist()]


@validate_arguments()
def mix(models: Sequence[Model | Path], weights: Sequence[float], *, jobs: Jobs = None) -> Model:
    """Returns a back-off model that approximates a mixture. `Model.mixed_with` is exact, but cannot be saved.

    Args:
        models: The models, or their paths.
        weights: Interpolation weights, one per model, that sum to 1.
    """
    jobs = threads.resolve_jobs(jobs)
    _check_one_per_model(models, weights, "weights")
    weights = weighting.validate_weights(weights, "weights")
    components = [list_ngrams(model._model, jobs) for model in _load_models(models)]
    mixed = merging.mix_models(components, weights, jobs)
    for component in components:
        component.storage.check_unchanged()
    return Model(mixed)


@validate_arguments(options.SCORING)
def compare(
    models: Mapping[str, Model | Path] | Sequence[Model | Path],
    text: Source,
    *,
    names: Sequence[str] | None = None,
    plot: Path | None = None,
    max_increase: float | str | None = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Scoring],
) -> list[Comparison]:
    """Evaluates models on one text, and returns one row per model.

    Args:
        models: The models, or their paths, in a list or in a dict by name. Each is compared with the first.
        text: Held-out text, as lines or paths.
        names: One name per model; by default, its key, its path or its number.
        plot: Plot perplexity against model size to this .png, .svg or .pdf file.
        max_increase: Maximum perplexity increase relative to the first model, such as 1%.
    """
    sources.check_not_file_names(text)
    if isinstance(models, Mapping):
        if not all(isinstance(k, str) and isinstance(v, Model | str | os.PathLike) for k, v in models.items()):
            raise WrongTypeError("`models` must map each name to a model or its path")
        names, models = names or list(models), list(models.values())
    limit = None if max_increase is None else comparison.parse_increase(max_increase)
    if limit is not None and len(models) < 2:
        raise UsageError(f"`max_increase` requires a baseline and another model, but got {len(models)} in total")
    if plot is not None:
        plots.check_plot(plot)
        outputs.check_not_an_input(plot, sources.list_paths(text))
    names = names or [f"model {i}" if isinstance(m, Model) else get_display_name(m) for i, m in enumerate(models, 1)]
    _check_one_per_model(models, names, "names")
    scorers = [options.build_scorer(model._model, arguments, jobs) for model in _load_models(models)]
    rows = comparison.compare_models(scorers, names, text, limit)
    if plot is not None:
        comparison_plot.plot_comparison(rows, plot)
    return rows


def _check_one_per_model(models: Sized, items: Sized, name: str) -> None:
    if len(items) != len(models):
        raise UsageError(f"there are {len(models)} models, but `{name}` has {len(items)}")


def _load_models(models: Sequence[Model | Path]) -> list[Model]:
    if not models:
        raise UsageError("`models` must not be empty")
    return list(map(ensure_loaded, models))
