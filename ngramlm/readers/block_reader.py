"""Reads files and strings as blocks of complete lines of valid UTF-8."""

import errno
import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Annotated, Literal, NamedTuple

from ngramlm.io import files
from ngramlm.io.files import InputFile
from ngramlm.readers import decoding, detection, id_columns, sources
from ngramlm.readers.dialects import Dialect
from ngramlm.readers.directories import DirectoryFile
from ngramlm.readers.skipping import Kind, SkipStats
from ngramlm.readers.sources import SingleInput, Source, StringLines, TokenLists
from ngramlm.text import _fields, fields
from ngramlm.text.fields import TokenSpans
from ngramlm.util.errors import InputError, UsageError, WrongTypeError
from ngramlm.util.parameters import ParameterSpec
from ngramlm.util.types import Array, Path

Encoding = Annotated[str | None, ParameterSpec("Character encoding of the input, if it is not UTF-8.")]

BLOCK_SIZE = 1 << 19
MAX_TOKEN_BYTES = 1 << 20
_TOKEN_TOO_LONG = "a token is longer than the limit of 1 MiB"

LINES_PER_BLOCK = 4096
_WHITESPACE = b" \n\t\r\v\f"
# Any other CR in JSON Lines is white space inside a document.
_CR_BETWEEN_DOCUMENTS = re.compile(rb"(\}[ \t]*)\r(?=[ \t\r]*\{)")


class ReadOptions(NamedTuple):
    """The user's options for reading input. Unlike text options, they are not stored in a model."""

    ids: Annotated[bool, ParameterSpec("The first token of each line is an utterance id.")] = False
    paragraphs: Annotated[bool, ParameterSpec("Blank lines separate records; other newlines are spaces.")] = False
    field: Annotated[
        str | None, ParameterSpec("Field or column with the text, in JSONL, CSV, TSV, Parquet or Arrow: a or a.0.b.")
    ] = None
    id_field: Annotated[str | None, ParameterSpec("Field or column with each record's id.")] = None
    pretokenized: Annotated[bool, ParameterSpec("The input is already tokenized for the model.")] = False
    encoding: Encoding = None
    skip_bad: Annotated[bool, ParameterSpec("Skip and count invalid input lines.")] = False

    @property
    def has_ids(self) -> bool:
        return self.ids or self.id_field is not None

    def validate(self) -> ReadOptions:
        if self.ids and self.field is not None:
            raise UsageError("give `ids` or `field`, not both; `id_field` names the field of a document's id")
        if self.id_field is not None and self.field is None:
            raise UsageError("`id_field` needs `field`")
        if self.encoding:
            decoding.normalize_encoding_name(self.encoding)
        return self


class ReaderConfig(NamedTuple):
    """The configuration of a reader: the user's `options`, and the settings that the job derives."""

    options: ReadOptions = ReadOptions()
    unk: str | None = None  # An additional word that is read as <unk>.
    listed_aliases: tuple[str, ...] = ()  # Any of <BOS>, <EOS> and <UNK> that are ordinary words in the model.
    max_line_bytes: int | None = None  # Derived from the memory budget.
    splits_long_lines: bool = False  # Whether a line longer than `BLOCK_SIZE` may span several blocks.
    is_training: bool = False  # Whether n-grams are being counted, so that a frequency list is rejected.
    allows_invalid_utf8: bool = False
    annotation_key: str | None = None  # The key to be added to each document; it must not exist yet.
    is_interactive: bool = True  # Whether to yield each complete record without waiting for a full block.
    needs_all_columns: bool = False  # Whether Parquet rows will be written to an output.
    merges_files: bool = False  # Whether small files may share a block, because file boundaries do not matter.
    temp_dir: Path | None = None  # Where a piped Parquet file is spooled.
    dialect: Dialect | None = None  # A peer program's conventions, which replace the native ones.

    def check_line_size(self, size: int, name: str, line: int, unit: str = "line") -> None:
        """Raises InputError if a line or paragraph of `size` bytes exceeds `max_line_bytes`."""
        if self.max_line_bytes and size > self.max_line_bytes:
            cause = f"a {unit} this long needs more `memory`; the limit is now {self.max_line_bytes:,} bytes"
            raise InputError(name, line, cause)


class RecordKind(NamedTuple):
    """The container and the content type of a block's records.

    A Python string or a document is terminated only by LF; its internal line breaks are stored as CR.
    """

    container: Literal["line", "string", "document"] = "line"
    content: Kind = "text"

    @property
    def is_document(self) -> bool:
        return self.container == "document"

    @property
    def is_list(self) -> bool:
        return self.content != "text"


