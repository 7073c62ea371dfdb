"""Fits the probabilities of a set of n-grams to another model's marginals, by minimizing relative entropy.

The method is that of Suresh, Roark, Riley and Schogol (2021). Below, h' is h without its first word, and k ranges over
the contexts with k' = h. T and H are the marginals of n-grams and of contexts, and q is the fitted distribution.

    C(hw) = T(hw) - sum of T(kw)        usage: the probability that hw is the longest match
    B(h)  = H(h) - sum over w of T(hw)  backoff mass: the probability of backing off from h
    U(h)  = 1 - sum over w of q(w|h')   unlisted mass: the lower-order mass of the words that h does not list

The log likelihood of the other model's text is the sum of C(hw) log q(w|h) and of B(h) log backoff(h).
"""

from collections.abc import Sequence

import numpy as np

from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.normalization import renormalize
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.storage import arrays
from ngramlm.storage.workspace import Workspace
from ngramlm.text.vocabulary import UNK
from ngramlm.transform.pruning import _scores
from ngramlm.transform.pruning.links import LinkedRun, SuffixLinks
from ngramlm.transform.pruning.marginals import Marginals
from ngramlm.util.types import Array

_EPSILON = 1e-7  # The relative rounding error of float32, used as a floor for differences.


class KlRefitter:
    def __init__(self, links: SuffixLinks, marginals: Marginals, probabilities: list[Array]) -> None:
        """`probabilities` is the initial estimate of q, by order, and is updated in place."""
        self.links = links
        self.marginals = marginals
        self.probabilities = probabilities

    def truncate_order(self, order: int) -> None:
        self.links = self.links.truncate(order)
        del self.probabilities[order + 1 :], self.marginals.ngrams[order + 1 :], self.marginals.contexts[order:]

    def select_ngrams(self, keep_masks: Sequence[Array | None]) -> None:
        """Keeps the masked n-grams. Their marginals do not depend on the other n-grams, so they are not recomputed."""
        self.links, workspace = self.links.select(keep_masks), Workspace(self.links.jobs)
        for columns in (self.probabilities, *self.marginals):
            for order, column in enumerate(columns):
                columns[order] = workspace.select(column, keep_masks[order])[:]

    def refit_and_score(self) -> list[Array]:
        """Runs one refit step. Returns, for each order from 2, the relative entropy that each n-gram saves, in nats.

        An n-gram scores at least as high as any that has it as context or suffix, so pruning preserves closure.
        """
        scores = {order: self._score_order(order) for order in range(2, self.links.order + 1)}
        for order in range(self.links.order, 2, -1):
            offsets, suffixes = self.links.children[order - 1], self.links.suffixes[order]
            _scores.propagate_max_scores(scores[order], offsets, suffixes, scores[order - 1])
        return list(scores.values())

    def _score_order(self, order: int) -> Array:
        suffix_usage = self._compute_usage(order - 1)
        self._update_order(order - 1, suffix_usage)
        backoff_mass, unlisted_mass = self._compute_context_masses(order - 1)
        scores = np.empty(self.links.sizes[order], np.float32)

        def score_run(run: LinkedRun) -> None:
            _scores.compute_scores(
                self.marginals.ngrams[order][run.nodes],
                run.gather_by_suffix(suffix_usage),
                run.gather_by_suffix(self.probabilities[order - 1]),
                run.gather_by_context(backoff_mass),
                run.gather_by_context(unlisted_mass),
                scores[run.nodes],
            )

        self.links.visit_runs(order, score_run)
        return scores

    def _compute_usage(self, order: int) -> Array:
        """Returns C(hw) for the n-grams of `order`."""
        marginals = self.marginals.ngrams[order]
        if order == self.links.order:
            return marginals
        higher = self.marginals.ngrams[order + 1]
        usage = self.links.add_to_suffixes(order + 1, lambda run: -higher[run.nodes], marginals.astype(np.float64))
        return np.maximum(usage, _EPSILON * marginals, dtype=np.float32)

    def _compute_backoff_mass(self, order: int, run: LinkedRun) -> Array:
        """Returns B(h) for the contexts of `run`, which have length `order`."""
        marginals = self.marginals.contexts[order][run.contexts]
        mass: Array = marginals - run.sum(self.marginals.ngrams[order + 1][run.nodes])
        return np.maximum(mass, _EPSILON * marginals, out=mass)

    def _compute_context_masses(self, order: int) -> tuple[Array, Array]:
        """Returns B(h) and U(h) for the contexts of length `order`."""
        backoff_mass, unlisted_mass = (np.empty(self.links.sizes[order], np.float32) for _ in range(2))

        def sum_run(run: LinkedRun) -> None:
            backoff_mass[run.contexts] = self._compute_backoff_mass(order, run)
            listed_mass = run.sum(run.gather_by_suffix(self.probabilities[order]))
            # If h lists every word, B and U are both rounding error; the floor keeps B / U small.
            unlisted_mass[run.contexts] = np.maximum(1 - listed_mass, 10 * _EPSILON)

        self.links.visit_runs(order + 1, sum_run)
        return backoff_mass, unlisted_mass

    def _update_order(self, order: int, usage: Array) -> None:
        """Runs one update of q for `order`, independently of the other orders' probabilities.

        Raising q(w|h) takes mass from every history that reaches h without a longer match for w. The exposure e(hw)
        weights those histories, and q(w|h) is set in proportion to C(hw) / e(hw):

            r(k)  = B(k) / U(k)
            R(h)  = H(h) + sum of (r(k) - H(k))
            e(hw) = R(h) - sum of r(k) over the k that list w

        The mass reserved for backoff is in the same proportion to B(h) / R(h).
        """
        links, marginals = self.links, self.marginals.contexts
        reach_mass, excluded_mass = marginals[order - 1].astype(np.float64), np.zeros(links.sizes[order])
        if order < links.order:
            ratios = np.divide(*self._compute_context_masses(order))
            links.add_to_suffixes(order, lambda run: ratios[run.nodes] - marginals[order][run.nodes], reach_mass)
            links.add_to_suffixes(order + 1, lambda run: run.gather_by_context(ratios), excluded_mass)

        def update_run(run: LinkedRun) -> None:
            floor = 10 * _EPSILON * marginals[order - 1][run.contexts]
            run_reach = np.maximum(reach_mass[run.contexts], floor)
            exposures = np.maximum(run.broadcast(run_reach) - excluded_mass[run.nodes], run.broadcast(floor))
            weights = usage[run.nodes] / exposures
            totals = run.sum(weights) + self._compute_backoff_mass(order - 1, run) / run_reach
            self.probabilities[order][run.nodes] = weights / run.broadcast(totals)

        links.visit_runs(order, update_run)

    def build_model(self, source: ArrayTrieModel, step_count: int) -> ArrayTrieModel:
        """Returns the model after `step_count` more updates per order."""
        log_probs = []
        for order in range(1, self.links.order + 1):
            usage = self._compute_usage(order)
            for _ in range(step_count if order < self.links.order else 1):
                self._update_order(order, usage)
            log_probs.append(arrays.log10(self.probabilities[order].astype(np.float64)))
        if source.traits.closed_vocabulary:
            log_probs[0][UNK] = ABSENT_UNK_LOG_PROB
        backoffs = [np.zeros(size, np.float32) for size in self.links.sizes[1:-1]]
        fitted = ArrayTrieModel.from_trie(
            source.vocabulary, self.links.trie, log_probs, backoffs, source.traits, source.provenance
        )
        return renormalize(fitted, self.links.jobs, in_place=True)
