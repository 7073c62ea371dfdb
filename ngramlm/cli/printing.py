"""Writes a command's reports and messages."""

from collections.abc import Mapping
from contextlib import suppress

import click

from ngramlm.cli import process
from ngramlm.io import outputs
from ngramlm.util import reports
from ngramlm.util.errors import escape_unprintable
lazy from ngramlm.cli.flags import replace_parameters_with_flags


def print_message(level: str, message: object, about: str | None = None) -> None:
    """Writes a line to standard error, with flags in place of parameter names."""
    subject = "" if about is None else f"{escape_unprintable(about)}: "
    process.write_message("ngramlm", level, subject + replace_parameters_with_flags(str(message)))


def print_stdout(text: object) -> None:
    """Writes a line to standard output. A broken pipe does not change the command's exit status."""
    with suppress(BrokenPipeError):
        outputs.write_chunks([f"{text}\n".encode(errors="backslashreplace")])


def print_report(report: Mapping[str, object], format: str, model_output: str | None = None) -> None:
    """Writes a report to standard output, or to standard error if `model_output` is standard output."""
    if model_output is None or not outputs.is_standard_output(model_output):
        print_stdout(reports.render(report, format))
    else:
        print_stderr(reports.render(report, format))


def print_stderr(text: object) -> None:
    """Writes to standard error, unless --quiet is set."""
    if not is_quiet():
        click.echo(text, err=True)


def is_quiet() -> bool:
    return bool(click.get_current_context().meta["quiet"])
