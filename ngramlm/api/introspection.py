"""Constant-time accessors for the commands; `Model.info` would read every array."""

from ngramlm.model import quantization
from ngramlm.tokenization.options import TextOptions
lazy from ngramlm.api.counts import Counts
lazy from ngramlm.api.model import Model


def is_quantized(model: Model) -> bool:
    return quantization.is_quantized(model._source)


def get_model_options(model: Model) -> TextOptions:
    return model._source.traits.text


def get_counts_options(counts: Counts) -> TextOptions:
    return counts._counts.options
