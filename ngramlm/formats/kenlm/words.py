"""The vocabulary of a KenLM file. Words are looked up by hash, and id 0 is `<unk>`."""

from typing import NamedTuple

import numpy as np

from ngramlm.formats.kenlm.header import ByteCursor, KenlmHeader
from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.traits import ModelConfig
from ngramlm.text import _words, fields
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.vocabulary import BOS, EOS, SPECIALS, UNK, Vocabulary
from ngramlm.util.types import Array

LOG_ZERO = np.float32(-99)  # As in an ARPA file. Decoders do arithmetic on scores, and expect them to be finite.
_HASH_DIGITS = 16


class Unigrams(NamedTuple):
    """The unigrams of a file, indexed by model id. Model ids are in order of descending probability."""

    vocabulary: Vocabulary
    model_ids: Array  # Indexed by file id.
    file_ids: Array  # Indexed by model id. A special token that the file lacks gets an unused id.
    log_probs: Array
    backoffs: Array
    traits: ModelConfig
    bos_log_prob: float  # As stored in the file.

    @property
    def word_ids(self) -> Array:
        """The `file_ids`, but with 0 for a special token that the file lacks, as in KenLM."""
        return np.where(self.file_ids < len(self.model_ids), self.file_ids, np.uint32(UNK))


def hash_words(words: TokenSpans) -> Array:
    hashes = np.empty(len(words.starts), np.uint64)
    _words.compute_murmur_hashes(*words, hashes)
    return hashes


def read_unigrams(
    cursor: ByteCursor,
    header: KenlmHeader,
    hashes: Array,
    log_probs: Array,
    backoffs: Array,
    is_used: Array | None = None,
) -> Unigrams:
    """Builds the vocabulary, with `cursor` at the word strings. `hashes` starts at file id 1, the other arrays at 0.

    A word with several file ids gets the first one for which `is_used` is set.
    """
    cursor.require(log_probs.max() < np.inf and backoffs.max() < np.inf, "a unigram value is NaN or infinite")
    words = _read_word_strings(cursor, hashes) if header.has_word_strings else _format_hashes(hashes)
    vocabulary, model_ids = Vocabulary.from_special_tokens(), np.full(len(log_probs), UNK, np.uint32)
    by_probability = np.argsort(-log_probs[1:], kind="stable")
    model_ids[by_probability + 1] = vocabulary.add_verbatim(words.select(by_probability))
    cursor.require(model_ids[1:].all(), "<unk> has a word id other than 0")
    vocabulary = vocabulary.compact()
    vocabulary.table.stores_hashes = not header.has_word_strings

    by_preference = np.arange(len(model_ids)) if is_used is None else np.argsort(~is_used, kind="stable")
    unique_ids, first_indexes = np.unique(model_ids[by_preference], return_index=True)
    file_ids = np.full(len(vocabulary), len(model_ids), np.uint32)
    file_ids[unique_ids] = by_preference[first_indexes]
    log_probs = np.append(log_probs, np.float32(-np.inf))[file_ids]
    backoffs = np.append(backoffs, np.float32(0))[file_ids]
    bos_log_prob, log_probs[BOS] = float(log_probs[BOS]), -np.inf
    if log_probs[EOS] == LOG_ZERO:  # The model was estimated without EOS.
        log_probs[EOS] = -np.inf
    is_closed = log_probs[UNK] == ABSENT_UNK_LOG_PROB and (is_used is None or not is_used[UNK])
    traits = header.traits._replace(closed_vocabulary=bool(is_closed))
    return Unigrams(vocabulary, model_ids, file_ids, log_probs, backoffs, traits, bos_log_prob)


def _read_word_strings(cursor: ByteCursor, hashes: Array) -> TokenSpans:
    text, offsets = Strings.from_separated(cursor.content[cursor.position :], b"\0")
    cursor.require(len(offsets) > len(hashes) + 1, "the word strings are truncated")
    words = Strings(text, offsets[1 : len(hashes) + 2]).to_spans()
    is_unk_first = text[: offsets[1]].tobytes() == b"<unk>\0"
    are_tokens = words.lengths.all() and not np.isin(text[: offsets[len(hashes) + 1]], list(b" \t\r\n")).any()
    cursor.require(is_unk_first and are_tokens and (hash_words(words) == hashes).all(), "invalid word strings")
    return words


def _format_hashes(hashes: Array) -> TokenSpans:
    """Returns the hashes as hexadecimal strings, the form that a `WordTable` with `stores_hashes` expects."""
    text = hashes.byteswap().tobytes().hex().encode() + b" "
    words = TokenSpans(text, np.arange(len(hashes)) * _HASH_DIGITS, np.full(len(hashes), _HASH_DIGITS, np.uint32))
    for token_id, token_hash in zip((BOS, EOS), hash_words(fields.from_words(list(SPECIALS[BOS:]))), strict=True):
        # A span of length 0 encodes a special token, with its id as the start.
        words.starts[hashes == token_hash], words.lengths[hashes == token_hash] = token_id, 0
    return words


def encode_word_strings(words: TokenSpans) -> bytes:
    """Returns the last section of a file, given its `words` from id 1."""
    return b"<unk>\0" + words.join(b"\0").text.tobytes()
