"""SIGINT and SIGTERM while a command writes its output."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from cli_helpers import PIPES
from helpers import COMMAND, generate_zipf_lines


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_preserves_existing_output_file(signal_number):
    Path("text").write_text("\n".join(generate_zipf_lines(40_000, vocabulary=5000)))
    Path("m.xz").write_text("old")
    command = [*COMMAND, "estimate", "text", "-qn5", "-o", "m.xz"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL), **PIPES) as process:
        while len(os.listdir()) == 2 and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(signal_number)
        assert process.wait() == 128 + signal_number
        assert b"Traceback" not in process.stderr.read()
    assert sorted(os.listdir()) == ["m.xz", "text"]
    assert Path("m.xz").read_text() == "old"
