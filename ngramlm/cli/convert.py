import click

from ngramlm.api import introspection
from ngramlm.api.model import Model
from ngramlm.cli import flags, options
from ngramlm.cli.options import ModelLoader, ModelWriter


@click.command("convert")
@options.model_argument
@click.option("--renormalize", is_flag=True, help="Recompute the back-off weights, so that every context sums to 1.")
@options.model_output_options
@options.add_model_loader("bos", "eos", "encoding", "memory", "temp_dir")
@flags.add_options(Model.save, "jobs")
@options.common_options
def command(model: str, renormalize: bool, loader: ModelLoader, writer: ModelWriter, jobs: int | None) -> None:
    """Convert a model between ARPA, .nlm and KenLM formats.

    From ARPA to ARPA, this writes the canonical layout. Text options are stored in the output, if it is ARPA or .nlm.

    \b
    Example:
      ngramlm convert model.arpa.gz -o model.nlm
    """
    loaded = loader.load(model)
    writer.check_overwrite([model], introspection.is_quantized(loaded) and not renormalize)
    writer.save(loaded.renormalize(jobs=jobs) if renormalize else loaded)
