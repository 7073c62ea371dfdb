"""For type checkers. `make keywords` writes this from the declarations of the settings; do not edit it."""

from collections.abc import Sequence
from typing import Literal, TypedDict

from ngramlm.readers.sources import Source
from ngramlm.util.types import Path


class Markers(TypedDict, total=False):
    bos: bool
    eos: bool


class Loading(Markers, total=False):
    raw: bool
    language: str
    lowercase: bool
    uppercase: bool
    alphabet: Path | None
    normalize: Literal["nfc", "nfkc", "ccnet"] | None
    chars: bool
    space: str
    tokenizer: Path | None
    keep_spaces: bool
    token_offset: int


class Scoring(Markers, total=False):
    ids: bool
    paragraphs: bool
    field: str | None
    id_field: str | None
    pretokenized: bool
    encoding: str | None
    skip_bad: bool


class Tokenizing(Loading, Scoring, total=False):
    pass


class Perplexity(Scoring, total=False):
    scheduler: str | None


class Filtering(Perplexity, total=False):
    min_perplexity: float | None
    max_perplexity: float | None
    max_difference: float | None
    max_oov_rate: float | None
    keep: int | str | None
    annotate: str | None
    temp_dir: Path | None


class Generating(TypedDict, total=False):
    seed: int
    prompt: str
    temperature: float
    top_k: int | None
    top_p: float
    max_words: int
    allow_unk: bool
    bos: bool
    pretokenized: bool


class Counting(Tokenizing, Perplexity, total=False):
    vocab: Source | None
    vocab_size: int | None
    min_count: int
    memory: int | str | None
    temp_dir: Path | None


class Estimating(Counting, total=False):
    smoothing: Literal[
        "kneser-ney",
        "kneser-ney-original",
        "katz",
        "witten-bell",
        "absolute",
        "jelinek-mercer",
        "dirichlet",
        "add-k",
        "stupid-backoff",
        "mle",
    ]
    interpolate: bool
    prune: Sequence[float]
    discount: float | None
    k: float | None
    mu: float | None
    lambdas: Sequence[float] | None
    tune: Source | None
    closed_vocab: bool
    vocab_pad: int


class Training(Tokenizing, total=False):
    embedding_size: int
    hidden_size: int
    layers: int
    window: int
    tied: bool
    continuous: bool
    dropout: float
    learning_rate: float
    weight_decay: float
    batch_tokens: int
    seed: int
    vocab: Source | None
    vocab_size: int | None
    min_count: int
