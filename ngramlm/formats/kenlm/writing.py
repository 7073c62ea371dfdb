"""Prepares a model for writing in either KenLM layout."""

from typing import NamedTuple

import numpy as np

from ngramlm.formats.kenlm.header import DEFAULT_MULTIPLIER
from ngramlm.formats.kenlm.records import UNLIMITED_BITS
from ngramlm.formats.kenlm.words import LOG_ZERO
from ngramlm.model.base import LanguageModel
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import EOS, UNK
from ngramlm.tokenization.options import format_options
from ngramlm.transform.closure import add_missing_suffixes
from ngramlm.util.errors import UsageError, quote, warn
from ngramlm.util.types import Array

_KENLM_MAX_ORDER = 6  # KenLM's compile-time default.


class KenlmOptions(NamedTuple):
    """The layout parameters of a KenLM file. The trie ignores `multiplier`, and probing ignores `max_high_bits`."""

    word_strings: bool = True
    multiplier: float = DEFAULT_MULTIPLIER  # Hash buckets per entry.
    max_high_bits: int | None = UNLIMITED_BITS  # The limit of pointer compression. None disables it.
    listed_ids: Array | None = None  # The words that get an id from 1, in order. Others must occur only as unigrams.

    def get_listed_ids(self, model: ArrayTrieModel) -> Array:
        return np.arange(UNK + 1, len(model.vocabulary)) if self.listed_ids is None else self.listed_ids


def assign_file_ids(model: ArrayTrieModel, listed_ids: Array) -> Array:
    """Returns the file id of each model id: consecutive from 1 for `listed_ids`, and otherwise 0."""
    file_ids = np.zeros(len(model.vocabulary), np.uint32)
    file_ids[listed_ids] = np.arange(1, len(listed_ids) + 1)
    return file_ids


def prepare_model(source: LanguageModel, jobs: int) -> ArrayTrieModel:
    """Validates `source` and adds missing suffixes: KenLM extends an n-gram leftward and stops at the first miss."""
    model = list_ngrams(source, jobs)
    if model.order == 1:
        raise UsageError("KenLM's files need an order of 2 or more")
    if "<unk>" in model.vocabulary.listed_aliases:
        message = f"this model lists <unk> as an ordinary word besides its OOV token {quote(model.vocabulary[UNK])}"
        raise UsageError(f"in KenLM's files the OOV token is <unk>, but {message}; write ARPA or .nlm")
    if model.order > _KENLM_MAX_ORDER:
        warn(f"most builds of KenLM reject a model of order {model.order}: they support up to {_KENLM_MAX_ORDER}")
    _warn_about_lost_metadata(model)
    return add_missing_suffixes(model, jobs)


def _warn_about_lost_metadata(model: ArrayTrieModel) -> None:
    traits = model.traits
    if options := traits.text.to_dict():
        warn(f"KenLM and its decoders apply no text options; preprocess their input with: {format_options(options)}")
    if not traits.normalized:
        warn("the model is not normalized, which KenLM cannot detect; the perplexities that it reports are invalid")
    columns = [model.log_probs[0][EOS + 1 :], *model.log_probs[1:], *model.backoffs]
    has_log_zero = any(arrays.find_min_or_zero(column) == -np.inf for column in columns)
    properties = {
        "that its vocabulary is padded, so `check` will report sums below 1": traits.vocab_pad,
        f"the OOV token {quote(model.vocabulary[UNK])}, which becomes <unk>": model.vocabulary[UNK].lower() != "<unk>",
        "a probability of zero, which becomes 10^-99": has_log_zero,
    }
    if lost := [description for description, applies in properties.items() if applies]:
        warn(f"a KenLM file cannot record {'; nor '.join(lost)}")


def get_values(model: ArrayTrieModel, level: int, nodes: slice) -> list[Array]:
    """Returns the log probabilities of `nodes` and, below the highest order, their back-offs.

    A back-off of -0.0 marks an n-gram without children, which lets KenLM shorten its state.
    """
    log_probs = replace_log_zero(model.log_probs[level][nodes])
    if level == model.order - 1:
        return [log_probs]
    backoffs = replace_log_zero(model.backoffs[level][nodes]) + np.float32(0)
    offsets = model.trie.children[level][nodes.start : nodes.stop + 1]
    np.negative(backoffs, out=backoffs, where=(backoffs == 0) & (offsets[1:] == offsets[:-1]))
    return [log_probs, backoffs]


def replace_log_zero(values: Array) -> Array:
    return np.where(values == -np.inf, LOG_ZERO, values) if values.min(initial=0) == -np.inf else values
