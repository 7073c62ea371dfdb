"""Reference back-off estimation on dicts, from the formulas of ngram-discount(7) and independent of the package."""

from collections import Counter, defaultdict
from functools import cache

import reference


def compute_discounted_counts(method, successors, n, vocabulary_size, parameter):
    """Returns a context's discounted count for each word, and the total that they are divided by."""
    total = sum(successors.values())
    if method == "wbdiscount":
        return dict(successors), total + len(successors)
    if method == "addsmooth":
        return {word: c + parameter for word, c in successors.items()}, total + parameter * vocabulary_size
    if method == "good-turing":
        return {word: c * compute_good_turing_ratio(n, c, parameter) for word, c in successors.items()}, total
    if method == "kndiscount":
        discounts = reference.KneserNey.estimate_discounts(None, n)
    else:
        discounts = [parameter or (n[1] / (n[1] + 2 * n[2]) if n[1] and n[2] else 0.5)] * 3
    return {word: c - discounts[min(c, 3) - 1] for word, c in successors.items()}, total


def compute_good_turing_ratio(n, r, k):
    if r > k or not n[1] or not n[r] or (k + 1) * n[k + 1] == n[1]:
        return 1
    a = (k + 1) * n[k + 1] / n[1]
    ratio = ((r + 1) * n[r + 1] / (r * n[r]) - a) / (1 - a)
    return ratio if 1e-12 < ratio < 1 - 1e-12 else 1


class SrilmModel:
    """A model with a method, its parameter, a minimum count and an interpolation flag for each order."""

    def __init__(self, lines, methods, min_counts, interpolate, unk=True, vocab=None, fits_raw_counts=False):
        order = len(methods)
        if vocab is not None:
            lines = [" ".join(word if word in vocab else "<unk>" for word in line.split()) for line in lines]
        raw_counts = reference.count(lines, order)
        adjusted_counts = reference.adjust_counts(raw_counts, order)
        self.methods, self.min_counts, self.interpolate = methods, min_counts, interpolate
        self.successors, self.count_of_counts = defaultdict(dict), defaultdict(Counter)
        for ngram, raw_count in raw_counts.items():
            if ngram != ("<s>",) and (unk or "<unk>" not in ngram):
                c = adjusted_counts[ngram] if "kn" in methods[len(ngram) - 1][0] else raw_count
                self.successors[ngram[:-1]][ngram[-1]] = c
                self.count_of_counts[len(ngram)][raw_count if fits_raw_counts else c] += 1
        self.vocabulary = sorted({*self.successors[()], *(vocab or ()), *["<unk>"] * unk})
        self.listed = {(word,) for word in ["<s>", *self.vocabulary]}
        for context, successors in self.successors.items():
            for word, c in successors.items():
                if c >= min_counts[len(context)]:
                    self.listed |= {(*context, word)[:length] for length in range(1, len(context) + 2)}
        self.get_distribution = cache(self.compute_distribution)

    def probability(self, word, context):
        return self.get_distribution(context)[word]

    def compute_distribution(self, context):
        size = len(self.vocabulary)
        lower = self.get_distribution(context[1:]) if context else dict.fromkeys(self.vocabulary, 1 / size)
        if not (successors := self.successors.get(context)):
            return lower
        (method, parameter), n = self.methods[len(context)], self.count_of_counts[len(context) + 1]
        discounted, total = compute_discounted_counts(method, successors, n, size, parameter)
        kept = {w: c for w, c in discounted.items() if successors[w] >= self.min_counts[len(context)] and c > 0}
        interpolates = self.interpolate[len(context)] and method not in ("good-turing", "addsmooth")
        gamma = 1 - sum(discounted.values()) / total if interpolates or len(kept) == size else 0
        if len(kept) < size and sum(kept.values()) > total - 1e-9:
            total += 1
        listed = {word: c / total + gamma * lower[word] for word, c in kept.items()}
        unlisted_mass = sum(p for word, p in lower.items() if word not in listed)
        return {w: listed.get(w) or (1 - sum(listed.values())) * lower[w] / unlisted_mass for w in self.vocabulary}
