"""Splits a block into sentences and words by the rules of a `Dialect`."""

import numpy as np

from ngramlm.readers.block_reader import Block
from ngramlm.readers.dialects import Dialect
from ngramlm.text import fields
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import BOS, EOS, Vocabulary
from ngramlm.tokenization import _framing
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.util.errors import quote
from ngramlm.util.types import Array

_SPECIAL_TOKENS = Vocabulary.from_special_tokens()


def parse_block(block: Block, dialect: Dialect, training: bool) -> TokenizedBlock:
    """Returns the sentences of `block`, with one record per line."""
    spans = fields.split(block.text, dialect.separator_mask)
    indexes, ids = _find_special_tokens(spans)
    line_ends = np.flatnonzero(spans.lengths == 0)
    is_skipped = (np.diff(line_ends, prepend=-1) == 1) & dialect.skips_blank_lines
    deleted = line_ends[is_skipped]
    match dialect.special_tokens:
        case "reject" if len(indexes):
            cause = f"the special token {quote(spans.get_bytes(indexes[0]))} is not allowed in the text"
            raise block.make_error(int(spans.starts[indexes[0]]), f"{cause}; --skip_symbols deletes such tokens")
        case "delete":
            deleted = np.append(deleted, indexes)
        case "delimit":
            # A block ends in a line end, so index -1 is valid for the first span too.
            is_boundary = (ids == BOS) & (training | (spans.lengths[indexes - 1] == 0))
            is_boundary |= (ids == EOS) & (training | (spans.lengths[indexes + 1] == 0))
            spans.lengths[indexes[is_boundary]] = 0  # An empty span that is not an LF ends only a sentence.
    if len(deleted):
        spans = TokenSpans(block.text, np.delete(spans.starts, deleted), np.delete(spans.lengths, deleted))

    # The remaining markers are ordinary tokens, so the parser gets a text in which it cannot recognize them.
    parsed_text = block.text.replace(b"<", b"_") if len(indexes) else block.text
    parser = _framing.SentenceParser(parsed_text, *spans[1:], np.count_nonzero(spans.lengths == 0), ("<BOS>", "<EOS>"))
    starts, lengths, sentence_offsets, record_offsets, _ = parser.parse(False, True, False)
    tokens = TokenSpans(block.text, starts, lengths)
    return TokenizedBlock(
        block,
        tokens,
        sentence_offsets,
        record_offsets[np.append(0, np.cumsum(~is_skipped))],
        record_ids=TokenSpans(block.text, np.zeros(len(line_ends), np.int64), np.zeros(len(line_ends), np.uint32)),
        has_misplaced_markers=False,
        skips=block.skips,
        original_tokens=tokens,
        literal_marker_counts=(int(np.count_nonzero(ids == BOS)), int(np.count_nonzero(ids == EOS))),
    )


def _find_special_tokens(spans: TokenSpans) -> tuple[Array, Array]:
    """Returns the indexes of the spans that are `<unk>`, `<s>` or `</s>`, and their ids."""
    if b"<" not in spans.text:
        return np.empty(0, np.int64), np.empty(0, np.uint32)
    candidates = np.flatnonzero(np.frombuffer(spans.text, np.uint8)[spans.starts] == ord("<"))
    ids = _SPECIAL_TOKENS.find_verbatim(spans.select(candidates))
    return candidates[ids <= EOS], ids[ids <= EOS]
