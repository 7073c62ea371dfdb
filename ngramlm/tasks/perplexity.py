"""Computes the perplexity of a text, and formats the report."""

import math
import operator
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from ngramlm.model.base import compute_perplexity
from ngramlm.storage import container
from ngramlm.tasks.oov import warn_once
from ngramlm.tasks.scoring import Input, ScoredBlock, TextScorer
from ngramlm.text.vocabulary import UNK
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.util import reports
from ngramlm.util.parameters import ParameterSpec, validate_arguments
from ngramlm.util.types import Array
lazy from ngramlm.model.sampling import context_sums
lazy from ngramlm.tasks.output.srilm_summary import format_file_summary
lazy from ngramlm.tokenization import rewriting

ReportFormat = Literal["text", "json", "kenlm", "srilm"]

_LOG_SCALE = 1 << 40
_JSON_KEYS = (
    *("sentences", "words", "tokens", "oovs", "oov_rate", "zero_probabilities", "log10_prob", "perplexity"),
    *("perplexity_excluding_oovs", "cross_entropy_bits", "bits_per_character", "bits_per_byte", "model", "signature"),
)


class PerplexityReport(NamedTuple):
    """How well a model predicts a text. A metric is infinite if a token has probability zero, and NaN for no tokens.

    Attributes:
        sentences: The sentence count, excluding blank lines.
        words: The word count, excluding `<s>` and `</s>`.
        tokens: The words, and each `</s>`.
        oovs: The number of out-of-vocabulary (OOV) words.
        zero_probabilities: The tokens of probability zero; `known_zero_probabilities` excludes OOVs.
        characters: The text's size, with one space or line end after each word; `bytes` is the same in UTF-8.
        log10_prob: The sum over all tokens; `known_log10_prob` excludes OOVs and words of probability zero.
        model: A fingerprint of the model as it is stored.
        signature: A hash of the vocabulary, options and text. Equal signatures mean comparable perplexities.
        normalized: False if the model is recorded as not normalized, or its sums are measured to be well above 1.
        spelling_bytes: The bytes of the OOV words, each with a terminator. A literal `<unk>` has none.
    """

    sentences: int
    words: int
    tokens: int
    oovs: int
    zero_probabilities: int
    known_zero_probabilities: int
    characters: int
    bytes: int
    log10_prob: float
    known_log10_prob: float
    model: str
    signature: str
    normalized: bool
    spelling_bytes: int

    @property
    def oov_rate(self) -> float:
        """The fraction of words that are OOVs."""
        return _divide_or_nan(self.oovs, self.words)

    @property
    def perplexity(self) -> float:
        """The perplexity over all tokens, including OOVs."""
        return float(compute_perplexity(self.log10_prob, self.tokens))

    @property
    def perplexity_excluding_oovs(self) -> float:
        """The perplexity over the in-vocabulary tokens."""
        log10_prob = -math.inf if self.known_zero_probabilities else self.known_log10_prob
        return float(compute_perplexity(log10_prob, self.tokens - self.oovs))

    @property
    def cross_entropy_bits(self) -> float:
        """The cross-entropy in bits per token, which is log2 of the perplexity."""
        return _divide_or_nan(self._bits, self.tokens)

    @property
    def bits_per_character(self) -> float:
        """The code length per character. It includes the OOV strings, so it is comparable across tokenizations."""
        return _divide_or_nan(self.code_length, self.characters)

    @property
    def bits_per_byte(self) -> float:
        """The code length per UTF-8 byte."""
        return _divide_or_nan(self.code_length, self.bytes)

    @property
    def _bits(self) -> float:
        return (0 - self.log10_prob) * math.log2(10)  # Unary minus would turn 0 into -0.0.

    @property
    def code_length(self) -> float:
        """The bits that encode the text: those of its tokens, and 8 for each of `spelling_bytes`."""
        return self._bits + 8 * self.spelling_bytes

    @validate_arguments()
    def failures(
        self,
        max_perplexity: float | None = None,
        max_oov_rate: Annotated[float | None, ParameterSpec(minimum=0, maximum=1)] = None,
        allow_unnormalized: bool = False,
    ) -> list[str]:
        """Returns a message for each limit that the report violates.

        Args:
            max_perplexity: Fail if the perplexity is above this.
            max_oov_rate: Fail if the OOV rate is above this.
            allow_unnormalized: Apply the limits even to a model that is not normalized, instead of failing.
        """
        if max_perplexity is None and max_oov_rate is None:
            return []
        if not self.tokens:
            return ["the text is empty"]
        failures = []
        if not self.normalized and not allow_unnormalized:
            failures.append("the model is not normalized; `allow_unnormalized` disables this check")
        if not math.isfinite(self.perplexity):
            failures.append(f"the perplexity is infinite: {self.zero_probabilities:,} tokens have probability zero")
        elif max_perplexity is not None and not self.perplexity <= max_perplexity:
            failures.append(f"the perplexity {self.perplexity:.7g} is above the limit of {max_perplexity:.7g}")
        if max_oov_rate is not None and not self.oov_rate <= max_oov_rate:
            failures.append(f"the OOV rate {self.oov_rate:.6g} is above the limit of {max_oov_rate:.6g}")
        return failures

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON fields, with None for infinite and NaN values."""
        return {key: reports.replace_nonfinite(getattr(self, key)) for key in _JSON_KEYS}

    @validate_arguments()
    def render(self, format: ReportFormat = "text", name: str = "-") -> str:
        """Formats the report as the `perplexity` command prints it.

        Args:
            format: The output format.
            name: The file name of the text, which only the `srilm` format prints.
        """
        if format == "json":
            return reports.render(self.to_dict(), format)
        if format == "kenlm":
            return (
                f"Perplexity including OOVs:\t{self.perplexity!r}\n"
                f"Perplexity excluding OOVs:\t{self.perplexity_excluding_oovs!r}\n"
                f"OOVs:\t{self.oovs}\nTokens:\t{self.tokens}"
            ).replace("\tnan", "\tNaN")
        if format == "srilm":
            counts = [self.sentences, self.words, self.tokens, self.oovs, self.known_zero_probabilities]
            return format_file_summary(name, [*counts, self.known_log10_prob], precision=6)
        metrics = {key: getattr(self, key) for key in _JSON_KEYS}
        for key, value in metrics.items():
            if isinstance(value, float):
                metrics[key] = f"{value:.4f}" if abs(value) < 1e15 else str(value)
        return reports.render(metrics, format)

    def __str__(self) -> str:
        return self.render()


class PerplexityStats(NamedTuple):
    """Integer totals, so that sums are independent of block boundaries. Logs are fixed-point, in units of 2^-40."""

    sentences: int = 0
    words: int = 0
    tokens: int = 0
    oovs: int = 0
    zero_probabilities: int = 0
    known_zero_probabilities: int = 0
    characters: int = 0
    bytes: int = 0
    spelling_bytes: int = 0
    log10_prob: int = 0
    known_log10_prob: int = 0
    text_hash: int = 0

    def __add__(self, other: tuple[object, ...]) -> PerplexityStats:
        return PerplexityStats(*map(operator.add, self, other, strict=True))


def compute_stats(scorer: TextScorer, source: Input, line_sums: list[Array] | None = None) -> PerplexityStats:
    """Returns the totals of `source`. Appends each block's (log probability, token count) rows to `line_sums`."""

    def summarize_block(scored: ScoredBlock) -> tuple[PerplexityStats, Array | None]:
        tokenized, totals = scored.sentences, scored.compute_totals(scored.sentences.sentence_offsets)
        sentences, is_zero = len(totals.tokens), scored.scores.log_probs == -np.inf
        characters, size = _measure_text(tokenized, scorer)
        block = PerplexityStats(
            sentences=sentences,
            words=len(scored.ids) - 2 * sentences,
            tokens=int(totals.tokens.sum()),
            oovs=int(totals.oovs.sum()),
            zero_probabilities=int(np.count_nonzero(is_zero)),
            known_zero_probabilities=int(np.count_nonzero(scored.ids[is_zero] != UNK)),
            characters=characters,
            bytes=size,
            spelling_bytes=_count_oov_bytes(scored, scorer),
            log10_prob=_sum_fixed_point(totals.log10_prob),
            known_log10_prob=_sum_fixed_point(totals.known_log10_prob),
            text_hash=tokenized.compute_digest(),
        )
        if line_sums is None:
            return block, None
        return block, np.stack(scored.compute_totals(tokenized.record_positions)[:2], axis=1)

    total = PerplexityStats()
    for block, by_line in scorer.stream(source, summarize_block, by_record=False):
        total += block
        if line_sums is not None and by_line is not None:
            line_sums.append(by_line)
    return total


