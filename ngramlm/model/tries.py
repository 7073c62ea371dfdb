"""Back-off models that are stored as a trie, in unpacked or bit-packed columns."""

import itertools
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ngramlm.model._scoring import Scorer
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import LanguageModel
from ngramlm.model.quantization import QuantizationRecord
from ngramlm.model.storage import ModelFile
from ngramlm.model.traits import ModelConfig
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import Vocabulary
from ngramlm.trie import _pairs, ranking
from ngramlm.trie._lookup import TrieSearch
from ngramlm.trie.packing import PackedColumn, TrieColumn, unpack_column
from ngramlm.trie.trie import Trie
from ngramlm.util.errors import InputError, NgramError
from ngramlm.util.types import Array
lazy from ngramlm.model.sampling._successors import Successors

_PAGE_BYTES_PER_LEVEL = 1 << 20  # Looking up one word maps less than this of each level of a model.


class TrieColumns(NamedTuple):
    """A column of each kind for each level. The top level has no children and no back-offs."""

    keys: Sequence[TrieColumn]
    children: Sequence[TrieColumn]
    log_probs: Sequence[TrieColumn]
    backoffs: Sequence[TrieColumn]


class TrieModel(BackoffModel):
    def __init__(
        self,
        vocabulary: Vocabulary,
        columns: TrieColumns,
        nested: Sequence[bool],
        traits: ModelConfig,
        provenance: dict[str, Any],
        file: ModelFile | None = None,
        workspace: Workspace | None = None,
    ) -> None:
        self.columns, self.nested = columns, list(nested)
        self.sizes = [len(keys) for keys in columns.keys]
        super().__init__(vocabulary, traits, provenance, file, workspace)

    def with_columns(self, workspace: Workspace | None, convert: Callable[[Column], Column]) -> Self:
        """Returns the model with `convert` applied to each column but the unigrams' words and values."""

        def convert_column(column: TrieColumn) -> TrieColumn:
            return column.map_arrays(convert) if isinstance(column, PackedColumn) else convert(column)

        keys, children, log_probs, backoffs = self.columns
        columns = TrieColumns(
            [keys[0], *map(convert_column, keys[1:])],
            list(map(convert_column, children)),
            [log_probs[0], *map(convert_column, log_probs[1:])],
            [*backoffs[:1], *map(convert_column, backoffs[1:])],
        )
        file = self.storage.file
        return type(self)(self.vocabulary, columns, self.nested, self.traits, self.provenance, file, workspace)

    def with_ngrams(self, trie: Trie, log_probs: Sequence[Column], backoffs: Sequence[Column]) -> ArrayTrieModel:
        """Returns an unpacked model with the same vocabulary, traits, provenance and workspace."""
        file, workspace = ModelFile(self.storage.file.name), self.storage.workspace
        columns = TrieColumns(trie.words, trie.children, log_probs, backoffs)
        return ArrayTrieModel(self.vocabulary, columns, trie.nested, self.traits, self.provenance, file, workspace)

    def map_within_budget(self) -> tuple[Self, Callable[[int], None]]:
        """Returns the model with its disk columns mapped, and a callback that keeps it within the memory budget.

        The caller reports each batch's number of word lookups to the callback, which periodically releases the pages.
        """
        if (workspace := self.storage.workspace) is None:
            return self, lambda word_count: None
        model, lookup_count = self.with_columns(None, workspace.map_copy), 0
        max_lookups = workspace.memory // (_PAGE_BYTES_PER_LEVEL * self.order)

        def record_lookups(word_count: int) -> None:
            nonlocal lookup_count
            lookup_count += word_count
            if lookup_count >= max_lookups:
                lookup_count = 0
                for mapped_file in model.storage.mapped_files - self.storage.mapped_files:
                    mapped_file.release()

        return model, record_lookups

    def get_arrays(self) -> dict[str, Column]:
        arrays_by_name = super().get_arrays()
        for kind, columns in self.columns._asdict().items():
            for order, column in enumerate(columns, 1):
                if isinstance(column, PackedColumn):
                    arrays_by_name |= {f"{order}.{kind}.bits": column.data, f"{order}.{kind}.table": column.table}
                elif (order, kind) != (1, "keys"):
                    arrays_by_name[f"{order}.{kind}"] = column
        return arrays_by_name

    def describe(self) -> dict[str, Any]:
        description = super().describe()
        if "quantization" in description:
            description["quantization"] = QuantizationRecord.from_provenance(self.provenance)._asdict()
            log_probs, backoffs = (list(map(_get_codebook, columns[1:])) for columns in self.columns[2:])
            description["codebooks"] = {"log_probs": log_probs, "backoffs": backoffs}
        return description

    def next_log_probs(self, states: Array) -> Array:
        rows = np.empty((len(states), len(self.vocabulary)), np.float32)
        successors = Successors(self.scorer, temperature=1, allow_unk=True, use_cache=False)
        successors.fill_log_probs(self.unpack_states(states), self.node_limits, self._unigram_log_probs, rows)
        return rows

    @cached_property
    def _unigram_log_probs(self) -> Array:
        return self.score_rows(np.arange(len(self.vocabulary), dtype=np.uint32)[None]).astype(np.float32)


