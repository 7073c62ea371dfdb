"""Arranges sentences or documents in padded batches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngramlm.text.vocabulary import BOS, EOS, UNK
from ngramlm.util.types import Array


class Sequences(NamedTuple):
    """Concatenated token sequences. The hidden state is reset at the start of each.

    Attributes:
        positions: (token_count,) The position of each target in the original id array.
        inputs: (token_count,) The id that the network reads before it predicts the corresponding target.
        targets: (token_count,) The ids to predict.
        offsets: (sequence_count + 1,) The sequence boundaries.
    """

    positions: Array
    inputs: Array
    targets: Array
    offsets: Array

    @classmethod
    def from_ids(cls, ids: Array, bos: bool, eos: bool, document_starts: Array | None) -> Sequences:
        """Builds one sequence per document, or per sentence if `document_starts` is None."""
        positions = np.flatnonzero((ids != BOS) & ((ids != EOS) | eos))
        targets = ids[positions].astype(np.int64)
        starts = np.searchsorted(positions, np.flatnonzero(ids == BOS) if document_starts is None else document_starts)
        inputs = np.roll(targets, 1)
        inputs[starts[starts < len(positions)]] = BOS if bos else UNK
        return cls(positions, inputs, targets, np.unique(np.concatenate([[0], starts, [len(positions)]])))

    def split_long(self, max_length: int, first_length: int = 0) -> Sequences:
        """Splits sequences longer than `max_length` into chunks. The first has `first_length` tokens, unless 0."""
        is_long = np.diff(self.offsets) > max_length
        boundaries = [
            np.arange(start + (first_length or max_length), stop, max_length)
            for start, stop in zip(self.offsets[:-1][is_long], self.offsets[1:][is_long], strict=True)
        ]
        return self._replace(offsets=np.unique(np.concatenate([self.offsets, *boundaries])))

    def group_by_length(self, batch_tokens: int, max_steps: int, rng: np.random.Generator | None = None) -> list[Array]:
        """Returns groups of sequence indexes, with about `batch_tokens` tokens per batch. `rng` shuffles them."""
        lengths = np.diff(self.offsets)
        indexes = np.arange(len(lengths)) if rng is None else rng.permutation(len(lengths))
        indexes = indexes[np.argsort(-lengths[indexes], kind="stable")]
        groups, start = [], 0
        while start < len(indexes):
            batch_size = max(1, batch_tokens // min(int(lengths[indexes[start]]), max_steps))
            groups.append(indexes[start : start + batch_size])
            start += batch_size
        return groups if rng is None else [groups[index] for index in rng.permutation(len(groups))]

    def iter_batches(self, group: Array, max_steps: int) -> Iterator[tuple[Array, Array]]:
        """Yields token indexes and a mask that is false at padding, both (at most `max_steps`, len(group))."""
        starts, stops = self.offsets[group], self.offsets[group + 1]
        max_length = int((stops - starts).max())
        for first_step in range(0, max_length, max_steps):
            indexes = starts + np.arange(first_step, min(first_step + max_steps, max_length))[:, None]
            yield np.minimum(indexes, stops - 1), indexes < stops
