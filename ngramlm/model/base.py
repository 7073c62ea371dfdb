"""The interface that all language models implement and all tasks use."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, wraps
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from ngramlm.model.storage import ModelFile, ModelStorage
from ngramlm.model.traits import ModelConfig
from ngramlm.storage import container
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import UNK, Vocabulary
from ngramlm.util.types import Array


class TokenScores(NamedTuple):
    """For each position, the log10 probability and the length of the matched n-gram; both 0 if it is not predicted."""

    log_probs: Array
    lengths: Array


CacheState = dict[str | int, Any]  # Carried between blocks: a model's values by name, its components' by index.


class DocumentContext(NamedTuple):
    """The document boundaries of a block of sentences, and the state that earlier blocks left, for stateful models."""

    document_starts: Array  # The positions at which the state is reset.
    cache_state: CacheState

    @classmethod
    def from_single_document(cls) -> DocumentContext:
        return cls(np.zeros(1, np.int64), {})

    def select_component(self, index: int) -> DocumentContext:
        return DocumentContext(self.document_starts, self.cache_state.setdefault(index, {}))


def compute_perplexity(log10_prob: Any, token_count: Any) -> Any:
    """Returns 10^(-log10_prob / token_count), elementwise. It is NaN for no tokens."""
    with np.errstate(all="ignore"):
        perplexity = 10.0 ** np.where(token_count > 0, np.divide(-log10_prob, token_count), np.nan)[()]
    return perplexity if perplexity.ndim else float(perplexity)


class LanguageModel(ABC):
    """An immutable model of p(word | history), which threads may share."""

    vocabulary: Vocabulary
    traits: ModelConfig
    storage: ModelStorage
    is_stateful = False  # Whether a score depends on earlier sentences.

    @property
    @abstractmethod
    def parameter_count(self) -> int:
        """The number of n-grams, or of a network's weights."""

    @property
    def context_length(self) -> int | None:
        """The maximum number of earlier tokens that a score depends on, or None if there is no limit."""
        return None

    @property
    @abstractmethod
    def can_end_sentences(self) -> bool: ...

    @cached_property
    @abstractmethod
    def fingerprint(self) -> str:
        """A hash that is equal for two models with the same parameters and options."""

    def describe(self) -> dict[str, Any]:
        """Returns the fields that `info` shows."""
        return {
            "vocabulary": len(self.vocabulary) - self.traits.first_word_id,
            "unk": None if self.traits.closed_vocabulary else self.vocabulary[UNK],
            **self.traits._asdict(),
            "text": self.traits.text.to_dict(),
            "fingerprint": self.fingerprint,
            "array_bytes": self.storage.array_bytes,
        }

    @abstractmethod
    def score(
        self, ids: Array, bos: bool, eos: bool, jobs: int = 1, document_context: DocumentContext | None = None
    ) -> TokenScores:
        """Scores consecutive sentences, each between `<s>` and `</s>`.

        Without `bos`, a sentence starts with no context; without `eos`, its end is not predicted. Long `ids` may be
        split among `jobs` threads. Without a `document_context`, `ids` is one complete document.
        """

    @abstractmethod
    def begin(self, count: int, bos: bool) -> Array:
        """Returns an array of `count` states after `<s>`, or with no context. Its dtype identifies the model."""

    @abstractmethod
    def advance(self, states: Array, words: Array) -> tuple[Array, Array]:
        """Returns the log10 probability of one word after each state, and the new states. `words` must exclude BOS."""

    @abstractmethod
    def next_log_probs(self, states: Array) -> Array:
        """Returns a new float32 array of shape (states, vocabulary size) with the log10 probability of each word."""

    def start_next_sentence(self, states: Array, bos: bool) -> Array:
        """Returns the states at the start of the next sentence. Only a stateful model carries anything over."""
        return self.begin(len(states), bos)


class ArrayModel(LanguageModel):
    """A model whose parameters are named arrays, unlike one that combines other models."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        traits: ModelConfig,
        provenance: dict[str, Any],
        file: ModelFile | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        """`provenance` records how the model was built. A subclass must set its arrays before it calls this."""
        self.vocabulary, self.traits, self.provenance = vocabulary, traits, provenance
        self.storage = ModelStorage.from_arrays(self.get_arrays().values(), file, workspace)

    def get_arrays(self) -> dict[str, Column]:
        """Returns every array, by its name in a .nlm file."""
        table = self.vocabulary.table
        return {"vocabulary.text": table.text, "vocabulary.offsets": table.offsets, "vocabulary.slots": table.slots}

    @cached_property
    def fingerprint(self) -> str:
        checksums = {name: self.storage.file.get_checksum(name, array) for name, array in self.get_arrays().items()}
        return container.compute_fingerprint([checksums, self.traits.to_dict()])

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        last_fields = {key: description.pop(key) for key in ("fingerprint", "array_bytes")}
        return description | self.provenance | last_fields

    def replace(self, traits: ModelConfig, vocabulary: Vocabulary | None = None) -> Self:
        """Returns a copy with other `traits`, and optionally other strings for the same word ids."""
        model = copy.copy(self)
        model.traits = traits
        for cached in ("fingerprint", "state_dtype"):
            vars(model).pop(cached, None)
        if vocabulary is not None:  # The file's checksums no longer apply.
            ArrayModel.__init__(model, vocabulary, traits, self.provenance, None, self.storage.workspace)
        return model

    def _make_state_dtype(self, size: int) -> np.dtype[Any]:
        """Returns the dtype of opaque states of `size` bytes. Its field name distinguishes other models' states."""
        return np.dtype([(self.fingerprint, f"V{size}")])


def cache_per_model[Result](compute: Callable[[LanguageModel], Result]) -> Callable[[LanguageModel], Result]:
    """Caches a function's result while its model is alive. The result must not refer to the model."""
    results: WeakKeyDictionary[LanguageModel, Result] = WeakKeyDictionary()
    return wraps(compute)(lambda key: results[key] if key in results else results.setdefault(key, compute(key)))
