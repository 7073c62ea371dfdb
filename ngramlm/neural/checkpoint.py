"""Saves and loads training checkpoints."""

import io
import os
import zipfile
from typing import Any

import torch

from ngramlm.io import files, outputs
from ngramlm.storage import container
from ngramlm.util.errors import InputError
from ngramlm.util.types import Path


def save_checkpoint(path: Path, fingerprint: str, state: dict[str, Any]) -> None:
    """Replaces the checkpoint atomically. `fingerprint` identifies the data and the hyperparameters."""
    buffer = io.BytesIO()  # Given a file, torch.save reports a full disk as a RuntimeError with no cause.
    torch.save({"ngramlm_fingerprint": fingerprint, **state}, buffer)
    with outputs.open_output(path) as file:
        file.write(buffer.getbuffer())


def load_checkpoint(path: Path, fingerprint: str) -> dict[str, Any]:
    """Returns the saved state. Raises `InputError` unless the file is intact and was saved with `fingerprint`."""
    name, hint = os.fspath(path), "omit `resume` to train from scratch"
    with files.open_input(name) as file, files.wrap_read_errors(name):
        content = file.read()
    if content.startswith(container.MAGIC):
        raise InputError(name, None, f"cannot resume from a model file or a checkpoint of ngramlm 0.2.0; {hint}")
    try:
        if zipfile.ZipFile(io.BytesIO(content)).testzip() is not None:  # torch.load does not verify the CRCs.
            raise zipfile.BadZipFile("CRC mismatch")
        state = dict(torch.load(io.BytesIO(content), map_location="cpu", weights_only=True))
        saved_fingerprint = state.pop("ngramlm_fingerprint")
    except Exception as error:  # Neither zipfile nor the unpickler has a common exception class.
        raise InputError(name, None, f"the file is corrupt or is not an ngramlm checkpoint; {hint}") from error
    if saved_fingerprint != fingerprint:
        raise InputError(name, None, f"the checkpoint was saved with different text or options; {hint}")
    return state
