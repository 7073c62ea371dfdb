from typing import Any

import click

from ngramlm.api.model import Model
from ngramlm.cli import flags, options, printing
from ngramlm.cli.options import ModelLoader
from ngramlm.io.files import STANDARD_STREAM


@click.command("filter")
@options.model_argument
@options.text_argument
@options.add_output_option("text", "Output file for the selected records.")
@flags.add_options(Model.filter, exclude=["output"])
@options.add_model_loader(mixes=True)
@options.common_options
def command(
    model: str, text: tuple[str, ...], against: str | None, output: str, loader: ModelLoader, **arguments: Any
) -> None:
    """Keep or annotate records by their perplexity.

    A record is a line, a paragraph, a JSONL document or a table's row. With --against, the score is the
    cross-entropy difference in bits per token.

    \b
    Example:
      ngramlm filter wiki.nlm crawl.jsonl.gz --field text --max-perplexity 500 -o clean.jsonl.gz
      ngramlm filter wiki.nlm shards/*.parquet --field text --keep 10% --output-dir best
    """
    source = options.resolve_text_paths(text)
    general = None if against is None else loader.load(against)
    (loaded,) = loader.load_mixed(model)
    # Standard output is only the default, which --output-dir replaces.
    target = None if arguments["output_dir"] is not None and output == STANDARD_STREAM else output
    printing.print_stderr(loaded.filter(source, target, against=general, **arguments))