def _measure_text(tokenized: TokenizedBlock, scorer: TextScorer) -> tuple[int, int]:
    """Returns the character and byte counts. Pretokenized characters or subwords are detokenized first, if possible."""
    options, is_split = scorer.options, scorer.reader_config.options.pretokenized or tokenized.block.kind.is_list
    can_decode = not options.required and not (options.tokenizer and options.tokenizer.content is None)
    if not (is_split and options.splits_words and can_decode):
        return tokenized.measure_text(scorer.reader_config)
    words = " ".join(rewriting.detokenize_sentences(tokenized.tokens, options)).encode().split()
    text = b" ".join([*words, b""])
    return len(text.decode()), len(text)


def _count_oov_bytes(scored: ScoredBlock, scorer: TextScorer) -> int:
    """Returns the bytes of the OOV words, each with a terminator. A literal `<unk>` is fully encoded by its token."""
    lengths = scored.oovs.lengths
    size = int(lengths.sum(dtype=np.int64)) + len(lengths)
    is_pretokenized = scorer.reader_config.options.pretokenized or scored.sentences.block.kind.is_list
    # The tokenizer's unknown piece replaces text of any length, so the bytes of its word are counted too.
    if scorer.options.tokenizer and not is_pretokenized and np.count_nonzero(scored.ids == UNK) > len(lengths):
        size += rewriting.count_unencodable_bytes(scored.sentences.original_tokens, scorer.options)
    return size


