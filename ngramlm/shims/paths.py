"""Validates the input and output paths of a shim before any work starts."""

import os
from collections.abc import Iterable, Mapping

from ngramlm.io import outputs
from ngramlm.io.files import STANDARD_STREAM
from ngramlm.util.errors import UsageError

type PathsByFormat = Mapping[str, Iterable[str | None]]  # None is a flag that was not given.


def validate_paths(input_paths: PathsByFormat, output_paths: PathsByFormat) -> None:
    """Raises an error if an output is not writable, or if an input or an output would be lost.

    An output may replace an input of the same format, as in `ngram -lm m -write-lm m`.
    """
    sources, targets = _flatten_paths(input_paths), _flatten_paths(output_paths)
    if sum(path == STANDARD_STREAM for _, path in sources) > 1:
        raise UsageError("only one input can be standard input (-); the others must name a file")
    real_paths = set()
    for output_format, path in targets:
        outputs.check_writable(path)
        outputs.check_not_an_input(path, [source for input_format, source in sources if input_format != output_format])
        if outputs.is_written_atomically(path):
            if (real_path := os.path.realpath(path)) in real_paths:
                raise UsageError(f"two outputs would be written to {path}; give each its own file")
            real_paths.add(real_path)


def _flatten_paths(paths_by_format: PathsByFormat) -> list[tuple[str, str]]:
    return [(name, path) for name, paths in paths_by_format.items() for path in paths if path is not None]
