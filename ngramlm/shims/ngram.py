"""SRILM's `ngram`: transforms, writes and evaluates a back-off model."""

import sys

from ngramlm.io import outputs
from ngramlm.shims import ngram_transforms
from ngramlm.shims.arguments import ShimParser, make_number_parser
from ngramlm.shims.paths import validate_paths
from ngramlm.shims.srilm_flags import add_shared_flags
from ngramlm.util import threads
from ngramlm.util.errors import UsageError
lazy from ngramlm.shims.model_files import write_srilm_arpa
lazy from ngramlm.shims.ppl_report import PplOptions, PplReport
lazy from ngramlm.shims.vocabulary_file import write_vocabulary


def build_parser() -> ShimParser:
    parser = ShimParser("ngram", "SRILM", "It mixes, prunes, writes and evaluates back-off models.")
    ngram_transforms.add_model_flags(parser)
    parser.add_argument("-ppl", metavar="TEXT", help="print the perplexity of this text")
    parser.add_argument(
        "-debug", type=make_number_parser(int), default=0, metavar="LEVEL",
        help="with -ppl, 1 adds each sentence, and 2 each token",
    )  # fmt: skip
    add_shared_flags(parser, "-no-sos", "-no-eos", "-write-lm", "-write-vocab")
    parser.add_argument("-memuse", action="store_true", help="print the model's size in memory to standard error")
    return parser


def run(arguments: list[str]) -> None:
    options, jobs = build_parser().parse(arguments), threads.resolve_jobs(None)
    if options.ppl is not None and options.debug > 2:
        raise UsageError(f"ngramlm does not implement the option -debug {options.debug} with -ppl; the maximum is 2")
    validate_paths(
        ngram_transforms.get_input_paths(options) | {"text": [options.ppl]},
        {"model": [options.write_lm], "vocabulary": [options.write_vocab]},
    )
    model = ngram_transforms.build_model(options, jobs)
    if options.memuse:
        size = model.storage.array_bytes
        sys.stderr.write(f"total memory {size} ({size / 2**20:g}M)\n")
    if options.write_lm is not None:
        write_srilm_arpa(model, options.write_lm, jobs)
    if options.write_vocab is not None:
        write_vocabulary(model.vocabulary, options.write_vocab)
    if options.ppl is not None:
        report = PplReport(model, PplOptions(options.unk, not options.no_sos, not options.no_eos, options.debug))
        outputs.write_chunks(report.format_chunks(options.ppl, jobs))
