"""The base class of back-off models, independent of their layout."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from ngramlm.model._scoring import Scorer
from ngramlm.model.base import ArrayModel, DocumentContext, TokenScores
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import BOS, EOS, MISSING
from ngramlm.trie._search import Search
from ngramlm.util import threads
from ngramlm.util.types import Array

# The score of an OOV word in a model that has no `<unk>`, as in KenLM.
ABSENT_UNK_LOG_PROB = -100.0
_WORD_BATCH_SIZE = 1 << 12


class BackoffModel(ArrayModel):
    """p(w|h) is that of the n-gram hw if it is listed, and otherwise backoff(h) p(w|h without its first word).

    Probabilities and back-offs are log10 values as float32, with -inf for 0. The top level has no back-offs.
    A subclass provides `sizes` and a `Search`.
    """

    sizes: list[int]  # The n-gram count of each order, including a closed vocabulary's `<unk>`.

    searches_by_words = False  # Whether its search needs the words of a context, and not only its node.

    @abstractmethod
    def create_search(self) -> Search: ...

    @property
    def order(self) -> int:
        return len(self.sizes)

    @property
    def ngram_counts(self) -> list[int]:
        """The n-gram count of each order, excluding a closed vocabulary's `<unk>`."""
        return [self.sizes[0] - self.traits.first_word_id, *self.sizes[1:]]

    @property
    def parameter_count(self) -> int:
        return sum(self.ngram_counts)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.create_search())

    def describe(self) -> dict[str, Any]:
        return {"kind": "back-off", "order": self.order, "ngrams": self.ngram_counts, **super().describe()}

    @property
    def can_end_sentences(self) -> bool:
        return bool(self.score_rows(np.array([[EOS]], np.uint32))[0] > -np.inf)

    def score(
        self, ids: Array, bos: bool, eos: bool, jobs: int = 1, document_context: DocumentContext | None = None
    ) -> TokenScores:
        scores = TokenScores(np.empty(len(ids)), np.empty(len(ids), np.uint8))
        scorer, chunks = self._select_scorer(len(ids)), threads.split_range(len(ids), arrays.LARGE_CHUNK_SIZE)
        threads.map_parallel(lambda chunk: scorer.score(ids, chunk.start, chunk.stop, bos, eos, *scores), chunks, jobs)
        return scores

    def score_rows(self, rows: Array) -> Array:
        """Returns log10 p(last word | the words before it) for n-grams that need not be listed."""
        ids = np.full((rows.shape[1], len(rows) + 1), MISSING, np.uint32)
        ids[:, 1:] = rows.T
        log_probs, lengths = self.score(ids.ravel(), bos=True, eos=True)
        last_positions = slice(len(rows), None, len(rows) + 1)
        return np.where(lengths[last_positions] > 0, log_probs[last_positions], -np.inf)

    @cached_property
    def state_dtype(self) -> np.dtype[Any]:
        return self._make_state_dtype(8 * max(self.order - 1, 1) * (2 if self.searches_by_words else 1))

    @cached_property
    def node_limits(self) -> Array:
        """For each level, an exclusive upper bound on its node indexes."""
        return np.array(self.sizes, np.int64)

    def unpack_states(self, states: Array) -> Array:
        """Returns the states as the int64 rows that the kernels take."""
        return np.ascontiguousarray(states).view(np.int64).reshape(len(states), self.state_dtype.itemsize // 8)

    def begin(self, count: int, bos: bool) -> Array:
        empty = np.full(self.state_dtype.itemsize // 8, -1).view(self.state_dtype)
        return np.repeat(self.advance(empty, np.array([BOS], np.uint32))[1] if bos else empty, count)

    def advance(self, states: Array, words: Array) -> tuple[Array, Array]:
        log_probs, next_states = np.empty(len(words)), np.empty(len(words), self.state_dtype)
        scorer = self._select_scorer(len(words))
        scorer.advance(self.unpack_states(states), words, self.node_limits, log_probs, self.unpack_states(next_states))
        return log_probs, next_states

    def next_log_probs(self, states: Array) -> Array:
        """Scores every word separately, for a layout that cannot enumerate a context's successors."""
        words = np.arange(len(self.vocabulary), dtype=np.uint32)
        rows = np.empty((len(states), len(words)), np.float32)
        for row, state in zip(rows, states.reshape(-1, 1), strict=True):
            copies = np.repeat(state, min(len(words), _WORD_BATCH_SIZE))
            for chunk in threads.split_range(len(words), _WORD_BATCH_SIZE):
                row[chunk] = self.advance(copies[: chunk.stop - chunk.start], words[chunk])[0]
        rows[:, BOS] = -np.inf
        return rows

    @property
    def context_length(self) -> int:
        return self.order - 1

    def _select_scorer(self, token_count: int) -> Scorer:
        return self.scorer
