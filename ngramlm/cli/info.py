import json
from typing import Any

import click

import ngramlm
from ngramlm.cli import flags, options, paths, printing

_ONLY_IN_JSON = ("count_of_counts", "codebooks")


@click.command("info")
@options.model_argument
@click.option("--vocab", is_flag=True, help="List the vocabulary instead, one word per line.")
@options.add_format_option()
@flags.add_options(ngramlm.load, "encoding", "unk", "jobs")
@options.common_options
def command(model: str, vocab: bool, format: str, **arguments: Any) -> None:
    """Show a model's sizes, options and provenance.

    JSON adds the count-of-counts and the codebooks, where the file stores them.

    \b
    Example:
      ngramlm info model.nlm --format json
    """
    loaded = ngramlm.load(model, lazy=not vocab, **arguments)
    if vocab:
        words = loaded.vocabulary()
        printing.print_stdout(json.dumps(words, ensure_ascii=False) if format == "json" else "\n".join(words))
    else:
        info = loaded.info() | {"file_bytes": paths.get_file_size(model)}
        printing.print_report({key: info[key] for key in info if format == "json" or key not in _ONLY_IN_JSON}, format)