class Block(NamedTuple):
    """Consecutive lines of one input, each terminated by LF or CR."""

    text: bytes
    name: str
    first_line: int
    kind: RecordKind = RecordKind()
    skipped: tuple[int, ...] = ()  # Indexes of the invalid records, which are now blank.
    skips: SkipStats = SkipStats()
    is_split: bool = False  # Whether the last line continues in the next block, despite its LF.
    is_continued: bool = False  # Whether the first line started in the previous block.
    record_ids: Sequence[str] | None = None  # The ids, if they are not part of the text.
    get_record_line: Callable[[int], int] | None = None  # Record index to line number, if records are not lines.
    cr_mask: Array | None = None  # In a file with CR line ends, the lines whose LF replaces a CR.
    range_start: int = 0  # The byte offset in the file from which `first_line` is counted.
    file_starts: Sequence[tuple[int, str]] = ()  # If the block has several files, the first line and name of each.

    def get_line_number(self, offset: int) -> int:
        """Returns the input line number of the byte at `offset` in `text`."""
        if self.get_record_line:
            return self.get_record_line(self.text.count(b"\n", 0, offset))
        if self.kind.is_document:
            return self.first_line + self.text.count(b"\n", 0, offset)
        prefix = self.text[: offset + 1]
        line_count = _fields.inspect_lines(prefix)[
            0
        ]  # A line end at the offset itself belongs to the line that it ends.
        return self.first_line + (line_count - 1 if prefix.endswith((b"\n", b"\r")) else line_count)

    def make_error(self, offset: int, cause: str, hint: str = "") -> InputError:
        line = self.get_line_number(offset)
        first_line, name = max((start for start in self.file_starts if start[0] <= line), default=(1, self.name))
        return InputError(name, line - first_line + 1, cause, hint)

    def skip_records(self, causes: dict[int, str], skip_bad: bool) -> Block:
        """Marks the record indexes in `causes` as skipped. Without `skip_bad`, raises InputError for the first."""
        if not causes:
            return self
        error = InputError(self.name, self.first_line + min(causes), causes[min(causes)])
        if not skip_bad:
            raise error.with_hint("`skip_bad` drops such records")
        skips = self.skips.merge(SkipStats(bad=len(causes), first_error=error))
        return self._replace(skipped=(*self.skipped, *causes), skips=skips)

    def split(self, separators: int = fields.WHITESPACE) -> TokenSpans:
        spans = fields.split(self.text, separators)
        if spans.lengths.max(initial=0) > MAX_TOKEN_BYTES:
            raise self.make_error(int(spans.starts[spans.lengths.argmax()]), _TOKEN_TOO_LONG)
        return spans


def read_blocks(source: Source, reader_config: ReaderConfig, is_text: bool = True) -> Iterator[Block]:
    """Yields the blocks of all inputs. Rejects a model file, and with `is_text` also counts and unexpected JSONL."""
    read_input = partial(iter_blocks, reader_config=reader_config, is_text=is_text)
    return sources.read_inputs(source, read_input, accepts_directories=is_text)


def iter_blocks(
    single_input: SingleInput, reader_config: ReaderConfig, whole_records: bool = False, is_text: bool = True
) -> Iterator[Block]:
    """Yields the blocks of one input. With `whole_records`, no record spans blocks, and a pipe is not buffered."""
    if isinstance(single_input, TokenLists):
        raise WrongTypeError("only a corpus can be passed as lists of tokens; pass strings or a path")
    if isinstance(single_input, StringLines):
        return BlockReader("<strings>", reader_config, whole_records).read_strings(single_input.strings)
    path, start, stop = single_input.range
    if reader_config.dialect is not None and isinstance(path, DirectoryFile):  # The peer programs read no directories.
        raise InputError(path.root, None, os.strerror(errno.EISDIR))
    reader = BlockReader(single_input.file.label, reader_config, whole_records)
    reader.strips_inner_boms = is_text
    blocks = reader.read_file(single_input.file, sys.maxsize if stop is None else stop - start)
    if start:
        return map(partial(Block._replace, range_start=start), blocks)
    if reader_config.dialect is not None:
        return blocks
    reader.detects_cr_line_ends = is_text
    reader.describe_format = partial(_describe_format, reader.name, reader_config, is_text)
    options = reader_config.options
    may_have_id_column = is_text and options.field is None and not options.pretokenized
    return _reject_id_column(blocks, options.ids) if may_have_id_column else blocks


@cache
def _compile_split_point(separators: bytes) -> re.Pattern[bytes]:
    """Returns a pattern whose match ends between two words of a line that are neither BOS, EOS nor the line's id."""
    spaces = separators.translate(None, b"\r\n")
    next_word = rb"[%b]++(?!(?i:</?s>|<[be]os>)[%b])[^%b]++" % (spaces, separators, separators)
    return re.compile(rb"[^%b]%b(?=%b[%b])" % (separators, next_word, next_word, separators))


