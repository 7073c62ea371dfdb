"""Defines the accepted source types, and iterates over a source's inputs."""

import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ngramlm.io import files, outputs
from ngramlm.io.files import InputFile
from ngramlm.readers import directories
from ngramlm.util import progress
from ngramlm.util.errors import UsageError, WrongTypeError
from ngramlm.util.types import Path

# A bare `str` is a path. In an iterable it is a line, a file is `os.PathLike`, and a list holds tokens or ids.
SourceItem = str | os.PathLike[str] | Sequence[str] | Sequence[int] | np.ndarray[Any, Any]
Source = Path | Iterable[SourceItem]


class FileRange(NamedTuple):
    """A line-aligned byte range of a file; `stop=None` is its end. Only an uncompressed file can be split."""

    path: Path
    start: int = 0
    stop: int | None = None

    def __fspath__(self) -> str:
        return os.fspath(self.path)


class StringLines(NamedTuple):
    strings: Iterator[str]


class TokenLists(NamedTuple):
    lists: Iterator[object]


class OpenFile(NamedTuple):
    """An open file, positioned at the start of `range`."""

    file: InputFile
    range: FileRange


SingleInput = OpenFile | StringLines | TokenLists


def get_items(source: Source) -> Iterable[SourceItem]:
    if isinstance(source, str):
        return [FileRange(source)]
    if isinstance(source, Mapping) or hasattr(source, "columns"):  # Iterating would give the names of its columns.
        raise WrongTypeError(f"a {type(source).__name__} is not text; pass one of its columns, such as data['text']")
    return [source] if isinstance(source, os.PathLike) else source


def is_only_files(source: Source) -> bool:
    items = get_items(source)
    return isinstance(items, Collection) and all(isinstance(item, os.PathLike) for item in items)


def is_on_disk(source: Source) -> bool:
    """Returns whether `source` has only regular files and directories."""
    return is_only_files(source) and all(
        isinstance(path, directories.DirectoryFile) or files.is_regular(path) or directories.is_directory(path)
        for path in list_named_paths(source)
    )


def materialize_paths(source: Source) -> Source:
    """Converts an iterator that starts with a path, such as a glob, to a list, so that `list_paths` finds its files."""
    if isinstance(get_items(source), Collection) or hasattr(source, "name"):
        return source
    items = iter(get_items(source))
    head = list(itertools.islice(items, 1))
    return [*head, *items] if head and isinstance(head[0], os.PathLike) else itertools.chain(head, items)


def expand_directories(source: Source) -> Source:
    """Returns the files of `source` if it has only paths, so that no directory is listed again; else `source`."""
    if not is_only_files(source):
        return source
    return cast(Source, list(directories.expand_paths(cast(Iterable[Path], get_items(source)), warns=True)))


def read_inputs[Result](
    source: Source, read: Callable[[SingleInput], Iterable[Result]], accepts_directories: bool = True
) -> Iterator[Result]:
    """Applies `read` to each file and to each run of strings or lists, under one progress bar."""
    if accepts_directories and progress.enabled:  # The total size needs all the files.
        source = expand_directories(source)
    with progress.ByteProgress("reading", _get_total_size(source) if progress.enabled else None) as bar:
        for input_type, items in itertools.groupby(get_items(source), _get_input_type):
            if input_type is not OpenFile:
                yield from read(input_type(items))
                continue
            paths = cast(Iterator[Path], items)
            for path in directories.expand_paths(paths, warns=True) if accepts_directories else paths:
                file_range = path if isinstance(path, FileRange) else FileRange(path)
                with files.open_input(file_range) as file:
                    if file_range.start:
                        file.seek(file_range.start)
                    yield from bar.track(read(OpenFile(file, file_range)), file.position)


def _get_input_type(item: object) -> Any:
    if isinstance(item, str):
        return StringLines
    if isinstance(item, os.PathLike):
        return OpenFile
    if isinstance(item, list | tuple | np.ndarray):
        return TokenLists
    raise WrongTypeError(f"text is made of strings, paths and lists of tokens, not of {type(item).__name__}")


def _get_total_size(source: Source) -> int | None:
    """Returns the total size on disk in bytes, or None unless all inputs are regular files."""
    paths = list_named_paths(source)
    return sum(map(os.path.getsize, paths)) if is_only_files(source) and all(map(files.is_regular, paths)) else None


def list_paths(source: Source | None) -> list[Path]:
    """Returns the files of `source`, also those in its directories, that are known without consuming an iterator."""
    return list(directories.expand_paths(list_named_paths(source)))


def list_named_paths(source: Source | None) -> list[Path]:
    """Returns the files and directories in `source` that are available without consuming an iterator."""
    if isinstance(source, str | os.PathLike):
        return [source]
    if isinstance(source, Collection):
        return [item for item in source if isinstance(item, os.PathLike)]
    return [name] if isinstance(name := getattr(source, "name", None), str) else []


def guard_against_output(output: Path, source: Source) -> Source:
    """Returns `source`. Raises UsageError if `output` is or would become one of its files. An iterator is lazy."""
    check_not_an_input(output, list_named_paths(source))
    return source if isinstance(source, str | os.PathLike | Collection) else _check_each_file(output, source)


def check_not_an_input(output: Path, paths: Sequence[Path]) -> None:
    """Raises UsageError if `output` is one of the text files `paths`, or is inside one that is a directory."""
    directories.check_outputs_outside([output], paths)
    outputs.check_not_an_input(output, directories.expand_paths(paths))


def _check_each_file(output: Path, items: Iterable[SourceItem]) -> Iterator[SourceItem]:
    for item in items:
        if isinstance(item, os.PathLike):
            check_not_an_input(output, [item])
        yield item


def check_not_file_names(source: Source | None) -> None:
    """Raises UsageError for a list of file names, as from `glob.glob`, which would be read as sentences."""
    if source is None or not isinstance(source := get_items(source), Collection):
        return
    names = list(itertools.takewhile(lambda item: isinstance(item, str) and os.path.exists(item), source))
    if len(names) == len(source) and any(os.path.isfile(str(name)) for name in names):
        raise UsageError(
            "the strings of a list are lines of text, but these all name files; for the files, give"
            " [pathlib.Path(name) for name in names], and for the names themselves as text, iter(names)"
        )
