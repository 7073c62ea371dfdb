"""Tokenizes blocks of text according to the text options."""

import re
from collections.abc import Callable

import numpy as np

from ngramlm.readers.block_reader import Block, ReaderConfig
from ngramlm.readers.record_reader import read_records
from ngramlm.readers.skipping import FirstRecord, SkipStats
from ngramlm.readers.sources import Source
from ngramlm.tokenization.options import RAW_RULES, TextOptions
from ngramlm.tokenization.tokenized_block import TokenizedBlock, split_block
from ngramlm.util.errors import InputError, WordError
from ngramlm.util.types import Array
lazy from ngramlm.tokenization import ccnet, dialect_parsing, rewriting, segmentation

_NON_SPACE = re.compile(rb"\S")
_LINE_START, _LINE_END = rb"(?<![^\r\n])", rb"(?=[\r\n])"
_RECORD_ID = _LINE_START + rb"[ \t\v\f]*\S+[ \t]?"
_SENTENCE_BREAK = rb"(?<!\S)(</s>|<EOS>)[ \t]+(<s>|<BOS>)(?!\S)"
_OPENING_MARKER = _LINE_START + rb"[ \t]*(<s>|<BOS>)(?!\S)[ \t]?"
_CLOSING_MARKER = rb"[ \t]?(?<!\S)(</s>|<EOS>)[ \t]*" + _LINE_END
_LINE_OF_SPACES = rb"([\r\n])[ \t\v\f]+" + _LINE_END


def tokenize_block(
    block: Block, options: TextOptions, config: ReaderConfig, *, training: bool = False, keep_blank: bool = False
) -> TokenizedBlock:
    """Tokenizes a block. With `keep_blank`, a record without a sentence gets an empty one.

    There are up to three steps: `parsed` sentences, delimited by lines and markers; `unsplit` ones, which the options
    may have segmented or joined; and `rewritten` ones, whose words are replaced with tokens.

    With `config.dialect`, its rules replace `options` and `keep_blank`.
    """
    if config.dialect:
        return dialect_parsing.parse_block(block, config.dialect, training)
    # Content kinds are compared when the statistics merge, because blocks are parsed on threads or on a cluster.
    if match := _NON_SPACE.search(block.text):
        line_number = block.get_line_number(match.start())
        first_record = FirstRecord(block.kind.content, block.name, line_number, block.range_start)
        block = block._replace(skips=block.skips._replace(first_record=first_record))
    options = get_remaining_options(options, block, config, training)
    if options.rewrites_words:
        tokenized = _apply_options(block, options, config, training, keep_blank)
    else:
        tokenized = split_block(block, config, training, keep_blank, config.options.ids)
    if config.options.skip_bad:
        return tokenized._replace(skips=tokenized.skips._replace(good=int(np.count_nonzero(tokenized.has_words))))
    return tokenized


def _apply_options(
    block: Block, options: TextOptions, config: ReaderConfig, training: bool, keep_blank: bool
) -> TokenizedBlock:
    options.check_complete()
    try:
        parsed, unsplit = _find_sentences(block, options, config, training, keep_blank)
        rewritten = rewriting.rewrite_block(unsplit, options, config, training)
    except WordError as error:
        if block.kind.content == "ids":
            valid_block = rewriting.skip_invalid_ids(block, options, config)  # Too slow to run on every block.
            return _apply_options(valid_block, options, config, training, keep_blank)
        raise block.make_error(max(block.text.find(error.text.encode()), 0), str(error)) from None
    rewritten = rewritten.add_empty_sentences() if keep_blank else rewritten
    return rewritten._replace(block=block, record_ids=parsed.record_ids, original_tokens=parsed.tokens, unsplit=unsplit)


def _find_sentences(
    block: Block, options: TextOptions, config: ReaderConfig, training: bool, keep_blank: bool
) -> tuple[TokenizedBlock, TokenizedBlock]:
    """Returns the sentences delimited by lines and markers, and those after the options segment or join them."""
    # A misplaced marker is not an error if it will be split into characters or subwords.
    is_strict = training and not options.splits_words
    is_ccnet, has_ids = options.normalize == "ccnet" and not block.kind.is_list, config.options.ids
    parsed = split_block(block, config, is_strict and not is_ccnet, keep_blank and not options.raw, has_ids)
    if is_ccnet:
        text = ccnet.join_document_lines(block.text, has_ids, has_cr_inside=block.kind.container != "line")
        return parsed, split_block(block._replace(text=text), config, is_strict, keep_blank)
    if options.keep_spaces:
        verbatim = block._replace(text=_strip_ids_and_markers(block.text, has_ids), skips=parsed.skips)
        return parsed, split_block(verbatim, ReaderConfig(), keep_blank=keep_blank)
    if options.raw:
        split = _split_sentences(parsed, options, config)
        return parsed, split.add_empty_sentences() if keep_blank else split
    return parsed, parsed


