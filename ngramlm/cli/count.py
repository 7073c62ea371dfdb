from typing import Any

import click

import ngramlm
from ngramlm.api import introspection
from ngramlm.cli import flags, options


@click.command("count")
@options.text_argument
@options.add_output_option("counts", "Output counts file.")
@flags.add_options(ngramlm.count, exclude=["text", "unk"])
@options.common_options
def command(text: tuple[str, ...], counts: tuple[str, ...], output: str, jobs: int | None, **arguments: Any) -> None:
    """Count the n-grams of a text.

    Writes `w1 .. wn TAB count` for every order up to n.

    \b
    Example:
      ngramlm count shard1.txt -n 5 -o shard1.counts.gz
    """
    result = ngramlm.count(options.select_text(text, counts), counts=counts, jobs=jobs, **arguments)
    options.check_bos_eos(introspection.get_counts_options(result), "the counts")
    result.save(output, jobs=jobs)
