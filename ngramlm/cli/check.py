from typing import Any

import click

import ngramlm
from ngramlm.cli import flags, options, printing
from ngramlm.cli.main import GATE_FAILED


@click.command("check")
@options.model_argument
@flags.add_options(ngramlm.check)
@options.add_format_option()
@options.common_options
def command(model: str, format: str, **arguments: Any) -> int:
    """Verify that a model is valid and normalized.

    Exits with status 3 if it is not. Also reports whether an ARPA file has the layout that all decoders accept.

    \b
    Example:
      ngramlm check downloaded.arpa.gz
    """
    report = ngramlm.check(model, **arguments)
    fields = {"ok": report.ok, **report._asdict()}
    if format == "text":
        del fields["problems"]
        if report.portable is False:
            fields["portable"] = "no, so some decoders may reject or misread it; `ngramlm convert` to ARPA repairs it"
    printing.print_report(fields, format)
    for problem in report.problems:
        printing.print_message("failed", problem)
    return 0 if report.ok else GATE_FAILED
