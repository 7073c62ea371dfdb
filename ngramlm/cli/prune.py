from typing import Any

import click

from ngramlm.api.model import Model
from ngramlm.cli import flags, options
from ngramlm.cli.options import ModelLoader, ModelWriter


@click.command("prune")
@options.model_argument
@flags.add_options(Model.prune)
@options.model_output_options
@options.add_model_loader()
@options.common_options
def command(model: str, loader: ModelLoader, writer: ModelWriter, **arguments: Any) -> None:
    """Prune n-grams by relative entropy, order or vocabulary.

    \b
    Example:
      ngramlm prune model.arpa --size 1000000 -o small.arpa
    """
    writer.check_overwrite([model])
    writer.save(loader.load(model).prune(**arguments))
