"""The sets of keywords that public functions share. `keywords.py` is generated from these, for type checkers."""

from collections.abc import Mapping
from typing import Annotated

from ngramlm.distributed.resources import Resources
from ngramlm.model.base import LanguageModel
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.tasks.filtering import FilterOptions
from ngramlm.tasks.generation import GenerationOptions
from ngramlm.tasks.scoring import TextScorer
from ngramlm.text.vocabulary import UNK, UNK_STRINGS
from ngramlm.tokenization.options import TextOptions
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util import threads
from ngramlm.util.parameters import ParameterSpec, build_options, get_fields

Order = Annotated[int | None, ParameterSpec(minimum=1, maximum=MAX_ORDER)]
Unk = Annotated[str | None, ParameterSpec("Unknown-word token, in the output and in any input that contains it.")]

MARKERS = get_fields(TextOptions, "bos", "eos")
LOADING = get_fields(TextOptions)
SCORING = MARKERS | get_fields(ReadOptions)
TOKENIZING = LOADING | get_fields(ReadOptions)
PERPLEXITY = SCORING | get_fields(Resources, "scheduler")
FILTERING = get_fields(FilterOptions) | SCORING | get_fields(Resources, "temp_dir", "scheduler")
GENERATING = get_fields(GenerationOptions) | get_fields(TextOptions, "bos") | get_fields(ReadOptions, "pretokenized")


def build_scorer(model: LanguageModel, arguments: Mapping[str, object], jobs: int | None) -> TextScorer:
    options = model.traits.text.merge(build_options(TextOptions, arguments))
    read_options = build_options(ReadOptions, arguments).validate()
    temp_dir = build_options(Resources, arguments).temp_dir
    unk, aliases = model.vocabulary[UNK], model.vocabulary.listed_aliases
    # The text options rewrite the model's own OOV token as <unk>, as in training, unless that is an ordinary word.
    custom_unk = None if unk in UNK_STRINGS or "<unk>" in aliases else unk
    reader_config = ReaderConfig(read_options, custom_unk, aliases, temp_dir=temp_dir)
    return TextScorer(model, options, reader_config, threads.resolve_jobs(jobs))
