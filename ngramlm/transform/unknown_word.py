"""Reassigns a model's word ids, to make a regular word its OOV token."""

from collections.abc import Sequence

import numpy as np

from ngramlm.model.storage import ModelFile
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import Vocabulary
from ngramlm.transform import closure
from ngramlm.trie.builder import TrieBuilder
from ngramlm.trie.column_builder import ColumnTrieBuilder
from ngramlm.trie.trie import Trie
from ngramlm.util.types import Array


class RenumberingBuilder(TrieBuilder):
    """Rebuilds the trie `source` in memory, with word i replaced by `new_ids[i]`."""

    def __init__(self, source: Trie, new_ids: Array, unigram_values: Sequence[Array], jobs: int) -> None:
        super().__init__(unigram_values, jobs)
        self.source, self.new_ids = source, new_ids
        self.new_nodes = new_ids.astype(np.int64)  # For each source node of the last level below the top.

    def add_next_level(self, values: Sequence[Array]) -> None:
        """Adds the next level of `source` with its `values`, which are summed where n-grams become equal."""
        level, source = self.trie.order, self.source
        nodes = Workspace(self.jobs).materialize(source.broadcast_to_children(level, self.new_nodes))[:]
        words = arrays.gather(self.new_ids, source.words[level][:], self.jobs)
        node_dtype = arrays.choose_index_dtype(self.trie.sizes[-1])
        merges_words = len(self.new_ids) > self.trie.sizes[0]
        self.add_level([nodes.astype(node_dtype), words, *values], sum_duplicates=merges_words)
        if level + 1 < source.order:
            self.trie.lookup.descend_to_children(level, nodes, words)
            self.new_nodes = nodes


def renumber_words(model: ArrayTrieModel, vocabulary: Vocabulary, old_ids: Array, jobs: int) -> ArrayTrieModel:
    """Returns the same n-grams and values under an open `vocabulary`, whose word i had the id `old_ids[i]`."""
    workspace, new_ids = model.storage.get_workspace(jobs), np.zeros(len(model.vocabulary), np.uint32)
    new_ids[old_ids] = np.arange(len(old_ids))
    values = [[log_probs, *model.backoffs[level : level + 1]] for level, log_probs in enumerate(model.log_probs)]
    unigram_values = [column[:][old_ids] for column in values[0]]
    builder: RenumberingBuilder | ColumnTrieBuilder
    if model.storage.workspace:
        unigrams = Trie([np.arange(len(old_ids), dtype=np.uint32)], [], [True])
        builder = ColumnTrieBuilder(unigrams, [[*unigram_values]], closure.UNSCORED, workspace)
        for level in range(1, model.order):
            rows = model.trie.build_row_columns(level, workspace)
            builder.add_level([workspace.gather(new_ids, row) for row in rows], values[level])
    else:
        builder = RenumberingBuilder(model.trie, new_ids, unigram_values, jobs)
        for level in range(1, model.order):
            builder.add_next_level([column[:] for column in values[level]])
    config = model.traits._replace(closed_vocabulary=False)
    file = ModelFile(model.storage.file.name, model.storage.file.size)
    columns = closure.get_value_columns(builder)
    return ArrayTrieModel.from_trie(
        vocabulary, builder.trie, *columns, config, model.provenance, file, model.storage.workspace
    )
