"""Dispatches to a shim, and maps exceptions to exit statuses."""

import warnings
from functools import partial
from importlib import import_module
from typing import Any

from ngramlm.cli import process
from ngramlm.util.errors import InputError, NgramError, NgramWarning, UsageError

_SIGPIPE_STATUS = 141  # What a shell reports for the original program, which SIGPIPE terminates.
# The engine's messages name parameters of the Python API. Each is replaced by the program's flag, if it has one.
_DEFAULT_REPLACEMENTS = {
    "`unk`": "-map-unk",
    "`weights`": "-lambda and -mix-lambdaN",
    "`temp_dir` or ": "",
    "`memory`": "memory",
}
_KENLM_REPLACEMENTS = {"`prune`": "--prune", "`temp_dir`": "-T", "`memory`": "memory (-S)"}
_REPLACEMENTS = {"lmplz": _KENLM_REPLACEMENTS, "build_binary": _KENLM_REPLACEMENTS}


def invoke(program: str, arguments: list[str]) -> int:
    """Runs the shim for `program`, and returns its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, program)
            warnings.simplefilter("always", NgramWarning)
            import_module(f"ngramlm.shims.{program.replace('-', '_')}").run(arguments)
    except SystemExit as request:  # From the help and version flags.
        return int(request.code or 0)
    except BrokenPipeError:  # The consumer closed the pipe, as `head` does. Later outputs were not written.
        return _SIGPIPE_STATUS
    except (NgramError, OSError, MemoryError) as error:
        # A hint names a native option, which the shims do not have.
        message = error.with_hint("") if isinstance(error, InputError) else error
        _write_message(program, "error", "out of memory" if isinstance(error, MemoryError) else str(message))
        return 2 if isinstance(error, UsageError) else 1
    return 0


def _show_warning(program: str, message: Warning | str, *_: Any, **__: Any) -> None:
    _write_message(program, "warning", str(message))


def _write_message(program: str, level: str, message: str) -> None:
    for parameter, flag in _REPLACEMENTS.get(program, _DEFAULT_REPLACEMENTS).items():
        message = message.replace(parameter, flag)
    process.write_message(program, level, message)
