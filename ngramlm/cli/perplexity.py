from typing import Any

import click

from ngramlm.api.model import Model
from ngramlm.cli import flags, options, printing
from ngramlm.cli.main import GATE_FAILED
from ngramlm.cli.options import ModelLoader
from ngramlm.tasks.perplexity import PerplexityReport, ReportFormat


@click.command("perplexity")
@options.model_argument
@options.text_argument
@flags.add_option(PerplexityReport.failures, "max_perplexity", "--max", "max_perplexity")
@flags.add_option(PerplexityReport.failures, "max_oov_rate", type=click.FloatRange(0, 1))
@flags.add_options(PerplexityReport.failures, "allow_unnormalized")
@flags.add_options(PerplexityReport.render, "format")
@options.add_model_loader(mixes=True)
@flags.add_options(Model.perplexity, exclude=["measure_sums"])
@options.common_options
def command(
    model: str,
    text: tuple[str, ...],
    max_perplexity: float | None,
    max_oov_rate: float | None,
    allow_unnormalized: bool,
    format: ReportFormat,
    loader: ModelLoader,
    **arguments: Any,
) -> int:
    """Compute a model's perplexity and OOV rate on a text.

    Exits with status 3 if the model exceeds a threshold.

    \b
    Example:
      ngramlm perplexity model.nlm test.txt --max 150 --format json
    """
    source = options.resolve_text_paths(text)
    has_threshold = max_perplexity is not None or max_oov_rate is not None
    report = loader.load_mixed(model)[0].perplexity(source, measure_sums=has_threshold, **arguments)
    printing.print_stdout(report.render(format, " ".join(map(str, source))))
    failures = report.failures(max_perplexity, max_oov_rate, allow_unnormalized)
    for failure in failures:
        printing.print_message("failed", failure)
    return GATE_FAILED if failures else 0
