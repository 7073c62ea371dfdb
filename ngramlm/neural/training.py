"""The training loop: AdamW, truncated backpropagation through time, weight averaging and early stopping."""

import copy
import math
import os
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch.optim.adamw import adamw

from ngramlm.io import plots
from ngramlm.neural import devices, inference
from ngramlm.neural.checkpoint import load_checkpoint, save_checkpoint
from ngramlm.neural.config import EpochStats, NetworkConfig, TrainingConfig
from ngramlm.neural.dataset import Dataset
from ngramlm.neural.network import FusedSoftmaxLoss, Network
from ngramlm.storage import container
from ngramlm.util import progress
from ngramlm.util.errors import NgramError, warn
from ngramlm.util.types import Path

_BPTT_STEPS = 32
_MAX_SEQUENCE_LENGTH = 1024
_MAX_GRADIENT_NORM = 0.5
_AVERAGING_INTERVAL = 8  # In optimizer steps.
_PLATEAU_THRESHOLD = 0.01  # A smaller relative improvement in validation perplexity halves the learning rate.
_EARLY_STOPPING_THRESHOLD = 0.001  # Two consecutive smaller improvements stop the training.


class Trainer:
    """Trains a network. Validation and `best_weights` use a moving average of the weights, which is less noisy."""

    def __init__(
        self, network_config: NetworkConfig, config: TrainingConfig, dataset: Dataset, device: torch.device
    ) -> None:
        self.config, self.dataset, self.device, self.dtype = config, dataset, device, devices.select_dtype(device)
        counts = dataset.word_counts
        checksums = [container.compute_checksum(array) for array in (counts, *dataset.training, *dataset.validation)]
        self.fingerprint = container.compute_fingerprint([network_config, config, dataset.masked_ids, checksums])
        devices.set_seed(device, config.seed)
        self.network = Network(network_config, len(counts), dataset.masked_ids, config.dropout)
        # The output bias is initialized to the unigram distribution.
        self.network.output.bias.detach().copy_(torch.from_numpy(np.log((counts + 1) / (counts.mean() + 1))))
        self.average = copy.deepcopy(self.network).to(device).eval()  # `to` makes RNN weights contiguous for cuDNN.
        self.network.to(device)
        if device.type != "cpu":  # Uncoalesced, a repeated word's gradients are summed in nondeterministic order.
            self.network.embedding.weight.register_hook(torch.Tensor.coalesce)  # type: ignore[no-untyped-call]
        # For each parameter: AdamW's first moment, second moment and step count.
        self.optimizer_state = {
            parameter: (torch.zeros_like(parameter), torch.zeros_like(parameter), parameter.new_zeros(()))
            for parameter in self.network.parameters()
        }
        self.history: list[EpochStats] = []
        self.best_weights, self.step_count = self.average.export_weights(), 0

    def iter_epochs(self, max_epochs: int, deadline: float, checkpoint: Path | None) -> Iterator[float]:
        """Trains and checkpoints each epoch, appends it to `history`, and yields its throughput in tokens per second.

        Stops at convergence, `max_epochs` or `deadline` (in `time.monotonic`), but trains on at least one batch.
        """
        while len(self.history) < max_epochs and not (self.history and time.monotonic() >= deadline):
            if len(self.history) > 2 and max(self._compute_improvements()[-2:]) < _EARLY_STOPPING_THRESHOLD:
                break
            tokens_per_second = self._run_epoch(deadline)
            if checkpoint is not None:
                state = {"history": list(map(tuple, self.history)), "step_count": self.step_count}
                save_checkpoint(checkpoint, self.fingerprint, state | {"tensors": self._get_state_tensors()})
            yield tokens_per_second

    def restore_checkpoint(self, path: Path) -> None:
        """Restores the state after the last saved epoch, or warns if `path` does not exist."""
        if not os.path.exists(path):
            return warn(f"there is no checkpoint at {os.fspath(path)}, so training starts from scratch")
        state = load_checkpoint(path, self.fingerprint)
        self.history, self.step_count = list(map(EpochStats._make, state["history"])), state["step_count"]
        for tensor, saved_tensor in zip(self._get_state_tensors(), state["tensors"], strict=True):
            tensor.copy_(saved_tensor)

    def _get_state_tensors(self) -> list[torch.Tensor]:
        """Returns writable views of the current, averaged and best weights, and of the optimizer state."""
        weights = [parameter.detach() for parameter in (*self.network.parameters(), *self.average.parameters())]
        weights += map(torch.from_numpy, self.best_weights.values())
        return weights + [*tensors for tensors in self.optimizer_state.values()]

    def _compute_improvements(self) -> list[float]:
        """Returns, for each epoch after the first, the relative decrease from the best earlier perplexity."""
        perplexities = [epoch.validation_perplexity for epoch in self.history]
        return [1 - perplexities[index] / min(perplexities[:index]) for index in range(1, len(perplexities))]

    def _run_epoch(self, deadline: float) -> float:
        """Trains and validates one epoch, and returns the training throughput in tokens per second."""
        epoch = len(self.history) + 1
        divergence_message = f"training diverged in epoch {epoch}; lower `learning_rate` ({self.config.learning_rate})"
        plateau_count = sum(improvement < _PLATEAU_THRESHOLD for improvement in self._compute_improvements())
        learning_rate = self.config.learning_rate / 2**plateau_count
        start_time, loss, token_count = time.monotonic(), 0.0, 0
        steps = self._iter_steps(learning_rate, np.random.default_rng([self.config.seed, epoch]))
        for step_loss, step_tokens in progress.track(
            steps, f"epoch {epoch}", " tokens", lambda step: step[1], len(self.dataset.training.targets), _format_step
        ):
            loss, token_count = loss + step_loss, token_count + step_tokens
            if not math.isfinite(loss):
                raise NgramError(divergence_message)
            if time.monotonic() > deadline:
                break
        tokens_per_second = token_count / (time.monotonic() - start_time)
        self._update_average()
        with self._use_autocast():
            validation = self.dataset.validation.split_long(_MAX_SEQUENCE_LENGTH)
            log10_perplexity = -inference.score_sequences(self.average, validation)[0].mean()
        if not log10_perplexity < math.log10(len(self.dataset.word_counts)) + 3:  # 1,000 times uniform perplexity.
            raise NgramError(divergence_message)
        self.history.append(EpochStats(epoch, learning_rate, math.exp(loss / token_count), float(10**log10_perplexity)))
        if epoch == 1 or self._compute_improvements()[-1] > 0:
            self.best_weights = self.average.export_weights()
        return tokens_per_second

    def _use_autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def _iter_steps(self, learning_rate: float, rng: np.random.Generator) -> Iterator[tuple[float, int]]:
        """Trains on each batch, and yields its summed loss and token count. `rng` determines all randomness."""
        devices.set_seed(self.device, int(rng.integers(1 << 62)))
        # Batches shrink to give a small corpus about 32 steps per epoch. Long documents are split to fill batches.
        token_count = len(self.dataset.training.targets)
        batch_tokens = min(self.config.batch_tokens, max(_BPTT_STEPS, token_count // 32))
        max_length = min(_MAX_SEQUENCE_LENGTH, max(4 * _BPTT_STEPS, token_count * _BPTT_STEPS // batch_tokens))
        sequences = self.dataset.training.split_long(max_length, int(rng.integers(max_length)))
        criterion = FusedSoftmaxLoss(self.network, max(batch_tokens, _BPTT_STEPS), self.dtype)
        for group in sequences.group_by_length(batch_tokens, _BPTT_STEPS, rng):
            state = None
            for indexes, mask in sequences.iter_batches(group, _BPTT_STEPS):
                inputs = torch.from_numpy(sequences.inputs[indexes]).to(self.device)
                targets = torch.from_numpy(sequences.targets[indexes[mask]]).to(self.device)
                with self._use_autocast():
                    features, state = self.network(inputs, state)
                features = features.flatten(0, 1) if mask.all() else features[torch.from_numpy(mask)]
                loss = criterion.backpropagate(features, targets)
                self._step_optimizer(learning_rate)
                if self.step_count % _AVERAGING_INTERVAL == 0:
                    self._update_average()
                yield loss, len(targets)

    @torch.no_grad()
    def _step_optimizer(self, learning_rate: float) -> None:
        """Clips, applies and clears the gradients. Weight decay applies to matrices, not to biases.

        Uses functional AdamW because `torch.optim.Optimizer` imports `torch._dynamo`, which takes seconds and imports
        triton, which prints a nanobind leak report at exit.
        """
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        for ndim, weight_decay in ((1, 0.0), (2, self.config.weight_decay)):
            rows = [(key, key.grad, *state) for key, state in self.optimizer_state.items() if key.ndim == ndim]
            parameters, grads, exp_avgs, exp_avg_sqs, steps = map(list, zip(*rows, strict=True))
            adamw(
                parameters, grads, exp_avgs, exp_avg_sqs, [], steps, fused=True, amsgrad=False, maximize=False,
                lr=learning_rate, beta1=0.9, beta2=0.99, eps=1e-8, weight_decay=weight_decay,
            )  # fmt: skip
        self.network.zero_grad()
        self.step_count += 1

    @torch.no_grad()
    def _update_average(self) -> None:
        """Updates the moving average, whose horizon is a sixth of the steps so far and at most about one epoch."""
        horizon = min(self.step_count / 6, max(32, len(self.dataset.training.targets) / self.config.batch_tokens))
        for average, current in zip(self.average.parameters(), self.network.parameters(), strict=True):
            average.lerp_(current, min(1.0, _AVERAGING_INTERVAL / horizon))


def plot_learning_curve(history: list[EpochStats], path: Path) -> None:
    with plots.open_figure(path) as axes:
        epochs, _, training, validation = zip(*history, strict=True)
        axes.plot(epochs, training, "o-", label="training, with dropout")
        axes.plot(epochs, validation, "s-", label="validation")
        axes.set(xlabel="Epoch", ylabel="Perplexity")
        axes.locator_params(axis="x", integer=True)
        axes.legend(frameon=False)


def _format_step(step: tuple[float, int]) -> str:
    return f"perplexity {math.exp(min(step[0] / step[1], 50)):.1f}"
