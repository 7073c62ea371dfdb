"""Click types for path arguments, and checks for conflicts between a command's inputs and outputs."""

import functools
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import click

from ngramlm.io import outputs
from ngramlm.io.files import STANDARD_STREAM
from ngramlm.readers import sources


class FileType(click.Path):
    def __init__(self, content: str, is_output: bool = False) -> None:
        super().__init__(allow_dash=True, readable=False)
        self.content, self.is_output = content, is_output

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if ctx is None or ctx.resilient_parsing:  # Shell completion needs no validation.
            return value
        if not value:
            self.fail("the path is empty")
        if self.is_output:
            if value.isdigit():
                self.fail(f"expected an output path; for a model of order {value}, use -n {value}")
            outputs.check_writable(value)
        return value

    def get_path(self, value: Any) -> str:
        return str(value)


class WeightedModelType(FileType):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path, _, weight = value.rpartition("=")
        with suppress(ValueError):
            if path:
                return path, float(weight)
        self.fail(f"expected MODEL=WEIGHT, not {value!r}")

    def get_path(self, value: Any) -> str:
        return str(value[0])


TEXT, MODEL, COUNTS, OTHER = FileType("text"), FileType("model"), FileType("counts"), FileType("other")
PLOT = FileType("plot", is_output=True)


def validate_paths(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Wraps `command` to check its paths for conflicts before it runs."""

    @functools.wraps(command)
    def call(**arguments: Any) -> int | None:
        context = click.get_current_context()
        files = list(_iter_paths(context))
        inputs = [(kind, path) for kind, path in files if not kind.is_output]
        if context.params.get("text") == () and not context.params.get("counts"):
            inputs.append((TEXT, STANDARD_STREAM))
        _check_standard_input([kind for kind, path in inputs if path == STANDARD_STREAM])
        _check_outputs(files, inputs)
        return command(**arguments)

    return call


def reads_standard_input() -> bool:
    """Returns whether any input file of the current command is standard input."""
    inputs = (path for kind, path in _iter_paths(click.get_current_context()) if not kind.is_output)
    return any(path in (STANDARD_STREAM, "/dev/stdin", "/dev/fd/0") for path in inputs)


def get_file_size(path: str) -> int | None:
    return os.path.getsize(path) if path != STANDARD_STREAM and os.path.isfile(path) else None


def _check_standard_input(input_types: list[FileType]) -> None:
    if len(input_types) > 1:
        raise click.UsageError("standard input can be read only once; specify a file")
    if input_types and input_types[0].content == "model" and os.isatty(0):
        raise click.UsageError("cannot read the model from standard input, which is a terminal")


def _check_outputs(files: list[tuple[FileType, str]], inputs: list[tuple[FileType, str]]) -> None:
    """Rejects outputs that are inputs. A model or counts may replace an input of that type, which is read first."""
    text_paths = [path for kind, path in inputs if kind is TEXT]
    inputs = [(kind, path) for kind, path in inputs if kind is not TEXT]
    sources.check_not_an_input(STANDARD_STREAM, text_paths)
    outputs.check_not_an_input(STANDARD_STREAM, [path for _, path in inputs])
    for output_type, output in files:
        if output_type.is_output:
            may_replace = output_type.content in ("model", "counts") and outputs.is_written_atomically(output)
            protected = [path for kind, path in inputs if not (may_replace and kind.content == output_type.content)]
            outputs.check_not_an_input(output, protected)
            sources.check_not_an_input(output, text_paths)


def _iter_paths(context: click.Context) -> Iterator[tuple[FileType, str]]:
    for parameter in context.command.params:
        value = context.params.get(parameter.name or "")
        if isinstance(parameter.type, FileType) and value is not None:
            for item in value if parameter.multiple or parameter.nargs == -1 else [value]:
                yield parameter.type, parameter.type.get_path(item)
