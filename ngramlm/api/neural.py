"""The public function that trains a neural model."""

import math
import time
from collections.abc import Callable
from typing import Annotated, Unpack

from ngramlm.api import keywords
from ngramlm.api.model import Model
from ngramlm.api.options import Unk
from ngramlm.corpus.selection import VocabularyOptions
from ngramlm.io import outputs, plots
from ngramlm.model.traits import ModelConfig
from ngramlm.neural.config import Architecture, EpochStats, NetworkConfig, TrainingConfig
from ngramlm.neural.dataset import read_dataset
from ngramlm.neural.model import NeuralModel
from ngramlm.readers import sources
from ngramlm.readers.block_reader import ReaderConfig, ReadOptions
from ngramlm.readers.sources import Source
from ngramlm.tokenization.options import TextOptions
from ngramlm.util import extras, threads
from ngramlm.util.errors import UsageError
from ngramlm.util.parameters import ParameterSpec, build_options, get_fields, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Path
lazy from ngramlm.neural import devices, inference, training

_NETWORK = get_fields(NetworkConfig, *NetworkConfig._fields[1:])  # `architecture` is a positional parameter.
_DATASET = get_fields(VocabularyOptions) | get_fields(TextOptions) | get_fields(ReadOptions)
TRAINING = _NETWORK | get_fields(TrainingConfig) | _DATASET


@validate_arguments(TRAINING)
def train(
    text: Source,
    valid: Source,
    architecture: Architecture = "lstm",
    *,
    epochs: Annotated[int, ParameterSpec(minimum=1)] = 40,
    max_minutes: Annotated[float | None, ParameterSpec(minimum=0)] = None,
    checkpoint: Path | None = None,
    resume: bool = False,
    device: str | None = None,
    plot: Path | None = None,
    on_epoch: Callable[[EpochStats, float], None] | None = None,
    unk: Unk = None,
    jobs: Jobs = None,
    **arguments: Unpack[keywords.Training],
) -> Model:
    """Trains a neural model with early stopping, and returns the one with the lowest validation perplexity.

    Args:
        text: Training text, as lines or paths.
        valid: Validation text, scored after each epoch.
        architecture: Network architecture.
        epochs: Maximum number of epochs.
        max_minutes: Time limit in minutes, checked after each batch.
        checkpoint: Checkpoint file, replaced after each epoch.
        resume: Resume an interrupted run from its checkpoint.
        device: PyTorch device, such as cpu or cuda; by default, cuda if available.
        plot: Plot the learning curve to this .png, .svg or .pdf file.
        on_epoch: Callback that receives each epoch's metrics and its throughput in tokens per second.
    """
    deadline = time.monotonic() + 60 * (math.inf if max_minutes is None else max_minutes)
    options = build_options(TextOptions, arguments).validate()
    reader_config = ReaderConfig(build_options(ReadOptions, arguments).validate(), unk=unk)
    network_config = build_options(NetworkConfig, arguments)._replace(architecture=architecture)
    training_config = build_options(TrainingConfig, arguments)
    if network_config.window != NetworkConfig().window and architecture != "window":
        raise UsageError(f"`window` requires `architecture='window'`, but `architecture` is {architecture}")
    if resume and checkpoint is None:
        raise UsageError("`resume` requires `checkpoint`")
    if plot is not None:
        plots.check_plot(plot)
    for source in (text, valid):
        sources.check_not_file_names(source)
        for output in filter(None, (checkpoint, plot)):
            outputs.check_not_an_input(output, sources.list_paths(source))
    extras.require("torch", "neural")
    torch_device = devices.select_device(device)

    vocabulary_options = build_options(VocabularyOptions, arguments)
    dataset = read_dataset(text, valid, options, reader_config, vocabulary_options, network_config.continuous)
    with inference.use_threads(threads.resolve_jobs(jobs)), devices.use_device(torch_device):
        trainer = training.Trainer(network_config, training_config, dataset, torch_device)
        if resume and checkpoint is not None:
            trainer.restore_checkpoint(checkpoint)
        for tokens_per_second in trainer.iter_epochs(epochs, deadline, checkpoint):
            if on_epoch:
                on_epoch(trainer.history[-1], tokens_per_second)
    if plot is not None:
        training.plot_learning_curve(trainer.history, plot)
    perplexities = [epoch.validation_perplexity for epoch in trainer.history]
    provenance = training_config._asdict() | {"validation_perplexities": perplexities}
    model = NeuralModel(dataset.vocabulary, network_config, trainer.best_weights, ModelConfig(options), provenance)
    return Model(model)
