"""Process setup and messages: cleanup on signals, and handling of closed or failing standard streams."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from ngramlm.io import temp_files
from ngramlm.util.errors import escape_unprintable

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU", "SIGALRM", "SIGVTALRM", "SIGUSR1", "SIGUSR2", "SIGPWR")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]  # These vary by platform.


def run_main(invoke: Callable[[], int]) -> NoReturn:
    """Sets up the process, and exits with the status that `invoke` returns."""
    # NumPy's linear algebra is not used, and its thread pool would slow startup.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports allocate many objects and no garbage, so frequent collections would only slow startup.
    gc.set_threshold(100_000)
    _protect_streams()
    _handle_signals()
    status = invoke()
    gc.freeze()  # Skips the garbage collection at exit.
    sys.exit(status)


def write_message(program: str, level: str, message: str) -> None:
    """Writes a line to standard error, with control characters escaped."""
    text = "\n".join(map(escape_unprintable, message.split("\n")))
    sys.stderr.write(f"{program}: {level}: {text}\n")  # One write cannot interleave with other processes.
    sys.stderr.flush()


def _protect_streams() -> None:
    for descriptor, mode in enumerate([os.O_WRONLY, os.O_RDONLY, os.O_RDONLY]):
        try:
            os.fstat(descriptor)
        except OSError:
            # Reserve the descriptor, which the next open would reuse. The opposite access mode makes I/O fail.
            os.open(os.devnull, mode)
    encoding = sys.stderr.encoding if sys.stderr else "utf-8"
    raw_stderr = _BestEffortFile(2, "w", closefd=False)
    sys.stderr = io.TextIOWrapper(raw_stderr, encoding, "backslashreplace", write_through=True)


class _BestEffortFile(io.FileIO):
    """Ignores write errors, so that a failing standard error does not abort the command."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


def _handle_signals() -> None:
    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # Ignored signals, as under nohup, stay ignored.
            signal.signal(number, _exit_on_signal)


def _exit_on_signal(number: int, frame: object) -> NoReturn:
    """Cleans up and exits without raising: an exception could be caught, or interrupted by a second signal."""
    for signal_number in _SIGNALS:
        signal.signal(signal_number, signal.SIG_IGN)
    try:
        temp_files.remove_all()
        if sys.stderr.isatty():
            sys.stderr.write("\r\x1b[K")  # This clears a progress bar.
        sys.stderr.write(f"ngramlm: error: stopped by {signal.Signals(number).name}\n")
    finally:
        os._exit(128 + number)
