"""The smoothing methods, by name, and their options."""

import math
from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple

from ngramlm.counts.counts import NgramCounts
from ngramlm.readers.sources import Source
from ngramlm.smoothing.absolute import Absolute
from ngramlm.smoothing.add_k import AddK
from ngramlm.smoothing.config import EstimatorConfig, OrderConfig
from ngramlm.smoothing.cutoffs import expand_cutoffs
from ngramlm.smoothing.dirichlet import Dirichlet
from ngramlm.smoothing.jelinek_mercer import JelinekMercer
from ngramlm.smoothing.katz import Katz
from ngramlm.smoothing.kneser_ney import KneserNey
from ngramlm.smoothing.kneser_ney_original import OriginalKneserNey
from ngramlm.smoothing.method import Form, Smoothing
from ngramlm.smoothing.mle import MaximumLikelihood
from ngramlm.smoothing.stupid_backoff import StupidBackoff
from ngramlm.smoothing.witten_bell import WittenBell
from ngramlm.util.errors import NgramError, UsageError
from ngramlm.util.parameters import ParameterSpec

METHODS: dict[str, type[Smoothing]] = {
    method.name: method
    for method in (
        KneserNey,
        OriginalKneserNey,
        Katz,
        WittenBell,
        Absolute,
        JelinekMercer,
        Dirichlet,
        AddK,
        StupidBackoff,
        MaximumLikelihood,
    )
}


MethodName = Literal[
    "kneser-ney", "kneser-ney-original", "katz", "witten-bell", "absolute",
    "jelinek-mercer", "dirichlet", "add-k", "stupid-backoff", "mle",
]  # fmt: skip


class SmoothingOptions(NamedTuple):
    smoothing: Annotated[MethodName, ParameterSpec("Smoothing method.")] = "kneser-ney"
    interpolate: Annotated[
        bool, ParameterSpec("Interpolate Kneser-Ney, witten-bell and absolute, or else use their back-off form.")
    ] = True
    prune: Annotated[
        Sequence[float], ParameterSpec("Count cutoffs by order: prune n-grams with count <= cutoff. The last repeats.")
    ] = ()
    discount: Annotated[
        float | None, ParameterSpec("Fixed discount for absolute and kneser-ney-original.", above=0, maximum=1)
    ] = None
    k: Annotated[float | None, ParameterSpec("Pseudocount for add-k; by default 1.", above=0, below=1e100)] = None
    mu: Annotated[
        float | None, ParameterSpec("Prior weight for dirichlet, in counts; by default 200.", above=0, below=math.inf)
    ] = None
    lambdas: Annotated[Sequence[float] | None, ParameterSpec("Weights for jelinek-mercer, unigram first.")] = None
    tune: Annotated[Source | None, ParameterSpec("Held-out text to fit the jelinek-mercer weights to.")] = None
    closed_vocab: Annotated[bool, ParameterSpec("Use a closed vocabulary, without <unk>.")] = False
    vocab_pad: Annotated[int, ParameterSpec("Pad the vocabulary to this size.", minimum=0, below=1 << 53)] = 0


def build_estimator_config(options: SmoothingOptions, order: int) -> EstimatorConfig:
    name, arguments = options.smoothing, {}
    for option, value in options._asdict().items():
        methods = [method.name for method in METHODS.values() if option in method.options]
        if methods and value is not None:
            if name not in methods:
                raise UsageError(f"`{option}` has no effect on {name}; it is for `smoothing` {' and '.join(methods)}")
            arguments[option] = value
    if "lambdas" in arguments and "tune" in arguments:
        raise UsageError("give `lambdas` or `tune`, not both")
    arguments.pop("tune", None)  # The held-out text is passed to `Smoothing.tune`, once word ids exist.
    if options.vocab_pad and name in ("mle", "stupid-backoff"):
        raise UsageError(f"`vocab_pad` requires a method that assigns probability to unseen words, not {name}")
    method = METHODS[name](**arguments)
    method.check_order(order)
    if not options.interpolate and not method.has_backoff_form:
        names = ", ".join(name for name, other in METHODS.items() if other.has_backoff_form)
        raise UsageError(f"`interpolate=False` has no effect on {name}; it is for `smoothing` {names}")
    # Unigrams always interpolate, as in Katz smoothing. Otherwise `<unk>` alone would get all their discounted mass.
    forms = [Form.INTERPOLATED, *[Form.INTERPOLATED if options.interpolate else Form.BACKOFF] * (order - 1)]
    orders = [OrderConfig(method, *values) for values in zip(expand_cutoffs(options.prune, order), forms, strict=True)]
    return EstimatorConfig(orders, options.closed_vocab, options.vocab_pad)


def check_method_supports_counts(method: Smoothing, counts: NgramCounts) -> None:
    if counts.has_cutoff and method.adjusts_counts:
        others = ", ".join(name for name, other in METHODS.items() if not other.adjusts_counts)
        raise NgramError(
            f"{method.name} requires continuation counts, which cannot be derived from counts with a cutoff;"
            f" choose another `smoothing`: {others}"
        )
