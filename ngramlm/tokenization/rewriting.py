"""Applies the stages of the text options to sentences, rewriting each distinct word only once."""

from collections import Counter
from itertools import pairwise

import numpy as np

from ngramlm.readers.block_reader import Block, ReaderConfig
from ngramlm.readers.skipping import AlphabetSkips
from ngramlm.text import fields
from ngramlm.text.fields import Strings, TokenSpans
from ngramlm.text.render import StringLookup, render_rows
from ngramlm.text.vocabulary import BOS, EOS, MARKERS, UNK, UNK_STRINGS
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.stages import Subwords, apply_stages, build_stages, get_alphabet_mapper
from ngramlm.tokenization.tokenized_block import TokenizedBlock, build_tokenized_block
from ngramlm.tokenization.word_cache import borrow_cache
from ngramlm.util.errors import NgramError, WordError, quote
from ngramlm.util.types import Array

_SEPARATORS = Strings.from_separated(b"\n \n", b"\n")


def rewrite_block(
    sentences: TokenizedBlock, options: TextOptions, config: ReaderConfig, training: bool
) -> TokenizedBlock:
    """Replaces each word with its tokens under `options`. A sentence that has no token left is dropped.

    In `training`, so is one with a character outside the alphabet, which the result's `skips` count.
    """
    if options.keep_spaces:
        return _encode_verbatim(sentences, options, config, training)
    with borrow_cache(options, config.unk, are_ids=sentences.block.kind.content == "ids") as cache:
        ids = cache.add_words(sentences.tokens)
    if options.alphabet and training:
        sentences, ids = _skip_unmatched_sentences(sentences, ids, cache.find_unmatched_words(ids))
    offsets = sentences.sentence_offsets
    if sentences.has_misplaced_markers and not options.splits_words:
        ids[np.isin(ids, cache.vocabulary.find(fields.from_words(list(MARKERS))))] = UNK
    preserves_sentences = cache.preserves_sentences(ids)
    if options.splits_words and (options.normalize == "ccnet" or options.alphabet):  # A deleted word gets no space.
        has_tokens = cache.has_tokens(ids)
        ids, offsets = ids[has_tokens], np.cumulative_sum(has_tokens, include_initial=True)[offsets]
    if isinstance(last_stage := cache.stages[-1], Subwords):
        separators = StringLookup(_SEPARATORS, _mask_non_initial_words(ids))
        text, text_offsets = render_rows(separators, StringLookup(cache.rewritten, ids))
        lines = [str(text.data[start:end], "utf-8") for start, end in pairwise(text_offsets[offsets].tolist())]
        tokens, offsets = last_stage.encode(lines)
        preserves_sentences = bool((np.diff(offsets) > 2).all())  # No piece is a marker.
    else:
        if cache.space_id is not None:
            indexes = np.flatnonzero(_mask_non_initial_words(ids))
            ids, offsets = np.insert(ids, indexes, cache.space_id), offsets + indexes.searchsorted(offsets)
        tokens, offsets = cache.expand_words(ids, offsets)
    rewritten = sentences._replace(tokens=tokens, sentence_offsets=offsets, has_misplaced_markers=False)
    if not preserves_sentences:
        rewritten = build_tokenized_block(rewritten, sentences, config, training)
    if options.alphabet and training:
        alphabet_skips = rewritten.skips.alphabet._replace(kept_count=len(rewritten.sentence_offsets) - 1)
        return rewritten._replace(skips=rewritten.skips._replace(alphabet=alphabet_skips))
    return rewritten


def _skip_unmatched_sentences(sentences: TokenizedBlock, ids: Array, positions: Array) -> tuple[TokenizedBlock, Array]:
    """Returns `sentences` and their word `ids`, without the sentences that have a word at one of `positions`."""
    if not len(positions):
        return sentences, ids
    offsets, first = sentences.sentence_offsets, positions[0]
    is_kept = np.ones(len(offsets) - 1, bool)
    is_kept[offsets.searchsorted(positions, "right") - 1] = False
    cause = f"the word {quote(sentences.tokens.get_bytes(first))}"
    first_skip = sentences.block.make_error(int(sentences.tokens.starts[first]), cause)
    skips = sentences.skips._replace(alphabet=AlphabetSkips(int(np.count_nonzero(~is_kept)), 0, first_skip))
    return sentences.select_sentences(is_kept)._replace(skips=skips), ids[np.repeat(is_kept, np.diff(offsets))]


def _mask_non_initial_words(ids: Array) -> Array:
    """Returns a mask of the words that follow another word in their sentence."""
    is_word: Array = (ids != BOS) & (ids != EOS)
    return is_word & np.roll(is_word, 1)


