"""Parses the memory size and the temporary prefix that KenLM's programs take."""

import argparse
import os
import re

from ngramlm.util.machine import get_available_memory


def parse_memory(text: str) -> int:
    """Returns the bytes of a size in the notation of GNU sort, whose default unit is K."""
    if not (match := re.fullmatch(r"(\d+\.?\d*|\.\d+)([%bKMGTPEZY]?)", text, re.IGNORECASE)):
        raise argparse.ArgumentTypeError(f"expected a size such as 500M, 2G or 20%, not {text!r}")
    number, unit = float(match[1]), match[2].upper() or "K"
    return int(number * (get_available_memory() / 100 if unit == "%" else 1024 ** "BKMGTPEZY".index(unit)))


def parse_temp_prefix(prefix: str) -> str:
    """Returns the directory in which the files with this name prefix would be created."""
    return prefix if os.path.isdir(prefix) else os.path.dirname(prefix) or os.curdir
