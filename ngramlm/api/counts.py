"""The public `Counts` mapping."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Annotated

import numpy as np

from ngramlm.counts.counts import NgramCounts
from ngramlm.formats.registry import infer_format
from ngramlm.io import outputs
from ngramlm.storage import arrays
from ngramlm.text import fields
from ngramlm.text.vocabulary import MISSING
from ngramlm.util import threads
from ngramlm.util.errors import UsageError
from ngramlm.util.parameters import ParameterSpec, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Array, Path
lazy from ngramlm.formats.counts import counts_file

Ngram = tuple[str, ...]
OptionalOrder = Annotated[int | None, ParameterSpec(minimum=1)]


@Mapping.register
class Counts:
    """A mapping from n-grams to their counts, as in `counts["the cat"]` or `counts["the", "cat"]`.

    `count` returns it. Its items are all n-grams with a nonzero count, including those with <s> and </s>.
    """

    def __init__(self, counts: NgramCounts, text_files: Sequence[Path]) -> None:
        self._counts, self._text_files = counts, text_files

    @property
    def order(self) -> int:
        """The maximum n-gram order that was counted."""
        return self._counts.trie.order

    def __getitem__(self, ngram: str | Sequence[str | int]) -> int:
        """Returns the count, which is 0 for an unseen n-gram. Raises KeyError for one that is longer than `order`."""
        tokens = [ngram] if isinstance(ngram, str) else ngram
        if not isinstance(tokens, tuple | list) or not all(isinstance(token, str | int) for token in tokens):
            raise KeyError(ngram)
        ids = self._counts.vocabulary.find(fields.from_words(list(map(str, tokens)))).tolist()
        if not 1 <= len(ids) <= self.order or (tokens is ngram and len(ids) != len(tokens)):
            raise KeyError(ngram)
        node = -1 if MISSING in ids else self._counts.trie.find_node(ids)
        return 0 if node < 0 else int(self._counts.counts[len(ids) - 1][node])

    def __contains__(self, ngram: str | Sequence[str | int]) -> bool:
        try:
            return self[ngram] > 0
        except KeyError:
            return False

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(counts)) for _, _, counts in self._iter_chunks(None))

    def __iter__(self) -> Iterator[Ngram]:
        return (ngram for ngram, _ in self.items())

    def keys(self) -> Iterator[Ngram]:
        """Iterates over the n-grams of `items`, so that `dict(counts)` and `Counter(counts)` work."""
        return iter(self)

    def values(self) -> Iterator[int]:
        """Iterates over the counts of `items`."""
        return (count for _, count in self.items())

    @validate_arguments()
    def items(self, order: OptionalOrder = None) -> Iterator[tuple[Ngram, int]]:
        """Iterates over the n-grams, as tuples of tokens, with their counts. Lower orders come first.

        Args:
            order: Restrict the result to n-grams of this order.
        """
        words = np.array(list(self._counts.vocabulary), object)
        chunks = self._iter_chunks(order)
        return chain.from_iterable(self._iter_items(words, *chunk, np.flatnonzero(chunk[2])) for chunk in chunks)

    @validate_arguments()
    def most_common(
        self, n: Annotated[int | None, ParameterSpec(minimum=0)] = None, order: OptionalOrder = None
    ) -> list[tuple[Ngram, int]]:
        """Returns the most frequent n-grams with their counts. Ties are in the order of `items`.

        Args:
            n: Number of n-grams; by default, all.
            order: Restrict the result to n-grams of this order.
        """
        if n is None:
            return sorted(self.items(order), key=lambda item: -item[1])
        words, best = np.array(list(self._counts.vocabulary), object), list[tuple[Ngram, int]]()
        for level, nodes, counts in self._iter_chunks(order):
            candidates = np.flatnonzero(counts > (best[-1][1] if best and len(best) == n else 0))
            if len(candidates := candidates[np.argsort(-counts[candidates].astype(np.int64), kind="stable")[:n]]):
                items = self._iter_items(words, level, nodes, counts, candidates)
                best = list(islice(heapq.merge(best, items, key=lambda item: -item[1]), n))
        return best

    def _iter_chunks(self, order: int | None) -> Iterator[tuple[int, slice, Array]]:
        """Returns (level, node range, counts) in chunks, since the counts may be on disk."""
        if order is not None and order > self.order:
            raise UsageError(f"`order` must be at most {self.order}, the maximum order that was counted, not {order}")
        return (
            (level, nodes, self._counts.counts[level][nodes])
            for level in (range(self.order) if order is None else [order - 1])
            for nodes in threads.split_range(self._counts.trie.sizes[level], arrays.CHUNK_SIZE)
        )

    def _iter_items(
        self, words: Array, level: int, nodes: slice, counts: Array, indexes: Array
    ) -> Iterator[tuple[Ngram, int]]:
        rows = words[self._counts.trie.get_rows(level, nodes)[:, indexes]].tolist()
        return zip(zip(*rows, strict=True), counts[indexes].tolist(), strict=True)

    @validate_arguments()
    def save(self, path: Path, *, jobs: Jobs = None) -> None:
        """Writes a counts file atomically.

        Args:
            path: Output file, compressed according to its suffix; - is standard output.
        """
        if infer_format(path) == "nlm":
            raise UsageError(f"cannot write counts to {path}: .nlm is for models, which `ngramlm estimate` creates")
        outputs.check_not_an_input(path, self._text_files)
        # Using more threads than counting did could exceed the memory budget.
        jobs = min(threads.resolve_jobs(jobs), self._counts.workspace.max_jobs)
        with outputs.open_output(path) as file, self._counts.workspace.open_write_session():
            counts_file.write_counts(self._counts, file, jobs)
