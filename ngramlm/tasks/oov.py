"""Collects OOV statistics. If the OOV rate is high, warns once with the probable cause."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np

from ngramlm.model.base import LanguageModel, cache_per_model
from ngramlm.readers.skipping import SkipStats
from ngramlm.text import fields
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import MISSING, SPECIALS, UNK, Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.subwords import WORD_START_PREFIXES
from ngramlm.tokenization.unencodable import UnencodableStats
from ngramlm.util.errors import UsageError, quote, warn
from ngramlm.util.types import Array
lazy from ngramlm.model.unigrams import compute_unigrams
lazy from ngramlm.tokenization.rewriting import rewrite_words
lazy from ngramlm.tokenization.stages import get_unknown_piece_words

_HIGH_OOV_RATE = 0.2
_SAMPLE_SIZE = 200
_EDGE_PUNCTUATION = re.compile(r"^\W+|\W+$")

# Word transformations, each with the diagnosis that applies if it maps OOVs into the vocabulary.
_CAUSES: list[tuple[Callable[[str], str], str]] = [
    (str.lower, "the model's words are in lower case; try `lowercase`"),
    (str.upper, "the model's words are in upper case; try `uppercase`"),
    (lambda word: unicodedata.normalize("NFC", word), "the text is in another Unicode form; try `normalize='nfc'`"),
    (lambda word: unicodedata.normalize("NFKC", word), "the text is in another Unicode form; try `normalize='nfkc'`"),
    (lambda word: unicodedata.normalize("NFD", word), "the model's words are in the decomposed Unicode form, NFD"),
    (lambda word: _EDGE_PUNCTUATION.sub("", word), "words have attached punctuation; try `raw`, or tokenize the text"),
    (lambda word: _EDGE_PUNCTUATION.sub("", word).lower(), "case and tokenization differ from the training text's"),
]


@cache_per_model
def _get_warned_topics(model: LanguageModel) -> set[str]:
    return set()


def warn_once(model: LanguageModel, topic: str, message: str, subject: str | None) -> None:
    """Issues one warning per model and topic, since a loop over texts would repeat it with other numbers."""
    if topic not in (topics := _get_warned_topics(model)):
        topics.add(topic)
        warn(message, subject)


class OovStats:
    """Statistics for the warnings at the end of a text, accumulated over its blocks or splits."""

    def __init__(
        self,
        word_count: int = 0,
        oovs: TokenSpans | None = None,
        skips: SkipStats | None = None,
        unencodable: UnencodableStats | None = None,
    ) -> None:
        self.unencodable = unencodable or UnencodableStats()
        self.word_count, self.skips = word_count, skips or SkipStats()
        self.oov_count = 0 if oovs is None else len(oovs.starts)
        self.sample = oovs.select(slice(_SAMPLE_SIZE)).decode_prefixes() if oovs and self.oov_count else []

    def add(self, other: OovStats) -> None:
        self.word_count += other.word_count
        self.oov_count += other.oov_count
        self.skips = self.skips.merge(other.skips)
        self.unencodable = self.unencodable.merge(other.unencodable)
        self.sample += other.sample[: _SAMPLE_SIZE - len(self.sample)]

    def emit_warnings(self, model: LanguageModel, warns_of_rate: bool) -> None:
        self.skips.report()
        name, unencodable = model.storage.file.name, self.unencodable
        if self.oov_count and model.traits.closed_vocabulary:
            message = "the model has no <unk>, so each OOV word gets a log10 probability of -100"
            warn_once(model, "no <unk>", f"{message}; if it has another unknown word, name it with `unk`", name)
        if not warns_of_rate:
            return
        unencodable_rate = max(unencodable.word_fraction, unencodable.character_fraction)
        if unencodable.unencodable_character_count >= 3 and unencodable_rate > _HIGH_OOV_RATE:
            warn_once(model, "oov", unencodable.format_message(), None)
        rate = self.oov_count / max(self.word_count, 1)
        if "oov" not in _get_warned_topics(model) and self.oov_count >= 3 and rate > _HIGH_OOV_RATE:
            message = f"{rate:.0%} of the words are unknown to {name or 'the model'}"
            warn_once(model, "oov", f"{message}, such as {quote(self.sample[0])}: {self._diagnose_cause(model)}", None)

    def _diagnose_cause(self, model: LanguageModel) -> str:
        vocabulary, hit_counts = model.vocabulary, []
        for transform, _ in _CAUSES:
            transformed = [transform(word) for word in self.sample if transform(word) != word]
            hit_counts.append(np.count_nonzero(vocabulary.find(fields.from_words(transformed)) != MISSING))
        if max(hit_counts) >= 0.3 * len(self.sample):
            return _CAUSES[int(np.argmax(hit_counts))][1]
        frequent = [vocabulary[word] for word in range(len(SPECIALS), min(len(vocabulary), 200))]
        characters = [word for word in frequent if len(word) == 1]
        subwords = [word for word in frequent if word.startswith(("▁", "Ġ", "##"))]
        if not model.traits.text.splits_words:
            if len(characters) > 0.9 * len(frequent):
                return "the model's tokens are characters; tokenize as for training, or try `chars`"
            if len(subwords) > 0.1 * len(frequent):
                return "the model's tokens are subwords; specify its `tokenizer`"
        return "the text may differ from the training text in topic, language or tokenization"


def mark_unknown_pieces(ids: Array, vocabulary: Vocabulary, options: TextOptions) -> None:
    """Replaces the tokenizer's unknown piece with UNK after scoring. Under `token_offset` it is a vocabulary word."""
    if options.token_offset and options.tokenizer and options.tokenizer.content:
        ids[np.isin(ids, vocabulary.find(get_unknown_piece_words(options.tokenizer, options.token_offset)))] = UNK


def check_text_options_match(model: LanguageModel, name: str) -> None:
    """Warns if text options that the model was not trained with make most of its unigram mass unreachable."""
    options = model.traits.text
    if options.tokenizer and not options.token_offset:
        word_starts = [piece for piece in options.tokenizer.word_strings if piece.startswith(WORD_START_PREFIXES)]
        is_oov = model.vocabulary.find(fields.from_words(word_starts)) == MISSING
        if len(word_starts) > 0.2 * options.tokenizer.size and is_oov.all():
            raise UsageError(
                f"{name} lists none of the word-initial pieces of `tokenizer`, so it is not a model of them; if the"
                " tokenizer is for another model, store it there with `ngramlm convert`"
            )
    if options.has_subwords:
        return
    words, weights = list(model.vocabulary)[len(SPECIALS) :], compute_unigrams(model)[len(SPECIALS) :]
    pairs = zip(words, rewrite_words(words, options), strict=True)
    is_unreachable = np.array([transformed != word for word, transformed in pairs], bool)
    if options.chars:
        is_unreachable |= np.array([len(word) > 1 and word != options.space for word in words], bool)
    if (mass := weights[is_unreachable].sum()) > weights.sum() / 2:
        example = quote(words[int(np.where(is_unreachable, weights, 0).argmax())])
        option_names = " and ".join(f"`{key}`" for key in options.rewrite_options)
        warn(
            f"under {option_names}, no text can match the words that have {mass / weights.sum():.0%} of the unigram"
            f" mass of the model, such as {example}; such options change the text, not the case or form of its words",
            name,
        )
