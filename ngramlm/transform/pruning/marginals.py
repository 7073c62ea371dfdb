"""How often each n-gram occurs in the text that a model generates.

The chain rule gives that only if lower orders are marginals of higher ones, and Kneser-Ney's are not. So the model is
run forward as a Markov chain, whose state is the longest listed context that a history ends with.
"""

import math
from typing import NamedTuple

import numpy as np

from ngramlm.model.normalization import MIN_MASS, compute_unigram_sum, compute_unlisted_mass, read_probabilities
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.text.vocabulary import BOS, EOS
from ngramlm.transform.pruning.links import LinkedRun, SuffixLinks
from ngramlm.util import progress
from ngramlm.util.errors import NgramError
from ngramlm.util.types import Array

# Steps after the first that reaches the longest contexts.
_SETTLING_STEPS = 7
# Histories are drawn with every back-off scaled, so that they leave the listed n-grams as often as real text does.
# Kneser-Ney's own text does so too often, and that of other methods too seldom. Both scales were chosen on held-out
# text in two languages.
_SCALE_FOR_KNESER_NEY, _SCALE_FOR_OTHERS = 0.7, 2.0
# Where lower orders are marginals, one step moves about 4% of the unigram mass; under Kneser-Ney, about 20%.
_KNESER_NEY_DRIFT = 0.1
# The share of tokens that start a sentence, for a model that cannot end one.
_ASSUMED_STARTS = 0.05
# Every context gets this much, so that one which never occurs keeps its own distribution.
_UNREACHED = 1e-20


class Marginals(NamedTuple):
    """Chances for each token, by order, as float32."""

    ngrams: list[Array]  # The chance that the token ends this n-gram.
    contexts: list[Array]  # The chance that it follows this n-gram. The top order has none.


class MarkovChain:
    """A back-off model as plain probabilities, scaled so that every context sums to 1."""

    def __init__(self, model: ArrayTrieModel, links: SuffixLinks, backoff_scale: float = 1.0) -> None:
        self.links = links
        self.probabilities = [np.empty(size, np.float32) for size in links.sizes]
        self.backoffs = [np.ones(size, np.float32) for size in links.sizes[:-1]]
        sums = np.array([compute_unigram_sum(model)])
        if not sums[0] > 1e-30:
            raise NgramError("the model gives no word a unigram probability")
        self.probabilities[1][:] = read_probabilities(model, 0, slice(None)) / sums
        for order in range(2, links.order + 1):
            sums = self._scale(model, order, backoff_scale, sums)

    def _scale(self, model: ArrayTrieModel, order: int, backoff_scale: float, shorter_sums: Array) -> Array:
        """Divides the distribution after each context h by its sum Z(h), and returns those sums.

        The shorter contexts are scaled already, so each back-off makes up for that with a factor of Z(h').
        """
        sums = np.empty(self.links.sizes[order - 1])

        def scale(part: LinkedRun) -> None:
            probabilities = read_probabilities(model, order - 1, part.nodes)
            lower = part.gather_by_suffix(self.probabilities[order - 1])
            unlisted = compute_unlisted_mass(part, lower, 1)
            backoffs = arrays.exp10(model.backoffs[order - 2][part.contexts])
            backoffs *= arrays.gather(shorter_sums, self.links.suffixes[order - 1][part.contexts])
            # No back-off may give out more than everything, or multiply what is only rounding.
            backoffs = backoff_scale * np.minimum(backoffs, 1 / np.where(unlisted < MIN_MASS, 1, unlisted))
            totals = part.sum(probabilities) + backoffs * unlisted
            if (is_empty := totals < MIN_MASS).any():  # Such a context is taken to be the same as its suffix.
                probabilities = np.where(is_empty[part.groups], lower, probabilities)
                backoffs[is_empty] = totals[is_empty] = 1
            sums[part.contexts] = totals
            self.probabilities[order][part.nodes] = probabilities / part.broadcast(totals)
            self.backoffs[order - 1][part.contexts] = backoffs / totals

        self.links.visit(order, scale)
        return sums

    def emit(self, states: list[Array], uses: list[Array]) -> None:
        """From the chance g(h) of each state, finds the chance C(hw) that each n-gram gives the next token.

        With k running over the contexts whose suffix is h, G(h) is the chance of reaching h, directly or not:

            G(h)  = g(h) + sum of G(k) backoff(k)
            C(hw) = p(w|h) (G(h) - sum of G(k) backoff(k) over the k that list w)

        Both lists are overwritten: `states` with G, and `uses` with C. `states` may lack the longer orders, and `uses`
        the top one.
        """
        for order in range(len(states) - 1, 0, -1):
            self._back_off(order, states)
        for order in range(1, min(len(states) + 1, len(uses))):
            self._use(order, states, uses[order])

    def _back_off(self, order: int, reaching: list[Array]) -> None:
        def leaving(part: LinkedRun) -> Array:
            return np.multiply(reaching[order][part.nodes], self.backoffs[order][part.nodes])

        self.links.add_to_suffixes(order, leaving, reaching[order - 1])

    def _use(self, order: int, reaching: list[Array], uses: Array) -> None:
        def leaving(part: LinkedRun) -> Array:
            return part.broadcast(reaching[order][part.contexts] * self.backoffs[order][part.contexts])

        def use(part: LinkedRun) -> None:
            exposures = np.maximum(part.gather_by_context(reaching[order - 1]) - uses[part.nodes], 0)
            np.multiply(exposures, self.probabilities[order][part.nodes], out=uses[part.nodes])

        uses[:] = 0  # This first collects the sum over k.
        if order < len(reaching):
            self.links.add_to_suffixes(order + 1, leaving, uses)
        self.links.visit(order, use)

    def step(self, states: list[Array], following: list[Array]) -> None:
        """Finds the states after one more token, and uses up the old ones. The n-gram that was used is the state."""
        top = self.links.order
        self.emit(states, following)
        following[0][0] = 0
        if len(states) == top:  # No state is as long as the top order, so its suffix stands for it.
            self.links.add_to_suffixes(
                top,
                lambda part: part.gather_by_context(states[-1]) * self.probabilities[top][part.nodes],
                following[-1],
            )

    def compute_marginals(self, states: list[Array]) -> Marginals:
        """Uses up `states`. A marginal is the sum over an n-gram and all that have it for a suffix."""
        for column in states:
            column += _UNREACHED
        contexts = _totals(self.links, states)
        uses = [np.zeros(size) for size in self.links.sizes[:-1]]
        uses.append(np.empty(self.links.sizes[-1], np.float32))
        self.emit(states, uses)
        states.clear()
        return Marginals(_totals(self.links, uses), contexts)


