"""Exact linear interpolation of any models."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.model.base import DocumentContext, LanguageModel, TokenScores
from ngramlm.model.storage import ModelStorage
from ngramlm.model.traits import ModelConfig
from ngramlm.model.unigrams import compute_oov_fraction
from ngramlm.storage import arrays, container
from ngramlm.text import fields
from ngramlm.text.vocabulary import BOS, MISSING, UNK, UNK_STRINGS, Vocabulary
from ngramlm.tokenization.options import format_options
from ngramlm.util.errors import NgramError
from ngramlm.util.types import Array


def map_word_ids(vocabulary: Vocabulary, model: LanguageModel) -> Array:
    """Returns the model's id of each word of `vocabulary`, or MISSING. The two OOV tokens correspond."""
    model_ids = model.vocabulary.find(vocabulary.get_spans())
    model_ids[model_ids == UNK] = MISSING
    model_ids[UNK] = UNK
    return model_ids


class _Component:
    """A model with a mapping from the mixture's vocabulary to its own.

    Its p(<unk>) is divided evenly among the words that are OOV for it, up to the fraction that one OOV word gets. The
    mixture's `<unk>` gets the remainder.
    """

    def __init__(self, model: LanguageModel, vocabulary: Vocabulary) -> None:
        self.model = model
        model_ids = map_word_ids(vocabulary, model)
        is_oov = model_ids == MISSING
        self.ids = np.where(is_oov, UNK, model_ids).astype(np.uint32)
        self.mass_fractions = np.ones(len(vocabulary))
        if oov_count := np.count_nonzero(is_oov):
            fraction = min(1 / (oov_count + 1), compute_oov_fraction(model))
            self.mass_fractions[is_oov] = fraction
            self.mass_fractions[UNK] = 1 - oov_count * fraction


def _choose_unk_string(models: Sequence[LanguageModel]) -> str:
    """Returns the first model's `<unk>` string, or another if some model lists that as an ordinary word."""
    for unk in [*(model.vocabulary[UNK] for model in models), *UNK_STRINGS]:
        if all(model.vocabulary.find(fields.from_words([unk]))[0] in (UNK, MISSING) for model in models):
            return unk
    raise NgramError("each model's `unk` token is an ordinary word of another; use the same `unk` for all models")


class MixtureModel(LanguageModel):
    def __init__(self, models: Sequence[LanguageModel], weights: Sequence[float]) -> None:
        first = models[0]
        if any(model.traits.text != first.traits.text for model in models):
            option_strings = [format_options(model.traits.text.to_dict()) or "none" for model in models]
            details = "; ".join(f"model {i} has {options}" for i, options in enumerate(option_strings, 1))
            cause = details if len(set(option_strings)) > 1 else "their tokenizers differ"
            raise NgramError(f"models with different text options cannot be mixed: {cause}")
        vocabulary = Vocabulary.from_special_tokens(_choose_unk_string(models))
        for model in models:
            vocabulary.add_verbatim(model.vocabulary.get_spans().select(slice(BOS, None)))
        self.vocabulary = vocabulary.compact()
        self.components = [_Component(model, self.vocabulary) for model in models]
        self.models, self.weights = list(models), list(weights)
        closed_vocabulary = all(model.traits.closed_vocabulary for model in models)
        normalized = all(model.traits.normalized for model in models)
        self.traits = ModelConfig(first.traits.text, closed_vocabulary, normalized)
        self.storage = ModelStorage.combine([model.storage for model in models])
        self.is_stateful = any(model.is_stateful for model in models)

    def describe(self) -> dict[str, Any]:
        return {"kind": "a mixture", **super().describe(), "weights": self.weights}

    @property
    def context_length(self) -> int | None:
        lengths = [model.context_length for model in self.models]
        return None if None in lengths else max(length or 0 for length in lengths)

    @property
    def parameter_count(self) -> int:
        return sum(model.parameter_count for model in self.models)

    @cached_property
    def fingerprint(self) -> str:
        return container.compute_fingerprint([[model.fingerprint for model in self.models], self.weights])

    @property
    def can_end_sentences(self) -> bool:
        return any(model.can_end_sentences for model in self.models)

    def score_components(
        self, ids: Array, bos: bool, eos: bool, jobs: int, document_context: DocumentContext | None
    ) -> tuple[Array, Array]:
        """Returns each component's probability at each position, and the longest n-gram length that any matched."""
        probabilities, lengths = np.empty((len(self.components), len(ids))), np.zeros(len(ids), np.uint8)
        for i, (row, component) in enumerate(zip(probabilities, self.components, strict=True)):
            context = document_context and document_context.select_component(i)
            scores = component.model.score(arrays.gather(component.ids, ids), bos, eos, jobs, context)
            np.multiply(arrays.exp10(scores.log_probs), arrays.gather(component.mass_fractions, ids), out=row)
            np.maximum(lengths, scores.lengths, out=lengths)
        return probabilities, lengths

    def score(
        self, ids: Array, bos: bool, eos: bool, jobs: int = 1, document_context: DocumentContext | None = None
    ) -> TokenScores:
        probabilities, lengths = self.score_components(ids, bos, eos, jobs, document_context)
        return TokenScores(np.where(lengths > 0, self.interpolate(probabilities), 0), lengths)

    def begin(self, count: int, bos: bool) -> Array:
        return self._pack_states([model.begin(count, bos) for model in self.models])

    def start_next_sentence(self, states: Array, bos: bool) -> Array:
        return self._pack_states(
            [model.start_next_sentence(states[str(i)], bos) for i, model in enumerate(self.models)]
        )

    def advance(self, states: Array, words: Array) -> tuple[Array, Array]:
        probabilities, next_states = [], []
        for i, component in enumerate(self.components):
            log_probs, model_states = component.model.advance(states[str(i)], component.ids[words])
            probabilities.append(arrays.exp10(log_probs) * component.mass_fractions[words])
            next_states.append(model_states)
        return self.interpolate(probabilities), self._pack_states(next_states)

    def next_log_probs(self, states: Array) -> Array:
        rows_by_model = [model.next_log_probs(states[str(i)]) for i, model in enumerate(self.models)]
        rows = np.empty((len(states), len(self.vocabulary)), np.float32)
        for row, *model_rows in zip(rows, *rows_by_model, strict=True):
            pairs = zip(self.components, map(arrays.exp10, model_rows), strict=True)
            row[:] = self.interpolate([values[component.ids] * component.mass_fractions for component, values in pairs])
        return rows

    def _pack_states(self, states_by_model: list[Array]) -> Array:
        """Returns structured states with a field for each component."""
        states = np.empty(len(states_by_model[0]), [(str(i), field.dtype) for i, field in enumerate(states_by_model)])
        for i, field in enumerate(states_by_model):
            states[str(i)] = field
        return states

    def interpolate(self, probabilities: Array | list[Array]) -> Array:
        mixed = sum((weight * row for weight, row in zip(self.weights, probabilities, strict=True)), np.zeros(1))
        return arrays.log10(mixed).astype(np.float64)
