from typing import Any

import click

import ngramlm
from ngramlm.cli import flags, options, paths, printing
from ngramlm.cli.options import ModelLoader, ModelWriter


@click.command("mix")
@options.models_argument
@flags.add_options(ngramlm.mix, "weights")
@click.option("--tune", type=paths.TEXT, metavar="TEXT", help="Fit the weights to this held-out text.")
@click.option("--weights-only", is_flag=True, help="Report the weights, and write no model.")
@options.model_output_options
@options.add_format_option()
@options.add_model_loader()
@flags.add_options(ngramlm.fit_weights)
@options.common_options
def command(
    models: tuple[str, ...],
    weights: list[float] | None,
    tune: str | None,
    weights_only: bool,
    format: str,
    loader: ModelLoader,
    writer: ModelWriter,
    **arguments: Any,
) -> None:
    """Interpolate models into one.

    The weights are reported on standard error if the model goes to standard output.

    \b
    Example:
      ngramlm mix general.arpa domain.arpa --tune dev.txt -o mixed.arpa
    """
    if (weights is None) == (tune is None):
        raise click.UsageError("specify exactly one of --weights and --tune")
    if weights_only and (tune is None or writer.path != "-"):
        raise click.UsageError("--weights-only requires --tune, and cannot be used with --output")
    writer.check_overwrite(models)
    loaded = list(map(loader.load, models))
    weights = ngramlm.fit_weights(loaded, tune, **arguments) if tune else weights or []
    if not weights_only:
        writer.save(ngramlm.mix(loaded, weights, jobs=arguments["jobs"]))
    report = {"weights": weights if format == "json" else ",".join(f"{weight:g}" for weight in weights)}
    printing.print_report(report, format, model_output=None if weights_only else writer.path)
