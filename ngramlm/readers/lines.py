"""The interface of all record types, and its implementation for lines of text."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ngramlm.readers import decoding
from ngramlm.readers.block_reader import Block
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.render import Decimals, render_rows
from ngramlm.util.types import Array

SelectedData = Any  # An array of UTF-8 bytes, `tables.rows.KeptTableRows` or `parquet.rows.KeptRows`.


class Records(ABC):
    """A batch of records from one input, processed by one thread."""

    input_index = 0  # The index of their input in the source.
    first_record_index = 0  # The index of the first record in the source. Only `read_numbered_records` sets it.

    @property
    @abstractmethod
    def block(self) -> Block:
        """The text, with LF after each record. It is computed on a worker thread."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def select(self, is_kept: Array, key: str | None, scores: Array) -> SelectedData:
        """Returns the records for which `is_kept` is true, in the input format; with `key`, with their `scores`."""

    def find_blank_lines(self) -> list[int]:
        """Returns the indexes of the blank lines between JSON documents, which are not records to the user."""
        return []


class Lines(Records):
    def __init__(self, lines: Block) -> None:
        self.lines = lines

    @property
    def block(self) -> Block:
        return self.lines

    def __len__(self) -> int:
        return int(np.count_nonzero(self._bytes == ord("\n")))

    def select(self, is_kept: Array, key: str | None, scores: Array) -> Array:
        starts, ends = (bounds[is_kept] for bounds in self._find_bounds())
        if key is None:
            text = join_spans(self.lines.text, starts, ends).text
        else:
            text = self._append_scores(starts, ends, key, scores[is_kept])
        return text if self.lines.cr_mask is None else decoding.restore_cr(text, self.lines.cr_mask[is_kept])

    @property
    def _bytes(self) -> Array:
        return np.frombuffer(self.lines.text, np.uint8)

    def _find_bounds(self) -> tuple[Array, Array]:
        """Returns the offset of each record's first byte and of its LF."""
        ends = np.flatnonzero(self._bytes == ord("\n"))
        return np.append(0, ends[:-1] + 1), ends

    def _append_scores(self, starts: Array, ends: Array, key: str, scores: Array) -> Array:
        """Returns the lines with a tab and a score appended, before any trailing CR."""
        offsets = ends.copy()
        if (is_after_cr := self._bytes[ends - 1] == decoding.CR).any():
            is_cr = self._bytes == decoding.CR
            run_starts = np.flatnonzero(is_cr & ~np.append(False, is_cr[:-1]))
            offsets[is_after_cr] = run_starts[run_starts.searchsorted(ends[is_after_cr]) - 1]
        heads, tails = join_spans(self.lines.text, starts, offsets), join_spans(self.lines.text, offsets, ends)
        return render_rows(heads, b"\t", Decimals(scores), tails, b"\n").text


def join_spans(text: bytes, starts: Array, ends: Array) -> Strings:
    """Returns the byte ranges `text[starts[i] : ends[i]]`, each followed by LF."""
    return TokenSpans(text, starts, (ends - starts).astype(np.uint32)).join()
