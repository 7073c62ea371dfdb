"""Reads the token probabilities that `ngram -debug 2 -ppl` prints."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ngramlm.io import files
from ngramlm.storage import arrays
from ngramlm.util.errors import InputError, NgramError, quote
from ngramlm.util.types import Array

_CHUNK_BYTES = 1 << 20
# An echoed sentence is never indented. The groups are `</s>`, if that is the token, and the log10 probability.
_TOKEN_LINE = re.compile(rb"\n[ \t]++p\( (?:(</s>)|\S++) \|.*\[ (\S++) \]")
_LOG_PROB = re.compile(rb"-inf(?:inity)?|-?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", re.IGNORECASE)


class _ScoreFile(NamedTuple):
    name: str
    log_probs: Array
    is_eos: Array


def read_probabilities(paths: Sequence[str]) -> Array:
    """Returns the probabilities as (files, tokens). Raises NgramError unless all files have the same sentence lengths.

    The words are not compared, since each model replaces different ones with its OOV token.
    """
    first, *others = score_files = list(map(_read_score_file, paths))
    for other in others:
        if len(other.log_probs) != len(first.log_probs):
            cause = f"they have {len(first.log_probs):,} and {len(other.log_probs):,} tokens"
        elif (is_different := other.is_eos != first.is_eos).any():
            cause = f"the length of sentence {first.is_eos[: is_different.argmax()].sum() + 1:,} differs"
        else:
            continue
        raise NgramError(f"{first.name} and {other.name} do not score the same text: {cause}")
    return np.stack([arrays.exp10(score_file.log_probs) for score_file in score_files])


def _read_score_file(path: str) -> _ScoreFile:
    """Parses the token lines of `path`, and ignores all others, such as messages from standard error."""
    log_probs, is_eos, first_line = [], [], 1
    with files.open_input(path) as file, files.wrap_read_errors(file.label):
        while text := file.read(_CHUNK_BYTES) + file.readline():
            if matches := _TOKEN_LINE.findall(b"\n" + text):
                markers, numbers = zip(*matches, strict=True)
                if not all(map(_LOG_PROB.fullmatch, numbers)):
                    raise _make_number_error(text, file.label, first_line)
                log_probs.append(np.fromiter(map(float, numbers), float))
                is_eos.append(np.fromiter(map(bool, markers), bool))
            first_line += text.count(b"\n")
    if not log_probs:
        raise InputError(file.label, None, "no token probabilities; expected the output of `ngram -debug 2 -ppl`")
    return _ScoreFile(file.label, np.concatenate(log_probs), np.concatenate(is_eos))


def _make_number_error(text: bytes, name: str, first_line: int) -> InputError:
    match = next(match for match in _TOKEN_LINE.finditer(b"\n" + text) if not _LOG_PROB.fullmatch(match[2]))
    line_number = first_line + text.count(b"\n", 0, match.start())
    return InputError(name, line_number, f"invalid log10 probability {quote(match[2])}")
