"""Installs executables with the names of KenLM's and SRILM's programs."""

import os
import shlex
import stat
import sys
from pathlib import Path as FilePath

from ngramlm.io import outputs
from ngramlm.util.errors import NgramError
from ngramlm.util.parameters import validate_arguments
from ngramlm.util.types import Path

PROGRAMS = ("lmplz", "build_binary", "query", "filter", "ngram-count", "ngram", "compute-best-mix", "change-lm-vocab")
_HEADER = b"#!/bin/sh\n# Written by `ngramlm install-shims`.\n"


@validate_arguments()
def install_shims(directory: Path) -> list[FilePath]:
    """Writes executables that run ngramlm under KenLM's and SRILM's program names, and returns their paths.

    Args:
        directory: Output directory, which is created if needed. Only earlier shims in it are replaced.
    """
    if not os.fspath(directory):
        raise NgramError("`directory` is empty; name a directory for the shims")
    paths = [FilePath(directory, program) for program in PROGRAMS]
    try:
        if conflicts := [str(path) for path in paths if os.path.lexists(path) and not _is_shim(path)]:
            raise NgramError(
                f"cannot overwrite files that are not shims: {', '.join(conflicts)}; no shim was installed"
            )
        os.makedirs(directory, exist_ok=True)
        for path in paths:
            outputs.write_chunks([_format_script(path.name)], path)
            mode = stat.S_IMODE(path.stat().st_mode)
            path.chmod(mode | (mode & 0o444) >> 2)  # Executable wherever it is readable, which respects the umask.
    except OSError as error:
        raise NgramError(f"cannot install shims in {directory}: {error.strerror}") from error
    return paths


def _is_shim(path: FilePath) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER


def _format_script(program: str) -> bytes:
    """Returns a script that imports this installation, whichever Python environment its caller has set up."""
    search_path = os.pathsep.join(map(os.path.abspath, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))))
    environment = {"PYTHONHOME": os.getenv("PYTHONHOME", ""), "PYTHONPATH": search_path}
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in environment.items())
    command = shlex.join([sys.executable, "-P", "-m", "ngramlm.shims", program])
    return _HEADER + os.fsencode(f'export {assignments}\nexec {command} "$@"\n')
