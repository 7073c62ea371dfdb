from functools import partial
from typing import Any

import click

from ngramlm.api.model import Model, load_and_quantize
from ngramlm.cli import flags, options, paths, printing
from ngramlm.cli.options import ModelLoader, ModelWriter
from ngramlm.formats.registry import infer_format


@click.command("quantize")
@options.model_argument
@flags.add_options(Model.quantize, exclude=["to"])
@click.option("--eval", "text", type=paths.TEXT, metavar="TEXT", help="Report the change in scores on this text.")
@flags.add_options(Model.difference, "encoding")
@options.model_output_options
@options.add_format_option()
@options.add_model_loader("memory", "temp_dir")
@options.common_options
def command(
    model: str,
    text: str | None,
    encoding: str | None,
    format: str,
    loader: ModelLoader,
    writer: ModelWriter,
    **arguments: Any,
) -> None:
    """Quantize a model's probabilities and back-off weights.

    Only .nlm and KenLM's trie are smaller; ARPA holds the same rounded values. The report goes to standard
    error if the model goes to standard output.

    \b
    Example:
      ngramlm quantize model.arpa --bits 8 --eval dev.txt -o small.nlm
    """
    arguments["to"] = writer.to or infer_format(writer.path)
    if text is None:
        quantized = load_and_quantize(partial(loader.load, model), **arguments)
    else:
        quantized = (original := loader.load(model)).quantize(**arguments)
    info = quantized.info()
    report = {"bytes_before": paths.get_file_size(model), "bytes_after": None}
    report |= info["quantization"] | {"normalized": info["normalized"]}
    if text is not None:
        source = options.resolve_text_paths([text])
        report |= original.difference(quantized, source, encoding=encoding, jobs=arguments["jobs"])._asdict()
    writer.save(quantized)
    printing.print_report(report | {"bytes_after": paths.get_file_size(writer.path)}, format, model_output=writer.path)
