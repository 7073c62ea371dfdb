"""Held-out perplexity after pruning with the default constants, compared with two baselines of the same size."""

import functools
import itertools
import random
from collections import defaultdict

import pytest
import reference
from helpers import to_reference

import ngramlm

ORDER = 4


@functools.cache
def generate_train_and_test_lines():
    """Samples a hierarchical Pitman-Yor process (Teh 2006), with discount 0.75 and strength 1.

    Unlike in `generate_zipf_lines`, each word depends on its context, so the choice of n-grams matters.
    """
    rng = random.Random(0)
    words = [f"w{rank}" for rank in range(1000)]
    cumulative_weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    samples, backoff_samples = defaultdict(list), defaultdict(list)

    def sample_word(context):
        if not context:
            return "</s>" if rng.random() < 0.1 else rng.choices(words, cum_weights=cumulative_weights)[0]
        word = rng.choice(samples[context]) if rng.random() * (len(samples[context]) + 1) >= 1 else None
        if word is None or rng.random() < 0.75 * backoff_samples[context].count(word) / samples[context].count(word):
            word = sample_word(context[1:])
            backoff_samples[context].append(word)
        samples[context].append(word)
        return word

    lines = []
    while len(lines) < 2500:
        tokens = ["<s>"]
        while tokens[-1] != "</s>" and len(tokens) < 30:
            tokens.append(sample_word(tuple(tokens[1 - ORDER :])))
        if line := " ".join(tokens[1:-1]):
            lines.append(line)
    rng.shuffle(lines)
    return lines[:1500], lines[1500:]


def compute_perplexity(arpa, lines):
    scores = [score for line in lines for score in arpa.token_scores(line)]
    return 10 ** (-sum(scores) / len(scores))


@pytest.mark.parametrize("cutoff", [1, 3])
@pytest.mark.parametrize("smoothing", ["kneser-ney", "katz"])
def test_default_pruning_has_lower_perplexity_than_stolcke_and_count_cutoffs(smoothing, cutoff):
    train_lines, test_lines = generate_train_and_test_lines()
    model = ngramlm.estimate(train_lines, ORDER, smoothing=smoothing)
    unpruned_arpa = to_reference(model)
    cutoff_arpa = to_reference(ngramlm.estimate(train_lines, ORDER, smoothing=smoothing, prune=[0, cutoff]))
    size = len(cutoff_arpa.log_probs)
    refit_arpa, stolcke_arpa = to_reference(model.prune(size=size)), reference.prune_stolcke(unpruned_arpa, size)
    assert len(refit_arpa.log_probs) == len(stolcke_arpa.log_probs) == size

    refit_perplexity, stolcke_perplexity, cutoff_perplexity, unpruned_perplexity = (
        compute_perplexity(arpa, test_lines) for arpa in (refit_arpa, stolcke_arpa, cutoff_arpa, unpruned_arpa)
    )
    assert refit_perplexity < stolcke_perplexity
    assert refit_perplexity < cutoff_perplexity
    if smoothing == "kneser-ney":
        # Stolcke's criterion assumes that lower orders are marginals. Kneser-Ney's are not, so the baseline is
        # weak here. Require at most half of its increase in perplexity.
        assert refit_perplexity - unpruned_perplexity < 0.5 * (stolcke_perplexity - unpruned_perplexity)
