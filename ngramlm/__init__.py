"""Fast n-gram language models.

>>> import ngramlm
>>> model = ngramlm.estimate(["the cat sat", "the dog sat"], order=2)
>>> model.score("the cat sat") > model.score("sat cat the")
True
"""

from ngramlm.util.errors import InputError, NgramError, NgramWarning, UsageError

# These are imported on first use, so that a command loads only what it needs.
lazy from ngramlm.api.checking import CheckReport, check
lazy from ngramlm.api.combining import compare, fit_weights, mix
lazy from ngramlm.api.counts import Counts
lazy from ngramlm.api.estimating import count, estimate
lazy from ngramlm.api.model import Model, load
lazy from ngramlm.api.neural import train
lazy from ngramlm.api.scoring import Scores
lazy from ngramlm.api.shims import install_shims
lazy from ngramlm.api.tokenizing import tokenize
lazy from ngramlm.tasks.comparison import Comparison
lazy from ngramlm.tasks.perplexity import PerplexityReport
lazy from ngramlm.tasks.selection import FilterReport

__version__ = "0.2.0"
__all__ = [
    "CheckReport",
    "Comparison",
    "Counts",
    "FilterReport",
    "InputError",
    "Model",
    "NgramError",
    "NgramWarning",
    "PerplexityReport",
    "Scores",
    "UsageError",
    "check",
    "compare",
    "count",
    "estimate",
    "fit_weights",
    "install_shims",
    "load",
    "mix",
    "tokenize",
    "train",
]
