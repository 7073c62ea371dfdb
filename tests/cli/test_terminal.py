"""Terminal detection, progress bars and colored output."""

import os
import pty
import re
import subprocess
import termios
import time
from pathlib import Path

import pytest
from helpers import COMMAND

import ngramlm
from ngramlm.util import progress


def test_estimate_rejects_terminal_as_stdin():
    master_fd, slave_fd = pty.openpty()
    result = subprocess.run([*COMMAND, "estimate"], stdin=slave_fd, capture_output=True, timeout=60)
    os.close(master_fd)
    os.close(slave_fd)
    assert (result.returncode, b"is a terminal" in result.stderr) == (2, True)


@pytest.mark.parametrize("quiet", [[], ["-q"]])
def test_progress_bar_appears_on_terminal_unless_quiet(quiet):
    master_fd, slave_fd = os.openpty()
    termios.tcsetwinsize(slave_fd, (24, 80))
    with subprocess.Popen(
        [*COMMAND, "count", "-o", "counts", *quiet], stdin=subprocess.PIPE, stderr=slave_fd
    ) as process:
        process.stdin.write(b"a b c\n" * 200_000)  # Exceeds the pipe buffer, so blocks until the command reads.
        time.sleep(1.2)
    os.write(slave_fd, b"SENTINEL")
    output = b""
    while not output.endswith(b"SENTINEL"):
        output += os.read(master_fd, 1 << 16)
    os.close(master_fd)
    os.close(slave_fd)
    assert output == b"SENTINEL" if quiet else b"reading: " in output


def test_multiple_input_files_share_one_progress_bar(monkeypatch, capsys):
    monkeypatch.setattr(progress, "enabled", True)
    monkeypatch.setattr(progress, "_QUIET_UNTIL", 0)
    monkeypatch.setattr(progress, "_MIN_DELAY", 0)
    paths = [Path(f"{index}.txt") for index in range(4)]
    for path in paths:
        path.write_text("a b c d e\n" * 1000)
    ngramlm.count(paths)
    output = capsys.readouterr().err
    assert output.count("reading:   0%") == 1
    assert "/40.0k" in output
    assert re.search(r"counting: +0%\| +\| 0/2 ", output)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_query_colors_terminal_output_and_escapes_input_control_codes(recipes, no_color):
    master_fd, slave_fd = pty.openpty()
    environment = os.environ | {"NO_COLOR": no_color}
    subprocess.run([*COMMAND, "query", recipes, "--words"], input=b"heat \x1b[2J\n", stdout=slave_fd, env=environment)
    output = os.read(master_fd, 4096)
    os.close(slave_fd)
    os.close(master_fd)
    assert b"\\x1b[2J" in output
    assert (b"\x1b" in output) == (b"mheat\x1b[0m" in output) == (not no_color)
