import os
from typing import Any

import click

from ngramlm.api.model import Model
from ngramlm.cli import flags, options
from ngramlm.cli.options import ModelLoader
from ngramlm.io import outputs


@click.command("query")
@options.model_argument
@options.text_argument
@options.add_format_option("kenlm", "table")
@flags.add_options(Model.query, exclude=["format"])
@options.add_model_loader(mixes=True)
@options.common_options
def command(model: str, text: tuple[str, ...], loader: ModelLoader, **arguments: Any) -> None:
    """Score each line of a text.

    Writes one line per input line: log10 probability, token count, OOV count and perplexity,
    separated by tabs. In a terminal, --words colors the words by surprisal, unless NO_COLOR is set.
    --format table has one row per token instead.

    \b
    Example:
      echo "the cat sat" | ngramlm query model.nlm --words
    """
    source = options.resolve_text_paths(text, is_interactive=True)
    (loaded,) = loader.load_mixed(model)
    if arguments["words"] and arguments["format"] == "text" and os.isatty(1) and not os.environ.get("NO_COLOR"):
        arguments.update(format="color", words=False)
        for chunk in loaded.query(source, **arguments):
            click.echo(bytes(chunk), nl=False)
    else:
        outputs.write_chunks(loaded.query(source, **arguments))
