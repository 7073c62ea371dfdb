"""Writes outputs atomically, and rejects an output that is also an input."""

import io
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, BinaryIO

from ngramlm.io import compression, temp_files
from ngramlm.io.files import STANDARD_STREAM, get_display_name
from ngramlm.util.errors import NgramError, UsageError
from ngramlm.util.types import Path


@contextmanager
def open_output(path: Path, compresses: bool = True) -> Iterator[BinaryIO]:
    """Opens `path` for writing, compressed according to its suffix. An existing file is replaced only on success."""
    name = os.fspath(path)
    check_writable(name)
    try:
        with _open_target(name) as file:
            if compresses and (suffix := os.path.splitext(name)[1]) in compression.SUFFIXES:
                with compression.open_compressor(file, suffix) as compressor:
                    yield compressor
            else:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise NgramError(f"cannot write {_get_output_name(name)}: {error.strerror or error}") from error


def write_chunks(chunks: Iterable[bytes | memoryview], path: Path = STANDARD_STREAM) -> None:
    """Writes and flushes each of `chunks`, so that a pipe's consumer receives it immediately."""
    with open_output(path) as file:
        for chunk in chunks:
            file.write(chunk)
            file.flush()


def check_writable(path: Path) -> None:
    """Raises an error if no file can be created at `path`. Call it before a long job."""
    name = os.fspath(path)
    if not name:
        raise UsageError("the path is empty; name a file, or - for standard output")
    if os.path.isdir(name) or os.path.basename(name) in ("", ".", ".."):
        raise NgramError(f"cannot write {name}: that names a directory")
    if not is_written_atomically(name):
        return
    # `os.access` is always true for root, so the mode bits are checked too.
    if os.path.exists(name) and not (os.access(name, os.W_OK) and os.stat(name).st_mode & 0o222):
        raise NgramError(f"cannot write {name}: it is write-protected")
    with suppress(OSError):  # The working directory may have been deleted.
        directory, real_directory = os.path.dirname(name) or os.curdir, os.path.dirname(os.path.realpath(name))
        if os.path.isdir(directory) and os.access(real_directory, os.W_OK):
            return
    raise NgramError(f"cannot write {name}: its directory does not exist or is not writable")


def check_not_an_input(output: Path, inputs: Iterable[Path]) -> None:
    check_not_inputs([output], inputs)


def is_an_input(output: Path, inputs: Iterable[Path]) -> bool:
    file_id = _get_file_id(output, descriptor=1)
    return file_id is not None and any(_get_file_id(path, descriptor=0) == file_id for path in inputs)


def check_not_inputs(paths: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Raises UsageError if one of `paths` and one of `inputs` are the same regular file, under any names."""
    targets = {file_id: path for path in paths if (file_id := _get_file_id(path, descriptor=1))}
    for path in inputs if targets else ():
        if (file_id := _get_file_id(path, descriptor=0)) and file_id in targets:
            output = _get_output_name(targets[file_id])
            raise UsageError(f"{output} is the same file as the input {get_display_name(path)}; write to another")


def is_standard_output(path: Path) -> bool:
    with suppress(OSError):
        if os.path.islink(path) and os.path.samestat(os.stat(path), os.fstat(1)):
            return True
    return os.fspath(path) in (STANDARD_STREAM, "/dev/stdout", "/dev/fd/1")


def is_written_atomically(path: Path) -> bool:
    """Returns whether `path` is written to a temporary file and renamed, rather than written directly."""
    name = os.fspath(path)
    is_stream = is_standard_output(name) or name.startswith(("/dev/fd/", "/dev/stderr"))
    return not is_stream and (os.path.isfile(name) or not os.path.exists(name))


def escape_controls(text: bytes) -> bytes:
    """Returns `text` with invalid UTF-8 and all control characters except TAB and LF backslash-escaped."""
    text = text.decode(errors="backslashreplace").encode()
    return re.sub(rb"[\0-\x08\x0b-\x1f\x7f]|\xc2[\x80-\x9f]", lambda match: b"\\x%02x" % match[0][-1], text)


def _get_output_name(path: Path) -> str:
    return "standard output" if os.fspath(path) == STANDARD_STREAM else os.fspath(path)


def _get_file_id(path: Path, descriptor: int) -> tuple[int, int] | None:
    """Returns `(device, inode)` for a regular file, otherwise None. The path `-` means `descriptor`."""
    with suppress(OSError, ValueError):
        status = os.stat(descriptor if os.fspath(path) == STANDARD_STREAM else path)
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


class _TerminalWriter(io.BufferedWriter):
    def write(self, data: Any) -> int:
        super().write(escape_controls(bytes(data)))
        return len(data)


def _open_target(name: str) -> AbstractContextManager[BinaryIO]:
    if is_standard_output(name):
        return _TerminalWriter(io.FileIO(1, "wb", closefd=False)) if os.isatty(1) else open(1, "wb", closefd=False)
    return _open_atomically(os.path.realpath(name)) if is_written_atomically(name) else open(name, "ab")


@contextmanager
def _open_atomically(path: str) -> Iterator[BinaryIO]:
    temp_path = temp_files.register(os.path.join(os.path.dirname(path), f".ngramlm-{os.urandom(6).hex()}.partial"))
    try:
        with open(temp_path, "xb") as file:
            with suppress(FileNotFoundError):
                _copy_permissions(os.stat(path), temp_path)
            yield file
            if os.path.exists(path):  # Without fsync, a crash could lose both the old and the new file.
                file.flush()
                os.fsync(file.fileno())
        os.replace(temp_path, path)
    finally:
        temp_files.remove(temp_path)


def _copy_permissions(status: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):  # Only one of the two may be permitted.
            with suppress(OSError):
                os.chown(path, owner, group)
    os.chmod(path, stat.S_IMODE(status.st_mode))
