"""Network and training hyperparameters. Field names are also keywords, flags and keys in model files."""

import math
from typing import Annotated, Literal, NamedTuple

from ngramlm.util.parameters import ParameterSpec

Architecture = Literal["window", "rnn", "lstm"]
_MAX_SIZE = 1 << 16


class NetworkConfig(NamedTuple):
    architecture: Annotated[Architecture, ParameterSpec("Network architecture.")] = "lstm"
    embedding_size: Annotated[int, ParameterSpec("Embedding dimension.", minimum=1, maximum=_MAX_SIZE)] = 384
    hidden_size: Annotated[int, ParameterSpec("Hidden layer dimension.", minimum=1, maximum=_MAX_SIZE)] = 384
    layers: Annotated[int, ParameterSpec("Number of hidden layers.", minimum=1, maximum=_MAX_SIZE)] = 1
    window: Annotated[
        int, ParameterSpec("Context length of a window model, in tokens.", minimum=1, maximum=_MAX_SIZE)
    ] = 8
    tied: Annotated[bool, ParameterSpec("Tie the output weights to the embeddings.")] = True
    continuous: Annotated[bool, ParameterSpec("Carry the hidden state across the lines of a file or document.")] = False


class TrainingConfig(NamedTuple):
    dropout: Annotated[float, ParameterSpec("Dropout probability.", minimum=0, below=1)] = 0.3
    learning_rate: Annotated[
        float, ParameterSpec("Initial learning rate; halved on plateau.", above=0, below=math.inf)
    ] = 0.003
    weight_decay: Annotated[float, ParameterSpec("AdamW weight decay.", minimum=0, below=math.inf)] = 0.1
    batch_tokens: Annotated[int, ParameterSpec("Batch size, in tokens.", minimum=1, below=1 << 31)] = 1024
    seed: Annotated[
        int, ParameterSpec("Random seed; results also depend on `jobs` and hardware.", minimum=0, below=1 << 63)
    ] = 0


class EpochStats(NamedTuple):
    """The metrics of one epoch, as passed to `on_epoch`. `number` starts at 1."""

    number: int
    learning_rate: float
    training_perplexity: float
    validation_perplexity: float
