"""Arguments and options that several commands share and that have no API equivalent."""

import functools
import os
import pathlib
import stat
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
lazy import select

import click
from click.core import ParameterSource

from ngramlm.api import introspection
from ngramlm.api.model import Model, adopt_unk_if_listed, load
from ngramlm.api.options import LOADING, MARKERS
from ngramlm.cli import flags, paths
from ngramlm.cli.flags import Decorator, combine_decorators
from ngramlm.formats.registry import FormatName, check_write_options, infer_format
from ngramlm.io import outputs
from ngramlm.io.files import get_display_name
from ngramlm.tokenization.options import TextOptions
from ngramlm.util import progress
from ngramlm.util.errors import NgramWarning, UsageError, warn
from ngramlm.util.parameters import get_parameters


def resolve_text_paths(names: Sequence[str], is_interactive: bool = False) -> list[pathlib.Path]:
    """Returns the TEXT arguments as paths, or standard input if there are none."""
    if not names and os.isatty(0):
        if not is_interactive:
            raise click.UsageError("TEXT is missing, and standard input is a terminal; specify a file, or - to type it")
        warn("reading from the terminal; Ctrl-D ends the text", subject="")
    return [pathlib.Path(name) for name in names or ["-"]]


def select_text(names: Sequence[str], counts: Sequence[str]) -> list[pathlib.Path] | None:
    """Returns the text to train on, which with `counts` is only the named files."""
    if names or not counts:
        return resolve_text_paths(names)
    if not paths.reads_standard_input() and _has_pending_input():
        warn("standard input is not read, since --counts is given; to add its text, name - as TEXT", subject="")
    return None


def _has_pending_input() -> bool:
    """Returns whether standard input is a file with content, or a pipe that has data or still has a writer."""
    status = os.fstat(0)
    if not stat.S_ISFIFO(status.st_mode) or sys.platform == "win32":
        return status.st_size > 0
    poller = select.poll()
    poller.register(0, select.POLLIN)
    return poller.poll(50) != [(0, select.POLLHUP)]  # A parent process needs a moment to close an unused pipe.


def check_bos_eos(stored: TextOptions, subject: str) -> None:
    """Rejects an explicit --bos or --eos that `stored` disables. The API cannot distinguish these from its defaults."""
    context = click.get_current_context()
    for name in MARKERS:
        is_explicit = context.params.get(name) and context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        if is_explicit and not getattr(stored, name):
            raise UsageError(f"`{name}` contradicts `{name}=False`, which is stored in {subject}")


def _load_model(name: str, output_unk: str | None, **arguments: Any) -> Model:
    loaded = load(name, **arguments)
    if output_unk is not None:
        loaded = adopt_unk_if_listed(loaded, output_unk)
    check_bos_eos(introspection.get_model_options(loaded), get_display_name(name))
    return loaded


class ModelLoader(NamedTuple):
    """The options for loading a command's models."""

    load: Callable[[str], Model]
    others: Sequence[tuple[str, float]] = ()
    cache: int | None = None
    cache_weight: float | None = None

    def load_mixed(self, *names: str) -> list[Model]:
        """Loads each model, and interpolates it with `others` and the cache."""
        if self.cache is None and self.cache_weight is not None:
            raise click.UsageError("--cache-weight requires --cache")
        models = list(map(self.load, names))
        if others := {self.load(name): weight for name, weight in self.others}:
            models = [model.mixed_with(others) for model in models]
        if self.cache is not None:
            weight = [] if self.cache_weight is None else [self.cache_weight]
            models = [model.with_cache(self.cache, *weight) for model in models]
        return models


def add_model_loader[Command: Callable[..., Any]](*names: str, mixes: bool = False) -> Decorator[Command]:
    """Returns a decorator that passes a `loader`, built from the text options and the parameters `names` of `load`."""
    load_names = [*names, *(name for name in LOADING if name not in MARKERS), *(["unk", "lazy"] if mixes else [])]

    def inject_loader(command: Any) -> Any:
        @functools.wraps(command)
        def call(**arguments: Any) -> Any:
            output_unk = None if mixes else click.get_current_context().params["unk"]
            load_arguments = {name: arguments.pop(name) for name in load_names}
            load_model = functools.partial(_load_model, output_unk=output_unk, jobs=arguments["jobs"], **load_arguments)
            mixing = [arguments.pop(name) for name in ModelLoader._fields[1:]] if mixes else []
            return command(loader=ModelLoader(load_model, *mixing), **arguments)

        return call

    return combine_decorators(*(_MIXTURE_OPTIONS if mixes else []), flags.add_options(load, *load_names), inject_loader)