def _totals(links: SuffixLinks, chances: list[Array]) -> list[Array]:
    def with_longer(order: int, longer: Array) -> Array:
        sums = links.add_to_suffixes(order + 1, lambda part: longer[part.nodes], chances[order].astype(np.float64))
        return sums.astype(np.float32)

    totals = [chances[-1].astype(np.float32, copy=False)]
    for order in range(len(chances) - 2, -1, -1):
        totals.insert(0, with_longer(order, totals[0]))
    return totals


def compute_state_distribution(model: ArrayTrieModel, links: SuffixLinks) -> list[Array]:
    """The chance of each state, by order, after the model has run for a while from the empty history."""
    states, spare = ([np.zeros(size) for size in links.sizes[:-1]] for _ in range(2))
    states[0][0] = 1
    if links.order == 1:
        return states
    is_kneser_ney = _drift(model, links) > _KNESER_NEY_DRIFT
    chain = MarkovChain(model, links, _SCALE_FOR_KNESER_NEY if is_kneser_ney else _SCALE_FOR_OTHERS)
    endings = {order: np.flatnonzero(words[:] == EOS) for order, words in enumerate(model.trie.words[:-1], 1)}
    total = links.order - 1 + _SETTLING_STEPS
    for step in progress.track_steps(range(total), "weighing n-grams", " steps", total):
        chain.step(states[: step + 1], spare)
        states, spare = spare, states
        # A history that has ended starts again at `<s>`.
        states[1][BOS] = 0.0 if model.can_end_sentences else _ASSUMED_STARTS
        for order, ended in endings.items():
            states[1][BOS] += math.fsum(states[order][ended])
            states[order][ended] = 0
    whole = sum(float(column.sum()) for column in states)
    for column in states:
        column /= whole
    return states


def _drift(model: ArrayTrieModel, links: SuffixLinks) -> float:
    """The share of the unigram mass that one step of the bigrams moves to other words."""
    chain = MarkovChain(model, links.truncate(2))
    unigrams = chain.probabilities[1].astype(np.float64)
    before, after = unigrams.copy(), np.zeros(len(unigrams))
    before[BOS], before[EOS] = unigrams[EOS], 0
    chain.step([np.zeros(1), before], [np.zeros(1), after])
    return float(np.abs(after - unigrams).sum() / 2)
