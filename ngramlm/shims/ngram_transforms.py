"""The flags of SRILM's `ngram` that read, mix, renormalize and prune a model."""

import argparse
import math
from typing import NamedTuple

from ngramlm.formats.arpa.reader import Leniency
from ngramlm.io.files import get_display_name
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.shims.model_files import read_peer_model
from ngramlm.shims.parameter_files import read_fields
from ngramlm.shims.paths import validate_paths
from ngramlm.shims.srilm_flags import add_shared_flags
from ngramlm.text.vocabulary import BOS, MISSING, UNK, Vocabulary
from ngramlm.util.errors import InputError, UsageError
lazy from ngramlm.corpus.word_lists import read_vocabulary
lazy from ngramlm.model.normalization import has_normalized_unigrams, recompute_backoffs
lazy from ngramlm.model.weights import validate_weights
lazy from ngramlm.readers.dialects import SRILM
lazy from ngramlm.transform.mix import mix_models
lazy from ngramlm.transform.pruning.low_probabilities import prune_low_probabilities
lazy from ngramlm.transform.pruning.stolcke import prune_stolcke
lazy from ngramlm.transform.selection import select_words, truncate_order
lazy from ngramlm.transform.vocabulary import add_words, replace_unk

_MIX_NUMBERS = range(2, 10)
_parse_order, _parse_weight = make_number_parser(int, 1), make_number_parser(float)


class _Component(NamedTuple):
    path: str
    weight: float
    order: int


def add_model_flags(parser: ShimParser) -> None:
    add = parser.add_argument
    add("-lm", metavar="FILE", help="the model; - is standard input")
    add("-order", type=_parse_order, default=3, metavar="N", help="ignore n-grams above this order (default: 3)")
    add("-unk", action="store_true", help="score OOV words as the unknown word")
    add("-vocab", metavar="FILE", help="add these words to the vocabulary")
    add("-limit-vocab", action="store_true", help="discard the n-grams with words outside -vocab")
    add("-mix-lm", metavar="FILE", help="merge with this model, which gets the remaining weight")
    add(
        "-lambda", dest="main_weight", type=_parse_weight, default=0.5, metavar="W", help="weight of -lm (default: 0.5)"
    )
    for number in _MIX_NUMBERS:
        helps = ["a further model; likewise up to -mix-lm9", "its weight"] if number == 2 else [argparse.SUPPRESS] * 2
        add(f"-mix-lm{number}", metavar="FILE", help=helps[0])
        add(f"-mix-lambda{number}", type=_parse_weight, default=0.0, metavar="W", help=helps[1])
    add("-read-mix-lms", action="store_true", help="-lm lists models to merge, as lines of FILE [-weight W] [-order N]")
    add("-renorm", action="store_true", help="recompute the back-off weights")
    add("-prune-history-lm", metavar="FILE", help="the model that gives the contexts' probabilities for -prune")
    add("-prune-lowprobs", action="store_true", help="prune n-grams that are less probable than their back-off")
    add_shared_flags(parser, "-map-unk", "-prune", "-minprune")


def get_input_paths(options: argparse.Namespace) -> dict[str, list[str | None]]:
    """Returns the paths in the flags of `add_model_flags`, by file format."""
    mixed_paths = [options.mix_lm, *(vars(options)[f"mix_lm{number}"] for number in _MIX_NUMBERS)]
    paths = {"model": [*mixed_paths, options.prune_history_lm], "vocabulary": [options.vocab], "model list": []}
    paths["model list" if options.read_mix_lms else "model"].append(options.lm)
    return paths


def build_model(options: argparse.Namespace, jobs: int) -> BackoffModel:
    """Returns the model that the flags describe. Its id 0 is the word of `-map-unk`."""
    if options.limit_vocab and options.vocab is None:
        raise UsageError("-limit-vocab requires -vocab")
    vocabulary = None if options.vocab is None else read_vocabulary(options.vocab, SRILM, options.map_unk)
    model = read_mixture(options, vocabulary, jobs)
    if options.renorm:
        model = recompute_backoffs(list_ngrams(model, jobs), jobs)
    model = apply_pruning_flags(model, options, jobs)
    # A word without a probability is a zeroprob for -ppl rather than an OOV, but -write-lm does not list it.
    if vocabulary is not None and any(vars(options).get(flag) is not None for flag in ("ppl", "write_vocab")):
        model = _add_vocabulary(model, vocabulary, jobs)
    return model


