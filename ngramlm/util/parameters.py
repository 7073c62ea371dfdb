"""Declares parameters once, by their annotations, and validates them at the API boundary.

An options class is a NamedTuple. Each field with a `ParameterSpec` becomes a keyword of the public functions that take
the class, a line of their docstrings, and a flag of their commands.
"""

import contextlib
import functools
import inspect
import numbers
import operator
import re
import typing
from annotationlib import Format, ForwardRef
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from ngramlm.util.errors import UsageError, WrongTypeError
from ngramlm.util.types import Path

_TYPE_DESCRIPTIONS = {
    "bool": "True or False",
    "int": "an integer",
    "float": "a number",
    "str": "a string",
    "NoneType": "None",
    "PathLike": "a path",
    "Callable": "a function",
}
_BOUND_RULES = [("at least", operator.ge), ("above", operator.gt), ("at most", operator.le), ("below", operator.lt)]


class ParameterSpec(NamedTuple):
    help: str = ""  # Empty for a function's explicit parameters, which its docstring describes.
    minimum: float | None = None
    above: float | None = None
    maximum: float | None = None
    below: float | None = None
    read: Callable[[Path], object] | None = None  # If set, the argument is a path, and this loads the value from it.

    def check_range(self, name: str, value: float) -> None:
        limits = [self.minimum, self.above, self.maximum, self.below]
        bounds = [(*rule, limit) for rule, limit in zip(_BOUND_RULES, limits, strict=True) if limit is not None]
        if not all(compare(value, limit) for _, compare, limit in bounds):
            expected = " and ".join(f"{description} {limit:,}" for description, _, limit in bounds)
            expected = re.sub("at least (.*) and at most", r"from \1 to", expected).replace("below inf", "finite")
            raise UsageError(f"`{name}` must be {expected}, not {value}")


class Parameter(NamedTuple):
    name: str
    type: Any
    default: Any
    spec: ParameterSpec

    @classmethod
    def from_annotation(cls, name: str, annotation: Any, default: Any) -> Parameter:
        is_annotated = typing.get_origin(annotation) is Annotated
        kind, spec = typing.get_args(annotation) if is_annotated else (annotation, ParameterSpec())
        return cls(name, Path | None if spec.read else kind, default, spec)

    def validate(self, value: Any) -> Any:
        try:
            value = _convert_value(value, self.type)
        except TypeError:
            raise WrongTypeError(f"`{self.name}` must be {_describe_type(self.type)}, not {value!r:.60}") from None
        if isinstance(value, int | float):
            self.spec.check_range(self.name, value)
        return value


Parameters = dict[str, Parameter]


@functools.cache
def get_fields(options: type[NamedTuple], *names: str) -> Parameters:
    """Returns the user-facing fields of an options class, or only those in `names`."""
    defaults = options._field_defaults
    fields = (Parameter.from_annotation(name, kind, defaults[name]) for name, kind in options.__annotations__.items())
    return {field.name: field for field in fields if field.spec.help and field.name in (names or options._fields)}


def build_options[Options: NamedTuple](options: type[Options], arguments: Mapping[str, Any]) -> Options:
    """Builds an options object from the validated `arguments` that are its fields."""
    values = {}
    for name, field in get_fields(options).items():
        value = arguments.get(name, field.default)
        values[name] = field.spec.read(value) if field.spec.read and value is not None else value
    construct: Callable[..., Options] = options
    return construct(**values)


def validate_options[Options: NamedTuple](options: Options) -> Options:
    """Validates options that were read from a file, by the same rules as arguments."""
    for name, field in get_fields(type(options)).items():
        if not field.spec.read:
            field.validate(getattr(options, name))
    return options


def validate_arguments[**Arguments, Result](
    keywords: Parameters | None = None,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Returns a decorator that validates arguments. `keywords` replace `**arguments` in the signature and docstring."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        # A method may name its own class, which does not exist yet.
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        explicit = [item for item in signature.parameters.values() if item.kind != item.VAR_KEYWORD]
        parameters = {p.name: Parameter.from_annotation(p.name, p.annotation, p.default) for p in explicit}
        parameters |= keywords or {}
        displayed = [item.replace(annotation=parameters[item.name].type) for item in explicit]
        for name, kind, default, _ in (keywords or {}).values():
            displayed.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind))
        signature = signature.replace(parameters=displayed)

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            bound = signature.bind(*args, **kwargs).arguments
            call: Callable[..., Result] = function
            return call(**{name: parameters[name].validate(value) for name, value in bound.items()})

        vars(wrapper).update(__signature__=signature, parameters=parameters)
        lines = [f"\n    {name}: {spec.help}" for name, _, _, spec in parameters.values() if spec.help]
        doc = inspect.cleandoc(function.__doc__ or "")
        wrapper.__doc__ = doc + ("\n\nArgs:" if lines and "\nArgs:" not in doc else "") + "".join(lines)
        return wrapper

    return decorate


def get_parameters(function: Callable[..., object]) -> Parameters:
    """Returns the parameters of a function that `validate_arguments` decorates."""
    parameters: Parameters = vars(function)["parameters"]
    return parameters


def _convert_value(value: Any, kind: Any) -> Any:
    """Converts `value` to a built-in of type `kind`, or raises TypeError. 1e5 is a valid int, but "1" is not."""
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        for member in members:
            with contextlib.suppress(TypeError):
                return _convert_value(value, member)
    elif origin is Literal:
        if isinstance(value, str) and value in members:
            return members[members.index(value)]
    elif kind in (bool, int, float):
        return _convert_number(value, kind)
    elif origin is Sequence and isinstance(value, dict):
        raise TypeError  # Its keys would be read as the items, and its values ignored.
    elif origin in (Sequence, Iterable):
        if isinstance(value, Iterable) and not isinstance(value, str | bytes):
            return [_convert_value(item, members[0]) for item in value] if origin is Sequence else value
    elif isinstance(kind, ForwardRef):
        return _convert_value(value, kind.evaluate())
    elif kind is inspect.Parameter.empty or isinstance(value, origin or kind):
        return value
    raise TypeError


def _convert_number(value: Any, kind: type) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, numbers.Real) or value != value:  # NaN is unequal to itself.
        raise TypeError
    if kind is float:
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if value % 1 != 0 or (kind is bool and value not in (0, 1)):
        raise TypeError
    return kind(value)


def _describe_type(kind: Any, is_item: bool = False) -> str:
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        return " or ".join(dict.fromkeys(_describe_type(member, is_item) for member in members))
    if origin is Literal:
        return f"one of {', '.join(map(repr, members))}"
    if origin in (Sequence, Iterable, np.ndarray):
        return "a list" if is_item else f"a list (each item {_describe_type(members[0], is_item=True)})"
    if isinstance(kind, ForwardRef):
        return _describe_type(kind.evaluate(), is_item)
    name = getattr(kind, "__name__", kind)
    return _TYPE_DESCRIPTIONS.get(str(name), f"a {name}")
