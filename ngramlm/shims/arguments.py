"""The argument parser of the shims. Click cannot parse the peers' multi-word values or abbreviations."""

import argparse
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NoReturn

import ngramlm
from ngramlm.util.errors import UsageError, quote


class ShimParser(argparse.ArgumentParser):
    """Parses a peer's command line. Its help and version flags identify ngramlm, and it rejects unknown flags."""

    def __init__(self, program: str, toolkit: str, description: str, allow_abbrev: bool = False) -> None:
        version = f"ngramlm {ngramlm.__version__}, in place of {toolkit}'s {program}"
        description = f"This is {version}. {description}"
        super().__init__(program, description=description, add_help=False, allow_abbrev=allow_abbrev)
        self.add_argument("-h", "-help", "--help", action="help", help="show this help")
        self.add_argument("--version", "-version", action="version", version=version, help="show the version")

    def parse(self, arguments: Sequence[str], ignores_positionals: bool = False) -> argparse.Namespace:
        namespace, unknown = self.parse_known_args(arguments)
        if flags := [argument for argument in unknown if argument.startswith("-") and argument != "-"]:
            self.error(f"ngramlm does not implement the option {flags[0]}")
        # An empty argument comes from a quoted shell variable that holds no option.
        if (positionals := list(filter(None, unknown))) and not ignores_positionals:
            self.error(f"unexpected argument {quote(positionals[0])}")
        return namespace

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def make_number_parser[T: (int, float)](
    number_type: type[T], minimum: float = 0, maximum: float = math.inf
) -> Callable[[str], T]:
    """Returns an argparse `type` that accepts the finite numbers from `minimum` to `maximum`."""
    bounds = f"of at least {minimum:g}" if maximum == math.inf else f"from {minimum:g} to {maximum:g}"
    expected = f"{'an integer' if number_type is int else 'a number'} {bounds}"

    def parse_number(text: str) -> T:
        with suppress(ValueError):
            if minimum <= (number := number_type(text)) <= maximum and number < math.inf:
                return number
        raise argparse.ArgumentTypeError(f"expected {expected}, not {quote(text)}")

    return parse_number
