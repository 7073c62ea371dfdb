from typing import Any

import click

import ngramlm
from ngramlm.api.tokenizing import stream_tokenized_text
from ngramlm.cli import flags, options, paths
from ngramlm.io import outputs


@click.command("tokenize")
@options.text_argument
@flags.add_option(ngramlm.tokenize, "model", type=paths.MODEL, metavar="MODEL")
@options.add_output_option("text", "Output text file.")
@flags.add_options(ngramlm.tokenize, exclude=["model"])
@options.common_options
def command(text: tuple[str, ...], output: str, **arguments: Any) -> None:
    """Print a text as training sees it.

    Writes one sentence per line, with a space between tokens, and without ids or sentence markers.

    \b
    Example:
      ngramlm tokenize book.txt --raw --lowercase | sed 's/[0-9][0-9]*/<num>/g' | ngramlm estimate -o book.nlm
    """
    source = options.resolve_text_paths(text, is_interactive=True)
    outputs.write_chunks(stream_tokenized_text(source, **arguments), output)