def _describe_format(name: str, reader_config: ReaderConfig, is_text: bool, header: bytes) -> str | None:
    """Returns an error message if `header`, the start of the file `name`, has an unexpected format; otherwise None."""
    options, is_training = reader_config.options, reader_config.is_training
    if options.pretokenized:
        return detection.describe_unsupported_format(header)
    must_be_text = is_text and options.field is None
    return (
        detection.describe_wrong_format(header, options.ids, must_be_text, is_training)
        or detection.describe_binary(header)
        or (detection.describe_markup(name, header, options.ids) if must_be_text else None)
    )


def _reject_id_column(blocks: Iterator[Block], has_ids: bool) -> Iterator[Block]:
    """Yields `blocks`, and raises InputError if their first lines have a column of ids.

    A pipe may deliver a line per block, so the sample grows until it is complete.
    """
    sample = b""
    for block in blocks:
        sample += block.text[: detection.SAMPLE_BYTES - len(sample)]
        lines = detection.get_sample_lines(sample[: sample.rfind(b"\n") + 1], id_columns.SAMPLE_LINES)
        if cause := id_columns.describe_id_column(lines, has_ids):
            raise InputError(block.name, None, cause, "`pretokenized` reads it as a word")
        yield block
        if len(sample) == detection.SAMPLE_BYTES or sample.count(b"\n") >= id_columns.SAMPLE_LINES:
            break
    yield from blocks