class ModelWriter(NamedTuple):
    """The options for saving a command's output model."""

    path: str
    to: FormatName | None
    unk: str | None
    options_line: bool
    word_strings: bool
    jobs: int | None

    def save(self, model: Model) -> None:
        model.save(**self._asdict())

    def check_overwrite(self, inputs: Sequence[str], is_quantized: bool = False) -> None:
        """Rejects replacing an input with a probing file unless `to` is set. `is_quantized` describes the output."""
        is_probing = self.to is None and infer_format(self.path, is_quantized) == "kenlm-probing"
        if is_probing and outputs.is_an_input(self.path, inputs):
            raise UsageError(
                f"{self.path} is the same file as the input, and conversion to KenLM's probing layout is irreversible;"
                " use another path, or select the format with `to`, as in `to='kenlm-trie'` or `to='kenlm-probing'`"
            )


def _inject_writer(command: Any) -> Any:
    @functools.wraps(command)
    def call(
        output: str, to: FormatName | None, unk: str | None, options_line: bool, word_strings: bool, **arguments: Any
    ) -> Any:
        check_write_options(output, to, options_line, word_strings)
        return command(writer=ModelWriter(output, to, unk, options_line, word_strings, arguments["jobs"]), **arguments)

    return call


_MIXTURE_OPTIONS: list[Decorator[Any]] = [
    click.option(
        "--with",
        "others",
        multiple=True,
        type=paths.WeightedModelType("model"),
        metavar="MODEL=WEIGHT",
        help="Interpolate with another model. Repeatable.",
    ),
    flags.add_option(Model.with_cache, "words", "--cache", type=click.IntRange(1, (1 << 31) - 1), metavar="WORDS"),
    flags.add_option(
        Model.with_cache,
        "weight",
        "--cache-weight",
        type=click.FloatRange(0, 1, max_open=True),
        default=None,  # Allows rejecting --cache-weight without --cache.
        help=f"Cache weight; by default {get_parameters(Model.with_cache)['weight'].default}.",
    ),
]


def add_output_option[Command: Callable[..., Any]](content: str, help: str) -> Decorator[Command]:
    file_type = paths.FileType(content, is_output=True)
    help = f"{help} The suffix .gz, .bz2, .xz or .zst selects compression. The default is standard output."
    return click.option("-o", "--output", type=file_type, default="-", show_default=False, help=help)


def add_format_option[Command: Callable[..., Any]](*formats: str) -> Decorator[Command]:
    choices = click.Choice(["text", "json", *formats])
    return click.option("--format", type=choices, default="text", help="Output format.")


def _set_quiet(context: click.Context, parameter: click.Parameter, is_quiet: bool) -> None:
    context.meta["quiet"] = is_quiet
    progress.enabled = not is_quiet and sys.stderr.isatty()
    if is_quiet:
        warnings.simplefilter("ignore", NgramWarning)


model_argument = click.argument("model", type=paths.MODEL)
models_argument = click.argument("models", nargs=-1, required=True, type=paths.MODEL)
text_argument = click.argument("text", nargs=-1, type=paths.TEXT)
model_output_options: Decorator[Any] = combine_decorators(
    add_output_option("model", "NAME.nlm is native, NAME.bin and NAME.trie are KenLM's, and any other name is ARPA."),
    flags.add_options(Model.save, "to", "unk", "options_line", "word_strings"),
    _inject_writer,
)
common_options: Decorator[Any] = combine_decorators(
    click.option(
        "-q",
        "--quiet",
        is_flag=True,
        expose_value=False,
        is_eager=True,
        callback=_set_quiet,
        help="Suppress warnings and progress.",
    ),
    paths.validate_paths,
)
