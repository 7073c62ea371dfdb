"""Scores sequences and decodes incrementally with a trained network."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from ngramlm.neural.batches import Sequences
from ngramlm.neural.network import HiddenState, Network
from ngramlm.util.types import Array

_BATCH_TOKENS = 4096
_MAX_STEPS = 256
_thread_count_lock = threading.RLock()


@contextmanager
def use_threads(thread_count: int) -> Iterator[None]:
    """Sets PyTorch's thread count temporarily, under a lock because the setting is global."""
    with _thread_count_lock:
        previous_count = torch.get_num_threads()
        torch.set_num_threads(thread_count)
        try:
            yield
        finally:
            torch.set_num_threads(previous_count)


@torch.no_grad()
def score_sequences(
    network: Network, sequences: Sequences, initial_state: HiddenState = None, is_stateful: bool = False
) -> tuple[Array, HiddenState]:
    """Returns each target's log10 probability, and a hidden state.

    If `is_stateful`, the first sequence starts from `initial_state`, and the returned state is that of the last.
    """
    device, sequence_count = network.logit_mask.device, len(sequences.offsets) - 1
    log_probs, state = np.empty(len(sequences.targets)), initial_state
    # The first and last sequences are not batched, so their states contain neither padding nor other sequences.
    unbatched = sorted({0, sequence_count - 1}) if is_stateful and sequence_count else []
    groups = [group[~np.isin(group, unbatched)] for group in sequences.group_by_length(_BATCH_TOKENS, _MAX_STEPS)]
    for group in filter(len, groups + [np.array([index]) for index in unbatched]):
        state = initial_state if group[0] == 0 else None
        for indexes, mask in sequences.iter_batches(group, _MAX_STEPS):
            features, state = network(torch.from_numpy(sequences.inputs[indexes]).to(device), state)
            targets = torch.from_numpy(sequences.targets[indexes[mask]]).to(device)
            log_probs[indexes[mask]] = network.score_targets(features[torch.from_numpy(mask)], targets).cpu().numpy()
    return log_probs / math.log(10), state


@torch.no_grad()
def advance_states(network: Network, state_rows: Array | None, word_ids: Array) -> Array:
    """Returns the state rows after one word each. A row is the output layer's input, then the flat hidden state."""
    state: HiddenState = None
    if state_rows is not None:
        flat_state = torch.from_numpy(state_rows[:, network.output.in_features :])
        stacked = torch.unflatten(flat_state, 1, (-1, network.state_size)).transpose(0, 1)
        is_lstm = isinstance(network.hidden, torch.nn.LSTM)
        state = tuple(tensor.contiguous() for tensor in stacked.chunk(2)) if is_lstm else stacked.contiguous()
    features, state = network(torch.from_numpy(word_ids.astype(np.int64))[None], state)
    stacked = torch.cat(state) if isinstance(state, tuple) else state
    return torch.cat([features[0], *stacked], dim=1).numpy()


@torch.no_grad()
def compute_next_log_probs(network: Network, state_rows: Array) -> Array:
    """Returns the next word's log10 probabilities, (row_count, vocabulary_size)."""
    logits = network.compute_logits(torch.from_numpy(state_rows[:, : network.output.in_features]))
    return (torch.log_softmax(logits.double(), dim=1) / math.log(10)).numpy()
