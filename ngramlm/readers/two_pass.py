"""Reads a source twice, without holding it in memory."""

import os
import pickle
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO

from ngramlm.io import files, temp_files
from ngramlm.readers import sources
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.readers.lines import Records
from ngramlm.readers.record_reader import read_records
from ngramlm.readers.sources import Source
from ngramlm.util.errors import InputError
from ngramlm.util.types import Path

FileSignatures = dict[Path, tuple[int, ...]]
Passes = tuple[Iterator[Records], Iterator[Records]]


@contextmanager
def open_two_passes(source: Source, reader_config: ReaderConfig, temp_dir: Path | None) -> Iterator[Passes]:
    """Yields two iterators over `source`, to be consumed in order. A single-pass input, such as a pipe, is spooled."""
    paths = sources.list_paths(source)
    if isinstance(source, os.PathLike | Collection) and all(map(files.is_regular, paths)):
        signatures = {path: get_file_signature(path) for path in paths}
        first_pass = read_records(source, reader_config._replace(needs_all_columns=False), whole_records=True)
        yield first_pass, reread_records(source, reader_config, signatures)
        return
    with temp_files.open_temporary_file(temp_dir) as spool:
        yield _spool_records(source, reader_config, spool, temp_dir), _replay_records(spool)


def get_file_signature(path: Path) -> tuple[int, ...]:
    with files.wrap_read_errors(files.get_display_name(path)):
        status = os.stat(path)
    return status.st_size, status.st_mtime_ns


def reread_records(source: Source, reader_config: ReaderConfig, signatures: FileSignatures) -> Iterator[Records]:
    """Yields the records of `source`. Raises InputError if a file no longer matches its entry in `signatures`."""
    _check_unchanged(signatures)
    yield from read_records(source, reader_config, whole_records=True)
    _check_unchanged(signatures)


def _check_unchanged(signatures: FileSignatures) -> None:
    for path, signature in signatures.items():
        if get_file_signature(path) != signature:
            raise InputError(files.get_display_name(path), None, "the file changed while it was being read")


def _spool_records(source: Source, config: ReaderConfig, spool: IO[bytes], temp_dir: Path | None) -> Iterator[Records]:
    for records in read_records(source, config, whole_records=True):
        with temp_files.wrap_errors(temp_dir):
            pickle.dump(records, spool)
            spool.flush()
        yield records


def _replay_records(spool: IO[bytes]) -> Iterator[Records]:
    end = spool.tell()
    spool.seek(0)
    while spool.tell() < end:
        yield pickle.load(spool)