def build_report(scorer: TextScorer, total: PerplexityStats, measure_sums: bool, name: str = "") -> PerplexityReport:
    model, is_normalized = scorer.model, scorer.model.traits.normalized
    cause = "its scores are not probabilities"
    # Sums below 1 only overstate a perplexity, so they cannot make a limit pass.
    should_measure = is_normalized and measure_sums
    if should_measure and (mean_sum := context_sums.get_mean_sum(model) or 1) > 1 + context_sums.MEAN_SUM_TOLERANCE:
        is_normalized, cause = False, f"its probabilities sum to about {mean_sum:.3g}"
    if not is_normalized:
        message = f"the model is not normalized: {cause}, so its perplexity is not comparable"
        warn_once(model, "not normalized", message, name or model.storage.file.name)
    *counts, spelling_bytes, log10_prob, known_log10_prob, text_hash = total
    logs = [-math.inf if total.zero_probabilities else log10_prob / _LOG_SCALE, known_log10_prob / _LOG_SCALE]
    vocabulary = [model.vocabulary.compute_digest(), model.traits.closed_vocabulary, model.traits.vocab_pad]
    signature = container.compute_fingerprint([*vocabulary, scorer.options.to_dict(), text_hash % (1 << 64)])
    return PerplexityReport._make([*counts, *logs, model.fingerprint, signature, is_normalized, spelling_bytes])


def _sum_fixed_point(values: Array) -> int:
    """Returns the sum in units of 2^-40. Fractional parts are summed in chunks small enough not to overflow int64."""
    fractions, integers = np.modf(np.clip(np.nan_to_num(values), -1e12, 1e12))
    return int(integers.astype(np.int64).sum()) * _LOG_SCALE + sum(
        int(np.rint(fractions[start : start + (1 << 22)] * _LOG_SCALE).astype(np.int64).sum())
        for start in range(0, len(values), 1 << 22)
    )


def _divide_or_nan(total: float, count: float) -> float:
    return total / count if count > 0 else math.nan
