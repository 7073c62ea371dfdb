"""SRILM's `compute-best-mix`: fits interpolation weights to the output of `ngram -debug 2 -ppl`."""

import itertools
import math
import sys

import numpy as np

from ngramlm.io import outputs
from ngramlm.model.base import compute_perplexity
from ngramlm.model.weights import iterate_weights
from ngramlm.shims.arguments import ShimParser
from ngramlm.shims.paths import validate_paths
from ngramlm.shims.token_scores import read_probabilities
from ngramlm.util.errors import UsageError, quote
from ngramlm.util.types import Array

_DEFAULT_PRECISION = "0.001"


def build_parser() -> ShimParser:
    parser = ShimParser("compute-best-mix", "SRILM", "It fits the weights of a linear interpolation by EM.")
    parser.add_argument(
        "inputs",
        nargs="+",
        metavar="FILE",
        help="the output of `ngram -debug 2 -ppl` for each model. `lambda='L1 L2 ...'` sets the initial weights, and"
        f" `precision=P` stops the iteration when all weights change by less than P (default {_DEFAULT_PRECISION})",
    )
    return parser


def run(arguments: list[str]) -> None:
    paths, variables = _split_assignments(build_parser().parse(arguments).inputs)
    validate_paths({"scores": paths}, {})
    (precision,) = _parse_numbers("precision", variables.get("precision", _DEFAULT_PRECISION), 1)
    initial = _parse_numbers("lambda", variables.get("lambda", "1 " * len(paths)), len(paths))
    weights = initial / initial.sum()
    probabilities = read_probabilities(paths)
    probabilities = probabilities[:, weights @ probabilities > 0]
    token_count = probabilities.shape[1]
    steps = itertools.pairwise(iterate_weights(probabilities, initial=weights, tolerance=precision))
    for iteration, (previous, updated) in enumerate(steps, 1):
        perplexity = compute_perplexity(np.log10(previous @ probabilities).sum(), token_count)
        sys.stderr.write(f"iteration {iteration}, lambda = {_format_weights(previous)}, ppl = {perplexity:g}\n")
        weights = updated
    totals = weights.cumsum()
    cumulative = np.divide(weights, totals, out=np.ones(len(weights)), where=totals > 0)
    report = (
        f"{token_count} non-oov words, best lambda {_format_weights(weights)}\n"
        f"pairwise cumulative lambda {_format_weights(cumulative)}\n"
    )
    outputs.write_chunks([report.encode()])


def _split_assignments(inputs: list[str]) -> tuple[list[str], dict[str, str]]:
    """Returns the paths, and the values of the `name=value` arguments. As in awk, `name` must be an identifier."""
    paths, variables = [], {}
    for argument in inputs:
        name, separator, value = argument.partition("=")
        if not (separator and name.isidentifier()):
            paths.append(argument)
        elif name in ("lambda", "precision"):
            variables[name] = value
        else:
            raise UsageError(
                f"ngramlm does not implement the option {name}=; for a file, write {quote(f'./{argument}')}"
            )
    if not paths:
        raise UsageError("no input files; give the output of `ngram -debug 2 -ppl` for each model")
    return paths, variables


def _parse_numbers(name: str, text: str, count: int) -> Array:
    try:
        numbers = list(map(float, text.split()))
    except ValueError:
        numbers = []
    if len(numbers) != count or not (min(numbers) >= 0 and 0 < sum(numbers) < math.inf):
        expected = "a positive number" if count == 1 else f"{count} non-negative numbers with a positive sum"
        raise UsageError(f"invalid {name}={quote(text)}: expected {expected}")
    return np.array(numbers)


def _format_weights(weights: Array) -> str:
    return f"({' '.join(f'{weight:g}' for weight in weights)})"
