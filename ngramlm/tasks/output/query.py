"""Formats the score of each input line."""

lazy import json

import numpy as np

from ngramlm.io import outputs
from ngramlm.storage import arrays
from ngramlm.tasks.scoring import ScoredBlock
from ngramlm.text import fields
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.render import JSON_NULLS, Cell, Decimals, Integers, StringLookup, escape_json, render_rows
from ngramlm.text.vocabulary import UNK
from ngramlm.tokenization.tokenized_block import TokenizedBlock
from ngramlm.util.types import Array

Layout = list[Cell | bytes]
_ESCAPES = str.maketrans({"\t": r"\t", "\n": r"\n", "\r": r"\r"})


class PredictedTokens:
    """The predicted tokens of a block."""

    def __init__(self, scored: ScoredBlock) -> None:
        is_predicted = scored.scores.lengths > 0
        is_predicted[scored.sentences.record_positions[1:][list(scored.sentences.block.skipped)] - 1] = False
        self.positions = positions = np.flatnonzero(is_predicted)
        text, starts, lengths = scored.sentences.tokens.select(positions)
        is_eos = lengths == 0
        starts[is_eos], lengths[is_eos] = len(text), len(b"</s>")
        self.words = TokenSpans(bytes(text) + b"</s>", starts, lengths)
        self.ids = scored.ids[positions]
        self.log_probs = scored.scores.log_probs[positions]
        self.orders = Integers(scored.scores.lengths[positions])
        self.record_offsets = arrays.compute_offsets(is_predicted)[scored.sentences.record_positions]

    def render_by_record(self, *layout: Cell | bytes) -> Strings:
        text, offsets = render_rows(*layout)
        return Strings(text, offsets[self.record_offsets])


def _format_text(scored: ScoredBlock, with_words: bool) -> Layout:
    totals = scored.compute_record_totals()
    layout: Layout = [Decimals(totals.log10_prob), b"\t", Integers(totals.tokens), b"\t", Integers(totals.oovs)]
    layout += [b"\t", Decimals(totals.perplexity)]
    if with_words:
        tokens = PredictedTokens(scored)
        cells: Layout = [tokens.words.join(), b" ", Decimals(tokens.log_probs), b" ", tokens.orders, b"\t"]
        layout += [b"\t", tokens.render_by_record(*cells)]
    return layout


def _format_json(scored: ScoredBlock, with_words: bool) -> Layout:
    totals = scored.compute_record_totals()
    layout: Layout = [
        *(b'"log10_prob": ', Decimals(totals.log10_prob, JSON_NULLS)),
        *(b', "tokens": ', Integers(totals.tokens)),
        *(b', "oovs": ', Integers(totals.oovs)),
        *(b', "perplexity": ', Decimals(totals.perplexity, JSON_NULLS)),
    ]
    if with_words:
        tokens = PredictedTokens(scored)
        words = tokens.render_by_record(
            *(b'{"word": "', escape_json(tokens.words)),
            *(b'", "log10_prob": ', Decimals(tokens.log_probs, JSON_NULLS)),
            *(b', "order": ', tokens.orders),
            *(b', "oov": ', StringLookup(fields.from_words(["false", "true"]).join(), tokens.ids == UNK)),
            b"},",
        )
        layout += [b', "words": [', words, b"]"]
    return layout


def _format_kenlm(scored: ScoredBlock, with_words: bool) -> Layout:
    """Returns the layout of KenLM's `query`, which always includes the words."""
    totals, tokens = scored.compute_record_totals(), PredictedTokens(scored)
    words = tokens.render_by_record(
        tokens.words.join(), b"=", Integers(tokens.ids), b" ", tokens.orders, b" ", Decimals(tokens.log_probs), b"\t"
    )
    return [words, b"\tTotal: ", Decimals(totals.log10_prob), b" OOV: ", Integers(totals.oovs)]


def _format_color(scored: ScoredBlock, with_words: bool) -> Layout:
    """Returns a terminal layout that colors each word by surprisal, from green to red, and underlines OOVs."""
    tokens = PredictedTokens(scored)
    color_indexes = np.minimum(-tokens.log_probs, len(_COLORS) - 1).astype(np.uint32)
    styles = fields.from_words([*(f"\x1b[38;5;{color}m" for color in _COLORS), f"\x1b[4;38;5;{_COLORS[-1]}m"]).join()
    style = StringLookup(styles, np.where(tokens.ids == UNK, len(_COLORS), color_indexes))
    words = Strings.from_separated(outputs.escape_controls(tokens.words.join(b" ").text.tobytes()))
    return [*_format_text(scored, with_words=False), b"\t", tokens.render_by_record(style, words, b"\x1b[0m ")]


_COLORS = (34, 106, 178, 208, 202, 196)  # Of the 256-color palette, one for each power of ten.
_FORMATTERS = {"text": _format_text, "json": _format_json, "kenlm": _format_kenlm, "color": _format_color}


def format_records(scored: ScoredBlock, format: str, with_words: bool, with_ids: bool) -> Array:
    return render_lines(_FORMATTERS[format](scored, with_words), scored.sentences, format, with_ids)


def render_lines(layout: Layout, sentences: TokenizedBlock, format: str, with_ids: bool) -> Array:
    """Renders one line per row, prefixed with the record id if `with_ids`."""
    if format == "json":
        prefix: Layout = [b'{"id": "', format_record_ids(sentences, format), b'", '] if with_ids else [b"{"]
        return render_rows(*prefix, *layout, b"}\n").text
    prefix = [format_record_ids(sentences, format), b"\t"] if with_ids else []
    return render_rows(*prefix, *layout, b"\n").text


def format_record_ids(sentences: TokenizedBlock, format: str) -> Strings:
    """Returns the record ids, escaped so that each stays one cell of one line in `format`."""
    field_ids = sentences.block.record_ids
    if field_ids is None:
        if format == "json":
            return escape_json(sentences.record_ids)
        text = sentences.record_ids.join().text.tobytes()
    else:
        escaped = (
            json.dumps(value, ensure_ascii=False)[1:-1] if format == "json" else value.translate(_ESCAPES)
            for value in field_ids
        )
        text = "".join(value + "\n" for value in escaped).encode(errors="backslashreplace")
    return Strings.from_separated(outputs.escape_controls(text) if format == "color" else text, b"\n")
