"""Reads word lists in the formats of lexicons, spreadsheets and shell tools."""

import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple
lazy import csv

import numpy as np

from ngramlm.readers import block_reader
from ngramlm.readers.block_reader import Block, ReaderConfig, ReadOptions
from ngramlm.readers.dialects import Dialect
from ngramlm.readers.skipping import SkipStats
from ngramlm.readers.sources import Source
from ngramlm.text import fields
from ngramlm.text.vocabulary import MARKERS, MISSING, SPECIALS, UNK, UNK_STRINGS, Vocabulary
from ngramlm.tokenization import pipeline
from ngramlm.tokenization.options import TextOptions
from ngramlm.util.errors import NgramError, quote, warn
from ngramlm.util.types import Array
lazy from ngramlm.tokenization import rewriting

_FIELD = re.compile(r"\S+", re.ASCII)
_KALDI_SYMBOL = re.compile(r"<eps>|#\d+|#nonterm\S*")
_KALDI_RESERVED_SYMBOLS = ("<eps>", "#0")  # arpa2fst rejects a model that has either as a word.
_BRACKETED_UNKS = ("[unk]", "[UNK]")  # Vosk's OOV token, in lowercase and uppercase lists.
_PRONUNCIATION_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"\s*-?\d[\d\s.e-]*")
_SAMPLE_LINES = 100

LineParser = Callable[[list[str]], Iterator[str]]


class WordList(NamedTuple):
    words: Vocabulary
    unk_strings: set[str]
    kaldi_symbols: list[str]  # Treated as words only if they are not reserved and occur in the text or model.
    name: str = ""
    is_by_line: bool = False  # Whether any file was parsed as one word per line; only single-line files are not.
    is_verbatim: bool = False  # Whether it was read under a dialect, so that the OOV token has no aliases.

    @property
    def bracketed_unk(self) -> str | None:
        """The list's OOV token, if it is one like `[unk]` that would otherwise be a regular word."""
        return next((word for word in _BRACKETED_UNKS if word in self.unk_strings), None)

    def apply_unk(self, reader_config: ReaderConfig) -> ReaderConfig:
        """Returns `reader_config` with `bracketed_unk` as its OOV token, which text options then leave unchanged."""
        return reader_config._replace(unk=self.bracketed_unk or reader_config.unk)

    def extend_vocabulary(self, vocabulary: Vocabulary) -> Array:
        """Adds the listed words to a text's vocabulary, except Kaldi symbols that it lacks. Returns their ids."""
        is_used = np.ones(len(self.words), bool)
        unused_ids = self.words.find(fields.from_words(self._find_unused_symbols(vocabulary)))
        is_used[unused_ids[unused_ids != MISSING]] = False
        return vocabulary.add(self.words.get_spans().select(is_used), self.is_verbatim)

    def _find_unused_symbols(self, vocabulary: Vocabulary) -> list[str]:
        symbols = fields.from_words(self.kaldi_symbols)
        is_unused = (vocabulary.find(symbols) == MISSING) | (self.words.find(symbols) == MISSING)
        return list(itertools.compress(self.kaldi_symbols, is_unused))

    def check_coverage(self, vocabulary: Vocabulary, weights: Array, description: str) -> None:
        """Warns of skipped Kaldi symbols, and if the listed words have under half of a vocabulary's weight."""
        if skipped := self._find_unused_symbols(vocabulary):
            warn(f"skipped {len(skipped)} of Kaldi's symbols in the vocabulary, such as {quote(skipped[0])}", self.name)
        regular_ids = slice(len(SPECIALS), None)
        words, weights = vocabulary.get_spans().select(regular_ids), weights[regular_ids]
        if self.bracketed_unk:  # Like <unk>, it counts neither as covered nor as uncovered.
            weights = np.where(Vocabulary.from_special_tokens(self.bracketed_unk).find(words) == UNK, 0, weights)

        def compute_coverage(candidates: Vocabulary) -> float:
            return float(weights[candidates.find(words) != MISSING].sum() / weights.sum())

        if not weights.any() or (coverage := compute_coverage(self.words)) >= 0.5:
            return
        entries = list(self.words)[regular_ids]
        cause = f"it was read as the words {quote(' '.join(entries[:5]), 60)}"
        cause += (" and so on" if len(entries) > 5 else "") + (", one from each line" if self.is_by_line else "")
        for convert_case, case in ((str.lower, "upper"), (str.upper, "lower")):
            converted = Vocabulary.from_special_tokens()
            converted.add(fields.from_words(list(map(convert_case, entries))))
            if compute_coverage(converted) > 2 * coverage:
                cause = f"it is in {case} case, and those words are not; change its case, or train with `lowercase`"
        warn(f"the word list covers only {coverage:.0%} of {description}: {cause}", self.name)


