"""KenLM's `filter` in its `single` mode: keeps the n-grams of an ARPA model whose words are all in a word list."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ngramlm.corpus.word_lists import read_vocabulary
from ngramlm.formats.arpa.writer import ArpaDialect
from ngramlm.io.files import STANDARD_STREAM
from ngramlm.readers import dialects
from ngramlm.shims.arguments import ShimParser
from ngramlm.shims.kenlm_model import restore_stored_values
from ngramlm.shims.model_files import read_peer_model, write_arpa
from ngramlm.shims.paths import validate_paths
from ngramlm.storage.budget_policy import BudgetedStoragePolicy
from ngramlm.text.fields import TokenSpans
from ngramlm.text.vocabulary import MISSING
from ngramlm.transform.selection import select_words
from ngramlm.util import threads
from ngramlm.util.errors import quote
from ngramlm.util.types import Array

_UNSUPPORTED_MODES = ("copy", "multiple", "union", "context", "phrase", "raw")


def run(arguments: Sequence[str]) -> None:
    model_path, vocabulary_path, output_path = _parse_paths(arguments)
    validate_paths({"model": [model_path], "vocabulary": [vocabulary_path]}, {"model": [output_path]})
    word_list = read_vocabulary(Path(vocabulary_path), dialects.KENLM_QUERY)
    jobs = threads.resolve_jobs(None)
    model = restore_stored_values(read_peer_model(model_path, jobs, BudgetedStoragePolicy(None, None, jobs)), jobs)
    words = model.vocabulary.get_spans()
    model = select_words(model, (word_list.find(words) != MISSING) | _mask_tags(words), jobs)
    write_arpa(model, output_path, jobs, ArpaDialect(preamble=b"\n"), compresses=False)


def build_parser() -> ShimParser:
    description = "Keeps the n-grams whose words are all listed or are tags such as <s>. Nothing is renormalized."
    parser = ShimParser("filter", "KenLM", description)
    parser.add_argument("modes", nargs="+", metavar="single", help="arpa, threads:N and batch_size:N have no effect")
    parser.add_argument("input", metavar="(model|vocab):FILE", help="one input; the other is standard input")
    parser.add_argument("output", help="the filtered ARPA file")
    return parser


def _parse_paths(arguments: Sequence[str]) -> tuple[str, str, str]:
    """Returns the paths of the model, the word list and the output. One of the first two is standard input."""
    parser = build_parser()
    options = parser.parse(arguments)
    for mode in options.modes:
        if mode in _UNSUPPORTED_MODES:
            parser.error(f"ngramlm does not implement the mode {mode}")
        if mode not in ("single", "arpa") and not mode.startswith(("threads:", "batch_size:")):
            parser.error(f"unknown mode {quote(mode)}")
    if "single" not in options.modes:
        parser.error("the mode single is missing")
    is_vocabulary = options.input.startswith("vocab:")
    path = options.input.removeprefix("vocab:" if is_vocabulary else "model:")
    if not path:
        parser.error(f"{quote(options.input)} must name a file, because the other input is standard input")
    return (STANDARD_STREAM, path, options.output) if is_vocabulary else (path, STANDARD_STREAM, options.output)


def _mask_tags(words: TokenSpans) -> Array:
    """Returns the mask of the words that start with `<` and end with `>`."""
    text = np.frombuffer(words.text, np.uint8)
    is_tag: Array = (text[words.starts] == ord("<")) & (text[words.starts + words.lengths - 1] == ord(">"))
    return is_tag
