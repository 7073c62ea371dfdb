"""Adapts a loaded model to the way in which KenLM interprets its file."""

from typing import NamedTuple

import numpy as np

from ngramlm.formats.foreign_file import ForeignModelFile
from ngramlm.formats.kenlm.probing import ProbingModel
from ngramlm.formats.kenlm.writing import replace_log_zero
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.base import ArrayModel
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column, LazyColumn
from ngramlm.text import fields
from ngramlm.text.vocabulary import BOS, SPECIALS, UNK, UNK_STRINGS
from ngramlm.util.errors import warn
from ngramlm.util.types import Array
lazy from ngramlm.transform.selection import select_words
lazy from ngramlm.transform.unknown_word import renumber_words


class KenlmModel(NamedTuple):
    model: BackoffModel
    word_ids: Array  # KenLM's id of each model id. It is 0 for the OOV token and for an unlisted marker.


def adapt_model(source: ArrayModel, jobs: int) -> KenlmModel:
    """Returns the model with finite values, the stored log probability of `<s>`, and a single OOV token."""
    file = source.storage.file
    if isinstance(source, ProbingModel):
        log_probs = replace_log_zero(_restore_bos(source.unigrams.log_probs, source))
        return KenlmModel(source.with_unigrams(source.unigrams._replace(log_probs=log_probs)), source.unigrams.word_ids)
    model = restore_stored_values(source, jobs)
    if not isinstance(file, ForeignModelFile):
        return KenlmModel(model, np.arange(len(model.vocabulary), dtype=np.uint32))
    if np.count_nonzero(file.word_ids[len(SPECIALS) :] == UNK) and model.vocabulary[UNK] in UNK_STRINGS:
        return _remove_duplicate_unk(model, file, jobs)
    return KenlmModel(model, file.word_ids)


def restore_stored_values(source: ArrayModel, jobs: int) -> ArrayTrieModel:
    """Returns the model with -99 in place of log 0, and with the log probability of `<s>` that its file has."""
    # A KenLM trie without word strings already has unpacked columns, and `list_ngrams` would reject it.
    is_unpacked = isinstance(source.storage.file, ForeignModelFile)
    model = source if is_unpacked and isinstance(source, ArrayTrieModel) else list_ngrams(source, jobs)
    workspace = model.storage.get_workspace(jobs)

    def make_finite(column: Column) -> Column:
        if arrays.find_min_or_zero(column) > -np.inf:
            return column
        return workspace.materialize(LazyColumn(len(column), np.float32, lambda rows: replace_log_zero(column[rows])))

    log_probs = [replace_log_zero(_restore_bos(model.log_probs[0][:], source)), *map(make_finite, model.log_probs[1:])]
    backoffs = [*(replace_log_zero(column[:]) for column in model.backoffs[:1]), *map(make_finite, model.backoffs[1:])]
    return model.with_ngrams(model.trie, log_probs, backoffs)


def _restore_bos(unigram_log_probs: Array, source: ArrayModel) -> Array:
    log_probs = unigram_log_probs.copy()
    if isinstance(file := source.storage.file, ForeignModelFile):
        log_probs[BOS] = file.bos_log_prob
    return log_probs


def _remove_duplicate_unk(source: ArrayTrieModel, file: ForeignModelFile, jobs: int) -> KenlmModel:
    """Keeps the one of `<unk>` and `<UNK>` that KenLM uses. lmplz writes both if its text contains `<UNK>`."""
    model = source
    if file.unk != model.vocabulary[UNK]:
        model = renumber_words(model, *model.vocabulary.reassign_unk(file.unk, keeps_old_unk=True), jobs)
    (duplicate,) = set(UNK_STRINGS) - {file.unk}
    (duplicate_id,) = model.vocabulary.find(fields.from_words([duplicate]))
    model = select_words(model, np.arange(model.sizes[0]) != duplicate_id, jobs)
    if removed_count := sum(source.sizes[1:]) - sum(model.sizes[1:]):
        warn(f"{file.unk} is the OOV token, so the {removed_count:,} n-grams with {duplicate} are ignored", file.name)
    return KenlmModel(model, file.word_ids[source.vocabulary.find(model.vocabulary.get_spans())])
