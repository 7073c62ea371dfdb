"""KenLM's `build_binary`: converts an ARPA model to the probing or trie layout."""

import argparse
import os
import sys
from collections.abc import Sequence
from functools import partial

import numpy as np

from ngramlm.formats import kenlm
from ngramlm.formats.arpa.reader import Leniency, read_counts
from ngramlm.formats.kenlm import binning, sizes
from ngramlm.formats.kenlm.header import DEFAULT_MULTIPLIER, MAX_MULTIPLIER
from ngramlm.formats.kenlm.records import UNLIMITED_BITS
from ngramlm.formats.kenlm.values import MAX_CODE_BITS
from ngramlm.formats.kenlm.writing import KenlmOptions
from ngramlm.io import files, outputs
from ngramlm.model.backoff import ABSENT_UNK_LOG_PROB
from ngramlm.model.traits import ModelConfig
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.shims import kenlm_resources
from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.shims.kenlm_model import adapt_model
from ngramlm.shims.model_files import read_peer_model
from ngramlm.shims.paths import validate_paths
from ngramlm.storage.budget_policy import HintedStoragePolicy
from ngramlm.text.vocabulary import BOS, EOS, SPECIALS, UNK
from ngramlm.transform.closure import add_missing_suffixes
from ngramlm.trie.trie import Trie
from ngramlm.util import threads
from ngramlm.util.errors import InputError, quote
from ngramlm.util.types import Array

_WRITERS = {"probing": kenlm.write_probing, "trie": kenlm.write_trie}


def run(arguments: Sequence[str]) -> None:
    options = _parse_options(arguments)
    if options.output is None:
        return _print_size_estimates(options)
    validate_paths({"model": [options.input]}, {"binary": [options.output]})
    model, listed_ids, jobs = _load_model(options)
    if options.log_prob_bits is not None:
        model = add_missing_suffixes(model, jobs)
        model = binning.quantize_model(model, options.log_prob_bits, options.backoff_bits, jobs)
    layout = KenlmOptions(not options.omits_strings, options.multiplier, options.max_high_bits, listed_ids)
    with outputs.open_output(options.output, compresses=False) as file, model.storage.guard():
        _WRITERS[options.type](model, file, jobs, layout)


def build_parser() -> ShimParser:
    parser = ShimParser("build_binary", "KenLM", "Converts an ARPA model to a KenLM binary file.")
    add = parser.add_argument
    add("type", nargs="?", help="probing (the default) or trie")
    add("input", nargs="?", help="the ARPA file")
    add("output", nargs="?", help="the binary file; without it, sizes are estimated")
    add("-u", dest="unk_log_prob", type=float, default=ABSENT_UNK_LOG_PROB, metavar="LOG10", help="for a missing <unk>")
    add("-s", dest="allows_no_markers", action="store_true", help="allow a model without <s> or </s>")
    add("-i", dest="clips_log_probs", action="store_true", help="read positive log probabilities as 0")
    add("-v", dest="omits_strings", action="store_true", help="omit the word strings")
    add("-w", choices=["mmap", "after"], help="write method, which has no effect on the file")
    add("-p", dest="multiplier", type=float, default=DEFAULT_MULTIPLIER, metavar="FACTOR", help="buckets per entry")
    add("-T", dest="temp_dir", type=kenlm_resources.parse_temp_prefix, metavar="PREFIX", help="for temporary files")
    add("-S", dest="memory", type=kenlm_resources.parse_memory, metavar="SIZE", help="memory budget")
    add_bits = partial(parser.add_argument, type=make_number_parser(int, 1, MAX_CODE_BITS), metavar="BITS")
    add_bits("-q", dest="log_prob_bits", help="bits per quantized probability, in a trie")
    add_bits("-b", dest="backoff_bits", help="bits per quantized back-off; by default as -q")
    add_bits("-a", dest="max_high_bits", type=make_number_parser(int), help="maximum trie pointer bits to compress")
    return parser