class BlockReader:
    """Splits one input into blocks, and tracks its line number."""

    def __init__(self, name: str, reader_config: ReaderConfig, whole_records: bool = False) -> None:
        self.name, self.whole_records = name, whole_records
        self.config, self.options = reader_config, reader_config.options
        self.describe_format: Callable[[bytes], str | None] = lambda header: None
        self.strips_inner_boms = True  # False for counts and word lists, where U+FEFF may be part of a word.
        self.detects_cr_line_ends = self._has_cr_line_ends = False
        self._line = 1
        self._is_mid_line = False

    def read_strings(self, lines: Iterator[str]) -> Iterator[Block]:
        """Yields blocks of about `BLOCK_SIZE` bytes, with at most `LINES_PER_BLOCK` strings in each."""
        while True:
            batch, size = [], 0
            for line in itertools.islice(lines, LINES_PER_BLOCK):
                batch.append(encoded := line.removesuffix("\n").encode("utf-8", "surrogatepass"))
                if (size := size + len(encoded)) >= BLOCK_SIZE:
                    break
            if not batch:
                return
            text = b"\n".join([*batch, b""])
            if self.config.dialect:
                text = self.config.dialect.normalize_separators(text)
            elif _fields.inspect_lines(text)[0] > len(batch):
                # One string is one record; a line break inside it ends only a sentence.
                text = b"".join([line.replace(b"\n", b"\r") + b"\n" for line in batch])
            # Only the last string can exceed BLOCK_SIZE. It is split or rejected like a long line of a file.
            if self.config.splits_long_lines and len(batch[-1]) > BLOCK_SIZE:
                blocks = self._assemble_blocks(text[i : i + BLOCK_SIZE] for i in range(0, len(text), BLOCK_SIZE))
            else:
                self.config.check_line_size(len(batch[-1]), self.name, self._line + len(batch) - 1)
                blocks = iter([self._build_block(text)])
            yield from (block._replace(kind=RecordKind("string")) for block in blocks)

    def read_file(self, file: InputFile, size: int = sys.maxsize) -> Iterator[Block]:
        try:
            chunks = self._read_chunks(file, size)
            if self.config.dialect:
                chunks = map(self.config.dialect.normalize_separators, chunks)
            else:
                chunks = decoding.transcode_to_utf8(chunks, self.options.encoding)
            if self.detects_cr_line_ends:
                sample, chunks = decoding.peek_sample(chunks)
                self._has_cr_line_ends = decoding.has_cr_line_ends(sample, self.options.field is not None)
            yield from self._assemble_blocks(chunks)
        except UnicodeError as error:  # A file-level error, such as a missing BOM, bypasses the error handler.
            hint = "specify the byte order, as in utf-16-le" if "BOM" in str(error) else ""
            raise InputError(self.name, self._line, f"not valid {self.options.encoding}: {error}", hint) from None

    def _read_chunks(self, file: InputFile, remaining_bytes: int) -> Iterator[bytes]:
        # `read1` returns the available bytes without waiting; `read` fills a block, which is faster.
        is_streaming = self.whole_records and self.config.is_interactive and not file.is_compressed
        read = file.read1 if is_streaming else file.read
        with files.wrap_read_errors(self.name):
            while chunk := read(min(BLOCK_SIZE, remaining_bytes)):
                remaining_bytes -= len(chunk)
                yield chunk

    def _assemble_blocks(self, chunks: Iterator[bytes]) -> Iterator[Block]:
        pending: list[bytes] = []
        pending_bytes = token_bytes = 0  # `token_bytes` is the total size of the trailing chunks without whitespace.
        for chunk in chunks:
            # Check the limits before the line ends, since a stream may never end it.
            token_bytes = 0 if any(space in chunk for space in _WHITESPACE) else token_bytes + len(chunk)
            if token_bytes > MAX_TOKEN_BYTES and self.options.field is None and self.config.dialect is None:
                raise InputError(self.name, self._line, _TOKEN_TOO_LONG)
            self.config.check_line_size(pending_bytes, self.name, self._line)
            if end := chunk.rfind(b"\n") + 1 or self._find_last_cr_line_end(chunk):
                yield self._build_block(b"".join([*pending, memoryview(chunk)[:end]]))
                pending.clear()
            elif end := self._find_split_offset(pending, chunk):
                yield self._build_block(b"".join([*pending, chunk[:end], b"\n"]), is_cut=True)
                pending.clear()
            pending.append(chunk[end:])
            pending_bytes = len(chunk) - end if end else pending_bytes + len(chunk)
        if tail := b"".join(pending):
            pending.clear()
            tail = tail.removesuffix(b"\r") + b"\r" if self._has_cr_line_ends else tail + b"\n"
            yield self._build_block(tail)

    def _find_last_cr_line_end(self, chunk: bytes) -> int:
        """Returns the offset after the last CR line end, or 0. Ignores a final CR, which may start a CRLF."""
        if not self._has_cr_line_ends and (self.whole_records or self.options.field is not None):
            return 0
        return chunk.rfind(b"\r", 0, -1) + 1

    def _find_split_offset(self, pending: list[bytes], chunk: bytes) -> int:
        """Returns an offset at which to split a long line, or 0. Format detection needs a first JSON line intact."""
        dialect, is_first = self.config.dialect, self._line == 1 and not self._is_mid_line
        may_be_json = is_first and not dialect and (pending or [chunk])[0].lstrip().startswith(detection.JSON_STARTS)
        if may_be_json or not self.config.splits_long_lines:
            return 0
        match = _compile_split_point(dialect.separators if dialect else _WHITESPACE).search(chunk)
        return match.end() if match else 0

    def _build_block(self, text: bytes, is_cut: bool = False) -> Block:
        is_continued, self._is_mid_line = self._is_mid_line, is_cut
        if is_continued and self.options.ids:  # A placeholder id keeps the first word from being parsed as one.
            text = b"id" + text
        if self._line == 1 and not is_continued and (cause := self.describe_format(text)):
            raise InputError(self.name, None, cause)
        text, cr_mask = decoding.convert_cr_to_lf(text) if self._has_cr_line_ends else (text, None)
        line_count, is_valid = _fields.inspect_lines(text)
        is_valid |= self.config.dialect is not None  # A dialect accepts any bytes.
        if self.options.field is not None and b"\r" in text:
            text = _CR_BETWEEN_DOCUMENTS.sub(rb"\1\n", text)
            line_count = text.count(b"\n")
        if not is_valid and self.strips_inner_boms:
            text = decoding.strip_inner_boms(text)
        block = Block(text, self.name, self._line, is_split=is_cut, is_continued=is_continued, cr_mask=cr_mask)
        self._line += line_count - 1 if is_cut else line_count
        if self.config.allows_invalid_utf8:
            if not is_valid and b"\0" in text:
                raise block.make_error(text.index(b"\0"), decoding.NUL_ERROR)
            return block
        invalid_byte = None if is_valid else decoding.find_invalid_byte(text, self.options.encoding)
        return self._blank_invalid_lines(block, block.make_error(*invalid_byte)) if invalid_byte else block

    def _blank_invalid_lines(self, block: Block, error: InputError) -> Block:
        if not self.options.skip_bad:
            raise error
        ends_only_at_lf = self.whole_records or self.options.field is not None
        lines = io.BytesIO(block.text).readlines() if ends_only_at_lf else block.text.splitlines(keepends=True)
        skipped = tuple(index for index, line in enumerate(lines) if decoding.find_invalid_byte(line, None))
        for index in skipped:
            line_id = lines[index].split()[0] if self.options.ids else b""
            lines[index] = b" \n" if decoding.find_invalid_byte(line_id, None) else line_id + b" \n"
        skips = SkipStats(bad=len(skipped), undecodable=len(skipped), first_error=error)
        return block._replace(text=b"".join(lines), skipped=skipped, skips=skips)
