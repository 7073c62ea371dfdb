"""Derives flags from the API's parameters, and replaces parameter names with flags in messages."""

import inspect
import math
import re
import typing
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Literal

import click

from ngramlm.cli import paths
from ngramlm.util.parameters import Parameter, get_parameters

type Decorator[Command] = Callable[[Command], Command]

# A flag is its parameter's name with hyphens, with a `--no-` form if it is true by default. These are the exceptions.
_FLAG_NAMES = {"order": ["-n", "--order"], "jobs": ["-j", "--jobs"], "tied": ["--tied/--untied"], "others": ["--with"]}
# Click settings that a parameter's declaration does not determine.
_OVERRIDES: dict[str, dict[str, Any]] = {
    "against": {"type": paths.MODEL, "metavar": "MODEL"},
    "alphabet": {"type": paths.OTHER, "metavar": "FILE"},
    "annotate": {"metavar": "KEY"},
    "counts": {"type": paths.COUNTS, "metavar": "FILE", "multiple": True},
    "encoding": {"metavar": "NAME"},
    "field": {"metavar": "NAME"},
    "id_field": {"metavar": "NAME"},
    "keep": {"type": str, "metavar": "N|P%"},
    "language": {"metavar": "CODE"},
    "max_increase": {"type": str, "metavar": "P%"},
    "memory": {"type": str, "metavar": "SIZE"},
    "output_dir": {"type": click.Path(), "metavar": "DIR"},
    "plot": {"type": paths.PLOT, "metavar": "FILE"},
    "scheduler": {"metavar": "ADDRESS"},
    "space": {"metavar": "TOKEN"},
    "token_offset": {"metavar": "N"},
    "temp_dir": {"type": click.Path(), "metavar": "DIR"},
    "tokenizer": {"type": paths.OTHER, "metavar": "FILE"},
    "tune": {"type": paths.TEXT, "metavar": "TEXT"},
    "unk": {"metavar": "WORD"},
    "valid": {"type": paths.TEXT, "metavar": "TEXT", "required": True},
    "vocab": {"type": paths.OTHER, "metavar": "FILE"},
}
# This matches quoted text, or else `name` or `name=value`. In "the `prune` command", the name is not a parameter.
_QUOTED_OR_PARAMETER = re.compile(r"""(?<!\w)(['"])(?:\\.|.)*?\1(?!\w)|`([a-z_]+)(?:=([^`]*))?`(?! command)""")


def add_options[Command: Callable[..., Any]](
    function: Callable[..., object], *names: str, exclude: Sequence[str] = ()
) -> Decorator[Command]:
    """Returns a decorator that adds flags for the parameters `names` of `function`, or for all optional ones."""
    optional = [p.name for p in get_parameters(function).values() if p.default is not inspect.Parameter.empty]
    decorators: list[Decorator[Command]] = [add_option(function, n) for n in names or optional if n not in exclude]
    return combine_decorators(*decorators)


def add_option[Command: Callable[..., Any]](
    function: Callable[..., object], name: str, *declarations: str, **overrides: Any
) -> Decorator[Command]:
    """Returns a decorator that adds the flag of one parameter, with help text from the docstring of `function`."""
    parameter = get_parameters(function)[name]
    help_match = re.search(rf"(?m)^    {name}: (.*)", function.__doc__ or "")
    default_flags = _get_flags(name)
    if parameter.default is True and name not in _FLAG_NAMES:
        default_flags = [f"{default_flags[0]}/--no-{default_flags[0][2:]}"]
    help = help_match and replace_parameters_with_flags(help_match[1])
    settings: dict[str, Any] = {"help": help} | _infer_settings(parameter) | _OVERRIDES.get(name, {}) | overrides
    if settings.get("multiple"):
        settings["help"] += " Repeatable."
    return click.option(*(declarations or [*default_flags, name]), **settings)


def combine_decorators[Command](*decorators: Decorator[Command]) -> Decorator[Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def replace_parameters_with_flags(message: str) -> str:
    """Replaces `skip_bad` with --skip-bad, and `eos=False` with --no-eos. Quoted user input is unchanged."""

    def replace_match(match: re.Match[str]) -> str:
        _, name, value = match.groups()
        if name is None:
            return match[0]
        if value is None:
            return _get_flags(name)[-1]
        if value == "False":
            return f"--no-{name.replace('_', '-')}"
        # A field's name is user input, so it keeps its quotes.
        return f"{_get_flags(name)[0]} " + (value if name == "field" else value.strip("'"))

    return _QUOTED_OR_PARAMETER.sub(replace_match, message)


def parse_numbers(value: str | Sequence[float]) -> Sequence[float]:
    if isinstance(value, str) and re.search(r"(?<![^,])0\d", value):  # As in 011 for 0,1,1.
        raise click.BadParameter(f"expected numbers separated by commas, as in 0,1,1, but {value!r} has a leading zero")
    with suppress(ValueError):
        parsed = [float(item) for item in value.split(",")] if isinstance(value, str) else value
        if all(map(math.isfinite, parsed)):
            return parsed
    raise click.BadParameter(f"expected numbers separated by commas, not {value!r}")


def _get_flags(name: str) -> list[str]:
    return _FLAG_NAMES.get(name) or [f"--{name.replace('_', '-')}"]


def _infer_settings(parameter: Parameter) -> dict[str, Any]:
    """Returns the click settings that follow from a parameter's type and default."""
    value_type, default = parameter.type, parameter.default
    if type(None) in typing.get_args(value_type):
        value_type = typing.get_args(value_type)[0]
    has_default = default not in (None, inspect.Parameter.empty)
    settings = {"default": default, "show_default": bool(default)} if has_default else {}
    if typing.get_origin(value_type) is Literal:
        return settings | {"type": click.Choice(typing.get_args(value_type))}
    if typing.get_origin(value_type) is Sequence:
        return settings | {"type": parse_numbers, "metavar": "N1,N2,.."}
    return settings | ({"is_flag": True} if value_type is bool else {"type": value_type})