class ArrayTrieModel(TrieModel):
    _indexed_scorer: Scorer | None = None
    _scored_token_count = 0

    def __init__(self, *arguments: Any) -> None:
        """Takes the arguments of `TrieModel`, with no packed column."""
        super().__init__(*arguments)
        words, children, self.log_probs, self.backoffs = (
            [column for column in columns if not isinstance(column, PackedColumn)] for columns in self.columns
        )
        self.trie = Trie(words, children, self.nested)
        self.columns = TrieColumns(words, children, self.log_probs, self.backoffs)
        self._index_lock = threading.Lock()

    @classmethod
    def from_trie(
        cls,
        vocabulary: Vocabulary,
        trie: Trie,
        log_probs: Sequence[Column],
        backoffs: Sequence[Column],
        traits: ModelConfig,
        provenance: dict[str, Any],
        file: ModelFile | None = None,
        workspace: Workspace | None = None,
    ) -> Self:
        columns = TrieColumns(trie.words, trie.children, log_probs, backoffs)
        return cls(vocabulary, columns, trie.nested, traits, provenance, file, workspace)

    def create_search(self, index: _pairs.PairIndex | None = None) -> TrieSearch:
        return TrieSearch(**self.columns._asdict(), nested=self.nested, index=index)

    def _select_scorer(self, token_count: int) -> Scorer:
        """Builds an index once the scored tokens outnumber its nodes, to amortize it. Other threads do not block."""
        self._scored_token_count += token_count
        levels = self._indexable_levels
        if levels and self._scored_token_count > sum(map(len, levels)) and self._index_lock.acquire(blocking=False):
            self._indexed_scorer = Scorer(self.create_search(_pairs.PairIndex(levels, self.trie.children)))
        return self._indexed_scorer or self.scorer

    @cached_property
    def _indexable_levels(self) -> list[Column]:
        """The word columns of the lowest levels that fit in an index."""
        has_32_bit_offsets = all(offsets.dtype.itemsize == 4 for offsets in self.trie.children)
        totals = itertools.accumulate(self.sizes)
        levels = [words for words, total in zip(self.trie.words, totals, strict=True) if total <= _pairs.MAX_NODES]
        return list(itertools.takewhile(len, levels)) if has_32_bit_offsets else []


class PackedTrieModel(TrieModel):
    def create_search(self) -> TrieSearch:
        return TrieSearch(**self.columns._asdict(), nested=self.nested, ranked=True)


def list_ngrams(model: LanguageModel, jobs: int) -> ArrayTrieModel:
    """Returns a verified model with all its n-grams in unpacked columns. Raises an error if it does not list them."""
    file = model.storage.file
    if not isinstance(model, BackoffModel):
        kind = model.describe()["kind"]
        raise NgramError(f"the operation needs a back-off n-gram model, as in an ARPA file, but the model is {kind}")
    if not isinstance(model, TrieModel):
        cause = "the operation needs the model's n-grams, but KenLM's probing layout stores only their hashes"
        raise InputError(file.name, None, f"{cause}; use the ARPA file or the trie")
    model.vocabulary.require_word_strings(file.name)
    model.storage.verify(jobs)
    if not isinstance(model, ArrayTrieModel):
        workspace, (keys, children, *values) = model.storage.get_workspace(jobs), model.columns
        trie = ranking.unpack_trie(keys, children, model.nested, workspace)
        return model.with_ngrams(
            trie, *([unpack_column(column, workspace) for column in columns] for columns in values)
        )
    if file.container:
        model.trie.check_offsets()
        if (max_id := max(map(arrays.find_max_or_zero, model.trie.words))) >= (size := len(model.vocabulary)):
            raise NgramError(f"corrupt model: an n-gram has word id {max_id}, but the vocabulary size is {size}")
    return model


def map_columns(model: LanguageModel) -> LanguageModel:
    """Returns the model with any columns that are on disk mapped into memory, so that it can score."""
    workspace = model.storage.workspace
    return model.with_columns(None, workspace.map_column) if workspace and isinstance(model, TrieModel) else model


def _get_codebook(column: TrieColumn) -> list[float]:
    return list(np.unique((column.table if isinstance(column, PackedColumn) else column)[:]).tolist())
