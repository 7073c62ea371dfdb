"""Merges backoff models into one that approximates their mixture (Stolcke 2002)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.mixture import MixtureModel, map_word_ids
from ngramlm.model.normalization import recompute_backoffs, renormalize
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import BOS, UNK
from ngramlm.transform.rescaling import warn_if_rescaled
from ngramlm.trie.builder import TrieBuilder
from ngramlm.trie.trie import Trie
from ngramlm.util import progress, threads
from ngramlm.util.types import Array

type _NodeMap = dict[int, Array]  # By model index: the union's node index for each of the model's nodes.


class _WordMap(NamedTuple):
    """How one model scores each word of the mixture."""

    ids: Array  # The model's word id, or MISSING.
    mass_fractions: Array | None  # The fraction of that id's probability that the word gets. None is all of it.


def mix_models(
    models: Sequence[ArrayTrieModel], weights: Sequence[float], jobs: int, follows_srilm: bool = False
) -> ArrayTrieModel:
    """Returns the union of the n-grams with their exact interpolated probabilities, and renormalized backoffs.

    A model scores a word that it lacks with a fraction of its p(<unk>). With `follows_srilm`, it gives that word
    probability 0 and backs off past it in a context, and the result is normalized by `recompute_backoffs`.
    """
    mixture = MixtureModel(models, weights)
    if follows_srilm:
        word_maps = [_WordMap(map_word_ids(mixture.vocabulary, model), None) for model in models]
    else:
        word_maps = [_WordMap(component.ids, component.mass_fractions) for component in mixture.components]
        for index, model in enumerate(models):
            warn_if_rescaled(model, f"model {index + 1}", "mixing")
    log_probs = []
    order = max(model.order for model in models)
    for trie, node_map in progress.track_steps(_build_union(models, mixture, jobs), "mixing", " orders", order):
        log_probs.append(_mix_level(mixture, models, word_maps, trie, node_map, jobs))
    del node_map
    trie = Trie(trie.words, trie.children, [all(all(model.nested) for model in models)] * trie.order)
    if mixture.traits.closed_vocabulary:
        log_probs[0][UNK] = ABSENT_UNK_LOG_PROB
    backoffs = [np.zeros(size, np.float32) for size in trie.sizes[:-1]]
    provenance = {"weights": mixture.weights}
    merged = ArrayTrieModel.from_trie(mixture.vocabulary, trie, log_probs, backoffs, mixture.traits, provenance)
    return (recompute_backoffs if follows_srilm else renormalize)(merged, jobs, in_place=True)


def _build_union(models: Sequence[ArrayTrieModel], mixture: MixtureModel, jobs: int) -> Iterator[tuple[Trie, _NodeMap]]:
    """Yields the union trie after each level is added, and the map of the models' nodes into that level."""
    word_ids = [mixture.vocabulary.find(model.vocabulary.get_spans()) for model in models]
    for ids in word_ids:
        ids[UNK] = UNK
    builder = TrieBuilder([np.empty(len(mixture.vocabulary), bool)], jobs)
    node_map = {index: ids.astype(np.int64) for index, ids in enumerate(word_ids)}
    yield builder.trie, node_map
    for level in range(1, max(model.order for model in models)):
        words: dict[int, Array] = {}
        for index, model in enumerate(models):
            if level < model.order:
                contexts = model.trie.get_contexts(level, slice(0, model.sizes[level]))
                node_map[index] = arrays.gather(node_map[index], contexts, jobs)
                words[index] = arrays.gather(word_ids[index], model.trie.words[level][:], jobs)
                del contexts
            else:
                node_map.pop(index, None)
        builder.add_level([np.concatenate(list(columns.values())) for columns in (node_map, words)])
        chunks = [
            (level, node_map[index][chunk], words[index][chunk])
            for index in words
            for chunk in threads.split_range(len(words[index]), arrays.LARGE_CHUNK_SIZE)
        ]
        threads.map_parallel(lambda chunk: builder.trie.lookup.descend_to_children(*chunk), chunks, jobs)
        del words, chunks
        yield builder.trie, node_map


def _mix_level(
    mixture: MixtureModel,
    models: Sequence[ArrayTrieModel],
    word_maps: Sequence[_WordMap],
    trie: Trie,
    node_map: _NodeMap,
    jobs: int,
) -> Array:
    """Returns the interpolated log probabilities of the top level of `trie`."""
    level = trie.order - 1
    listed_log_probs = np.full((len(models), trie.sizes[level]), np.nan, np.float32)
    for index, nodes in node_map.items():
        listed_log_probs[index][nodes] = models[index].log_probs[level][:]

    def mix_chunk(nodes: slice) -> list[Array]:
        rows, window = trie.get_rows(level, nodes), listed_log_probs[:, nodes]
        window[:, (rows[1:] == BOS).any(axis=0)] = np.nan  # `<s>` truncates a history, even in a listed n-gram.
        probabilities = []
        for model, (ids, mass_fractions), log_probs in zip(models, word_maps, window.astype(np.float64), strict=True):
            unlisted = np.flatnonzero(np.isnan(log_probs))
            log_probs[unlisted] = model.score_rows(ids.take(rows.take(unlisted, axis=1)))
            probabilities.append(arrays.exp10(log_probs))
            if mass_fractions is not None:
                probabilities[-1] *= mass_fractions.take(rows[-1])
        return [np.minimum(mixture.interpolate(probabilities), 0)]

    chunks = threads.split_range(trie.sizes[level], arrays.CHUNK_SIZE // 4)
    return Workspace(jobs).build(mix_chunk, chunks, (np.float32, trie.sizes[level]))[0][:]
