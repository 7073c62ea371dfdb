"""Splits a block into sentences and words, at whitespace and sentence markers."""

from typing import NamedTuple

import numpy as np

from ngramlm.readers.block_reader import Block, ReaderConfig
from ngramlm.readers.dialects import Dialect
from ngramlm.readers.skipping import SkipStats
from ngramlm.text import _words, fields
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import BOS, EOS, MISSING, UNK, UNK_STRINGS, Vocabulary
from ngramlm.tokenization import _framing
from ngramlm.util.errors import quote
from ngramlm.util.types import Array


class TokenizedBlock(NamedTuple):
    """The sentences of one block, as a flat token sequence: `<s>`, the words, `</s>`, and so on.

    Both markers are always present, even for a model that does not use them. A record is one input line.
    """

    block: Block
    tokens: TokenSpans
    sentence_offsets: Array  # The token position at which each sentence starts.
    record_offsets: Array  # The index of each record's first sentence.
    record_ids: TokenSpans
    has_misplaced_markers: bool  # Whether a sentence marker occurs inside a sentence.
    skips: SkipStats
    original_tokens: TokenSpans  # The tokens before any text option was applied.
    unsplit: TokenizedBlock | None = None  # The same sentences, before their words were split into tokens.
    # The indexes, among the block's words, of those that the segmenter split from the previous word.
    continuation_indexes: Array | None = None
    literal_marker_counts: tuple[int, int] = (0, 0)  # Under a dialect, the occurrences of `<s>` and `</s>` in the text.

    @property
    def record_positions(self) -> Array:
        """The start position of each record, followed by the end position of the last."""
        return self.sentence_offsets[self.record_offsets]

    @property
    def document_starts(self) -> Array:
        """The start positions of the documents, or of the file if the input has no documents."""
        if self.block.kind.is_document:
            return self.record_positions[:-1]
        return np.array([0] if self.block.first_line == 1 else [], np.int64)

    @property
    def word_counts(self) -> Array:
        """The token count of each record, excluding sentence markers."""
        return np.asarray(np.diff(self.record_positions) - 2 * np.diff(self.record_offsets))

    @property
    def has_words(self) -> Array:
        return self.word_counts > 0

    def add_empty_sentences(self) -> TokenizedBlock:
        """Returns a copy in which each record without a sentence has an empty one."""
        sizes = np.diff(self.record_offsets)
        blank = np.flatnonzero(sizes == 0)
        if not len(blank):
            return self
        text, starts, lengths = self.tokens
        text = text if len(text) else b"\n"  # The kernels take the address of its first byte.
        positions = np.repeat(self.record_positions[blank], 2)
        starts, lengths = np.insert(starts, positions, [BOS, EOS] * len(blank)), np.insert(lengths, positions, 0)
        sentence_sizes = np.insert(np.diff(self.sentence_offsets), self.record_offsets[blank], 2)
        return self._replace(
            tokens=TokenSpans(text, starts, lengths),
            sentence_offsets=np.append(0, sentence_sizes.cumsum()),
            record_offsets=np.append(0, np.maximum(sizes, 1).cumsum()),
        )

    def select_sentences(self, mask: Array) -> TokenizedBlock:
        """Returns a copy with only the sentences in `mask`. Every record remains, possibly without a sentence."""
        sizes = np.diff(self.sentence_offsets)
        return self._replace(
            tokens=self.tokens.select(np.repeat(mask, sizes)),
            sentence_offsets=np.cumulative_sum(sizes[mask], include_initial=True),
            record_offsets=np.cumulative_sum(mask, include_initial=True)[self.record_offsets],
        )

    def lookup_ids(
        self, vocabulary: Vocabulary, jobs: int = 1, dialect: Dialect | None = None
    ) -> tuple[Array, TokenSpans]:
        """Returns each token's id, and the OOV words other than the OOV token and its aliases."""
        is_verbatim = dialect is not None and not dialect.has_unk_alias
        ids = (vocabulary.find_verbatim if is_verbatim else vocabulary.find)(self.tokens, jobs)
        if dialect and dialect.has_unk_alias:
            for alias_id in vocabulary.find(fields.from_words(list(UNK_STRINGS))):
                ids[ids == alias_id] = UNK
        if self.has_misplaced_markers:
            ids[(self.tokens.lengths > 0) & ((ids == BOS) | (ids == EOS))] = MISSING
        positions = np.empty(len(ids), np.int64)
        return ids, self.tokens.select(positions[: _framing.replace_missing_with_unk(ids, positions)])

    def measure_text(self, config: ReaderConfig) -> tuple[int, int]:
        """Returns the character and byte counts of the words, with one separator each."""
        words = self.original_tokens
        size = _framing.count_word_bytes(words.lengths)
        text = words.join().text if config.options.ids else np.frombuffer(words.text, np.uint8)
        is_continuation = text.view(np.int8) < -64  # In UTF-8, the bytes 80 to BF start no character.
        return size - int(np.count_nonzero(is_continuation)), size

    def compute_digest(self) -> int:
        """Returns the sum of the 64-bit hashes of the sentences."""
        return _words.compute_digest(*self.tokens, True)


