"""Checks that a back-off model's trie is consistent and that its contexts sum to 1."""

import numpy as np

from ngramlm.model import normalization
from ngramlm.model.quantization import QuantizationRecord, is_quantized
from ngramlm.model.sampling.context_sums import is_near_one, measure_mean_sum
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import EOS
from ngramlm.trie.builder import are_siblings_sorted

_TOLERANCE, _QUANTIZED_TOLERANCE = 1e-3, 0.9


def choose_tolerance(model: ArrayTrieModel) -> float:
    """Returns the default tolerance. Quantization perturbs individual sums, but not their mean or the unigram sum."""
    # KenLM's files record no `sum_error`.
    is_rounded = is_quantized(model) and QuantizationRecord.from_provenance(model.provenance).sum_error
    has_exact_unigrams = abs(normalization.compute_unigram_sum(model) - 1) <= _TOLERANCE
    is_rounded = is_rounded and has_exact_unigrams and is_near_one(measure_mean_sum(model), model)
    return _QUANTIZED_TOLERANCE if is_rounded else _TOLERANCE


def find_structural_errors(model: ArrayTrieModel, jobs: int) -> list[str]:
    trie, vocabulary = model.trie, model.vocabulary
    levels = zip(trie.children, trie.words[1:], strict=True)
    errors = {
        "the vocabulary's hash table is corrupt": (vocabulary.find(vocabulary.get_spans()) != trie.words[0][:]).any(),
        "a suffix is missing": trie.find_nesting(Workspace(jobs)).count(True) < trie.nested.count(True),
        "n-grams are unsorted": not all(are_siblings_sorted(children[:], words[:], jobs) for children, words in levels),
        "a probability is above 1 or NaN": not all(column[:].max(initial=0) <= 0 for column in model.log_probs),
        "a back-off is infinite or NaN": not all(column[:].max(initial=0) < np.inf for column in model.backoffs),
    }
    return [message for message, is_found in errors.items() if is_found]


def find_worst_sum(model: ArrayTrieModel, jobs: int) -> tuple[int, float, str]:
    """Returns the context count, the maximum of |sum - 1|, and its context. Skips contexts that end in `</s>`."""
    context_count, max_error, words = 1, abs(normalization.compute_unigram_sum(model) - 1), []
    for level, sums in enumerate(normalization.compute_context_sums(model, jobs)):
        is_context = model.trie.words[level][:] != EOS
        errors = np.where(is_context, np.abs(sums - 1, out=sums), 0)
        context_count += int(np.count_nonzero(is_context))
        if not errors.max(initial=0) <= max_error:  # Also true for NaN.
            node = int(errors.argmax())
            max_error, words = float(errors[node]), model.trie.get_rows(level, slice(node, node + 1))[:, 0].tolist()
    return context_count, max_error, " ".join(model.vocabulary[word] for word in words)
