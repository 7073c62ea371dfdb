"""Plain-dict implementations of SRILM's documented model transformations, on `reference.Arpa` models."""

import copy
import math

import pytest
from reference import compute_unlisted_masses


def get_probability(arpa, word, context):
    """Returns p(word|context), which is 0 for a word that the model lacks."""
    return arpa.probability(word, context) if (word,) in arpa.log_probs else 0.0


def build_arpa(template, log_probs, order=None):
    """Returns a model of `log_probs` with each back-off set to (1 - sum of p(w|h)) / (1 - sum of p(w|h'))."""
    arpa = copy.copy(template)
    arpa.log_probs, arpa.backoffs, arpa.order = dict(log_probs), {}, order or template.order
    arpa.vocabulary = [ngram[0] for ngram in log_probs if len(ngram) == 1 and ngram != ("<s>",)]
    for length in range(1, arpa.order):  # A back-off depends on those of shorter contexts.
        leftover, unlisted = compute_unlisted_masses(arpa)
        arpa.backoffs |= {h: math.log10(leftover[h] / unlisted[h]) for h in leftover if len(h) == length}
    return arpa


def add_prefixes(ngrams):
    return {ngram[:length] for ngram in ngrams for length in range(1, len(ngram) + 1)}


def prune_by_threshold(arpa, threshold, min_order=2, history_arpa=None):
    """Removes each n-gram for which exp(D) - 1 < `threshold`, with the relative entropy D of Stolcke (1998)."""
    leftover, unlisted = compute_unlisted_masses(arpa)

    def compute_divergence(context, word):
        history_probability = math.prod(
            get_probability(history_arpa or arpa, "</s>" if token == "<s>" else token, context[:i])
            for i, token in enumerate(context)
        )
        p, lower = arpa.probability(word, context), arpa.probability(word, context[1:])
        backoff = leftover[context] / unlisted[context]
        new_backoff = (leftover[context] + p) / (unlisted[context] + lower)
        loss = p * math.log(p / (new_backoff * lower)) + leftover[context] * math.log(backoff / new_backoff)
        return history_probability * loss

    kept = add_prefixes(
        ngram
        for ngram in arpa.log_probs
        if len(ngram) < min_order or math.expm1(compute_divergence(ngram[:-1], ngram[-1])) >= threshold
    )
    return build_arpa(arpa, {ngram: arpa.log_probs[ngram] for ngram in kept})


def compute_backed_off_log_prob(arpa, ngram):
    return arpa.backoffs.get(ngram[:-1], 0.0) + arpa.log_prob(ngram[-1], ngram[1:-1])


def find_low_ngrams(arpa):
    """Returns the n-grams with p(w|h) < backoff(h) p(w|h'), beyond the rounding error of a file."""
    log_probs = arpa.log_probs
    return {g for g in log_probs if len(g) > 1 and log_probs[g] < compute_backed_off_log_prob(arpa, g) - 1e-5}


def prune_low_probabilities(arpa, min_order=2):
    """Removes the low n-grams order by order. A removed context is then listed with its backed-off probability."""
    for order in range(min_order, arpa.order + 1):
        removed = {ngram for ngram in find_low_ngrams(arpa) if len(ngram) == order}
        arpa = build_arpa(arpa, {ngram: value for ngram, value in arpa.log_probs.items() if ngram not in removed})
    contexts = add_prefixes(arpa.log_probs) - arpa.log_probs.keys()
    return build_arpa(arpa, arpa.log_probs | {ngram: compute_backed_off_log_prob(arpa, ngram) for ngram in contexts})


def mix_statically(arpas, weights):
    """Gives each n-gram of any model its interpolated probability (Stolcke 2002)."""
    log_probs = {}
    for ngram in {ngram for arpa in arpas for ngram in arpa.log_probs}:
        pairs = zip(arpas, weights, strict=True)
        probability = sum(weight * get_probability(arpa, ngram[-1], ngram[:-1]) for arpa, weight in pairs)
        log_probs[ngram] = -math.inf if ngram == ("<s>",) else math.log10(probability)
    return build_arpa(arpas[0], log_probs, max(arpa.order for arpa in arpas))


def select_words(arpa, words):
    """Returns the log probabilities of the n-grams that consist of `words` and sentence markers."""
    return {ngram: value for ngram, value in arpa.log_probs.items() if {*ngram} <= {*words, "<s>", "</s>"}}


def change_vocabulary(arpa, words, new_words=()):
    """Keeps `words`, and divides the freed unigram mass evenly among `new_words`, or else among all words."""
    log_probs = select_words(arpa, words)
    unigrams = {ngram: 10**value for ngram, value in log_probs.items() if len(ngram) == 1 and ngram != ("<s>",)}
    recipients = [(word,) for word in new_words] or list(unigrams)
    increment = (1 - sum(unigrams.values())) / len(recipients)
    return build_arpa(arpa, log_probs | {ngram: math.log10(unigrams.get(ngram, 0) + increment) for ngram in recipients})


def assert_same_model(actual, expected, tolerance=2e-5):
    """Asserts equal n-grams and values, except for the probability of `<s>`, which is never predicted."""
    assert actual.log_probs.keys() == expected.log_probs.keys()
    for ngram, log_prob in expected.log_probs.items():
        assert ngram == ("<s>",) or actual.log_probs[ngram] == pytest.approx(log_prob, abs=tolerance), ngram
        assert actual.backoffs[ngram] == pytest.approx(expected.backoffs.get(ngram, 0), abs=tolerance), ngram
