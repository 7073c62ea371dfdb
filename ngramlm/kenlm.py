"""The interface of the `kenlm` module: `from ngramlm import kenlm` instead of `import kenlm`, or `install()`.

It opens KenLM's binary files, ARPA and .nlm. A word-level model applies its stored text options; a model of
characters or subwords, or with an alphabet, takes pretokenized input, as in kenlm.
"""

import enum
import os
import sys
from typing import Any

from ngramlm.api import model as api
from ngramlm.model._sentence import FullScoreReturn, SentenceScorer, State
from ngramlm.model.base import compute_perplexity
from ngramlm.readers.block_reader import Block, ReaderConfig, ReadOptions
from ngramlm.tokenization import pipeline
from ngramlm.trie.trie import MAX_ORDER
from ngramlm.util.errors import NgramError
lazy from ngramlm.util.aliasing import install_as

__all__ = ["ARPALoadComplain", "Config", "FullScoreReturn", "LanguageModel", "LoadMethod", "Model", "State", "install"]

LoadMethod = enum.IntEnum("LoadMethod", "LAZY POPULATE_OR_LAZY POPULATE_OR_READ READ PARALLEL_READ", start=0)
ARPALoadComplain = enum.IntEnum("ARPALoadComplain", "ALL EXPENSIVE NONE", start=0)


class Config:
    """`LoadMethod.LAZY` skips verifying a .nlm file. The other settings are ignored."""

    load_method = LoadMethod.POPULATE_OR_READ
    show_progress = True
    arpa_complain = ARPALoadComplain.ALL


def install() -> None:
    """Makes `import kenlm` resolve to this module. Call it before importing the libraries that use kenlm."""
    install_as("kenlm", "0.3.0", sys.modules[__name__])


class Model(SentenceScorer):
    """A model, with its `order` and its `path`. It raises OSError if the file cannot be read.

    Args:
        path: Model file; or an `ngramlm.Model` of any kind, whose `path` is then empty.
        config: Load options.
    """

    def __init__(self, path: str | bytes | os.PathLike[str] | api.Model, config: Config | None = None) -> None:
        if isinstance(path, api.Model):
            self.path, self._source = b"", path
        else:
            self.path = os.path.abspath(os.fsencode(path))
            is_lazy = config is not None and config.load_method == LoadMethod.LAZY
            try:
                self._source = api.load(os.fsdecode(self.path), lazy=is_lazy)
            except NgramError as error:
                raise OSError(f"Cannot read model {os.fsdecode(path)!r} ({error})") from error
        model = self._source._model
        self.order = MAX_ORDER if model.context_length is None else model.context_length + 1
        self._options = options = model.traits.text
        self._read_config = ReaderConfig(ReadOptions(pretokenized=True), listed_aliases=model.vocabulary.listed_aliases)
        is_verbatim = not options.rewrites_words or options.splits_words or options.uses_alphabet
        normalize = None if is_verbatim else self._normalize_text
        self._attach_model(model, normalize)

    def _normalize_text(self, text: str | bytes) -> bytes:
        line = b" ".join((text.encode() if isinstance(text, str) else text).split())
        if line in (b"<s>", b"</s>"):
            return line
        tokenized = pipeline.tokenize_block(Block(line + b"\n", "<string>", 1), self._options, self._read_config)
        return tokenized.tokens.join(b" ").text.tobytes().strip()

    def perplexity(self, sentence: str | bytes) -> float:
        """Returns the perplexity of a `sentence`, over its words and `</s>`."""
        scores = [log_prob for log_prob, _, _ in self.full_scores(sentence)]
        return float(compute_perplexity(sum(scores), max(len(scores), 1)))

    def __repr__(self) -> str:
        return f"<Model from {os.path.basename(self.path)!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._source,), {"path": self.path}


LanguageModel = Model