def read_mixture(options: argparse.Namespace, vocabulary: Vocabulary | None, jobs: int) -> BackoffModel:
    """Reads `-lm`, and merges it with any other models. `vocabulary` is the content of `-vocab`."""
    components = _list_components(options)
    if options.read_mix_lms:  # These paths were unknown when the flags were validated.
        model_paths = [component.path for component in components]
        validate_paths({"model": model_paths}, {"vocabulary": [vars(options).get("write_vocab")]})
    models = [_read_model(path, order, options.map_unk, jobs) for path, _, order in components]
    if vocabulary is not None:
        tries = [list_ngrams(model, jobs) for model in models]
        if options.limit_vocab:
            tries = [_limit_vocabulary(model, vocabulary, jobs) for model in tries]
        will_normalize = len(tries) > 1 or options.renorm or options.prune or options.prune_lowprobs
        if will_normalize and not all(map(has_normalized_unigrams, tries)):  # New words get the missing mass.
            tries[0] = _add_vocabulary(tries[0], vocabulary, jobs)
        models = [*tries]
    if len(models) == 1:
        return models[0]
    weights = [component.weight for component in components]
    return mix_models([list_ngrams(model, jobs) for model in models], weights, jobs, follows_srilm=True)


def apply_pruning_flags(model: BackoffModel, options: argparse.Namespace, jobs: int) -> BackoffModel:
    if options.prune:
        history_model = None
        if options.prune_history_lm is not None:
            history_model = _read_model(options.prune_history_lm, options.order, options.map_unk, jobs)
        model = prune_stolcke(list_ngrams(model, jobs), options.prune, jobs, options.minprune, history_model)
    if options.prune_lowprobs:
        model = prune_low_probabilities(list_ngrams(model, jobs), jobs, options.minprune)
    return model


def _limit_vocabulary(model: ArrayTrieModel, vocabulary: Vocabulary, jobs: int) -> ArrayTrieModel:
    return select_words(model, vocabulary.find_verbatim(model.vocabulary.get_spans()) != MISSING, jobs)


def _add_vocabulary(model: BackoffModel, vocabulary: Vocabulary, jobs: int) -> ArrayTrieModel:
    return add_words(list_ngrams(model, jobs), vocabulary.get_spans().select(slice(BOS, None)))


def _read_model(path: str, order: int, unk: str, jobs: int) -> BackoffModel:
    model = read_peer_model(path, jobs, leniency=Leniency(ignores_counts=True))
    if isinstance(model, BackoffModel) and model.order <= order and model.vocabulary[UNK] == unk:
        return model
    return replace_unk(truncate_order(list_ngrams(model, jobs), order), unk, jobs)


def _list_components(options: argparse.Namespace) -> list[_Component]:
    """Returns the models to merge, with weights that sum to 1."""
    if options.lm is None:
        raise UsageError("-lm is required")
    numbered = [(vars(options)[f"mix_lm{n}"], vars(options)[f"mix_lambda{n}"]) for n in _MIX_NUMBERS]
    if options.mix_lm is None and all(path is None for path, _ in numbered):
        if options.read_mix_lms:
            return _read_component_list(options.lm, options.order)
        return [_Component(options.lm, 1.0, options.order)]
    if options.read_mix_lms:
        raise UsageError("-read-mix-lms cannot be combined with -mix-lm; list every model in the file")
    for number, (path, weight) in zip(_MIX_NUMBERS, numbered, strict=True):
        if path is None and weight:
            raise UsageError(f"-mix-lambda{number} requires -mix-lm{number}")
    remaining_weight = max(1 - options.main_weight - math.fsum(weight for _, weight in numbered), 0)
    pairs = [(options.lm, options.main_weight), (options.mix_lm, remaining_weight), *numbered]
    paths, weights = zip(*(pair for pair in pairs if pair[0] is not None), strict=True)
    normalized = validate_weights(weights, "weights")
    return [_Component(path, weight, options.order) for path, weight in zip(paths, normalized, strict=True)]


def _read_component_list(path: str, default_order: int) -> list[_Component]:
    """Reads the file of `-read-mix-lms`. The weights default to 1, and are divided by their sum."""
    parser = ShimParser("ngram", "SRILM", "")
    parser.add_argument("path", metavar="FILE")
    parser.add_argument("-weight", type=_parse_weight, default=1.0)
    parser.add_argument("-order", type=_parse_order, default=default_order)
    parser.add_argument("-type", choices=["ARPA"])
    components = []
    for line_number, arguments in read_fields(path):
        try:
            entry = parser.parse(arguments)
        except UsageError as error:
            raise InputError(get_display_name(path), line_number, str(error)) from None
        components.append(_Component(entry.path, entry.weight, entry.order))
    if not (total_weight := math.fsum(component.weight for component in components)):
        raise InputError(get_display_name(path), None, "no listed model has a positive -weight")
    return [component._replace(weight=component.weight / total_weight) for component in components]
