"""Reference language models on dicts, written from the textbook formulas and independent of the package."""

import copy
import math
from collections import Counter, defaultdict
from fractions import Fraction
from functools import cached_property


def count(lines, order, bos=True, eos=True):
    counts = Counter()
    for line in lines:
        if words := line.split():
            tokens = ["<s>"] * bos + words + ["</s>"] * eos
            for n in range(1, order + 1):
                counts.update(tuple(tokens[position : position + n]) for position in range(len(tokens) - n + 1))
    return counts


def adjust_counts(counts, order):
    """Returns Kneser-Ney's adjusted counts: distinct predecessors, with each sentence start counted as distinct."""
    predecessor_counts = defaultdict(list)
    for ngram, frequency in counts.items():
        predecessor_counts[ngram[1:]].append(frequency)
    return {
        ngram: c if len(ngram) == order else len(predecessor_counts[ngram]) + c - sum(predecessor_counts[ngram])
        for ngram, c in counts.items()
    }


class Model:
    """Base class of the smoothing methods, each of which defines `probability(word, context)` recursively."""

    uses_adjusted_counts = False

    def __init__(self, lines, order, prune=(0,), bos=True, eos=True, **parameters):
        self.order = order
        self.parameters = parameters
        self.raw_counts = count(lines, order, bos, eos)
        cutoffs = [*prune, *[prune[-1]] * order]
        special_unigrams = {("<unk>",), ("</s>",), ("<s>",)}
        self.kept = {ngram for ngram, c in self.raw_counts.items() if c > cutoffs[len(ngram) - 1]} | special_unigrams
        self.vocabulary = sorted(
            {ngram[0] for ngram in self.kept if len(ngram) == 1} - {"<s>"} - (set() if eos else {"</s>"})
        )
        counts = adjust_counts(self.raw_counts, order) if self.uses_adjusted_counts else dict(self.raw_counts)
        counts.pop(("<s>",), None)
        self.successors = defaultdict(dict)
        self.count_of_counts = defaultdict(Counter)
        for ngram, frequency in counts.items():
            self.successors[ngram[:-1]][ngram[-1]] = frequency
            self.count_of_counts[len(ngram)][frequency] += 1

    def compute_lower_order_probability(self, word, context):
        return self.probability(word, context[1:]) if context else 1 / len(self.vocabulary)

    def interpolate(self, word, context, discount, pseudo_count=0):
        successors = self.successors.get(context, {})
        discounted_counts = {w: c - discount(c) for w, c in successors.items() if (*context, w) in self.kept}
        total = sum(successors.values()) + pseudo_count
        if not total:
            return self.compute_lower_order_probability(word, context)
        return discounted_counts.get(word, 0) / total + (
            1 - sum(discounted_counts.values()) / total
        ) * self.compute_lower_order_probability(word, context)


class KneserNey(Model):
    uses_adjusted_counts = True

    @cached_property
    def discounts(self):
        return [self.estimate_discounts(self.count_of_counts[order]) for order in range(1, self.order + 1)]

    def estimate_discounts(self, n):
        if n[1] and n[2] and n[3]:
            y = Fraction(n[1], n[1] + 2 * n[2])
            estimates = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            if min(estimates) > 0:
                return [float(discount) for discount in estimates]
        return [0.5, 1, 1.5]

    def probability(self, word, context):
        discounts = self.discounts[len(context)]
        return self.interpolate(word, context, lambda c: discounts[min(c, 3) - 1])


class Katz(Model):
    @cached_property
    def ratios(self):
        return [self.estimate_ratios(self.count_of_counts[order]) for order in range(1, self.order + 1)]

    def estimate_ratios(self, n):
        for k in range(7, 1, -1):
            if all(n[r] for r in range(1, k + 1)) and (a := Fraction((k + 1) * n[k + 1], n[1])) < 1:
                estimates = {r: (Fraction((r + 1) * n[r + 1], r * n[r]) - a) / (1 - a) for r in range(1, k + 1)}
                if all(0 < ratio < 1 for ratio in estimates.values()):
                    return {r: float(ratio) for r, ratio in estimates.items()}
        return {r: (r - 0.5) / r for r in range(1, 8)}

    def probability(self, word, context):
        successors = self.successors.get(context)
        if not successors:
            return self.compute_lower_order_probability(word, context)
        ratios = self.ratios[len(context)]
        discounted_counts = {w: c * ratios.get(c, 1) for w, c in successors.items() if (*context, w) in self.kept}
        total = sum(successors.values())
        total += sum(discounted_counts.values()) == total
        backoff_mass = 1 - sum(discounted_counts.values()) / total
        if not context or len(discounted_counts) == len(self.vocabulary):
            return discounted_counts.get(word, 0) / total + backoff_mass * self.compute_lower_order_probability(
                word, context
            )
        if word in discounted_counts:
            return discounted_counts[word] / total
        unseen_mass = sum(
            self.compute_lower_order_probability(other, context)
            for other in self.vocabulary
            if other not in discounted_counts
        )
        return backoff_mass * self.compute_lower_order_probability(word, context) / unseen_mass


