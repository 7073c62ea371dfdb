"""Reads records that are separated by blank lines."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce

import numpy as np

from ngramlm.readers import decoding
from ngramlm.readers.block_reader import Block, ReaderConfig, ReadOptions
from ngramlm.readers.lines import Records, join_spans
from ngramlm.readers.skipping import SkipStats
from ngramlm.text import fields
from ngramlm.text.fields import UNICODE_SPACES
from ngramlm.text.render import Cell, Decimals, StringLookup, render_rows
from ngramlm.util.types import Array

_LINE_END = rb"(?:\r\n|\n|\r(?!\n))"
_THROUGH_LAST_BLANK_LINE = re.compile(rb"(?s)(?:.*%b)?[ \t\v\f]*%b" % (_LINE_END, _LINE_END))
_LINE_ENDS_TO_SPACES = bytes.maketrans(b"\r\n", b"  ")
_BLANK_LINES = re.compile(rb"%b(?:[ \t\v\f]*%b)+" % (_LINE_END, _LINE_END))
_UNICODE_BLANK_LINE = rb"[ \t\v\f]*+(?:(?:%b)[ \t\v\f]*+)++(?=[\r\n])" % "|".join(UNICODE_SPACES).encode()


class Paragraphs(Records):
    def __init__(self, lines: Block) -> None:
        self.lines = lines

    @cached_property
    def _bounds(self) -> tuple[Array, Array, Array]:
        """The start offset, end offset (before the line end) and first line index of each paragraph."""
        text, spans = np.frombuffer(self.lines.text, np.uint8), fields.split(self.lines.text)
        line_end_indexes = np.flatnonzero(spans.lengths == 0)  # There is one for each CR and each LF.
        has_words, ends = np.diff(line_end_indexes, prepend=-1) > 1, spans.starts[line_end_indexes]
        # The LF of a CRLF does not end another line.
        is_crlf_tail = (text[ends] == ord("\n")) & (text[ends - 1] == ord("\r")) & (ends > 0)
        starts = np.append(0, ends + 1)[:-1][~is_crlf_tail]
        has_words, ends = has_words[~is_crlf_tail], ends[~is_crlf_tail]
        # The edges alternate between a paragraph's first line and the line after its last.
        edges = np.flatnonzero(np.diff(has_words, prepend=False, append=False))
        return starts[edges[::2]], ends[edges[1::2] - 1], edges[::2]

    def __len__(self) -> int:
        return len(self._bounds[0])

    @cached_property
    def block(self) -> Block:
        starts, ends, first_lines = self._bounds
        text = join_spans(self.lines.text.translate(_LINE_ENDS_TO_SPACES), starts, ends).text.tobytes()
        return self.lines._replace(text=text, get_record_line=(first_lines + self.lines.first_line).item)

    def select(self, is_kept: Array, key: str | None, scores: Array) -> Array:
        """Returns the selected paragraphs, each followed by a blank line with the line end of its last line."""
        starts, ends = (offsets[is_kept] for offsets in self._bounds[:2])
        text = np.frombuffer(self.lines.text + b" ", np.uint8)
        has_crlf = (text[ends] == ord("\r")) & (text[ends + 1] == ord("\n"))
        endings = fields.Strings.from_separated(b"\n\n \r\n\r\n " if b"\n" in self.lines.text else b"\r\r ")
        score_cells: list[Cell | bytes] = [] if key is None else [b"\t", Decimals(scores[is_kept])]
        return render_rows(
            join_spans(self.lines.text, starts, ends), *score_cells, StringLookup(endings, has_crlf)
        ).text


def group_paragraphs(blocks: Iterable[Block], reader_config: ReaderConfig) -> Iterator[Paragraphs]:
    """Regroups the `blocks` of one input, so that each ends at a blank line."""
    pending: list[Block] = []
    pending_bytes = 0
    for input_block in blocks:
        text = input_block.text
        if input_block.cr_mask is not None:  # Paragraphs accept any line end, and are written with the original ones.
            text = decoding.restore_cr(np.frombuffer(text, np.uint8), input_block.cr_mask).tobytes()
        block = input_block._replace(text=_normalize_blank_lines(text, reader_config.options))
        if match := _THROUGH_LAST_BLANK_LINE.match(block.text):
            yield Paragraphs(_concatenate_blocks([*pending, block._replace(text=match[0])]))
            next_line = block.get_line_number(match.end() - 1) + 1
            pending = [Block(block.text[match.end() :], block.name, next_line)]
            pending_bytes = len(pending[0].text)
        else:
            pending.append(block)
            pending_bytes += len(block.text)
            reader_config.check_line_size(pending_bytes, block.name, pending[0].first_line, "paragraph")
    if any(block.text for block in pending):
        yield Paragraphs(_concatenate_blocks(pending))


def _concatenate_blocks(blocks: list[Block]) -> Block:
    """Returns one block. `skipped` is dropped, since a skipped line is blank and therefore not a record."""
    skips = reduce(SkipStats.merge, (block.skips for block in blocks))
    return Block(b"".join(block.text for block in blocks), blocks[0].name, blocks[0].first_line, skips=skips)


def unwrap_lines(document: bytes, options: ReadOptions) -> bytes:
    """Returns `document` with one line per paragraph."""
    paragraphs = _BLANK_LINES.split(_normalize_blank_lines(document, options))
    return b"\n".join(paragraph.translate(_LINE_ENDS_TO_SPACES) for paragraph in paragraphs)


def _normalize_blank_lines(text: bytes, options: ReadOptions) -> bytes:
    """Replaces each line of only Unicode spaces with an ASCII space. In pretokenized text they may be tokens."""
    if options.pretokenized or text.isascii():
        return text
    text = b"\n" + text
    for line_end in (b"\n", b"\r"):  # A search for one fixed byte is far faster than a search for either.
        if line_end in text:
            text = re.sub(line_end + _UNICODE_BLANK_LINE, line_end + b" ", text)
    return text[1:]
