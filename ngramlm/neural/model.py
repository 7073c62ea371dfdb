"""Implements `LanguageModel` with a trained network."""

import re
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.model.base import ArrayModel, DocumentContext, TokenScores
from ngramlm.model.storage import ModelFile
from ngramlm.model.traits import ModelConfig
from ngramlm.neural.batches import Sequences
from ngramlm.neural.config import NetworkConfig
from ngramlm.storage.arrays import Column
from ngramlm.text.vocabulary import BOS, EOS, UNK, Vocabulary
from ngramlm.util import extras
from ngramlm.util.types import Array
lazy from ngramlm.neural import inference
lazy from ngramlm.neural.network import Network


def get_masked_ids(eos: bool) -> list[int]:
    """Returns the ids that have zero probability: BOS, and EOS unless `eos`."""
    return [BOS] if eos else [BOS, EOS]


class NeuralModel(ArrayModel):
    """A neural language model. PyTorch is imported at the first scoring call."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        config: NetworkConfig,
        weights: dict[str, Array],
        traits: ModelConfig,
        provenance: dict[str, Any],
        file: ModelFile | None = None,
    ) -> None:
        self.config, self.weights = config, weights
        super().__init__(vocabulary, traits, provenance, file)
        self.is_stateful, self._masked_ids = config.continuous, get_masked_ids(traits.text.eos)

    @cached_property
    def _network(self) -> Network:
        torch = extras.require("torch", "neural")
        self.storage.verify(1)
        with torch.random.fork_rng(devices=[]):  # Weight initialization must not advance the caller's RNG.
            return Network(self.config, len(self.vocabulary), self._masked_ids).load_weights(self.weights).eval()

    @property
    def parameter_count(self) -> int:
        return sum(map(len, self.weights.values()))

    def get_arrays(self) -> dict[str, Column]:
        return super().get_arrays() | {f"weights.{name}": array for name, array in self.weights.items()}

    def describe(self) -> dict[str, Any]:
        by_layer: Counter[str] = Counter()
        for name, array in self.weights.items():
            by_layer[_get_layer_name(name)] += len(array)
        config = self.config._asdict()
        if self.config.architecture != "window":
            del config["window"]
        sizes = {"parameters": self.parameter_count, "by_layer": dict(by_layer)}
        return {"kind": "neural", **config, **sizes, **super().describe()}

    @property
    def can_end_sentences(self) -> bool:
        return EOS not in self._masked_ids

    def score(
        self, ids: Array, bos: bool, eos: bool, jobs: int = 1, document_context: DocumentContext | None = None
    ) -> TokenScores:
        network, document_context = self._network, document_context or DocumentContext.from_single_document()
        sequences = Sequences.from_ids(ids, bos, eos, document_context.document_starts if self.is_stateful else None)
        # The state cached by the previous call applies only to tokens before the first document start.
        if (
            len(document_context.document_starts)
            and not (sequences.positions < document_context.document_starts[0]).any()
        ):
            document_context.cache_state.clear()
        if (
            self.is_stateful
            and len(sequences.positions)
            and not (document_context.document_starts <= sequences.positions[0]).any()
        ):
            sequences.inputs[0] = document_context.cache_state.get("word", BOS if bos else UNK)
        with inference.use_threads(jobs):
            log_probs, state = inference.score_sequences(
                network, sequences, document_context.cache_state.get("state"), self.is_stateful
            )
        if self.is_stateful and len(sequences.positions):
            document_context.cache_state.update(state=state, word=sequences.targets[-1])
        scores = TokenScores(np.zeros(len(ids)), np.zeros(len(ids), np.uint8))
        scores.log_probs[sequences.positions], scores.lengths[sequences.positions] = log_probs, 1
        return scores

    def begin(self, count: int, bos: bool) -> Array:
        return np.repeat(self._advance_states(None, np.array([BOS if bos else UNK])), count)

    def start_next_sentence(self, states: Array, bos: bool) -> Array:
        return states if self.is_stateful else self.begin(len(states), bos)

    def advance(self, states: Array, words: Array) -> tuple[Array, Array]:
        if not len(states):
            return np.empty(0), states
        return self._compute_log_probs(states)[np.arange(len(words)), words], self._advance_states(states, words)

    def next_log_probs(self, states: Array) -> Array:
        return self._compute_log_probs(states).astype(np.float32)

    def _advance_states(self, states: Array | None, words: Array) -> Array:
        network = self._network
        with inference.use_threads(1):
            rows = inference.advance_states(network, None if states is None else _unpack_states(states), words)
        return rows.view(self._make_state_dtype(rows.nbytes // len(rows)))[:, 0]

    def _compute_log_probs(self, states: Array) -> Array:
        network = self._network
        with inference.use_threads(1):
            log_probs = inference.compute_next_log_probs(network, _unpack_states(states))
        log_probs[:, self._masked_ids] = -np.inf
        return log_probs


def _get_layer_name(weight_name: str) -> str:
    """Returns the layer name that `info` shows: "hidden 1" for `hidden.layers.0.bias` or `hidden.bias_hh_l0`."""
    match = re.match(r"hidden\D+(\d+)", weight_name)
    return f"hidden {int(match[1]) + 1}" if match else weight_name.partition(".")[0]


def _unpack_states(states: Array) -> Array:
    """Copies opaque decoder states into a float32 matrix with one row per state."""
    return states.copy().view(np.float32).reshape(len(states), states.itemsize // 4)