def _strip_ids_and_markers(text: bytes, has_ids: bool) -> bytes:
    """Removes record ids and markers with one adjacent space each, and empties whitespace-only lines."""
    if has_ids:
        text = re.sub(_RECORD_ID, b"", text)
    if re.search(rb"[sS]>", text):  # The suffix of every marker; most texts have none.
        text = re.sub(_SENTENCE_BREAK, rb"\1\r\2", text)
        text = re.sub(_OPENING_MARKER + b"|" + _CLOSING_MARKER, b"", text)
    return re.sub(_LINE_OF_SPACES, rb"\1", b"\n" + text)[1:]


def _split_sentences(parsed: TokenizedBlock, options: TextOptions, config: ReaderConfig) -> TokenizedBlock:
    """Segments sentences. Each parsed one becomes a record of a temporary block, followed by a blank record.

    The tokens `<s> A. B </s> <s> C </s>` become "A. B LF LF C LF LF", and the segmenter inserts a CR after "A.".
    """
    # The span of `</s>` is empty, so it gives one separator. With the previous one, that forms a blank line.
    starts, ends = parsed.sentence_offsets[:-1], parsed.sentence_offsets[1:] - 1
    mask = np.ones(len(parsed.tokens.starts), bool)
    mask[starts] = False
    text, offsets = parsed.tokens.select(mask).join(b" ")
    blank_lines = offsets[ends - np.arange(1, len(ends) + 1)]
    text[blank_lines] = text[blank_lines - 1] = ord("\n")
    lines = segmentation.split_sentences(text.tobytes(), options.language, clean=not options.splits_words)
    if options.language == "fr" and options.raw_rules > 1:
        lines = segmentation.join_after_french_titles(lines)
    first_words = parsed.tokens.starts[starts + 1]
    get_line = parsed.block.get_line_number
    block = Block(lines, parsed.block.name, 1, get_record_line=lambda record: get_line(first_words[record // 2]))
    split = split_block(block._replace(file_starts=parsed.block.file_starts), config)
    # The segmenter split a word wherever it inserted a CR directly between two non-space bytes.
    data, sentence_starts = np.frombuffer(lines, np.uint8), split.tokens.starts[split.sentence_offsets[:-1] + 1]
    continued = np.flatnonzero((data[sentence_starts - 1] == ord("\r")) & (data[sentence_starts - 2] > ord(" ")))
    return split._replace(
        record_offsets=split.record_offsets[2 * parsed.record_offsets],
        skips=parsed.skips,
        continuation_indexes=split.sentence_offsets[continued] - 2 * continued,
    )


def get_remaining_options(
    options: TextOptions, block: Block, config: ReaderConfig, training: bool = False
) -> TextOptions:
    """Returns the options that still apply to `block`. Pretokenized text is not split again.

    Outside `training`, it is not mapped to the alphabet either, so a decoder's words are scored as they are. Nor
    is it if the labels are `required` but were not supplied.
    """
    if not config.options.pretokenized and not block.kind.is_list:
        return options
    if block.kind.content == "ids" and options.has_subwords:
        return TextOptions(tokenizer=options.tokenizer, token_offset=options.token_offset, required=options.required)
    if not options.splits_words:
        if options.uses_alphabet and config.options.pretokenized and not (training and options.alphabet):
            return TextOptions()
        language = options.language if options.has_turkic_case or options.alphabet else "en"
        return options._replace(raw=False, raw_rules=RAW_RULES, language=language)
    if not config.options.pretokenized:
        cause = "token lists are ambiguous for a character or subword model; join them, or give `pretokenized`"
        raise InputError(block.name, block.first_line, cause)
    return TextOptions()


def read_ids(
    source: Source,
    get_ids: Callable[[TokenizedBlock], Array],
    options: TextOptions,
    config: ReaderConfig,
    training: bool = False,
) -> tuple[Array, Array]:
    """Returns the token ids of a whole text, and the start position of each document."""
    ids, starts, token_count, skips = [np.empty(0, np.uint32)], [np.empty(0, np.int64)], 0, SkipStats()
    for records in read_records(source, config):
        tokenized = tokenize_block(records.block, options, config, training=training)
        ids.append(get_ids(tokenized))
        starts.append(tokenized.document_starts + token_count)
        token_count, skips = token_count + len(ids[-1]), skips.merge(tokenized.skips)
    skips.report()
    return np.concatenate(ids), np.concatenate(starts)
