"""Creates the predictor that suits a model, and reuses those that cache tables."""

from collections.abc import Iterator
from contextlib import contextmanager

from ngramlm.model.base import LanguageModel, cache_per_model
from ngramlm.model.sampling.predictor import DensePredictor, Predictor, SamplingParams
from ngramlm.model.tries import TrieModel
lazy from ngramlm.model.sampling.sparse_predictor import SparsePredictor


@cache_per_model
def _get_pool(model: LanguageModel) -> dict[SamplingParams, list[Predictor]]:
    return {}


@contextmanager
def borrow_predictor(model: LanguageModel, params: SamplingParams) -> Iterator[Predictor]:
    """Yields a predictor for one thread. Only those of the latest `params` stay in the pool."""
    params = params._replace(allow_unk=params.allow_unk and not model.traits.closed_vocabulary)
    if not isinstance(model, TrieModel):
        yield DensePredictor(model, params)
        return
    if params not in (pool := _get_pool(model)):
        pool.clear()
    idle = pool.setdefault(params, [])
    try:
        predictor = idle.pop()
    except IndexError:
        predictor = SparsePredictor(model.scorer, params)
    yield predictor
    idle.append(predictor)
