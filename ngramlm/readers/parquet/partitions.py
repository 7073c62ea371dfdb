"""Parses Hive partitioning, which stores a column's values in directory names such as `lang=en`."""

import os
import pathlib
lazy from urllib.parse import unquote

from ngramlm.readers.directories import DirectoryFile
from ngramlm.util.types import Path

type PartitionValues = tuple[tuple[str, str | None], ...]  # Pairs of a key and a value.

_NULL_VALUE = b"__HIVE_DEFAULT_PARTITION__"


def parse_partition_values(path: Path) -> PartitionValues:
    """Returns the keys and values in the directory names between an input directory and its file `path`."""
    if not isinstance(path, DirectoryFile):
        return ()
    names = map(os.fsencode, pathlib.Path(path.relative_path).parent.parts)  # A name need not be valid UTF-8.
    pairs = (name.split(b"=", 1) for name in names if b"=" in name)
    return tuple((unquote(key), None if value == _NULL_VALUE else unquote(value)) for key, value in pairs)
