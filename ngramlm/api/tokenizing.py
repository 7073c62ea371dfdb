"""The public function that shows a text's tokens."""

from collections.abc import Iterator
from typing import Unpack

from ngramlm.api import keywords
from ngramlm.api.options import TOKENIZING, build_scorer
from ngramlm.readers import sources
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.readers.sources import Source
from ngramlm.text.vocabulary import Vocabulary
from ngramlm.tokenization.options import TextOptions
from ngramlm.tokenization.sentence_lines import stream_sentence_lines
from ngramlm.util import threads
from ngramlm.util.parameters import build_options, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Path
lazy from ngramlm.api.model import Model, load


@validate_arguments(TOKENIZING)
def tokenize(
    text: Source,
    model: Model | Path | None = None,
    *,
    unk: str | None = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Tokenizing],
) -> Iterator[str]:
    """Iterates over the sentences of a text as training sees them, each as a string of space-separated tokens.

    Args:
        text: A path, or an iterable of lines, of `pathlib.Path` files, or of lists of tokens or ids.
        model: Apply the text options that this model stores.
        unk: The text's unknown-word token, which the text options do not split; by default, that of `model`.
    """
    chunks = stream_tokenized_text(text, model, unk=unk, jobs=jobs, **arguments)
    return (*str(chunk, "utf-8").split("\n")[:-1] for chunk in chunks)


@validate_arguments(TOKENIZING)
def stream_tokenized_text(
    text: Source,
    model: Model | Path | None = None,
    *,
    unk: str | None = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Tokenizing],
) -> Iterator[memoryview]:
    """Streams the output of the `tokenize` command as UTF-8, in chunks of whole lines."""
    sources.check_not_file_names(text)
    if model is None:
        options = build_options(TextOptions, arguments).validate()
        config = ReaderConfig(build_options(ReadOptions, arguments).validate())
    else:
        loaded = model if isinstance(model, Model) else load(model, lazy=True, jobs=jobs)
        scorer = build_scorer(loaded._source, arguments, jobs)
        options, config = scorer.options, scorer.reader_config
        unk = config.unk if unk is None else unk
    Vocabulary.from_special_tokens(unk)  # Validates `unk`.
    # Interactive input is read on another thread, which a Python iterable may not support.
    config = config._replace(unk=unk, is_interactive=sources.is_only_files(text))
    return stream_sentence_lines(text, options, config, threads.resolve_jobs(jobs))
