"""mypy rejects random access to a column that may be on disk."""

import os
import re
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

# Following every import would reach PyTorch, whose types take minutes to check.
MYPY_CONFIG = """\
[mypy]
follow_imports = skip

[mypy-numpy.*,ngramlm.storage.*,ngramlm.trie.*,ngramlm.util.*]
follow_imports = silent
"""
PROGRAM = """\
import numpy as np
from numpy.typing import NDArray

from ngramlm.storage.arrays import Column
from ngramlm.trie.trie import Trie


def read_columns(column: Column, trie: Trie, indexes: NDArray[np.int64]) -> None:
    column[2:5]
    column[:][indexes]
    column[indexes]
    trie.words[1][2:5]
    trie.words[1][:][indexes]
    trie.words[1][indexes]
"""


def test_mypy_rejects_index_array_and_accepts_slice():
    program, config = Path("program.py").absolute(), Path("mypy.ini").absolute()
    program.write_text(PROGRAM)
    config.write_text(MYPY_CONFIG)
    command = [sys.executable, "-m", "mypy", "--strict", "--config-file", config, "--cache-dir", os.devnull, program]
    process = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    errors = re.findall(r"program\.py:(\d+): error: .*\[([a-z-]+)\]$", process.stdout, re.MULTILINE)
    actual = [(PROGRAM.splitlines()[int(line_number) - 1].strip(), code) for line_number, code in errors]
    expected = [("column[indexes]", "index"), ("trie.words[1][indexes]", "index")]
    assert actual == expected, process.stdout + process.stderr
