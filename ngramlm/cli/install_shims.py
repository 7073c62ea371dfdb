import os

import click

import ngramlm
from ngramlm.cli import options, printing
from ngramlm.util.errors import escape_unprintable


@click.command("install-shims")
@click.argument("directory", metavar="DIR", type=click.Path())
@options.common_options
def command(directory: str) -> None:
    """Write executables with KenLM's and SRILM's program names.

    Existing scripts then run on ngramlm unchanged.

    \b
    Example:
      ngramlm install-shims ~/lm-bin && PATH=~/lm-bin:$PATH ./run.sh
    """
    names = ", ".join(path.name for path in ngramlm.install_shims(directory))
    printing.print_stderr(f"installed in {escape_unprintable(os.path.abspath(directory))}: {names}")
