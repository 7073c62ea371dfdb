"""The networks: embeddings, then feedforward or recurrent layers, then a softmax over the vocabulary."""

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ngramlm.neural.config import NetworkConfig
from ngramlm.util.types import Array

HiddenState = Tensor | tuple[Tensor, ...] | None  # None at the start of a sequence; (h, c) for an LSTM.
_MASKED_LOGIT = -1e4


class WindowEncoder(nn.Module):
    """Applies tanh layers to the concatenated embeddings of the last `window` tokens (Bengio et al. 2003)."""

    def __init__(self, config: NetworkConfig, dropout: float) -> None:
        super().__init__()
        self.window, self.dropout = config.window, nn.Dropout(dropout)
        sizes = [config.window * config.embedding_size, *[config.hidden_size] * config.layers]
        self.layers = nn.ModuleList(map(nn.Linear, sizes[:-1], sizes[1:], strict=True))

    def forward(self, embeddings: Tensor, context: Tensor | None) -> tuple[Tensor, Tensor]:
        """Returns the activations and the new context, which is the last `window - 1` embeddings."""
        if context is None:
            context = embeddings.new_zeros(self.window - 1, *embeddings.shape[1:])
        step_count, embeddings = len(embeddings), torch.cat([context, embeddings])
        hidden = torch.cat([embeddings[offset : offset + step_count] for offset in range(self.window)], dim=2)
        for index, layer in enumerate(self.layers):
            hidden = torch.tanh(layer(self.dropout(hidden) if index else hidden))
        return hidden, embeddings[step_count:]


class Network(nn.Module):
    """A language model that gives `masked_ids` zero probability. Submodule names are weight names in model files."""

    logit_mask: Tensor  # (vocab_size,), added to the logits.

    def __init__(self, config: NetworkConfig, vocab_size: int, masked_ids: list[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.dropout = dropout
        self.embedding = nn.Embedding(vocab_size, config.embedding_size, sparse=True)
        nn.init.uniform_(self.embedding.weight, -0.1, 0.1)
        if config.architecture == "window":
            self.hidden: nn.Module = WindowEncoder(config, dropout)
        else:
            rnn_class = nn.LSTM if config.architecture == "lstm" else nn.RNN
            layer_dropout = dropout if config.layers > 1 else 0
            self.hidden = rnn_class(config.embedding_size, config.hidden_size, config.layers, dropout=layer_dropout)
        self.state_size = config.embedding_size if config.architecture == "window" else config.hidden_size
        width = config.embedding_size if config.tied else config.hidden_size
        self.projection = nn.Identity() if width == config.hidden_size else nn.Linear(config.hidden_size, width)
        self.output = nn.Linear(width, vocab_size)
        if config.tied:
            self.output.weight = self.embedding.weight
        self.register_buffer("logit_mask", torch.zeros(vocab_size), persistent=False)
        self.logit_mask[masked_ids] = _MASKED_LOGIT

    def forward(self, inputs: Tensor, state: HiddenState) -> tuple[Tensor, HiddenState]:
        """Maps ids (steps, batch) to the output layer's input (steps, batch, width) and the detached final state."""
        hidden, final = self.hidden(self._apply_locked_dropout(self.embedding(inputs)), state)
        detached = tuple(tensor.detach() for tensor in final) if isinstance(final, tuple) else final.detach()
        return self.projection(self._apply_locked_dropout(hidden)), detached

    def _apply_locked_dropout(self, values: Tensor) -> Tensor:
        """Applies dropout with one mask for all time steps (Gal and Ghahramani 2016)."""
        return values * nn.functional.dropout(torch.ones_like(values[:1]), self.dropout) if self.training else values

    def compute_logits(self, features: Tensor) -> Tensor:
        return torch.addmm(self.output.bias + self.logit_mask, features, self.output.weight.t())

    def score_targets(self, features: Tensor, targets: Tensor) -> Tensor:
        """Returns each target's natural log probability, in chunks whose logits fit in the CPU cache."""
        chunk_size = max(16, (1 << 22) // len(self.logit_mask))
        chunks = zip(torch.split(features, chunk_size), torch.split(targets, chunk_size), strict=True)
        losses = [cross_entropy(self.compute_logits(chunk).float(), ids, reduction="none") for chunk, ids in chunks]
        return -torch.cat(losses)

    def export_weights(self) -> dict[str, Array]:
        """Returns flat copies of the parameters. Tied weights appear once."""
        return {name: parameter.detach().cpu().numpy().flatten() for name, parameter in self.named_parameters()}

    def load_weights(self, weights: dict[str, Array]) -> Network:
        """Copies the result of `export_weights` into the parameters, and returns the network."""
        for name, parameter in self.named_parameters():
            parameter.detach().copy_(torch.tensor(weights[name]).view(parameter.shape))
        return self


class FusedSoftmaxLoss:
    """Computes the output layer, the cross-entropy loss and their gradients together.

    The output layer dominates training time, so its gradient (softmax minus one-hot) is computed explicitly, in `dtype`
    and in preallocated buffers. Autograd would allocate several float32 copies of the logits at each step.
    """

    def __init__(self, network: Network, max_tokens: int, dtype: torch.dtype) -> None:
        self.network, self.scale = network, 1 / max_tokens
        weight = network.output.weight
        self.logit_buffer = weight.new_empty((max_tokens, len(weight)), dtype=dtype)
        self.weight_buffer, self.weight_grad = torch.empty_like(weight, dtype=dtype), torch.empty_like(weight)

    def backpropagate(self, features: Tensor, targets: Tensor) -> float:
        """Returns the summed loss, and sets the parameters' gradients to those of that sum over `max_tokens`."""
        network, dtype = self.network, self.logit_buffer.dtype
        with torch.no_grad():
            weight, inputs = self.weight_buffer.copy_(network.output.weight), features.to(dtype)
            logits, rows = self.logit_buffer[: len(targets)], torch.arange(len(targets), device=targets.device)
            torch.addmm((network.output.bias + network.logit_mask).to(dtype), inputs, weight.t(), out=logits)
            logit_grad = torch.softmax(logits, dim=1, out=logits)  # Probabilities, until the one-hot is subtracted.
            loss = -logit_grad[rows, targets].float().log().sum()
            logit_grad[rows, targets] -= 1
            feature_grad = (logit_grad @ weight) * self.scale
            weight_grad = torch.mm(logit_grad.t(), inputs * self.scale, out=weight)
            network.output.weight.grad = self.weight_grad.copy_(weight_grad)
            network.output.bias.grad = (inputs.new_full((1, len(targets)), self.scale) @ logit_grad)[0].float()
        torch.autograd.backward(features, feature_grad.to(features.dtype))
        if (embedding_grad := network.embedding.weight.grad) is not None and embedding_grad.is_sparse:
            network.embedding.weight.grad = embedding_grad.to_dense()
        return float(loss)
