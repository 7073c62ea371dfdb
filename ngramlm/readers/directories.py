"""Lists the files that a directory stands for."""

import os
import pathlib
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple
lazy import json

from ngramlm.io import files, outputs
from ngramlm.util.errors import InputError, UsageError, warn
from ngramlm.util.types import Path

_HIDDEN_PREFIXES = (".", "_")
_DATASET_SUFFIXES = (".parquet", ".arrow", ".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_DATASET_METADATA = ("dataset_dict.json", "dataset_info.json", "dataset_infos.json")
_DOCUMENTATION = re.compile(r"(README|LICEN[CS]E|CITATION)(\.(md|txt|rst|cff))?")


class DirectoryFile(NamedTuple):
    """A regular file that was found under `root`, a directory that the user named."""

    path: str
    root: str

    def __fspath__(self) -> str:
        return self.path

    @property
    def relative_path(self) -> str:
        return self.path.removeprefix(os.path.join(self.root, ""))


def is_directory(path: Path) -> bool:
    return not isinstance(path, DirectoryFile) and os.fspath(path) != files.STANDARD_STREAM and os.path.isdir(path)


def expand_paths(paths: Iterable[Path], warns: bool = False) -> Iterator[Path]:
    """Yields `paths`, with each directory replaced by its files."""
    for path in paths:
        yield from _list_files(path, warns) if is_directory(path) else [path]


def _list_files(directory: Path, warns: bool) -> list[DirectoryFile]:
    """Returns the data files under `directory`, depth first, with each directory's entries in byte order.

    Symbolic links are followed, but each directory is listed once. With `warns`, a warning names the special files
    and the documentation that are left out. Raises InputError if there is no file.
    """
    root = os.fspath(directory)
    paths, documentation, special_files = list[str](), list[str](), list[str]()
    for entry in _walk(root):
        if not entry.is_file():
            with files.wrap_read_errors(entry.path):
                entry.stat()  # Raises for a dangling link, whose data is missing.
            special_files.append(entry.path)
        elif entry.name not in _DATASET_METADATA:
            paths.append(entry.path)
            if _DOCUMENTATION.fullmatch(entry.name):
                documentation.append(entry.path)
    if documentation and _is_dataset(root, paths):
        excluded = set(documentation)
        paths = [path for path in paths if path not in excluded]
    else:
        documentation.clear()
    if not paths:
        raise InputError(root, None, "the directory has no data files; names that start with . or _ are not read")
    for kind, skipped in (("not a regular file", special_files), ("documentation, not data", documentation)):
        if warns and skipped:
            others = f", as were {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
            warn(f"skipped as {kind}{others}; name a file to read it", skipped[0])
    return [DirectoryFile(path, root) for path in paths]


def check_outputs_outside(output_paths: Iterable[Path], input_paths: Iterable[Path]) -> None:
    """Raises UsageError if one of `output_paths` would be among the files of a directory in `input_paths`."""
    roots = {os.path.realpath(path): path for path in input_paths if is_directory(path)}
    for output in output_paths if roots else ():
        if not outputs.is_written_atomically(output):
            continue
        path = pathlib.Path(os.path.realpath(output))
        while not path.name.startswith(_HIDDEN_PREFIXES) and path != path.parent:
            if (root := roots.get(str(path := path.parent))) is not None:
                raise UsageError(
                    f"{os.fspath(output)} is inside the input directory {os.fspath(root)}, so a later run would read"
                    " it as input; write it elsewhere, or under a name that starts with _"
                )


def _is_dataset(root: str, paths: list[str]) -> bool:
    """Returns whether `root` is a Hugging Face repository, which has .gitattributes, or holds structured data."""
    is_repository = os.path.exists(os.path.join(root, ".gitattributes"))
    return is_repository or any(files.get_format_suffix(path) in _DATASET_SUFFIXES for path in paths)


def _walk(root: str) -> Iterator[os.DirEntry[str]]:
    """Yields the entries under `root` that are not directories."""
    # A link to an ancestor of `root` is a loop too.
    real_root = pathlib.Path(os.path.realpath(root))
    visited = set(map(str, [real_root, *real_root.parents]))
    stack = _list_entries(root)[::-1]
    while stack:
        entry = stack.pop()
        with files.wrap_read_errors(entry.path):
            is_subdirectory = entry.is_dir()
        if not is_subdirectory:
            yield entry
        elif (real_path := os.path.realpath(entry)) not in visited:
            visited.add(real_path)
            stack += reversed(_list_entries(entry.path))


def _list_entries(directory: str) -> list[os.DirEntry[str]]:
    """Returns the visible entries of `directory` in byte order, or only the shards of a saved Hugging Face dataset."""
    with files.wrap_read_errors(directory), os.scandir(directory) as scan:
        entries = {entry.name: entry for entry in scan if not entry.name.startswith(_HIDDEN_PREFIXES)}
    if not {"state.json", "dataset_info.json"} <= entries.keys():
        return [entries[name] for name in sorted(entries, key=os.fsencode)]
    # The directory may also hold cache files of `Dataset.map`, which repeat the rows.
    state_path = entries["state.json"].path
    with files.open_input(state_path) as file:
        try:
            return [entries[shard["filename"]] for shard in json.load(file)["_data_files"]]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(state_path, None, f"the saved dataset is incomplete or corrupt: {error!r}") from None