def _encode_verbatim(
    sentences: TokenizedBlock, options: TextOptions, config: ReaderConfig, training: bool
) -> TokenizedBlock:
    """Encodes each line of the block with its original whitespace, which the word spans omit."""
    stages = build_stages(options)
    assert isinstance(stages[-1], Subwords)
    text = apply_stages(sentences.block.text.decode(), stages)
    line_counts = [record.count("\r") + 1 for record in text.split("\n")[:-1]]
    tokens, offsets = stages[-1].encode(text.replace("\r", "\n").split("\n")[:-1])
    lines = sentences._replace(tokens=tokens, sentence_offsets=offsets, record_offsets=np.cumsum([0, *line_counts]))
    return build_tokenized_block(lines, sentences, config, training)


def skip_invalid_ids(block: Block, options: TextOptions, config: ReaderConfig) -> Block:
    """Blanks the records that have an invalid token id under `skip_bad`, and otherwise raises an error for them."""
    stages, records = build_stages(options, are_ids=True), block.text.split(b"\n")
    causes: dict[int, str] = {}
    for index, record in enumerate(records):
        ids = record.split()[1:] if config.options.ids else record.split()
        try:
            apply_stages(b"\n".join(ids).decode(), stages)
        except WordError as error:
            records[index], causes[index] = b"", str(error)
    return block._replace(text=b"\n".join(records)).skip_records(causes, config.options.skip_bad)


def rewrite_words(words: list[str], options: TextOptions) -> list[str]:
    """Returns `words` rewritten according to `options`, but not split into characters or subwords."""
    stages = [stage for stage in build_stages(options) if not stage.splits_words]
    return apply_stages("\n".join([*words, ""]), stages).split("\n")[:-1]


def mask_unmatched_words(words: list[str], options: TextOptions) -> list[bool]:
    """Returns for each word whether it has a character outside the alphabet of `options`, once it is rewritten."""
    if not options.alphabet:
        return [False] * len(words)
    return get_alphabet_mapper(options).mask_unmatched_lines("\n".join([*rewrite_words(words, options), ""]))


def rewrite_counted_words(words: list[str], options: TextOptions) -> list[str]:
    """Rewrites the words of a counts file. Each must remain one word; one that would become a marker is unchanged."""
    rewritten = rewrite_words(words, options)
    for word, new_word in zip(words, rewritten, strict=True):
        if " " in new_word or not new_word:
            effect = "split" if new_word else "delete"
            raise NgramError(f"the text options {effect} the word {quote(word)} of the counts; count the text again")
    if any(is_unmatched := mask_unmatched_words(words, options)):
        word = quote(words[is_unmatched.index(True)])
        raise NgramError(f"the word {word} of the counts has a character outside `alphabet`; count the text again")
    return [word if new_word in MARKERS else new_word for word, new_word in zip(words, rewritten, strict=True)]


def count_unencodable_bytes(tokens: TokenSpans, options: TextOptions) -> int:
    """Returns the total size of the words that encode to an unknown piece, with one separator each."""
    assert options.tokenizer
    counts = Counter(tokens.select(tokens.lengths > 0).join().decode())
    for unk in UNK_STRINGS:
        del counts[unk]
    rewritten = rewrite_words(list(counts), options)
    return sum(
        (len(word.encode()) + 1) * counts[word]
        for word, pieces in zip(counts, options.tokenizer.encode(rewritten), strict=True)
        if any(options.tokenizer.word_strings[piece] == "<unk>" for piece in pieces)
    )


def count_tokens_per_word(words: list[str], options: TextOptions) -> Array:
    """Returns the token count of each word: in row 0 at the start of a sentence, and in row 1 after another word."""
    stages = build_stages(options)
    # Each word is tokenized in isolation and after "a", whose token count is then subtracted.
    first, *rewritten = apply_stages("\n".join(["a", *words, ""]), stages).split("\n")
    pairs = zip(words, rewritten, strict=False)
    isolated = [first, *("<unk>" if word in UNK_STRINGS else new for word, new in pairs)]
    separator = "" if options.keep_spaces else stages[-1].word_separator  # Verbatim words include spaces.
    counts = stages[-1].count_tokens([*isolated, *(first + separator + word for word in isolated)]).reshape(2, -1)
    counts[1] -= counts[0, 0]
    if options.chars:  # A deleted word gets no space.
        counts[1, counts[0] == 0] = 0
    return counts[:, 1:]


def detokenize_sentences(tokens: TokenSpans, options: TextOptions) -> list[str]:
    """Returns the text of each sentence in `tokens`."""
    text, offsets = tokens.join(b" ")
    text[offsets[:-1][(tokens.lengths == 0) & (tokens.starts == EOS)]] = ord("\n")
    return detokenize([line.strip(" ") for line in text.tobytes().decode().split("\n")[:-1]], options)


def detokenize(lines: list[str], options: TextOptions) -> list[str]:
    """Converts lines of space-separated tokens to text."""
    for stage in reversed(build_stages(options)):
        lines = stage.detokenize(lines)
    return lines