def _parse_options(arguments: Sequence[str]) -> argparse.Namespace:
    parser = build_parser()
    options = parser.parse(arguments)
    if options.output is None and (options.type not in _WRITERS or os.path.exists(options.type)):
        options.type, options.input, options.output = "probing", options.type, options.input
    if options.type not in _WRITERS:
        parser.error(f"the type must be probing or trie, not {quote(options.type)}")
    if options.input is None:
        parser.error("the ARPA file is missing")
    if options.log_prob_bits is None and options.backoff_bits is not None:
        parser.error("-b requires -q")
    if options.log_prob_bits is not None and options.type != "trie" and options.output is not None:
        parser.error("-q requires the type trie")
    if not 1 < options.multiplier < MAX_MULTIPLIER:
        parser.error(f"-p must be above 1 and below {MAX_MULTIPLIER:.0f}, not {options.multiplier:g}")
    if not -1e38 < options.unk_log_prob <= 0:
        parser.error(f"-u must be a finite log10 probability of at most 0, not {options.unk_log_prob:g}")
    if options.max_high_bits is not None:
        options.max_high_bits = min(options.max_high_bits, UNLIMITED_BITS)
    options.backoff_bits = options.backoff_bits or options.log_prob_bits
    return options


def _load_model(options: argparse.Namespace) -> tuple[ArrayTrieModel, Array, int]:
    """Returns the model to write, the ids of its words other than `<unk>` in file order, and the thread count."""
    policy = HintedStoragePolicy(options.memory, options.temp_dir, threads.resolve_jobs(None))
    source = read_peer_model(options.input, policy.jobs, policy, Leniency(clips_log_probs=options.clips_log_probs))
    jobs, is_closed = policy.jobs, source.traits.closed_vocabulary
    source.vocabulary.require_word_strings(source.storage.file.name)
    adapted, word_ids = adapt_model(source, jobs)
    missing = [SPECIALS[marker] for marker in (BOS, EOS) if word_ids[marker] == UNK]
    if missing and not options.allows_no_markers:
        raise InputError(source.storage.file.name, None, f"the model has no {' or '.join(missing)}; -s allows that")
    model = list_ngrams(adapted, jobs)
    model.traits, model.provenance = ModelConfig(), {}  # No options are recorded, and only -q quantizes.
    if is_closed:
        model.log_probs[0][:][UNK] = options.unk_log_prob
    if model.order == 1:
        model = _add_empty_bigrams(model)
    return model, np.argsort(word_ids)[np.count_nonzero(word_ids == UNK) :], jobs


def _add_empty_bigrams(model: ArrayTrieModel) -> ArrayTrieModel:
    """Returns an equivalent model of order 2, which is the minimum of the file format."""
    size = model.sizes[0]
    trie = Trie([*model.trie.words, np.empty(0, np.uint32)], [np.zeros(size + 1, np.uint32)], [True, True])
    return model.with_ngrams(trie, [*model.log_probs, np.empty(0, np.float32)], [np.zeros(size, np.float32)])


def _print_size_estimates(options: argparse.Namespace) -> None:
    with files.open_input(options.input) as file:
        counts = read_counts(file)
    if len(counts) == 1:  # As in `_add_empty_bigrams`.
        counts.append(0)
    code_bits, multiplier = (options.log_prob_bits or 8, options.backoff_bits or 8), options.multiplier
    high_bits = 22 if options.max_high_bits is None else options.max_high_bits
    quantized, compressed = "-q {} -b {}".format(*code_bits), f"-a {high_bits}"
    estimates = [
        ("probing", sizes.compute_probing_bytes(counts, multiplier), f"assuming -p {multiplier:g}"),
        ("trie", sizes.compute_trie_bytes(counts, None, None), "without quantization"),
        ("trie", sizes.compute_trie_bytes(counts, code_bits, None), f"assuming {quantized}"),
        ("trie", sizes.compute_trie_bytes(counts, None, high_bits), f"assuming {compressed}"),
        ("trie", sizes.compute_trie_bytes(counts, code_bits, high_bits), f"assuming {compressed} {quantized}"),
    ]
    # The unit is the largest in which every size is at least 10.
    power = sum(min(size for _, size, _ in estimates) >= 10 << shift for shift in (10, 20, 30))
    rows = [f"{layout:7} {size >> 10 * power:6} {assumption}\n" for layout, size, assumption in estimates]
    sys.stderr.write(f"Memory estimate for binary LM:\ntype    {['B', 'kB', 'MB', 'GB'][power]:>6}\n{''.join(rows)}")