def read_vocabulary(
    source: Source, dialect: Dialect, unk: str | None = None, check_size: Callable[[int, int], object] | None = None
) -> Vocabulary:
    """Reads a word list under `dialect`. Returns the special tokens, then the words in order of first occurrence.

    `unk` is the string of id 0. `check_size` is as for `read_word_list`.
    """
    vocabulary = Vocabulary.from_special_tokens(unk)
    config = ReaderConfig(dialect=dialect, splits_long_lines=not dialect.has_one_word_per_line)
    for block in block_reader.read_blocks(source, config, is_text=False):
        spans = fields.split(block.text, dialect.separator_mask)
        is_word = spans.lengths > 0
        if dialect.has_one_word_per_line:
            is_word &= np.roll(~is_word, 1)
        vocabulary.add(spans.select(is_word), is_verbatim=True)
        if check_size:
            check_size(*vocabulary.get_sizes())
    return vocabulary


def read_word_list(
    source: Source, options: TextOptions, config: ReaderConfig, check_size: Callable[[int, int], object] | None = None
) -> WordList:
    """Reads a word list and applies the text `options` to it. For a subword model, it must list subwords.

    `check_size` is called after each block with the word count and byte size so far, and may raise.
    """
    if config.dialect:
        return WordList(read_vocabulary(source, config.dialect, config.unk, check_size), set(), [], is_verbatim=True)
    word_list = WordList(Vocabulary.from_special_tokens(), set(), [])
    read_options = ReadOptions(encoding=config.options.encoding, skip_bad=config.options.skip_bad)
    config = ReaderConfig(read_options, unk=config.unk)
    unk_candidates = {*UNK_STRINGS, *(() if options.splits_words else _BRACKETED_UNKS)}
    options = TextOptions() if options.has_subwords else options
    special_tokens = {*MARKERS, *unk_candidates, *([options.space] if options.chars else [])}
    changed_words = Vocabulary.from_special_tokens(config.unk)
    unmatched_words = Vocabulary.from_special_tokens(config.unk)

    def add_words(words: list[str], name: str, first_line: int) -> None:
        if options.alphabet:
            is_unmatched = rewriting.mask_unmatched_words(words, options)
            unmatched_words.add(fields.from_words(list(itertools.compress(words, is_unmatched))))
            words = [word for word, is_skipped in zip(words, is_unmatched, strict=True) if not is_skipped]
        text = "".join(f"{word}\n" for word in words)
        word_list.words.add(pipeline.tokenize_block(Block(text.encode(), name, first_line), options, config).tokens)
        record_changed_words(words)

    def record_changed_words(words: list[str]) -> None:
        if options.rewrites_words:
            pairs = zip(words, rewriting.rewrite_words(words, options), strict=True)
            changed_words.add(fields.from_words([word for word, rewritten in pairs if word != rewritten]))

    skips = SkipStats()
    for block, words, is_by_line in _parse_blocks(block_reader.read_blocks(source, config, is_text=False)):
        skips = skips.merge(block.skips._replace(good=len(words)))
        word_list = word_list._replace(name=block.name, is_by_line=word_list.is_by_line or is_by_line)
        word_list.kaldi_symbols.extend(filter(_KALDI_SYMBOL.fullmatch, words))
        word_list.unk_strings.update(unk_candidates.intersection(words))
        regular_words = [word for word in words if word not in special_tokens and not _KALDI_SYMBOL.fullmatch(word)]
        add_words(regular_words, block.name, block.first_line)
        if check_size:
            check_size(*word_list.words.get_sizes())
    skips.report()
    if word_list.bracketed_unk and (config.unk is not None or len(word_list.unk_strings) > 1):
        # Another string is the OOV token, so the bracketed one is a regular word.
        add_words(sorted(word_list.unk_strings.intersection(_BRACKETED_UNKS)), block.name, block.first_line)
        word_list.unk_strings.difference_update(_BRACKETED_UNKS)
    if unmatched_count := len(unmatched_words) - len(SPECIALS):
        summary = f"skipped {unmatched_count:,} of the words in `vocab` for a character outside `alphabet`"
        warn(f"{summary}, such as {quote(unmatched_words[len(SPECIALS)])}", word_list.name)
    if options.chars:
        word_list.words.add(fields.from_words([options.space]))
    if len(word_list.words) == len(SPECIALS):
        raise NgramError("the vocabulary file lists no words")
    if not options.chars:
        usable_symbols = [symbol for symbol in word_list.kaldi_symbols if symbol not in _KALDI_RESERVED_SYMBOLS]
        word_list.words.add(fields.from_words(usable_symbols))
        record_changed_words(usable_symbols)
    if changed_count := len(changed_words) - len(SPECIALS):
        example = changed_words[len(SPECIALS)]
        [rewritten] = rewriting.rewrite_words([example], options)
        warn(
            f"the text options change {changed_count:,} of the words in `vocab`, such as {quote(example)} to"
            f" {quote(rewritten.strip())}, so a decoder that uses this list will not find them in the model",
            word_list.name,
        )
    return word_list


