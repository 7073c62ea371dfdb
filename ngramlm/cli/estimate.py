import os
from typing import Any

import click

import ngramlm
from ngramlm.api import introspection
from ngramlm.cli import flags, options
from ngramlm.cli.options import ModelWriter


@click.command("estimate")
@options.text_argument
@options.model_output_options
@flags.add_options(ngramlm.estimate, exclude=["text", "unk"])
@options.common_options
def command(text: tuple[str, ...], counts: tuple[str, ...], writer: ModelWriter, **arguments: Any) -> None:
    """Estimate a model from text or counts.

    \b
    Example:
      ngramlm estimate train.txt.gz -n 5 --prune 0,0,1 -o model.arpa
    """
    if numbers := [name for name in text if name.isdigit() and not os.path.exists(name)]:
        raise click.UsageError(f"{numbers[0]} is not a file; count cutoffs take commas, as in --prune 0,0,1")
    model = ngramlm.estimate(options.select_text(text, counts), counts=counts, unk=writer.unk, **arguments)
    options.check_bos_eos(introspection.get_model_options(model), "the counts")
    writer._replace(unk=None).save(model)  # The model already has `unk` as its unknown-word token.
