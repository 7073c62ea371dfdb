from pathlib import Path
from typing import Any

import click

import ngramlm
from ngramlm.cli import flags, options, paths, printing
from ngramlm.formats.registry import FormatName, infer_format
from ngramlm.neural.config import EpochStats


@click.command("train")
@options.text_argument
@flags.add_options(ngramlm.train, "valid")
@click.option(
    "-o",
    "--output",
    type=paths.FileType("model", is_output=True),
    required=True,
    help="Output model, NAME.nlm. NAME.nlm.checkpoint exists until training ends.",
)
@flags.add_option(ngramlm.Model.save, "to", type=click.Choice(["nlm"]), help="Write .nlm format for any extension.")
@flags.add_options(ngramlm.train, exclude=["checkpoint", "on_epoch"])
@options.common_options
def command(text: tuple[str, ...], output: str, to: FormatName | None, **arguments: Any) -> None:
    """Train a neural model; requires the neural extra.

    Prints the learning rate, perplexities and throughput of each epoch.

    \b
    Example:
      ngramlm train train.txt --architecture lstm --valid dev.txt --vocab-size 20000 -o lstm.nlm
    """
    if (to or infer_format(output)) != "nlm":
        raise click.UsageError(f"cannot write {output}: a neural model requires .nlm format; use -o NAME.nlm")
    checkpoint = f"{output}.checkpoint"
    on_epoch = None if printing.is_quiet() else _print_epoch
    model = ngramlm.train(options.resolve_text_paths(text), checkpoint=checkpoint, on_epoch=on_epoch, **arguments)
    model.save(output, to=to)
    Path(checkpoint).unlink(missing_ok=True)


def _print_epoch(epoch: EpochStats, tokens_per_second: float) -> None:
    printing.print_stdout(
        f"epoch {epoch.number}\tlearning rate {epoch.learning_rate:.3g}\ttraining {epoch.training_perplexity:.2f}"
        f"\tvalidation {epoch.validation_perplexity:.2f}\t{tokens_per_second:.0f} tokens/s"
    )