def _parse_blocks(blocks: Iterator[Block]) -> Iterator[tuple[Block, list[str], bool]]:
    """Yields each block, its words, and whether they were parsed as one word per line.

    The format is detected from the first lines of each file, so a single line is buffered until more follow.
    """
    parse_lines: LineParser | None = None
    pending: list[str] = []
    for block in blocks:
        words: list[str] = []
        if block.first_line == 1:
            words, parse_lines, pending = _parse_single_line(pending), None, []
        pending += [line.decode() for line in block.text.splitlines() if line.strip()]
        if parse_lines is None and len(pending) > 1:
            parse_lines, header_count = _detect_format(pending[:_SAMPLE_LINES])
            del pending[:header_count]
        if parse_lines is not None:
            words += parse_lines(pending)
            pending = []
        yield block, words, parse_lines is not None
    if pending:
        yield block._replace(skips=SkipStats()), _parse_single_line(pending), False


def _parse_single_line(lines: list[str]) -> list[str]:
    """Returns the words of a single-line file, which are separated by spaces or commas."""
    words = _FIELD.findall("".join(lines))
    if words and all(re.fullmatch("[^,]+(,[^,]+)+|[^,]+,", word) for word in words[:-1] or words):
        return _FIELD.findall(" ".join(next(csv.reader(lines, skipinitialspace=True))))
    return words


def _detect_format(sample: list[str]) -> tuple[LineParser, int]:
    """Returns the parser for a list that starts with `sample`, and the number of header lines."""
    for delimiter in ",;":
        if csv_format := _detect_csv_format(sample, delimiter):
            return csv_format
    rows = [_FIELD.findall(line) for line in sample]
    if all(row[0].isdigit() and len(row) <= 2 for row in rows) and not all(row[-1].isdigit() for row in rows):
        return _parse_second_fields, 0
    return _parse_first_fields, 0


def _detect_csv_format(sample: list[str], delimiter: str) -> tuple[LineParser, int] | None:
    """Like `_detect_format`, but returns None unless `sample` is CSV. The words are the first non-numeric column."""
    if not all(delimiter in _FIELD.findall(line)[0][1:] or re.match('".+"', line) for line in sample[1:]):
        return None

    def parse_row(line: str) -> list[str]:
        # Each line is parsed separately, so an unbalanced quote cannot affect later rows.
        return next(csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter))

    first, *rows = map(parse_row, sample)
    if any(len(row) != len(first) for row in rows) or (len(first) == 1 and delimiter == "," and ";" in sample[0]):
        return None
    is_numeric = [all(map(_NUMBER.fullmatch, column)) for column in zip(*rows, strict=True)]
    if all(is_numeric):
        return None
    index = is_numeric.index(False)
    has_header = any(numeric and not _NUMBER.fullmatch(cell) for numeric, cell in zip(is_numeric, first, strict=True))

    def parse_column(lines: list[str]) -> Iterator[str]:
        return (word for line in lines for cell in parse_row(line)[index : index + 1] for word in _FIELD.findall(cell))

    return parse_column, int(has_header)


def _parse_second_fields(lines: list[str]) -> Iterator[str]:
    """Returns the words of `uniq -c` output."""
    return (*_FIELD.findall(line)[1:2] for line in lines)


def _parse_first_fields(lines: list[str]) -> Iterator[str]:
    """Yields each line's first field, without CMUdict's variant suffixes, as in `red(2)`, and its `;;;` comments."""
    previous = None
    for line in lines:
        word, *rest = _FIELD.findall(line)
        if word.endswith(")"):
            base_word = _PRONUNCIATION_NUMBER.sub("", word)
            has_pronunciation = rest and not all(map(_NUMBER.fullmatch, rest))
            word = base_word if has_pronunciation or base_word == previous else word
        if word != ";;;":
            yield word
        previous = word
