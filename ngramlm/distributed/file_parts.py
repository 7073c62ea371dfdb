"""Splits input files into byte ranges that workers read independently."""

import os
from collections import deque
from collections.abc import Callable
from typing import cast

from ngramlm.io import files
from ngramlm.readers import block_reader, decoding, record_formats, sources
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.readers.directories import DirectoryFile
from ngramlm.readers.sources import FileRange, Source
from ngramlm.util.errors import InputError, UsageError
from ngramlm.util.types import Path

SPLIT_SIZE = 1 << 26


def split_files(source: Source, config: ReaderConfig, whole_files: bool = False) -> list[Source]:
    """Splits uncompressed UTF-8 text and JSON Lines at LF line ends. Any other file is one split."""
    has_paragraphs, is_json = config.options.paragraphs, config.options.field is not None
    splits: list[Source] = []
    for path in sources.get_items(sources.expand_directories(source)):
        if not isinstance(path, os.PathLike) or (
            not files.is_regular(path) and (os.path.exists(path) or os.fspath(path) == files.STANDARD_STREAM)
        ):
            raise UsageError("`scheduler` needs named files on storage that the workers share")
        with files.open_input(path) as file, files.wrap_read_errors(os.fspath(path)):
            is_utf8 = decoding.detect_encoding(file.header, config.options.encoding) == "utf-8"
            # In a table, a line end may be inside a quoted cell, which only a parse from the header can tell.
            has_lines = record_formats.detect_format(file, config.options) == "lines"
            can_split = is_utf8 and has_lines and file.is_mappable and not (whole_files or has_paragraphs)
            # Only the reader of a file's start detects CR line ends.
            can_split = can_split and not decoding.has_cr_line_ends(file.read(decoding.SAMPLE_SIZE), is_json)
            size, start = os.path.getsize(path), 0
            while can_split and start + SPLIT_SIZE < size:
                file.seek(start + SPLIT_SIZE - 1)
                # The rest of the line is skipped in short reads, because it may be too long to hold.
                while (tail := file.readline(1 << 16)) and not tail.endswith(b"\n"):
                    pass
                splits.append([FileRange(os.path.abspath(path), start, file.tell())])
                start = file.tell()
            splits.append([FileRange(_make_absolute(path), start, None)])
    return splits


def _make_absolute(path: Path) -> Path:
    """Returns the absolute path. A file from a directory keeps its root, below which names may be partition values."""
    if isinstance(path, DirectoryFile):
        return DirectoryFile(os.path.abspath(path), os.path.abspath(path.root))
    return os.path.abspath(path)


def run_with_file_line_numbers[Result](work: Callable[[Source], Result], split: Source) -> Result:
    """Runs `work` on a split, and makes an error's line number relative to the whole file.

    A split numbers its lines from 1. The lines before it are counted only if there is an error.
    """
    try:
        return work(split)
    except InputError as error:
        path, start, _ = cast(list[FileRange], split)[0]
        if not start or error.line is None:
            raise
        config = ReaderConfig(ReadOptions(skip_bad=True, pretokenized=True))
        last = deque(block_reader.read_blocks([FileRange(path, 0, start)], config), maxlen=1).pop()
        line = error.line + last.get_line_number(len(last.text) - 1)
        raise InputError(error.name, line, error.problem, error.hint) from None
