"""Adds, renames and merges the words of a model. `selection` removes them."""

import math

import numpy as np

from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.normalization import MIN_MASS, compute_unigram_sum, replace_unigrams
from ngramlm.model.storage import ModelFile
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.text import fields
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.vocabulary import UNK, Vocabulary
from ngramlm.transform.unknown_word import RenumberingBuilder, renumber_words
from ngramlm.trie.trie import Trie
from ngramlm.util.types import Array

_EPSILON = 1e-100  # Added to probabilities, so that merged n-grams with probability 0 have equal weights.


def add_words(model: ArrayTrieModel, words: TokenSpans) -> ArrayTrieModel:
    """Returns the model with a unigram of probability 0 for each new word. It shares the higher orders' columns."""
    vocabulary = model.vocabulary.compact()
    vocabulary.add(words, is_verbatim=True)
    if not (added_count := len(vocabulary) - len(model.vocabulary)):
        return model
    children = [np.pad(offsets[:], (0, added_count), "edge") for offsets in model.trie.children[:1]]
    trie = Trie(
        [np.arange(len(vocabulary), dtype=np.uint32), *model.trie.words[1:]],
        [*children, *model.trie.children[1:]],
        model.nested,
    )
    log_probs = [np.pad(model.log_probs[0][:], (0, added_count), constant_values=-np.inf), *model.log_probs[1:]]
    backoffs = [*(np.pad(column[:], (0, added_count)) for column in model.backoffs[:1]), *model.backoffs[1:]]
    file, workspace = ModelFile(model.storage.file.name), model.storage.workspace
    return ArrayTrieModel.from_trie(
        vocabulary.compact(), trie, log_probs, backoffs, model.traits, model.provenance, file, workspace
    )


def add_probable_words(model: ArrayTrieModel, words: TokenSpans, adds_unk: bool) -> ArrayTrieModel:
    """Returns the model with a unigram for each new word, and with `adds_unk` for `<unk>`. Nothing is renormalized.

    The missing unigram mass is divided among the new words. If it is 0, each gets the lowest positive probability.
    """
    extended = add_words(model, words)
    new_ids = np.arange(len(model.vocabulary), len(extended.vocabulary))
    if opens_vocabulary := adds_unk and model.traits.closed_vocabulary:
        new_ids = np.append(new_ids, UNK)
    if not len(new_ids):
        return model
    unigrams = extended.log_probs[0][:].copy()
    if (missing_mass := 1 - compute_unigram_sum(model)) < 10 * MIN_MASS:
        listed = unigrams[model.traits.first_word_id :]
        unigrams[new_ids] = listed[listed > -np.inf].min(initial=0)
    else:
        unigrams[new_ids] = arrays.log10(np.array([missing_mass / len(new_ids)]))
    extended = replace_unigrams(extended, unigrams)
    return extended.replace(model.traits._replace(closed_vocabulary=False)) if opens_vocabulary else extended


def replace_unk(model: ArrayTrieModel, unk: str, jobs: int) -> ArrayTrieModel:
    """Returns the model with `unk` as id 0, and a closed vocabulary unless it lists `unk`. No n-gram changes.

    If the model lists its former OOV token, that becomes an ordinary word.
    """
    if model.vocabulary[UNK] == unk:
        return model
    extended, was_closed = add_words(model, fields.from_words([unk])), model.traits.closed_vocabulary
    if was_closed and extended is not model:
        return model.replace(model.traits, model.vocabulary.rename_unk(unk))
    vocabulary, old_ids = extended.vocabulary.reassign_unk(unk, keeps_old_unk=not was_closed)
    renumbered = renumber_words(extended, vocabulary, old_ids, jobs)
    if extended is model:
        return renumbered
    renumbered.log_probs[0][:][UNK] = ABSENT_UNK_LOG_PROB
    return renumbered.replace(renumbered.traits._replace(closed_vocabulary=True))


def lowercase_vocabulary(vocabulary: Vocabulary) -> tuple[Vocabulary, Array]:
    """Returns the distinct words with their ASCII letters in lowercase, and the new id of each old id."""
    text, offsets = vocabulary.get_strings()
    words = Strings(np.frombuffer(text.tobytes().lower(), np.uint8), offsets).to_spans()
    lowercased = Vocabulary.from_special_tokens(words.get_bytes(UNK).decode())
    new_ids = lowercased.add(words, is_verbatim=True)
    return lowercased.compact(), new_ids


def merge_words(model: ArrayTrieModel, vocabulary: Vocabulary, new_ids: Array, jobs: int) -> ArrayTrieModel:
    """Returns the model with word i replaced by `new_ids[i]` of `vocabulary`. Its backoffs must then be recomputed.

    N-grams that become equal are merged: p(W|H) is the sum of p(w|h) P(h) / P(H) over the listed variants hw, where P
    is the chain-rule product. If no words become equal, the ids must be unchanged.
    """
    if len(vocabulary) == len(model.vocabulary):
        return model.replace(model.traits, vocabulary)
    probabilities = arrays.exp10(model.log_probs[0][:]) + _EPSILON
    merged_unigrams = arrays.sum_groups(probabilities, new_ids, len(vocabulary))
    builder = RenumberingBuilder(model.trie, new_ids, [merged_unigrams], jobs)
    for level in range(1, model.order):
        context_weights = probabilities / arrays.gather(builder.values[-1][0], builder.new_nodes, jobs)  # P(h) / P(H)
        probabilities = arrays.exp10(model.log_probs[level][:]) + _EPSILON
        probabilities *= model.trie.broadcast_to_children(level, context_weights)[:]
        builder.add_next_level([probabilities])
    log_probs = [np.minimum(arrays.log10(sums), 0) for (sums,) in builder.values]
    for column in log_probs:
        column[column < math.log10(_EPSILON) + 10] = -np.inf
    trie = builder.trie
    backoffs = [np.zeros(size, np.float32) for size in trie.sizes[:-1]]
    is_closed = model.traits.closed_vocabulary and UNK not in new_ids[UNK + 1 :]
    traits = model.traits._replace(closed_vocabulary=is_closed, normalized=False)
    if is_closed:
        log_probs[0][UNK] = ABSENT_UNK_LOG_PROB
    return ArrayTrieModel.from_trie(vocabulary, trie, log_probs, backoffs, traits, model.provenance)