class Absolute(Model):
    def probability(self, word, context):
        n = self.count_of_counts[len(context) + 1]
        discount = self.parameters.get("discount") or (n[1] / (n[1] + 2 * n[2]) if n[1] and n[2] else 0.5)
        return self.interpolate(word, context, lambda c: discount)


class OriginalKneserNey(Absolute):
    uses_adjusted_counts = True


class WittenBell(Model):
    def probability(self, word, context):
        return self.interpolate(word, context, lambda c: 0, pseudo_count=len(self.successors.get(context, {})))


class Dirichlet(Model):
    def probability(self, word, context):
        return self.interpolate(word, context, lambda c: 0, pseudo_count=self.parameters.get("mu", 200))


class MaximumLikelihood(Model):
    def probability(self, word, context):
        return self.interpolate(word, context, lambda c: 0)


class JelinekMercer(Model):
    """Jelinek-Mercer with the default weights. See `compute_flat_interpolation` for explicit weights."""

    def probability(self, word, context):
        n = self.count_of_counts[len(context) + 1]
        singleton_rate = (n[1] + 1) / (sum(frequency * ngram_count for frequency, ngram_count in n.items()) + 2)
        return self.interpolate(word, context, lambda c: singleton_rate * c)


def compute_flat_interpolation(model, lambdas, word, context):
    """Returns p(word | context), where `lambdas[0]` is the uniform weight. Skips orders with an unseen context."""
    terms = [(lambdas[0], 1 / len(model.vocabulary))]
    for length in range(len(context) + 1):
        if successors := model.successors.get(context[len(context) - length :]):
            terms.append((lambdas[length + 1], successors.get(word, 0) / sum(successors.values())))
    return sum(weight * frequency for weight, frequency in terms) / sum(weight for weight, _ in terms)


class AddK(Model):
    def probability(self, word, context):
        if len(context) < self.order - 1 and context[:1] != ("<s>",):
            return 1 / len(self.vocabulary)
        k, successors = self.parameters.get("k", 1), self.successors.get(context, {})
        pruned_count = sum(c for w, c in successors.items() if (*context, w) not in self.kept)
        word_count = successors.get(word, 0) * ((*context, word) in self.kept) + pruned_count / len(self.vocabulary)
        return (word_count + k) / (sum(successors.values()) + k * len(self.vocabulary))


class StupidBackoff(Model):
    """Stupid backoff, with a history that starts at `<s>` treated as left-padded with `<s>`."""

    def probability(self, word, context):
        for length in range(len(context), -1, -1):
            suffix = context[len(context) - length :]
            if (*suffix, word) in self.kept and (successors := self.successors.get(suffix)):
                backoff_count = 0 if suffix[:1] == ("<s>",) else self.order - 1 - length
                return 0.4**backoff_count * successors.get(word, 0) / sum(successors.values())
        return 0


METHODS = {
    "kneser-ney": KneserNey,
    "kneser-ney-original": OriginalKneserNey,
    "katz": Katz,
    "witten-bell": WittenBell,
    "absolute": Absolute,
    "jelinek-mercer": JelinekMercer,
    "dirichlet": Dirichlet,
    "add-k": AddK,
    "stupid-backoff": StupidBackoff,
    "mle": MaximumLikelihood,
}


