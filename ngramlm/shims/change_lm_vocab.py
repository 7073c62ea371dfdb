"""SRILM's `change-lm-vocab`: replaces a model's vocabulary, and renormalizes it."""

import argparse

from ngramlm.corpus.word_lists import read_vocabulary
from ngramlm.model.normalization import distribute_unigram_mass, recompute_backoffs
from ngramlm.model.tries import ArrayTrieModel, list_ngrams
from ngramlm.readers.dialects import SRILM
from ngramlm.shims import ngram_transforms
from ngramlm.shims.arguments import ShimParser
from ngramlm.shims.model_files import write_srilm_arpa
from ngramlm.shims.paths import validate_paths
from ngramlm.shims.srilm_flags import add_shared_flags
from ngramlm.text.vocabulary import MISSING, UNK, Vocabulary
from ngramlm.transform.selection import select_words
from ngramlm.transform.vocabulary import add_probable_words, lowercase_vocabulary, merge_words
from ngramlm.util import threads
from ngramlm.util.errors import UsageError

_RESERVED_UNK = "\x01"  # Occupies id 0 of the word list, which then shows whether the file lists the unknown word.


def build_parser() -> ShimParser:
    parser = ShimParser("change-lm-vocab", "SRILM", "It makes -vocab the vocabulary of -lm, and renormalizes.")
    ngram_transforms.add_model_flags(parser)
    add_shared_flags(parser, "-write-lm")
    parser.add_argument("-subset", action="store_true", help="only remove words, and add none")
    parser.add_argument("-tolower", action="store_true", help="convert the model and -vocab to lowercase")
    parser.add_argument("-debug", type=int, metavar="LEVEL", help="has no effect")
    return parser


def run(arguments: list[str]) -> None:
    options, jobs = build_parser().parse(arguments), threads.resolve_jobs(None)
    if options.vocab is None or options.write_lm is None:
        raise UsageError("-vocab and -write-lm are required")
    validate_paths(ngram_transforms.get_input_paths(options), {"model": [options.write_lm]})
    vocabulary = read_vocabulary(options.vocab, SRILM, _RESERVED_UNK)
    model = _change_vocabulary(vocabulary, options, jobs)
    write_srilm_arpa(ngram_transforms.apply_pruning_flags(model, options, jobs), options.write_lm, jobs)


def _change_vocabulary(vocabulary: Vocabulary, options: argparse.Namespace, jobs: int) -> ArrayTrieModel:
    model = list_ngrams(ngram_transforms.read_mixture(options, None, jobs), jobs)
    if options.tolower:
        vocabulary, _ = lowercase_vocabulary(vocabulary)
        model = merge_words(model, *lowercase_vocabulary(model.vocabulary), jobs)
    is_listed = vocabulary.find_verbatim(model.vocabulary.get_spans()) != MISSING
    model = select_words(model, is_listed, jobs, keeps_unk=bool(is_listed[UNK]))
    if not options.subset:
        new_words = vocabulary.get_spans().select(slice(UNK + 1, None))
        model = add_probable_words(model, new_words, adds_unk=options.unk and bool(is_listed[UNK]))
    return recompute_backoffs(distribute_unigram_mass(model), jobs)
