"""Subprocess helpers for the command-line tests."""

import subprocess

from helpers import COMMAND


def run_shell(command_line):
    """Runs `command_line` in bash with pipefail, with `ngramlm` defined as the command under test."""
    script = f'ngramlm() {{ {" ".join(COMMAND)} "$@"; }}; {command_line}'
    return subprocess.run(["bash", "-o", "pipefail", "-c", script], capture_output=True, text=True, timeout=60)


PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
