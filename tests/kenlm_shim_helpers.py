"""Helpers for the tests of the build_binary, query and filter shims."""

import os
from pathlib import Path

from helpers import ROOT

from ngramlm.shims.main import invoke

KENLM_DIRECTORY = ROOT / "tests/data/kenlm"  # Files that KenLM's own programs wrote.
# Every value is a multiple of 1/16, so that sums are exact.
ENTRIES = [
    "-2 <unk> 0",
    "0 <s> -0.5",
    "-1 </s> 0",
    "-0.75 a -0.25",
    "-1.5 b -0.125",
    "-0.5 <s>_a -0.0625",
    "-0.25 a_b -1",
    "-0.375 b_</s> 0",
    "-0.125 <s>_a_b",
]


def write_arpa(entries, path="m.arpa"):
    """Writes `entries`, whose fields are separated by spaces and whose words are separated by underscores."""
    sections = {}
    for entry in entries:
        sections.setdefault(entry.count("_") + 1, []).append(entry.replace(" ", "\t").replace("_", " ") + "\n")
    header = "".join(f"ngram {order}={len(lines)}\n" for order, lines in sections.items())
    body = "".join(f"\n\\{order}-grams:\n{''.join(lines)}" for order, lines in sections.items())
    Path(path).write_bytes(f"\\data\\\n{header}{body}\n\\end\\\n".encode("latin-1"))


def run_shim(capture, command, stdin=b"", status=0):
    """Runs `command` in this process, and returns standard output, or standard error if `status` is not 0."""
    Path("stdin").write_bytes(stdin)
    original_stdin = os.dup(0)
    try:
        with open("stdin", "rb") as file:
            os.dup2(file.fileno(), 0)
        program, *arguments = command.split()
        actual_status = invoke(program, arguments)
    finally:
        os.dup2(original_stdin, 0)
        os.close(original_stdin)
    output, errors = capture.readouterr()
    assert actual_status == status, errors
    assert not (output if status else errors)
    return errors.decode() if status else output


def query_log_probs(capture, model, text):
    records = run_shim(capture, f"query -v word {model}", text).split(b"\t")[:-1]
    return [float(record.split()[-1]) for record in records]
