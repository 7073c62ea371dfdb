"""Marginals, pruning scores and refitting, compared with brute-force computations."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
from helpers import CASES, generate_zipf_lines, to_reference

import ngramlm
from ngramlm.transform.pruning import _scores, marginals, prune
from ngramlm.transform.pruning.links import link_suffixes


@pytest.fixture
def exact_refit(monkeypatch):
    """Disables back-off scaling, and iterates the marginals and the refit to convergence."""
    monkeypatch.setattr(marginals, "_BURN_IN_STEPS", 200)
    monkeypatch.setattr(marginals, "_SCALE_FOR_KNESER_NEY", 1.0)
    monkeypatch.setattr(marginals, "_SCALE_FOR_OTHERS", 1.0)
    monkeypatch.setattr(prune, "_FINAL_STEPS", 200)


def compute_stationary_distribution(arpa):
    """Returns p(history, word), by power iteration of the Markov chain whose states are full histories."""
    history_probabilities = {("<s>",): 1.0}
    for _ in range(200):
        events = {
            (history, word): history_probability * arpa.probability(word, history)
            for (history, history_probability), word in itertools.product(
                history_probabilities.items(), arpa.vocabulary
            )
        }
        history_probabilities = Counter()
        for (history, word), probability in events.items():
            history_probabilities[("<s>",) if word == "</s>" else (*history, word)[1 - arpa.order :]] += probability
    return {event: probability / history_probabilities.total() for event, probability in events.items()}


def compute_cross_entropy(events, arpa, log_probs):
    """Returns the cross-entropy of `events` in nats, after assigning `log_probs` to `arpa` and renormalizing it."""
    log_unigram_sum = math.log10(sum(10 ** log_probs[word,] for word in arpa.vocabulary))
    arpa.log_probs = log_probs | {(word,): log_probs[word,] - log_unigram_sum for word in arpa.vocabulary}
    for context in arpa.contexts()[1:]:
        listed_words = [word for word in arpa.vocabulary if (*context, word) in log_probs]
        listed_mass, lower_order_mass = (
            sum(arpa.probability(word, history) for word in listed_words) for history in (context, context[1:])
        )
        if listed_mass >= 1:
            return math.inf
        arpa.backoffs[context] = math.log10((1 - listed_mass) / (1 - lower_order_mass))
    return -sum(
        probability * math.log(arpa.probability(word, history[max(0, len(history) + 1 - arpa.order) :]))
        for (history, word), probability in events.items()
    )


@pytest.mark.parametrize(
    "build_model",
    [
        lambda: ngramlm.estimate(generate_zipf_lines(60, 3), 4),
        lambda: ngramlm.estimate(generate_zipf_lines(60, 4), 3, smoothing="katz", prune=[0, 2]),
        lambda: ngramlm.load(CASES / "accept/a15-missing-suffix.arpa").renormalize(),
    ],
)
def test_marginals_converge_to_stationary_distribution(build_model, exact_refit):
    model, links = link_suffixes(build_model()._model, 1)
    arpa, ngrams, contexts = to_reference(ngramlm.Model(model)), Counter(), Counter()
    for (history, word), probability in compute_stationary_distribution(arpa).items():
        ngrams.update({(*history[start:], word): probability for start in range(len(history) + 1)})
        contexts.update({history[start:]: probability for start in range(len(history) + 1)})
    actual = marginals.MarkovChain(model, links).compute_marginals(marginals.compute_state_distribution(model, links))
    assert np.concatenate(actual.ngrams[1:]) == pytest.approx([ngrams[ngram] for ngram in arpa.log_probs], abs=2e-5)
    assert np.concatenate(actual.contexts) == pytest.approx(
        [contexts[context] for context in arpa.contexts()], abs=2e-5
    )


@pytest.mark.parametrize("limits", [{"size": 30}, {"order": 2}, {"order": 2, "size": 20}, {"threshold": 2e-3}])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell"])
def test_refit_is_local_minimum_of_cross_entropy(limits, smoothing, exact_refit):
    model = ngramlm.estimate(generate_zipf_lines(25, 12), 3, smoothing=smoothing)
    events, pruned = compute_stationary_distribution(to_reference(model)), to_reference(model.prune(**limits))
    assert len(pruned.vocabulary) + 1 < len(pruned.log_probs) < sum(model.info()["ngrams"])
    fitted = pruned.log_probs
    fitted_cross_entropy = compute_cross_entropy(events, pruned, fitted)
    assert math.isfinite(fitted_cross_entropy)
    for ngram, delta in itertools.product(fitted, (-0.004, 0.004)):
        assert (
            compute_cross_entropy(events, pruned, fitted | {ngram: fitted[ngram] + delta}) > fitted_cross_entropy - 1e-7
        ), ngram


def test_order_one_yields_stationary_word_frequencies(exact_refit):
    model, frequencies = ngramlm.estimate(generate_zipf_lines(60, 5), 3), Counter()
    for (_, word), probability in compute_stationary_distribution(to_reference(model)).items():
        frequencies[word] += probability
    unigrams = to_reference(model.prune(order=1))
    assert {word: unigrams.probability(word, ()) for word in frequencies} == pytest.approx(frequencies, rel=1e-4)


def test_pruning_score_matches_iteratively_minimized_loss():
    marginal, suffix_usage, suffix_probability, backoff_mass, unlisted_mass = columns = (
        10 ** np.random.default_rng(0).uniform(-3, 0, (5, 50))
    ).astype(np.float32)
    x, exposure = suffix_probability.astype(float), suffix_usage / suffix_probability
    for _ in range(20000):
        y = (marginal + backoff_mass) / (x + unlisted_mass)
        x = (marginal + suffix_usage) / (y + exposure)
    pairs = [(marginal, x * y), (suffix_usage, x * exposure), (backoff_mass, y * unlisted_mass)]
    _scores.compute_scores(*columns, scores := np.empty(50, np.float32))
    assert scores == pytest.approx(
        sum(target * np.log(target / predicted) + predicted - target for target, predicted in pairs), rel=1e-3, abs=1e-6
    )
