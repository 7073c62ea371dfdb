"""Word-level queries on any model: ids, unigram probabilities and the cost of an OOV word."""

from collections.abc import Sequence

import numpy as np

from ngramlm.model.base import LanguageModel, cache_per_model
from ngramlm.storage import arrays
from ngramlm.text import fields
from ngramlm.text.vocabulary import EOS, MISSING, UNK
from ngramlm.util.types import Array
lazy from ngramlm.tokenization.rewriting import rewrite_words


def lookup_words(model: LanguageModel, words: Sequence[str]) -> Array:
    """Returns each word's id under the model's text options, or MISSING."""
    options = model.traits.text
    words = [word.strip(" \t\n\r\v\f").replace("\n", " ") for word in words]
    ids = model.vocabulary.find(fields.from_strings(words))
    if not options.rewrites_words:
        return ids
    rewritten = rewrite_words([word.encode(errors="replace").decode() for word in words], options)
    # Special tokens, and subwords such as Ġthe, are not text and have no other case.
    is_verbatim = (ids <= EOS) | ((ids != MISSING) & options.splits_words)
    return np.where(is_verbatim, ids, model.vocabulary.find(fields.from_strings(rewritten)))


def compute_unigrams(model: LanguageModel) -> Array:
    """Returns each word's probability with no context."""
    return arrays.exp10(model.next_log_probs(model.begin(1, bos=False))[0])


@cache_per_model
def _find_unk_and_min_unigram(model: LanguageModel) -> tuple[float, float]:
    unigrams = compute_unigrams(model)
    if (unigrams[EOS:] == unigrams[UNK]).all():  # Add-k is uniform unless the history is complete.
        unigrams = arrays.exp10(model.next_log_probs(model.begin(1, bos=True))[0])
    return float(unigrams[UNK]), float(unigrams[EOS:][unigrams[EOS:] > 0].min(initial=1))


def compute_oov_fraction(model: LanguageModel) -> float:
    """Returns the fraction of p(<unk>) that one particular OOV word gets.

    A trained `<unk>` represents all OOV words together, and none is more probable than the rarest listed word.
    """
    unk_probability, min_probability = _find_unk_and_min_unigram(model)
    return min_probability / unk_probability if min_probability < unk_probability else 1.0


def penalize_oovs(model: LanguageModel, log_probs: Array) -> Array:
    """Returns the scores of particular OOV tokens, given those of `<unk>` in their contexts."""
    penalized = log_probs + np.log10(compute_oov_fraction(model))
    # An OOV subword covers text of any length and nearly always follows the same subword, so cap its score.
    limit = np.log10(_find_unk_and_min_unigram(model)[1]) if model.traits.text.has_subwords else 0
    return np.asarray(np.minimum(penalized, limit))