class Arpa:
    """A tab-separated ARPA file, scored by the back-off rule."""

    def __init__(self, text):
        self.log_probs, self.backoffs = {}, {}
        for line in text.split("\n"):
            if "\t" in line:
                log_prob, words, *backoff = line.split("\t")
                ngram = tuple(words.split(" "))
                self.log_probs[ngram] = self.parse_log10(log_prob)
                self.backoffs[ngram] = self.parse_log10(backoff[0]) if backoff else 0.0
        self.order = text.count("-grams:\n")
        self.vocabulary = [ngram[0] for ngram in self.log_probs if len(ngram) == 1 and ngram != ("<s>",)]

    @staticmethod
    def parse_log10(field):
        return -math.inf if float(field) == -99 else float(field)

    def log_prob(self, word, context):
        if (*context, word) in self.log_probs or not context:
            return self.log_probs[(*context, word)]
        return self.backoffs.get(context, 0.0) + self.log_prob(word, context[1:])

    def probability(self, word, context):
        return 10 ** self.log_prob(word, context)

    def unknown_word_share(self):
        in_vocabulary_probabilities = [
            p for word in self.vocabulary if word != "<unk>" and (p := self.probability(word, ()))
        ]
        return min(1, min(in_vocabulary_probabilities) / self.probability("<unk>", ()))

    def contexts(self):
        return [(), *(ngram for ngram in self.log_probs if len(ngram) < self.order)]

    def token_scores(self, line, bos=True, eos=True):
        words = [word if word in self.vocabulary else "<unk>" for word in line.split()]
        tokens = ["<s>"] * bos + words + ["</s>"] * eos
        return [
            self.log_prob(tokens[position], tuple(tokens[max(0, position - self.order + 1) : position]))
            for position in range(bos, len(tokens))
        ]

    def score(self, line, bos=True, eos=True):
        return sum(self.token_scores(line, bos, eos))


def rank_by_relative_entropy(arpa):
    """Returns the n-grams above order 1, by descending relative entropy of their removal (Stolcke 1998).

    D = -p(h) (p(w|h) log(backoff'(h) p(w|h') / p(w|h)) + backoff_mass(h) log(backoff'(h) / backoff(h))), where h' is h
    without its first word, and backoff' is the weight once hw is removed. p(<s>) is taken to be p(</s>). A context
    ranks above its extensions, so that every prefix of the result lists all its contexts.
    """
    backoff_mass, lower_order_mass = compute_unlisted_masses(arpa)
    scores = {}
    for ngram in sorted((ngram for ngram in arpa.log_probs if len(ngram) > 1), key=len, reverse=True):
        context, word = ngram[:-1], ngram[-1]
        context_probability = math.prod(
            arpa.probability("</s>" if token == "<s>" else token, context[:i]) for i, token in enumerate(context)
        )
        p, lower_order_p = arpa.probability(word, context), arpa.probability(word, context[1:])
        new_backoff = (backoff_mass[context] + p) / (lower_order_mass[context] + lower_order_p)
        log_backoff_change = math.log10(new_backoff) - arpa.backoffs[context]
        loss = p * math.log10(new_backoff * lower_order_p / p) + backoff_mass[context] * log_backoff_change
        scores[ngram] = max(-context_probability * loss, scores.get(ngram, 0))
        if len(context) > 1:
            scores[context] = max(scores[ngram], scores.get(context, 0))
    return sorted(scores, key=lambda ngram: (-scores[ngram], len(ngram)))


def compute_unlisted_masses(arpa):
    """Returns, by context h, the sums of p(w|h) and of p(w|h') over the words w that h does not list."""
    backoff_mass, lower_order_mass = defaultdict(lambda: 1.0), defaultdict(lambda: 1.0)
    for ngram in arpa.log_probs:
        if context := ngram[:-1]:
            backoff_mass[context] -= arpa.probability(ngram[-1], context)
            lower_order_mass[context] -= arpa.probability(ngram[-1], context[1:])
    return backoff_mass, lower_order_mass


def prune_stolcke(arpa, size):
    """Returns a copy of `arpa` with `size` n-grams. They keep their probabilities, and back-offs are recomputed."""
    unigrams = [ngram for ngram in arpa.log_probs if len(ngram) == 1]
    pruned = copy.copy(arpa)
    pruned.log_probs = {ngram: arpa.log_probs[ngram] for ngram in [*unigrams, *rank_by_relative_entropy(arpa)][:size]}
    pruned.backoffs = {}
    for length in range(1, arpa.order):  # A back-off depends on those of shorter contexts.
        backoff_mass, lower_order_mass = compute_unlisted_masses(pruned)
        for context in backoff_mass:
            if len(context) == length:
                pruned.backoffs[context] = math.log10(backoff_mass[context] / lower_order_mass[context])
    return pruned