type _Origin = Block | TokenizedBlock


def split_block(
    block: Block, config: ReaderConfig, training: bool = False, keep_blank: bool = False, has_ids: bool = False
) -> TokenizedBlock:
    """Parses a block at whitespace and markers. With `keep_blank`, a record without a sentence gets an empty one."""
    return _parse_spans(block.split(), block, config, training, keep_blank, has_ids)


def build_tokenized_block(
    rewritten: TokenizedBlock, source: TokenizedBlock, config: ReaderConfig, training: bool
) -> TokenizedBlock:
    """Parses the markers that the text options produced from the words of `source`, and drops empty sentences.

    `rewritten.tokens.text` must end in LF.
    """
    # The kernel ends a record at an empty span that points to an LF. Each sentence is passed as one record.
    text, starts, lengths = rewritten.tokens
    spans = TokenSpans(text, np.where(lengths, starts, len(text) - 1), lengths).select((lengths > 0) | (starts == EOS))
    tokenized = _parse_spans(spans, source, config, training, keep_blank=False, has_ids=False)
    return tokenized._replace(record_offsets=tokenized.record_offsets[rewritten.record_offsets])


def _parse_spans(
    spans: TokenSpans, origin: _Origin, config: ReaderConfig, training: bool, keep_blank: bool, has_ids: bool
) -> TokenizedBlock:
    """Groups `spans` into sentences. They are the words of a block, or the rewritten tokens of a tokenized block."""
    parser = _framing.SentenceParser(*spans, np.count_nonzero(spans.lengths == 0), config.listed_aliases)
    starts, lengths, sentence_offsets, record_offsets, id_indexes = parser.parse(has_ids, keep_blank, training)
    block, skips = origin if isinstance(origin, Block) else origin.block, origin.skips
    if training and parser.invalid_line_count:
        offset = spans.starts[index := parser.first_misplaced_span]
        cause = f"the sentence marker {quote(spans.get_bytes(index))} occurs inside a sentence"
        if isinstance(origin, TokenizedBlock):  # The error is located at the first word of the original sentence.
            offset = origin.tokens.starts[origin.sentence_offsets[np.count_nonzero(spans.lengths[:index] == 0)] + 1]
            cause = f"under the text options, {cause}"
        error = block.make_error(int(offset), cause)
        if not config.options.skip_bad:
            raise error.with_hint("`skip_bad` drops such lines")
        skips = skips.merge(SkipStats(bad=parser.invalid_line_count, first_error=error))
    tokens, ids = TokenSpans(spans.text, starts, lengths), spans.select(id_indexes)
    has_misplaced = parser.invalid_line_count > 0 and not training
    return TokenizedBlock(block, tokens, sentence_offsets, record_offsets, ids, has_misplaced, skips, tokens)
