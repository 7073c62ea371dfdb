"""KenLM's `query`: scores the sentences on standard input."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ngramlm.io import outputs
from ngramlm.io.files import STANDARD_STREAM
from ngramlm.model.tries import ArrayTrieModel
from ngramlm.readers import dialects
from ngramlm.readers.block_reader import ReaderConfig
from ngramlm.shims.arguments import ShimParser
from ngramlm.shims.kenlm_model import KenlmModel, adapt_model
from ngramlm.shims.model_files import read_peer_model
from ngramlm.shims.paths import validate_paths
from ngramlm.shims.query_output import QueryTotals, format_block
from ngramlm.shims.query_scoring import score_block
from ngramlm.tasks.scoring import EncodedBlock, TextScorer
from ngramlm.tokenization.options import TextOptions
from ngramlm.transform.closure import add_missing_suffixes
from ngramlm.util import threads
from ngramlm.util.types import Array

_SECTIONS = ("summary", "sentence", "word")
_SECTIONS_BY_LEVEL = {str(level): _SECTIONS[: level + 1] for level in range(len(_SECTIONS))}


def build_parser() -> ShimParser:
    parser = ShimParser("query", "KenLM", "Scores each line of standard input.")
    parser.add_argument("model", help="an ARPA or binary file")
    parser.add_argument("-n", dest="omits_markers", action="store_true", help="add no <s> and </s>")
    parser.add_argument("-b", action="store_true", help="do not buffer the output, which is always the case")
    levels = [*_SECTIONS, *_SECTIONS_BY_LEVEL]
    parser.add_argument(
        "-v", dest="levels", action="append", choices=levels, help="what to print; repeatable; by default everything"
    )
    parser.add_argument("-l", choices=["lazy", "populate", "read", "parallel"], help="load method, which has no effect")
    return parser


def run(arguments: Sequence[str]) -> None:
    options = build_parser().parse(arguments)
    validate_paths({"model": [options.model], "text": [STANDARD_STREAM]}, {})
    sections: Sequence[str] = ()
    for level in options.levels or _SECTIONS:
        sections = _SECTIONS_BY_LEVEL.get(level, (*sections, level))  # A number replaces the earlier levels.

    jobs = threads.resolve_jobs(None)
    model, word_ids = adapt_model(read_peer_model(options.model, jobs), jobs)
    if isinstance(model, ArrayTrieModel) and "word" in sections:  # Added suffixes count toward the matched length.
        model = add_missing_suffixes(model, jobs)
    outputs.write_chunks(_stream_output(KenlmModel(model, word_ids), not options.omits_markers, sections, jobs))


def _stream_output(
    model: KenlmModel, adds_markers: bool, sections: Sequence[str], jobs: int
) -> Iterator[bytes | memoryview]:
    def process_block(encoded: EncodedBlock) -> tuple[Array, QueryTotals]:
        scored = score_block(model, encoded, adds_markers)
        return format_block(scored, model.word_ids, "word" in sections, "sentence" in sections)

    scorer = TextScorer(model.model, TextOptions(), ReaderConfig(dialect=dialects.KENLM_QUERY), jobs)
    totals = QueryTotals()
    for text, block_totals in scorer.stream_ids(Path(STANDARD_STREAM), process_block, by_record=True, live=True):
        totals = totals.add(block_totals)
        yield text.data
    if "summary" in sections:
        yield totals.format_summary()
