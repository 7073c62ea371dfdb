"""Reads ARPA files, including the dialects of other toolkits."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from ngramlm.formats import _entries
from ngramlm.formats.arpa import lines
from ngramlm.formats.foreign_file import ForeignModelFile
from ngramlm.io.files import InputFile
from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.traits import ModelConfig
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.readers import decoding, detection
from ngramlm.readers.block_reader import Block, BlockReader, ReaderConfig, ReadOptions
from ngramlm.readers.decoding import ENCODING_HINT
from ngramlm.storage import arrays, memory
from ngramlm.storage.arrays import Column
from ngramlm.storage.policy import StoragePolicy
from ngramlm.storage.workspace import Workspace
from ngramlm.text.fields import ARPA_SPACE, TokenSpans, from_words
from ngramlm.text.vocabulary import BOS, MISSING, SPECIALS, UNK, UNK_STRINGS, Vocabulary
from ngramlm.transform import closure
from ngramlm.trie.builder import TrieBuilder
from ngramlm.trie.column_builder import ColumnTrieBuilder
from ngramlm.trie.trie import Trie
from ngramlm.util import progress, threads
from ngramlm.util.errors import InputError, quote, warn
from ngramlm.util.types import Array

_POSITIVE_LOG_PROB = re.compile(rb"\n[ \t]*+\+?[\d.][\d.eE+-]*+(?=[ \t])")


class _Entries(NamedTuple):
    words: TokenSpans  # (n_entries * order,), row-major.
    log_probs: Array
    backoffs: Array


class Leniency(NamedTuple):
    """The errors that a peer program tolerates."""

    clips_log_probs: bool = False  # Whether a positive log probability is read as 0.
    ignores_counts: bool = False  # Whether the header's n-gram counts may be wrong. The model must stay in memory.


STRICT = Leniency()


def read(file: InputFile, encoding: str | None, policy: StoragePolicy, leniency: Leniency = STRICT) -> ArrayTrieModel:
    blocks = _read_blocks(file, encoding)
    if leniency.clips_log_probs:
        blocks = (block._replace(text=_POSITIVE_LOG_PROB.sub(b"\n0", b"\n" + block.text)[1:]) for block in blocks)
    size = os.fstat(file.fileno()).st_size if file.is_mappable else None
    with progress.ByteProgress("reading the model", size) as progress_bar:
        cursor = lines.BlockCursor(progress_bar.track(blocks, file.position), file.label)
        try:
            return _ArpaReader(cursor, policy, leniency.ignores_counts).read()
        except InputError as error:
            if error.hint == ENCODING_HINT:  # In a command that also takes a text, `encoding` applies to the text.
                raise error.with_hint("pass the file's encoding to `ngramlm convert --encoding`") from None
            if cursor.is_truncated_at(error.line):
                message = "the file is truncated: it ends in this line, before \\end\\"
                raise InputError(file.label, error.line, message) from None
            raise InputError(file.label, error.line, error.problem, error.hint) from None


def read_counts(file: InputFile) -> list[int]:
    """Returns the n-gram count of each order, as declared in the header."""
    return lines.read_header(lines.BlockCursor(_read_blocks(file, None), file.label)).counts


def _read_blocks(file: InputFile, encoding: str | None) -> Iterator[Block]:
    # ARPA is the fallback format, so the file may not be a model.
    if message := detection.describe_unsupported_format(file.header):
        raise InputError(file.label, None, message)
    reader_config = ReaderConfig(ReadOptions(encoding=encoding), allows_invalid_utf8=encoding is None)
    reader = BlockReader(file.label, reader_config)
    reader.describe_format = detection.describe_binary
    return reader.read_file(file)


class _ArpaReader:
    def __init__(self, cursor: lines.BlockCursor, policy: StoragePolicy, ignores_counts: bool) -> None:
        self.cursor, self.ignores_counts = cursor, ignores_counts
        self.header = lines.read_header(cursor)
        self.order = len(self.header.counts)
        policy.require_words(self.header.counts[0])
        self.workspace = policy.choose_disk_workspace(self.header.counts)
        self.jobs, self.has_added_contexts = policy.jobs, False
        options = dict(self.header.options)
        try:
            self.vocabulary = Vocabulary.from_special_tokens(str(options.pop("unk", SPECIALS[UNK])))
            self.traits = ModelConfig.from_dict(options)
        except ValueError as error:
            raise InputError(cursor.name, self.header.options_line_number, str(error)) from None

    def read(self) -> ArrayTrieModel:
        builder: TrieBuilder | ColumnTrieBuilder = TrieBuilder(self._read_unigrams(), self.jobs)
        if self.workspace:
            builder = ColumnTrieBuilder(builder.trie, [list(builder.values[0])], closure.UNSCORED, self.workspace)
        for order in range(2, self.order + 1):
            if isinstance(builder, ColumnTrieBuilder):
                self._read_to_disk(order, builder)
            else:
                self._read_into_memory(order, builder)
            if len(builder.conflicts):
                node = slice(int(builder.conflicts[0]), int(builder.conflicts[0]) + 1)
                self._warn_about_conflicts(len(builder.conflicts), builder.trie.get_rows(order - 1, node)[:, 0])
            memory.trim_heap()
        self.cursor.read_to_end()
        model = self._build_model(builder.trie, *closure.get_value_columns(builder))
        if self.has_added_contexts:
            model = self._build_model(model.trie, closure.score_added_contexts(model).log_probs, model.backoffs)
        return model

    def _build_model(self, trie: Trie, log_probs: Sequence[Column], backoffs: Sequence[Column]) -> ArrayTrieModel:
        return ArrayTrieModel.from_trie(
            self.vocabulary, trie, log_probs, backoffs, self.traits, {}, self.file, self.workspace
        )

    def _read_unigrams(self) -> list[Array]:
        """Returns the unigram log probabilities and back-offs. Ids follow file order, after the special tokens."""
        chunks = list(self._read_section(1, lambda _, entries: entries))
        chunk_ids = [self.vocabulary.add(chunk.words) for chunk in chunks]
        unk_strings = [
            chunk.words.get_bytes(field).decode()
            for chunk, ids in zip(chunks, chunk_ids, strict=True)
            for field in np.flatnonzero(ids == UNK).tolist()
        ]
        unk = self.vocabulary[UNK] if self.vocabulary[UNK] in unk_strings else [*unk_strings, self.vocabulary[UNK]][0]
        if len(set(unk_strings)) > 1:  # lmplz treats <UNK> as an ordinary word, and adds <unk>.
            self.vocabulary = Vocabulary.from_special_tokens(unk)
            chunk_ids = [self.vocabulary.add_verbatim(chunk.words) for chunk in chunks]
        ids = np.concatenate([np.empty(0, np.uint32), *chunk_ids])
        unique_ids, first_entries = np.unique(ids, return_index=True)
        log_probs = np.full(len(self.vocabulary), -np.inf, np.float32)
        backoffs = np.zeros(len(self.vocabulary), np.float32)
        if not len(ids):
            raise InputError(self.cursor.name, self.header.count_line_numbers[0], "the model has no words")
        entry_log_probs = np.concatenate([chunk.log_probs for chunk in chunks])
        entry_backoffs = np.concatenate([chunk.backoffs for chunk in chunks])
        log_probs[unique_ids], backoffs[unique_ids] = entry_log_probs[first_entries], entry_backoffs[first_entries]
        conflicts = np.unique(ids[(log_probs[ids] != entry_log_probs) | (backoffs[ids] != entry_backoffs)])
        self._warn_about_conflicts(len(conflicts), conflicts[:1])
        word_ids = self._number_words(unique_ids[np.argsort(first_entries, kind="stable")])
        self.file = ForeignModelFile(self.cursor.name, None, word_ids, float(log_probs[BOS]), *unk_strings[-1:])
        log_probs[BOS] = -np.inf

        self.is_listed = np.zeros(len(self.vocabulary), bool)
        self.is_listed[unique_ids] = True
        self.traits = self.traits._replace(closed_vocabulary=not self.is_listed[UNK])
        if self.traits.closed_vocabulary:
            log_probs[UNK] = ABSENT_UNK_LOG_PROB
        self.vocabulary = self.vocabulary.rename_unk(unk)
        self._warn_about_invalid_utf8()
        return [log_probs, backoffs]

    def _number_words(self, listed_ids: Array) -> Array:
        """Returns KenLM's id of each word, given the unigrams in file order. `<unk>` and `<UNK>` both get 0."""
        numbered_ids = listed_ids[~np.isin(listed_ids, [UNK, *self.vocabulary.find(from_words(list(UNK_STRINGS)))])]
        word_ids = np.zeros(len(self.vocabulary), np.uint32)
        word_ids[numbered_ids] = np.arange(1, len(numbered_ids) + 1)
        return word_ids

    def _warn_about_conflicts(self, count: int, first_ngram: Array) -> None:
        if count:
            example = quote(" ".join(self.vocabulary[word] for word in first_ngram), 80)
            message = f"the model repeats {count:,} of its {len(first_ngram)}-grams with different values"
            warn(f"{message}, such as {example}; the first entry of each is used", self.cursor.name)

    def _warn_about_invalid_utf8(self) -> None:
        word_strings = self.vocabulary.get_strings().text.tobytes()
        if error := decoding.find_invalid_byte(word_strings, None):
            word = self.vocabulary[word_strings.count(b"\n", 0, error[0])]
            hint = "if the whole file is in another encoding, pass it to `ngramlm convert --encoding`"
            message = f"the model has words that are not UTF-8, such as {quote(word)}, which no text can match"
            warn(f"{message}; {hint}", self.cursor.name)

    def _lookup_word_ids(self, order: int, block: Block, entries: _Entries) -> Array:
        """Returns the word ids of `entries`, with shape (order, n_entries)."""
        ids = self.vocabulary.find(entries.words)
        if not self.is_listed[: len(SPECIALS)].all():
            ids[~np.take(self.is_listed, ids, mode="clip")] = MISSING
        if ids.max(initial=0) == MISSING:
            word = int(ids.argmax())
            message = f"the word {quote(entries.words.get_bytes(word))} is not among the unigrams"
            raise block.make_error(int(entries.words.starts[word]), message)
        return ids.reshape(-1, order).T

    def _read_to_disk(self, order: int, builder: ColumnTrieBuilder) -> None:
        value_count, size = 1 if order == self.order else 2, self.header.counts[order - 1]

        def build_columns(block: Block, entries: _Entries) -> list[Array]:
            return [*self._lookup_word_ids(order, block, entries), *(entries.log_probs, entries.backoffs)[:value_count]]

        outputs = [(np.uint32, size)] * order + [(np.float32, size)] * value_count
        columns = builder.workspace.collect(self._read_section(order, build_columns), *outputs)
        builder.add_level(columns[:order], columns[order:])
        self.has_added_contexts = builder.has_filled

    def _read_into_memory(self, order: int, builder: TrieBuilder) -> None:
        trie = builder.trie

        def build_columns(block: Block, entries: _Entries) -> tuple[list[Array], Array]:
            rows = self._lookup_word_ids(order, block, entries)
            contexts = trie.find(rows[:-1])
            columns = [contexts, rows[-1], entries.log_probs, entries.backoffs]
            return columns[: 3 if order == self.order else 4], rows[:-1, contexts < 0]

        node_dtype = arrays.choose_signed_dtype(trie.sizes[-1] + self.header.counts[order - 1])
        dtypes = [node_dtype, np.uint32, np.float32, np.float32][: 3 if order == self.order else 4]
        buffers = [arrays.GrowableArray(dtype, self.header.counts[order - 1]) for dtype in dtypes]
        missing = [np.empty((order - 1, 0), np.uint32)]
        for columns, missing_contexts in self._read_section(order, build_columns):
            for i, chunk in enumerate(columns):
                buffers[i].extend(chunk)
            missing.append(missing_contexts)
        columns = [buffers.pop(0).get_view() for _ in dtypes]

        if (rows := np.concatenate(missing, axis=1)).size:
            contexts, workspace = columns[0], Workspace(self.jobs)
            is_listed = contexts >= 0
            inserter = ColumnTrieBuilder(trie, [list(level) for level in builder.values], closure.UNSCORED, workspace)
            inserter.insert(list(rows))
            builder.trie, builder.values = inserter.trie, [[column[:] for column in level] for level in inserter.values]
            self.has_added_contexts = True
            new_nodes = inserter.trie.find_batched(trie.build_row_columns(order - 2, workspace), workspace)[:]
            contexts[is_listed] = new_nodes[contexts[is_listed]]
            del new_nodes
            contexts[~is_listed] = builder.trie.find(rows)
        columns[0] = columns[0].view(np.uint32 if node_dtype is np.int32 else np.int64)
        builder.add_level(columns)

    def _read_section[Parsed](self, order: int, convert: Callable[[Block, _Entries], Parsed]) -> Iterator[Parsed]:
        """Parses blocks in parallel up to the next heading, and pushes back the blocks read beyond it."""
        pending: deque[Block] = deque()

        def iter_blocks() -> Iterator[Block]:
            while block := self.cursor.next_block():
                pending.append(block)
                yield block

        def parse_block(block: Block) -> tuple[Parsed, int, int | None]:
            fields = block.split(ARPA_SPACE)
            stop, starts, lengths, log_probs, backoffs = _entries.parse_entries(*fields, order)
            entries = _Entries(TokenSpans(block.text, starts, lengths), log_probs, backoffs)
            stop_offset = int(fields.starts[stop]) if stop < len(fields.starts) else None
            return convert(block, entries), len(log_probs), stop_offset

        count = 0
        with closing(threads.imap_ordered(parse_block, iter_blocks(), self.jobs)) as results:
            for parsed, entry_count, stop_offset in results:
                yield parsed
                count += entry_count
                block = pending.popleft()
                if stop_offset is not None:
                    while pending:
                        self.cursor.unread(pending.pop())
                    self.cursor.unread(block, stop_offset)
                    break
        self._end_section(order, count)

    def _end_section(self, order: int, count: int) -> None:
        name, declared = self.cursor.name, self.header.counts[order - 1]
        line, line_number = self.cursor.next_line()
        if line and not line.startswith(b"\\"):
            raise InputError(name, line_number, lines.describe_entry_error(line, order))
        if line and count != declared and not self.ignores_counts:
            message = f"the header declares {declared} {order}-grams, but the file has {count}"
            raise InputError(name, self.header.count_line_numbers[order - 1], message)
        if line == b"\\end\\" and not any(self.header.counts[order:]):
            if order < self.order:  # Some tools omit the headings of empty orders.
                self.cursor.unread(Block(line + b"\n", name, line_number or 1))
            return
        lines.check_heading(name, line, line_number, b"\\%d-grams:" % (order + 1) if order < self.order else b"\\end\\")
