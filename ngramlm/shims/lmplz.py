"""KenLM's `lmplz`."""

import argparse
import itertools
import os

from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.corpus.word_lists import read_vocabulary
from ngramlm.counting.corpus import CountingConfig
from ngramlm.counting.counter import open_counts
from ngramlm.counts.counts import NgramCounts
from ngramlm.distributed.resources import Resources
from ngramlm.io.files import STANDARD_STREAM
from ngramlm.readers import dialects
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.shims import kenlm_resources
from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.shims.model_files import write_kenlm_arpa
from ngramlm.shims.paths import validate_paths
from ngramlm.smoothing.config import EstimatorConfig, OrderConfig
from ngramlm.smoothing.cutoffs import expand_cutoffs
from ngramlm.smoothing.estimator import estimate_model
from ngramlm.smoothing.kneser_ney import FALLBACK_DISCOUNTS, KneserNey
from ngramlm.smoothing.method import Form
from ngramlm.storage.budget import Budget
from ngramlm.text.vocabulary import BOS, EOS
from ngramlm.tokenization.options import TextOptions
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util import threads
from ngramlm.util.errors import UsageError

_BOOLEANS = dict.fromkeys(("1", "true", "yes", "on", ""), True) | dict.fromkeys(("0", "false", "no", "off"), False)
_TUNING_FLAGS = ("--minimum_block", "--sort_block", "--block_count", "--vocab_estimate")


def build_parser() -> ShimParser:
    parser = ShimParser("lmplz", "KenLM", "It estimates a modified Kneser-Ney model.", allow_abbrev=True)
    parser.add_argument(
        "-o", "--order", type=make_number_parser(int, 1, MAX_ORDER), required=True, metavar="N", help="n-gram order"
    )
    parser.add_argument("--text", default=STANDARD_STREAM, metavar="FILE", help="input; by default, standard input")
    parser.add_argument("--arpa", default=STANDARD_STREAM, metavar="FILE", help="output; by default, standard output")
    parser.add_argument(
        "--prune", type=int, nargs="+", action="extend", default=[], metavar="COUNT", help="count cutoffs by order"
    )
    parser.add_argument("--limit_vocab_file", metavar="FILE", help="prune the n-grams with words outside this file")
    parser.add_argument("--discount_fallback", type=float, nargs="*", metavar="D", help="discounts for small text")
    parser.add_argument(
        "--interpolate_unigrams", type=_parse_boolean, nargs="?", const=True, default=True, metavar="0|1",
        help="with 0, <unk> gets all the discounted unigram mass",
    )  # fmt: skip
    parser.add_argument("--skip_symbols", action="store_true", help="treat <s>, </s> and <unk> as whitespace")
    parser.add_argument("--vocab_pad", type=int, default=0, metavar="N", help="pad the vocabulary to this size")
    parser.add_argument("--verbose_header", action="store_true", help="start the model with three comment lines")
    parser.add_argument("-S", "--memory", type=kenlm_resources.parse_memory, metavar="SIZE", help="memory budget")
    parser.add_argument(
        "-T", "--temp_prefix", type=kenlm_resources.parse_temp_prefix, metavar="PREFIX", help="for temporary files"
    )
    parser.add_argument(*_TUNING_FLAGS, metavar="N", help="no effect")
    return parser


def run(arguments: list[str]) -> None:
    # In `--prune=0 0 1`, the words after the first value are values too.
    words = itertools.chain.from_iterable(word.split("=", 1) if word.startswith("--") else [word] for word in arguments)
    options = build_parser().parse(list(words), ignores_positionals=True)
    dialect = dialects.LMPLZ_SKIP_SYMBOLS if options.skip_symbols else dialects.LMPLZ
    config = _build_estimator_config(options)
    word_list_path = options.limit_vocab_file or None  # lmplz takes an empty path for no word list.
    validate_paths({"text": [options.text], "vocabulary": [word_list_path]}, {"model": [options.arpa]})
    if word_list_path is not None:
        config = config._replace(word_list=read_vocabulary(word_list_path, dialect))
    reader_config = ReaderConfig(dialect=dialect)
    counting = CountingConfig(options.text, [], options.order, TextOptions(), reader_config, VocabularyOptions())
    budget = Budget.from_hint(options.memory, threads.resolve_jobs(None))
    with open_counts(counting, Resources(temp_dir=options.temp_prefix), budget) as counts:
        preamble = _format_verbose_header(options.text, counts) if options.verbose_header else b""
        model = estimate_model(counts, config)
    write_kenlm_arpa(model, options.arpa, budget.jobs, preamble)


def _parse_boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise argparse.ArgumentTypeError(f"expected 0, 1, true or false, not {text!r}")
    return _BOOLEANS[text.lower()]


def _build_estimator_config(options: argparse.Namespace) -> EstimatorConfig:
    if not 0 <= options.vocab_pad < 1 << 53 or (options.vocab_pad and not options.interpolate_unigrams):
        raise UsageError(f"--vocab_pad must be a word count, and needs interpolated unigrams; got {options.vocab_pad}")
    fallback: tuple[float, ...] = ()
    if (values := options.discount_fallback) is not None:
        fallback = tuple(values + values[-1:] * (3 - len(values))) or FALLBACK_DISCOUNTS
        if len(fallback) > 3 or not all(0 <= discount <= count for count, discount in enumerate(fallback, 1)):
            raise UsageError(f"--discount_fallback takes up to three discounts, at most 1, 2 and 3; got {values}")
    method = KneserNey(fallback_discounts=fallback)
    orders = [OrderConfig(method, cutoff) for cutoff in expand_cutoffs(options.prune, options.order)]
    if not options.interpolate_unigrams:  # `<unk>` is the only word with a count of 0.
        orders[0] = orders[0]._replace(form=Form.BACKOFF)
    return EstimatorConfig(orders, vocab_pad=options.vocab_pad)


def _format_verbose_header(path: str, counts: NgramCounts) -> bytes:
    word_counts = counts.counts[0][:]
    token_count = int(word_counts.sum(dtype=int)) - int(word_counts[BOS]) - int(word_counts[EOS])
    name = b"stdin" if path == STANDARD_STREAM else os.fsencode(path).replace(b"\n", b" ")
    return b"# Input file: %b\n# Token count: %d\n# Smoothing: Modified Kneser-Ney\n" % (name, token_count)
