"""Device selection, precision, random seeds and out-of-memory errors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from ngramlm.util.errors import NgramError, UsageError


def select_device(name: str | None) -> torch.device:
    """Returns the named device after a test allocation. The default is CUDA if available, otherwise the CPU."""
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        first_sentence = re.split(r"\. |\n", str(error))[0]
        raise UsageError(f"cannot use `device` {name}: {first_sentence}") from error
    return device


def select_dtype(device: torch.device) -> torch.dtype:
    """Returns bfloat16 if the hardware supports it, otherwise float32, which is faster than emulation."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported() else torch.float32


def set_seed(device: torch.device, seed: int) -> None:
    """Seeds the CPU and `device`. `torch.manual_seed` would also seed GPUs that only the caller uses."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)


@contextmanager
def use_device(device: torch.device) -> Iterator[None]:
    """Restores the caller's RNG state on exit, and converts allocation failures to `NgramError`."""
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        try:
            yield
        except RuntimeError as error:
            # The CPU allocator raises RuntimeError, not OutOfMemoryError.
            if not isinstance(error, torch.OutOfMemoryError) and "DefaultCPUAllocator" not in str(error):
                raise
            hint = "lower `batch_tokens`, `vocab_size`, `embedding_size` or `hidden_size`"
            raise NgramError(f"training ran out of memory on `device` {device}; {hint}") from error
