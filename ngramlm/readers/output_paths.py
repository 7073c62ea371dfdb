"""Chooses the output path of each input under `output_dir`."""

import os
import pathlib
from collections import Counter
from typing import cast

from ngramlm.io import files, outputs
from ngramlm.readers import directories, sources
from ngramlm.readers.directories import DirectoryFile
from ngramlm.readers.sources import FileRange, Source
from ngramlm.util.errors import NgramError, UsageError
from ngramlm.util.types import Path


def create_output_paths(directory: Path, source: Source) -> tuple[Source, list[Path]]:
    """Returns the files of `source` and an output path for each, and creates the paths' directories.

    The tree of a single input directory is mirrored in `directory`. Otherwise each input appears there under its name.
    """
    if not os.fspath(directory):
        raise UsageError("the path is empty; give `output_dir` a directory")
    named_paths = sources.list_named_paths(source)
    if not sources.is_only_files(source) or any(map(_is_stream, named_paths)):
        raise UsageError("`output_dir` needs inputs that are named files or directories")
    inputs, paths = list[Path](), list[Path]()
    for named_path, name in zip(named_paths, _choose_names(named_paths), strict=True):
        for path in directories.expand_paths([named_path], warns=True):
            inputs.append(FileRange(path) if isinstance(path, str) else path)
            inner_names = [path.relative_path] if isinstance(path, DirectoryFile) else []
            paths.append(os.path.join(directory, name, *inner_names))
    outputs.check_not_inputs(paths, inputs)
    # One path for each output directory represents the others in it.
    representatives = {os.path.dirname(path): path for path in paths}
    directories.check_outputs_outside(representatives.values(), named_paths)
    for parent in representatives:
        try:
            os.makedirs(parent, exist_ok=True)
        except OSError as error:
            raise NgramError(f"cannot create the directory {parent}: {error.strerror}") from error
    for path in [*representatives.values(), *filter(os.path.lexists, paths)]:
        outputs.check_writable(path)
    return cast(Source, inputs), paths


def _choose_names(paths: list[Path]) -> list[str]:
    """Returns the base names of `paths`, or if two are equal, the paths relative to their common ancestor."""
    if len(paths) == 1 and directories.is_directory(paths[0]):
        return [""]
    absolute_paths = list(map(os.path.abspath, paths))
    names = list(map(os.path.basename, absolute_paths))
    if len(set(names)) == len(names):
        return names
    unique_paths = Counter(absolute_paths)
    for path, count in unique_paths.items():
        if count > 1 or not unique_paths.keys().isdisjoint(map(str, pathlib.Path(path).parents)):
            raise UsageError(f"{path} is among the inputs more than once, so `output_dir` cannot hold them all")
    ancestor = os.path.commonpath(absolute_paths)
    return [os.path.relpath(path, ancestor) for path in absolute_paths]


def _is_stream(path: Path) -> bool:
    """Returns whether `path` is standard input, a descriptor or a device. Data under /dev/shm is not."""
    name = os.fspath(path)
    is_device = (
        name.startswith("/dev/") and os.path.exists(name) and not (files.is_regular(name) or os.path.isdir(name))
    )
    return is_device or name == files.STANDARD_STREAM
