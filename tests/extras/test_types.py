"""Type annotations of the public API, checked with mypy."""

import re
import subprocess
import sys

from helpers import ROOT


def test_mypy_reports_exactly_marked_lines_of_user_program():
    program = ROOT / "tests/data/user_program.py"
    # With any option that `make lint` does not use, mypy discards its cache and spends minutes on PyTorch's types.
    command = [sys.executable, "-m", "mypy", "--strict", program]
    mypy_output = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout
    expected_lines = {
        line_number for line_number, line in enumerate(program.read_text().splitlines(), 1) if line.endswith("# Wrong.")
    }
    assert {
        int(line_number) for line_number in re.findall(r"user_program\.py:(\d+): error", mypy_output)
    } == expected_lines, mypy_output
