"""SRILM's `ngram-count`."""

import argparse
import os
from contextlib import suppress
from typing import BinaryIO, cast
lazy import shutil
lazy import subprocess

from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.counting.corpus import CountingConfig
from ngramlm.counting.counter import open_counts
from ngramlm.counts.counts import NgramCounts
from ngramlm.distributed.resources import Resources
from ngramlm.io import outputs
from ngramlm.model.tries import list_ngrams, map_columns
from ngramlm.readers import dialects
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.shims import srilm_smoothing
from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.shims.model_files import write_srilm_arpa
from ngramlm.shims.paths import validate_paths
from ngramlm.shims.srilm_flags import add_shared_flags
from ngramlm.shims.vocabulary_file import write_vocabulary
from ngramlm.smoothing.estimator import estimate_model
from ngramlm.storage.budget import Budget
from ngramlm.tokenization.options import TextOptions
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util import threads
from ngramlm.util.errors import NgramError, UsageError
lazy from ngramlm.corpus.word_lists import read_vocabulary
lazy from ngramlm.formats.counts import counts_file
lazy from ngramlm.transform.pruning.stolcke import prune_stolcke


def build_parser() -> ShimParser:
    parser = ShimParser("ngram-count", "SRILM", "It counts n-grams, and estimates a model.")
    parser.add_argument("-text", metavar="FILE", help="text to count")
    parser.add_argument("-read", metavar="FILE", help="counts to add")
    parser.add_argument(
        "-order", type=make_number_parser(int, 1, MAX_ORDER), default=3, metavar="N", help="n-gram order (default: 3)"
    )
    parser.add_argument("-vocab", metavar="FILE", help="word list; other words become the unknown word")
    parser.add_argument("-limit-vocab", action="store_true", help="drop the counts of other words in -read")
    parser.add_argument("-unk", action="store_true", help="keep the unknown word in the model")
    parser.add_argument("-lm", metavar="FILE", help="write an ARPA model")
    parser.add_argument("-write", metavar="FILE", help="write the counts")
    parser.add_argument("-sort", action="store_true", help="sort the lines of -write")
    add_shared_flags(parser, "-write-vocab", "-map-unk", "-no-sos", "-no-eos", "-prune", "-minprune")
    parser.add_argument("-debug", type=int, metavar="LEVEL", help="no effect")
    parser.add_argument("-memuse", action="store_true", help="no effect")
    srilm_smoothing.add_smoothing_flags(parser)
    return parser


def run(arguments: list[str]) -> None:
    options = build_parser().parse(arguments)
    config = srilm_smoothing.build_estimator_config(options)
    parameter_files = srilm_smoothing.get_parameter_files(options)
    saved_parameter_files = parameter_files if options.lm is None else {}
    needs_model = options.lm is not None or bool(parameter_files)
    validate_paths(
        {"text": [options.text], "counts": [options.read], "vocabulary": [options.vocab]}
        | {"parameters": parameter_files},
        {"model": [options.lm], "counts": [options.write], "vocabulary": [options.write_vocab]}
        | {"parameters": saved_parameter_files},
    )
    if options.text is None and options.read is None:
        if needs_model or options.write is not None:
            raise UsageError("there is no input; give -text or -read")
        if options.write_vocab is not None:
            vocabulary = read_vocabulary(options.vocab or os.devnull, dialects.SRILM, options.map_unk)
            write_vocabulary(vocabulary, options.write_vocab)
        return  # Scripts run the program without arguments to test that it is installed.

    budget = Budget(None, threads.resolve_jobs(None))
    with open_counts(_build_counting_config(options), Resources(), budget) as counts:
        if options.write_vocab is not None:
            write_vocabulary(counts.vocabulary, options.write_vocab)
        if options.write is not None:
            adjusted = counts.with_adjusted_counts(config.adjusted_levels if needs_model else ())
            with outputs.open_output(options.write) as file:
                (_write_sorted_counts if options.sort else _write_counts)(adjusted, file, budget.jobs)
            del adjusted
        if not needs_model:
            return
        model = estimate_model(counts, config)
    for path, order in saved_parameter_files.items():
        srilm_smoothing.write_parameters(path, config.orders[order - 1], model.provenance["discounts"][order - 1])
    if options.lm is not None:
        if options.prune:
            model = list_ngrams(map_columns(model), budget.jobs)
            model = prune_stolcke(model, options.prune, budget.jobs, options.minprune)
        write_srilm_arpa(model, options.lm, budget.jobs)


def _build_counting_config(options: argparse.Namespace) -> CountingConfig:
    drops_oov = options.limit_vocab and options.vocab is not None and options.read is not None
    if drops_oov and options.text is not None:
        raise UsageError("ngramlm does not implement -limit-vocab with both -read and -text")
    return CountingConfig(
        options.text,
        [] if options.read is None else [options.read],
        options.order,
        TextOptions(bos=not options.no_sos, eos=not options.no_eos),
        ReaderConfig(unk=options.map_unk, dialect=dialects.SRILM),
        VocabularyOptions(options.vocab),
        closed_vocab=drops_oov,
    )


def _write_counts(counts: NgramCounts, file: BinaryIO, jobs: int) -> None:
    counts_file.write_counts(counts, file, jobs, writes_options=False)


def _write_sorted_counts(counts: NgramCounts, file: BinaryIO, jobs: int) -> None:
    """Writes the lines in byte order, through `sort`, which spills to disk. An n-gram precedes its extensions."""
    pipe = subprocess.PIPE
    with subprocess.Popen(["sort"], stdin=pipe, stdout=pipe, env=os.environ | {"LC_ALL": "C"}) as process:
        # If `sort` closes the pipe early, its exit status is the error.
        with suppress(BrokenPipeError), cast(BinaryIO, process.stdin) as unsorted:
            _write_counts(counts, unsorted, jobs)
        shutil.copyfileobj(cast(BinaryIO, process.stdout), file)
    if process.returncode:
        raise NgramError(f"`sort` failed with status {process.returncode}")
