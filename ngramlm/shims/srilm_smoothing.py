"""The smoothing flags of `ngram-count`, which choose a method, a form and a cutoff for each order."""

import argparse
import math
from typing import Any

from ngramlm.counts.batches import MAX_COUNT
from ngramlm.io import outputs
from ngramlm.io.files import get_display_name
from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.shims.parameter_files import read_fields
from ngramlm.smoothing.absolute import Absolute
from ngramlm.smoothing.additive import Additive
from ngramlm.smoothing.config import EstimatorConfig, OrderConfig
from ngramlm.smoothing.good_turing import GoodTuring
from ngramlm.smoothing.kneser_ney import KneserNey
from ngramlm.smoothing.kneser_ney_original import OriginalKneserNey
from ngramlm.smoothing.method import Form, Smoothing
from ngramlm.smoothing.witten_bell import WittenBell
from ngramlm.util.errors import InputError, UsageError

_MAX_FLAG_ORDER = 9
_METHOD_FLAGS = ("kndiscount", "ukndiscount", "wbdiscount", "cdiscount", "addsmooth")
_DISCOUNT_KEYS = ("discount1", "discount2", "discount3+")
# Each flag has a variant for each order, whose number replaces the braces.
_FLAGS: dict[str, dict[str, Any]] = {
    "kndiscount{}": {"action": "store_true", "help": "modified Kneser-Ney"},
    "ukndiscount{}": {"action": "store_true", "help": "original Kneser-Ney"},
    "wbdiscount{}": {"action": "store_true", "help": "Witten-Bell"},
    "cdiscount{}": {"type": make_number_parser(float, 0, 1), "metavar": "D", "help": "absolute discounting"},
    "addsmooth{}": {"type": make_number_parser(float, 0, 1e99), "metavar": "D", "help": "additive smoothing"},
    "interpolate{}": {"action": "store_true", "help": "interpolate Kneser-Ney, Witten-Bell or absolute discounting"},
    "kn{}": {"metavar": "FILE", "help": "read the Kneser-Ney parameters if -lm is given, or else save them"},
    "gt{}min": {"type": make_number_parser(float), "metavar": "COUNT", "help": "minimum count; 1, or 2 from order 3"},
    "gt{}max": {"type": make_number_parser(int), "metavar": "COUNT", "help": "maximum count for Good-Turing"},
}


def add_smoothing_flags(parser: ShimParser) -> None:
    group = parser.add_argument_group(
        "smoothing",
        "The default is Good-Turing. For one order, add its number, as in -kndiscount2 and -gt3min. Without a number,"
        f" -gtmin and -gtmax apply only above order {_MAX_FLAG_ORDER}.",
    )
    for name, settings in _FLAGS.items():
        group.add_argument("-" + name.format(""), default=None, **settings)
        for order in range(1, _MAX_FLAG_ORDER + 1):
            group.add_argument("-" + name.format(order), default=None, **settings).help = argparse.SUPPRESS
    group.add_argument("-kn-modify-counts-at-end", action="store_true", help="estimate discounts from raw counts")


def build_estimator_config(options: argparse.Namespace) -> EstimatorConfig:
    return EstimatorConfig(
        [_build_order_config(options, order) for order in range(1, options.order + 1)],
        closed_vocabulary=not options.unk,
        prunes_after_adjusting=True,
        fits_raw_counts=options.kn_modify_counts_at_end,
    )


def get_parameter_files(options: argparse.Namespace) -> dict[str, int]:
    """Returns the path of each `-kn` file, with the highest order that uses it."""
    paths = {order: _get_method_flags(options, order).get("kn") for order in range(1, options.order + 1)}
    return {path: order for order, path in paths.items() if path is not None}


def write_parameters(path: str, config: OrderConfig, discounts: list[float]) -> None:
    lines = [f"mincount {config.cutoff + 1}\n"]
    lines += [f"{key} {discount!r}\n" for key, discount in zip(_DISCOUNT_KEYS, discounts, strict=False)]
    outputs.write_chunks(["".join(lines).encode()], path)


def _build_order_config(options: argparse.Namespace, order: int) -> OrderConfig:
    number = order if order <= _MAX_FLAG_ORDER else ""
    min_count, max_count = getattr(options, f"gt{number}min"), getattr(options, f"gt{number}max")
    min_count = (1 if order < 3 else 2) if min_count is None else min_count
    max_count = (1 if order == 1 else 7) if max_count is None else max_count
    flags, discounts = _get_method_flags(options, order), None
    if "kn" in flags and options.lm is not None:
        min_count, discounts = _read_parameters(flags["kn"], 1 if "ukndiscount" in flags else 3)
    method = _build_method(flags, discounts) if flags else GoodTuring(max_count)
    interpolates = method.has_backoff_form and (options.interpolate or getattr(options, f"interpolate{number}"))
    cutoff = min(max(math.ceil(min_count) - 1, 0), MAX_COUNT)
    return OrderConfig(method, cutoff, Form.HYBRID if interpolates else Form.BACKOFF)


def _get_method_flags(options: argparse.Namespace, order: int) -> dict[str, Any]:
    """Returns the flags that choose the method of `order`: its own if it has any, or else those without a number."""
    for number in (order, ""):
        flags = {name: getattr(options, f"{name}{number}", None) for name in (*_METHOD_FLAGS, "kn")}
        if flags := {name: value for name, value in flags.items() if value is not None}:
            if list(flags) == ["kn"]:  # A parameter file alone implies Kneser-Ney.
                return flags | {"ukndiscount" if options.ukndiscount else "kndiscount": True}
            if len(flags) > 1 and list(flags) not in (["kndiscount", "kn"], ["ukndiscount", "kn"]):
                raise UsageError(f"{' and '.join(f'-{name}{number}' for name in flags)} choose different methods")
            return flags
    return {}


def _build_method(flags: dict[str, Any], discounts: tuple[float, ...] | None) -> Smoothing:
    if "kndiscount" in flags:
        return KneserNey(discounts=discounts)
    if "ukndiscount" in flags:
        return OriginalKneserNey(discounts[0] if discounts else None)
    if "wbdiscount" in flags:
        return WittenBell()
    if "cdiscount" in flags:
        return Absolute(flags["cdiscount"])
    return Additive(flags["addsmooth"])


def _read_parameters(path: str, discount_count: int) -> tuple[float, tuple[float, ...]]:
    """Returns the minimum count and the discounts of a `-kn` file."""
    values, name = {}, get_display_name(path)
    limits = {"mincount": MAX_COUNT} | {key: count for count, key in enumerate(_DISCOUNT_KEYS, 1)}
    for line_number, fields in read_fields(path):
        try:
            key, text = fields
            values[key] = float(text)
            is_valid = 0 <= values[key] <= limits[key]
        except ValueError, KeyError:
            is_valid = False
        if not is_valid:
            raise InputError(name, line_number, "expected `mincount N`, or `discountK D` with D from 0 to K")
    keys = ["mincount", *_DISCOUNT_KEYS[:discount_count]]
    if missing := [key for key in keys if key not in values]:
        raise InputError(name, None, f"the Kneser-Ney parameter {missing[0]} is missing")
    return values["mincount"], tuple(values[key] for key in keys[1:])
