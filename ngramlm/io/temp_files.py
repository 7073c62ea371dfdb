"""Tracks temporary files and directories, so that a signal handler can remove them at any time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO
lazy import shutil
lazy import tempfile

from ngramlm.io import files
from ngramlm.util.errors import NgramError
from ngramlm.util.types import Path

_COPY_CHUNK_SIZE = 1 << 20

# The id of the process that owns each path. A forked child must not remove its parent's paths.
_owners: dict[str, int] = {}


def register(path: str) -> str:
    """Registers `path` for removal, and returns it. Call it before creating `path`, so that no signal can leak it."""
    _owners[path] = os.getpid()
    return path


def remove(path: str) -> None:
    if _owners.get(path) == os.getpid():
        with suppress(OSError):
            if os.path.isdir(path):
                # The rename keeps running threads from creating more files in the directory.
                os.rename(path, register(f"{path}.old"))
                shutil.rmtree(f"{path}.old", ignore_errors=True)
                del _owners[f"{path}.old"]
            else:
                os.unlink(path)
    _owners.pop(path, None)


def remove_all() -> None:
    for path in list(_owners):
        remove(path)


@contextmanager
def wrap_errors(temp_dir: Path | None) -> Iterator[None]:
    """Converts OSError to an NgramError that names `temp_dir`. None means the system's temporary directory."""
    try:
        yield
    except OSError as error:
        cause = f"cannot use temporary files in {temp_dir or tempfile.gettempdir()}: {error.strerror or error}"
        raise NgramError(f"{cause}; choose another directory with `temp_dir` or TMPDIR") from error


@contextmanager
def open_temporary_file(temp_dir: Path | None) -> Iterator[IO[bytes]]:
    """Opens an unnamed file in `temp_dir`. The caller writes and flushes it under `wrap_errors`."""
    with wrap_errors(temp_dir):
        file = tempfile.TemporaryFile(dir=temp_dir)  # noqa: SIM115
    try:
        yield file
    finally:
        # On a full disk, closing retries the failed write, and that OSError would replace the error already raised.
        with suppress(OSError):
            file.close()


@contextmanager
def spool_input(file: files.InputFile, temp_dir: Path | None) -> Iterator[IO[bytes]]:
    """Copies the rest of a pipe or a compressed input to a seekable file in `temp_dir`."""
    with open_temporary_file(temp_dir) as spool:
        while True:
            with files.wrap_read_errors(file.label):
                chunk = file.read(_COPY_CHUNK_SIZE)
            if not chunk:
                break
            with wrap_errors(temp_dir):
                spool.write(chunk)
                spool.flush()
        yield spool
