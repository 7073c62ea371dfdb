import json
import random
from typing import Any

import click

from ngramlm.api.model import Model
from ngramlm.cli import flags, options
from ngramlm.cli.options import ModelLoader
from ngramlm.io import outputs


def parse_seed(value: str) -> int:
    return random.getrandbits(64) if value == "random" else int(value)


@click.command("generate")
@options.model_argument
@flags.add_option(Model.generate, "seed", type=parse_seed, show_default=True, metavar="N|random")
@flags.add_options(Model.generate, exclude=["seed"])
@options.add_format_option()
@options.add_model_loader(mixes=True)
@options.common_options
def command(model: str, format: str, loader: ModelLoader, **arguments: Any) -> None:
    """Sample sentences from a model.

    \b
    Example:
      ngramlm generate model.nlm --sentences 5 --prompt "once upon" --top-p 0.9
    """
    batches = loader.load_mixed(model)[0].generate_batches(**arguments)
    if format == "json":
        batches = ([json.dumps({"text": line}, ensure_ascii=False) for line in lines] for lines in batches)
    outputs.write_chunks("\n".join([*lines, ""]).encode() for lines in batches)
