"""Predicts the most probable next words after each line of context."""

import bisect
import re
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ngramlm.model.base import LanguageModel
from ngramlm.model.sampling.pool import borrow_predictor
from ngramlm.model.sampling.predictor import Candidates, SamplingParams, TopWords
from ngramlm.readers.sources import Source
from ngramlm.storage import arrays
from ngramlm.tasks.output.query import render_lines
from ngramlm.tasks.scoring import EncodedBlock, TextScorer
from ngramlm.text.fields import Strings
from ngramlm.text.render import Decimals, StringLookup, escape_json, render_rows
from ngramlm.text.vocabulary import SPECIALS, Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.pipeline import get_remaining_options
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.util.errors import UsageError
from ngramlm.util.types import Array
lazy from ngramlm.tokenization.rewriting import rewrite_words

# Raw text splits an apostrophe from a word until a letter follows it.
_TRAILING_APOSTROPHE = re.compile(r"\w['\u2019]$")
# Capital sigma lowercases to one form at the end of a word and to another inside it. At the end of a prefix it may
# be either, so a byte that is invalid in UTF-8 represents it. The two forms are adjacent in byte order.
_CAPITAL_SIGMA, _FINAL_SIGMA, _MEDIAL_SIGMA = (letter.encode() for letter in "\u03a3\u03c2\u03c3")
_AMBIGUOUS_SIGMA = b"\xfe"


class NextWordRanker:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model

    @cached_property
    def _completer(self) -> _Completer:
        return _Completer(self.model.vocabulary)

    def predict[Result](
        self,
        scorer: TextScorer,
        source: Source,
        count: int,
        prefix: bool,
        allow_unk: bool,
        process_block: Callable[[TokenizedBlock, TopWords], Result],
    ) -> Iterator[Result]:
        """Yields `process_block` of each block's top `count` words.

        With `prefix`, a line's last word is a prefix to complete, unless whitespace follows it.
        """
        if prefix and scorer.options.splits_words and not scorer.reader_config.options.pretokenized:
            raise UsageError("`prefix` completes words, but this model's tokens are characters or subwords")
        scorer = scorer._replace(warns_of_oovs=not prefix)

        def rank_block(encoded: EncodedBlock) -> Result:
            tokenized, ids = encoded.sentences, encoded.ids
            last_sentences = tokenized.record_offsets[1:] - 1
            starts = tokenized.sentence_offsets[last_sentences]
            ends = tokenized.sentence_offsets[last_sentences + 1] - 1
            candidates = None
            if prefix:
                options = get_remaining_options(scorer.options, tokenized.block, scorer.reader_config)
                prefixes = _extract_prefixes(tokenized, ends, options)
                ends -= np.array(list(map(len, prefixes)), np.int64)
                candidates = self._completer.find_candidates(list(map(b"".join, prefixes)))
            with borrow_predictor(self.model, SamplingParams(scorer.options.bos, allow_unk)) as predictor:
                top = predictor.find_top(ids, starts, ends, min(count, len(self.model.vocabulary)), candidates)
            top.log_probs[list(tokenized.block.skipped)] = -np.inf
            return process_block(tokenized, top)

        return scorer.stream_ids(source, rank_block, by_record=True, live=True)

    def create_formatter(self, format: str, with_ids: bool) -> Callable[[TokenizedBlock, TopWords], Array]:
        vocabulary = self.model.vocabulary
        word_strings = escape_json(vocabulary.get_spans()) if format == "json" else vocabulary.get_strings()

        def format_records(tokenized: TokenizedBlock, top: TopWords) -> Array:
            is_used = top.log_probs > -np.inf
            word, log_prob = StringLookup(word_strings, top.words[is_used]), Decimals(top.log_probs[is_used])
            if format == "json":
                text, offsets = render_rows(b'{"word": "', word, b'", "log10_prob": ', log_prob, b"},")
            else:
                text, offsets = render_rows(word, b" ", log_prob, b"\t")
            rows = Strings(text, offsets[arrays.compute_offsets(np.count_nonzero(is_used, axis=1))])
            return render_lines([b'"next": [', rows, b"]"] if format == "json" else [rows], tokenized, format, with_ids)

        return format_records


def _extract_prefixes(tokenized: TokenizedBlock, ends: Array, options: TextOptions) -> list[list[bytes]]:
    """Returns the tokens of each line's last word, or none if whitespace follows it. `ends` are the end positions."""
    last_tokens = tokenized.tokens.select(ends - 1).join().text.tobytes().split(b"\n")[:-1]
    prefixes: list[list[bytes]] = []
    for line, token, end in zip(tokenized.block.text.split(b"\n"), last_tokens, ends.tolist(), strict=False):
        tail = line.rstrip(b"\r")[-8:]
        if not token or (tail.decode(errors="ignore") if options.raw else tail)[-1:].isspace():
            prefixes.append([])
        elif options.alphabet and not tail.decode(errors="ignore")[-1:].isalnum():
            # An added letter keeps a final apostrophe or hyphen in the word, and starts a new word after punctuation.
            [rewritten] = rewrite_words([f"{line.split()[-1].decode()}a"], options)
            prefix = rewritten.rpartition(" ")[2][:-1]
            prefixes.append([prefix.encode()] if prefix else [])
        elif options.raw and _TRAILING_APOSTROPHE.search(tail.decode(errors="ignore")):
            prefixes.append([tokenized.tokens.get_bytes(end - 2), token])
        elif tail.endswith(_CAPITAL_SIGMA) and token.endswith(_FINAL_SIGMA):
            prefixes.append([token.removesuffix(_FINAL_SIGMA) + _AMBIGUOUS_SIGMA])
        else:
            prefixes.append([token])
    return prefixes


class _Completer:
    """Finds completions by binary search, since words with a common prefix are contiguous in byte order."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.order = np.append(np.arange(len(SPECIALS)), vocabulary.sort_by_bytes()).astype(np.uint32)
        self.ranks = np.empty_like(self.order)
        self.ranks[self.order] = np.arange(len(self.order))
        self.word_strings = vocabulary.get_spans().select(self.order).join().text.tobytes().split(b"\n")[:-1]

    def find_candidates(self, prefixes: list[bytes]) -> Candidates:
        ranges = {prefix: self._find_range(prefix) for prefix in set(prefixes)}
        bounds = np.array([ranges[prefix] for prefix in prefixes], np.int64).reshape(-1, 2)
        return Candidates(self.order, self.ranks, *bounds.T)

    def _find_range(self, prefix: bytes) -> list[int]:
        if not prefix:
            return [0, len(self.order)]
        first = prefix.replace(_AMBIGUOUS_SIGMA, _FINAL_SIGMA)
        # 0xFF is invalid in UTF-8, so this bound sorts after every word with the prefix.
        last = prefix.replace(_AMBIGUOUS_SIGMA, _MEDIAL_SIGMA) + b"\xff"
        return [bisect.bisect_left(self.word_strings, bound, len(SPECIALS)) for bound in (first, last)]
