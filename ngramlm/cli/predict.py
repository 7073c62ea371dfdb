from typing import Any

import click

from ngramlm.api.model import Model
from ngramlm.cli import flags, options
from ngramlm.cli.options import ModelLoader
from ngramlm.io import outputs


@click.command("predict")
@options.model_argument
@options.text_argument
@flags.add_options(Model.predict_lines)
@options.add_model_loader(mixes=True)
@options.common_options
def command(model: str, text: tuple[str, ...], loader: ModelLoader, **arguments: Any) -> None:
    """List the most probable next words after each line.

    Writes one line per input line: `word log10_probability`, for each word, separated by tabs.

    \b
    Example:
      echo "the cat s" | ngramlm predict model.nlm --prefix --top 3
    """
    source = options.resolve_text_paths(text, is_interactive=True)
    outputs.write_chunks(loader.load_mixed(model)[0].predict_lines(source, **arguments))
