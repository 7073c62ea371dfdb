"""Reads the line-based parameter files of SRILM's `-kn` and `-read-mix-lms`."""

import os

from ngramlm.io import files


def read_fields(path: str) -> list[tuple[int, list[str]]]:
    """Returns the line number and the whitespace-separated fields of each line that is not blank or a comment."""
    with files.open_input(path) as file, files.wrap_read_errors(file.label):
        rows = [list(map(os.fsdecode, line.split())) for line in file]
    return [(number, fields) for number, fields in enumerate(rows, 1) if fields and not fields[0].startswith("#")]
