"""Prunes a model to a size, threshold, order or vocabulary."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ngramlm.corpus.word_lists import WordList
from ngramlm.model.normalization import recompute_backoffs, renormalize
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.model.unigrams import compute_unigrams
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import MISSING, SPECIALS, UNK, UNK_STRINGS
from ngramlm.transform.pruning.links import link_suffixes
from ngramlm.transform.pruning.marginals import MarkovChain, compute_state_distribution, compute_word_marginals
from ngramlm.transform.pruning.refit import KlRefitter
from ngramlm.transform.pruning.stolcke import prune_stolcke, prune_stolcke_to_size
from ngramlm.transform.selection import select_words, truncate_order
from ngramlm.util import progress
from ngramlm.util.errors import UsageError

_FINAL_STEPS = 3


def prune_to_limits(
    model: ArrayTrieModel, order: int | None, size: int | None, threshold: float | None, method: str, jobs: int
) -> ArrayTrieModel:
    """Removes the n-grams above `order`, then keeps the `size` highest-scoring, or those that reach `threshold`.

    Unigrams count toward `size` and are never pruned. `threshold` is a relative increase in perplexity.
    """
    ngrams_before = model.ngram_counts
    unigram_count = ngrams_before[0]
    if size is not None and size < unigram_count:
        cause = f"`size` is {size:,}, but all {unigram_count:,} unigrams are kept"
        raise UsageError(f"{cause}; `vocab` or `vocab_size` removes words")
    order = min(order or model.order, model.order)
    max_size = math.inf if size is None else size - unigram_count
    limits: dict[str, float | str] = {"order": order} if order < model.order else {}
    prune = _prune_without_refitting if method == "stolcke" else _prune_and_refit
    pruned, has_selected = prune(model, order, max_size, threshold or 0, jobs)
    if has_selected:
        limits |= {"threshold": float(threshold or 0)} if size is None else {"size": size}
    if not limits:
        return pruned
    return _record_pruning(pruned, ngrams_before, limits | ({"method": method} if method == "stolcke" else {}))


def _needs_selection(model: ArrayTrieModel, order: int, max_size: float, threshold: float) -> bool:
    return max_size < sum(model.sizes[1:order]) or (threshold > 0 and order > 1)


def _prune_without_refitting(
    model: ArrayTrieModel, order: int, max_size: float, threshold: float, jobs: int
) -> tuple[ArrayTrieModel, bool]:
    """Returns the model pruned by Stolcke's method, and whether `max_size` or `threshold` took effect."""
    model = truncate_order(model, order)
    if not _needs_selection(model, order, max_size, threshold):
        return recompute_backoffs(model, jobs), False
    if threshold:
        return prune_stolcke(model, threshold, jobs), True
    return prune_stolcke_to_size(model, int(max_size), jobs), True


def _prune_and_refit(
    model: ArrayTrieModel, order: int, max_size: float, threshold: float, jobs: int
) -> tuple[ArrayTrieModel, bool]:
    """Returns the pruned and refitted model, and whether `max_size` or `threshold` took effect."""
    model, links = link_suffixes(model, jobs)
    needs_selection = _needs_selection(model, order, max_size, threshold)
    if order == model.order and not needs_selection:
        return renormalize(model, jobs), False
    states = compute_state_distribution(model, links)
    chain = MarkovChain(model, links)
    refitter = KlRefitter(links, chain.compute_marginals(states), chain.probabilities)
    del chain, links
    refitter.truncate_order(order)
    if needs_selection:
        rounds = _iter_rounds(refitter, max_size, _convert_threshold(threshold))
        for _ in progress.track_steps(rounds, "pruning", " rounds", None):
            pass
    return refitter.build_model(model, _FINAL_STEPS), needs_selection


def _record_pruning(
    model: ArrayTrieModel, ngrams_before: Sequence[int], limits: Mapping[str, float | str]
) -> ArrayTrieModel:
    """Updates the provenance, which keeps the n-gram counts before the first pruning and each limit's last value."""
    previous = model.provenance.get("pruning", {"ngrams_before": list(ngrams_before)})
    model.provenance = model.provenance | {"pruning": {**previous, **limits}}
    return model


def _convert_threshold(threshold: float) -> float:
    """Converts a perplexity `threshold` to a minimum pruning score, in nats per token.

    These scores have a narrower range than Stolcke's, and equal them at about 1e-6. The exponent was fitted on word and
    character models, so that thresholds from 1e-9 to 1e-5 keep about as many n-grams as under Stolcke's criterion.
    """
    return 1e-6 * math.pow(math.log1p(threshold) / 1e-6, 0.93)


def _iter_rounds(refitter: KlRefitter, max_size: float, min_score: float) -> Iterator[None]:
    """Prunes until at most `max_size` n-grams above order 1 remain, all with `min_score`. Yields between rounds."""
    while current_size := sum(refitter.links.sizes[2:]):
        scores = refitter.refit_and_score()
        target_size = int(min(max_size, sum(np.count_nonzero(score >= min_score) for score in scores)))
        size = _get_next_size(current_size, target_size)
        if size < current_size:
            # Ties favor lower orders, which hold the contexts and suffixes of longer n-grams.
            masks = arrays.mask_smallest([np.negative(score, out=score) for score in scores], size)
            refitter.select_ngrams([None, None, *masks])
            del masks
        if size == target_size:
            return
        del scores
        yield


def _get_next_size(size: int, target_size: int) -> int:
    """Halves the log-scale distance to `target_size`, because the ranking matters most near the target."""
    midpoint = max(math.isqrt(size * target_size), size // 4)
    return midpoint if midpoint > 1.05 * target_size else target_size


def prune_to_vocabulary(
    model: ArrayTrieModel, word_list: WordList | None, vocab_size: int | None, jobs: int
) -> ArrayTrieModel:
    """Keeps the n-grams of the `vocab_size` likeliest words of `word_list`, and of the special tokens.

    The unigram probability of the other words is added to `<unk>`.
    """
    is_kept = np.ones(len(model.vocabulary), bool)
    if word_list:
        word_list.check_coverage(model.vocabulary, compute_unigrams(model), "the model's unigram mass")
        is_kept = word_list.words.find(model.vocabulary.get_spans()) != MISSING
    is_kept[: len(SPECIALS)] = True
    if vocab_size is not None and np.count_nonzero(is_kept) > len(SPECIALS) + vocab_size:
        ids = model.vocabulary.sort_by_bytes()  # Ties are broken as in estimation.
        ids = ids[is_kept[ids]]
        is_kept[ids[np.argsort(-compute_word_marginals(model, jobs)[ids], kind="stable")[vocab_size:]]] = False
    pruned = select_words(model, is_kept, jobs)
    if not model.traits.closed_vocabulary and not is_kept.all():
        unigrams = model.log_probs[0][:]
        oov_mass = arrays.exp10(np.append(unigrams[UNK], unigrams[~is_kept])).sum(keepdims=True)
        pruned.log_probs[0][:][UNK] = arrays.log10(oov_mass)[0]
    pruned = renormalize(pruned, jobs, in_place=pruned is not model)
    if word_list and len(word_list.unk_strings) == 1 and pruned.vocabulary[UNK] in UNK_STRINGS:
        pruned = pruned.replace(pruned.traits, pruned.vocabulary.rename_unk(*word_list.unk_strings))
    return pruned if is_kept.all() else _record_pruning(pruned, model.ngram_counts, {"vocab": pruned.ngram_counts[0]})
