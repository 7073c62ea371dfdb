import math
from typing import Any

import click

import ngramlm
from ngramlm.cli import flags, options, paths, printing
from ngramlm.cli.main import GATE_FAILED
from ngramlm.cli.options import ModelLoader
from ngramlm.util import reports

_HEADINGS = ("model", "params", "MB", "ppl", "known", "b/char", "OOV", "vs first")
_TABLE_WIDTH = 80


@click.command("compare")
@options.models_argument
@click.option(
    "--text", required=True, multiple=True, type=paths.TEXT, metavar="TEXT", help="Held-out text. Repeatable."
)
@options.add_format_option()
@options.add_model_loader(mixes=True)
@flags.add_options(ngramlm.compare, exclude=["names"])
@options.common_options
def command(models: tuple[str, ...], text: tuple[str, ...], format: str, loader: ModelLoader, **arguments: Any) -> int:
    """Compare the perplexities of models on one text.

    "known" is the perplexity excluding OOV words. "vs first" is the 95% confidence interval of each perplexity minus
    the first model's. --max-increase limits the perplexity, over the first model's tokens if the vocabularies differ.

    \b
    Example:
      ngramlm compare kn3.nlm kn5.nlm katz5.nlm --text dev.txt --plot sizes.png
      ngramlm compare released.nlm candidate.nlm --text dev.txt --max-increase 1%
    """
    loaded, source = loader.load_mixed(*models), options.resolve_text_paths(text)
    rows = ngramlm.compare(loaded, source, names=models, **arguments)
    if format == "json":
        printing.print_stdout("\n".join(reports.render(row._asdict(), format) for row in rows))
    else:
        printing.print_stdout(reports.render_table([_HEADINGS, *map(_format_row, rows)], _TABLE_WIDTH))
    failed = [row for row in rows if row.failure]
    for row in failed:
        printing.print_message("failed", row.failure, about=row.name)
    return GATE_FAILED if failed else 0


def _format_row(row: ngramlm.Comparison) -> tuple[str, ...]:
    interval = f"{_format_number(row.difference_low, '+')}..{_format_number(row.difference_high, '+')}"
    return (
        row.name,
        _format_count(row.parameters),
        _format_number(row.bytes / 1e6),
        _format_number(row.perplexity),
        _format_number(row.perplexity_excluding_oovs),
        f"{row.bits_per_character:.4f}",
        f"{row.oov_rate:.1%}",
        "-" if math.isnan(row.difference_low) else interval,
    )


def _format_number(value: float, sign: str = "") -> str:
    """Formats `value` in at most six characters, excluding the sign."""
    if abs(value) < 999.995:
        return f"{value:{sign}.2f}"
    return f"{value:{sign}.0f}" if abs(value) < 1e6 else f"{value:{sign}.0e}"


def _format_count(count: int) -> str:
    if count < 10**6:
        return str(count)
    return f"{count / 1e6:.1f}M" if count < 10**9 else f"{count / 1e9:.1f}G"
