"""Writes ARPA files, by default in the dialect that every decoder accepts."""

from collections.abc import Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from ngramlm.formats import header, listing
from ngramlm.model.base import LanguageModel
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.storage.arrays import Column
from ngramlm.text.fields import Strings
from ngramlm.text.render import Cell, Decimals, StringLookup
from ngramlm.text.vocabulary import BOS, UNK, UNK_STRINGS
from ngramlm.tokenization.options import format_options
from ngramlm.util.errors import warn

_LOG_ZERO = (b"-99", b"inf", b"nan")
_LOG_ZERO_OR_OMITTED = (b"-99", b"inf", b"")
_ROUNDING_ERROR = 1e-5  # Of a recomputed log back-off weight.
_OPTIONAL_TAB = Strings(np.frombuffer(b"\n\t\n", np.uint8), np.array([0, 1, 3], np.int64))


class ArpaDialect(NamedTuple):
    """The conventions in which toolkits' ARPA files differ."""

    preamble: bytes = b""  # The text before the `data` marker.
    bos_log_prob: float | None = None  # Replaces the unigram log probability of `<s>`.
    omits_leaf_backoffs: bool = False  # Whether an n-gram without extensions omits a back-off weight of 1.


def write(source: LanguageModel, file: BinaryIO, jobs: int, options_line: bool = True) -> None:
    model = list_ngrams(source, jobs)
    options = model.traits.to_dict()
    if model.vocabulary[UNK] not in UNK_STRINGS or "<unk>" in model.vocabulary.listed_aliases:
        options["unk"] = model.vocabulary[UNK]
    if options and not options_line:
        warn(f"without the options line, readers of the file must be given these options: {format_options(options)}")
        options = {}
    write_dialect(model, file, jobs, ArpaDialect(header.format_line(options)))


def write_dialect(model: ArrayTrieModel, file: BinaryIO, jobs: int, dialect: ArpaDialect) -> None:
    node_ranges = [
        slice(0 if level else model.traits.first_word_id, size) for level, size in enumerate(model.trie.sizes)
    ]
    file.write(dialect.preamble + b"\\data\\\n")
    for order, nodes in enumerate(node_ranges, 1):
        file.write(b"ngram %d=%d\n" % (order, nodes.stop - nodes.start))
    word_strings, workspace = model.vocabulary.get_strings(), model.storage.get_workspace(jobs)
    for level, nodes in enumerate(node_ranges):
        file.write(b"\n\\%d-grams:\n" % (level + 1))
        log_probs = model.log_probs[level]
        if level == 0 and dialect.bos_log_prob is not None:
            log_probs = log_probs[:].copy()
            log_probs[BOS] = dialect.bos_log_prob
        backoffs = model.backoffs[level] if level < model.order - 1 else None
        child_offsets = model.trie.children[level] if backoffs is not None and dialect.omits_leaf_backoffs else None
        layout = partial(_format_entries, log_probs, backoffs, child_offsets)
        listing.write_level(file, model.trie, word_strings, level, [nodes], layout, workspace)
    file.write(b"\n\\end\\\n")


def _format_entries(
    log_probs: Column,
    backoffs: Column | None,
    child_offsets: Column | None,
    nodes: slice,
    words: Sequence[Cell | bytes],
) -> list[Cell | bytes]:
    """Returns the cells of the entries of `nodes`. With `child_offsets`, leaves omit a back-off weight of 1."""
    # Significant digits are kept, since a probability rounded to 1 would leave no back-off mass.
    cells: list[Cell | bytes] = [Decimals(log_probs[nodes], _LOG_ZERO, significant_digits=True), b"\t", *words]
    if backoffs is not None and child_offsets is not None:
        values = backoffs[nodes]
        is_written = (np.diff(child_offsets[nodes.start : nodes.stop + 1]) != 0) | (np.abs(values) > _ROUNDING_ERROR)
        values = np.where(is_written, values, np.nan)
        cells += [StringLookup(_OPTIONAL_TAB, is_written), Decimals(values, _LOG_ZERO_OR_OMITTED, True)]
    elif backoffs is not None:
        cells += [b"\t", Decimals(backoffs[nodes], _LOG_ZERO, significant_digits=True)]
    return [*cells, b"\n"]
