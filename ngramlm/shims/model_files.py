"""Reads and writes model files with the conventions of KenLM and SRILM."""

import math
import warnings

from ngramlm.formats import arpa, registry
from ngramlm.formats.arpa.reader import STRICT, Leniency
from ngramlm.formats.arpa.writer import ArpaDialect, write_dialect
from ngramlm.io import files, outputs
from ngramlm.model.base import ArrayModel, LanguageModel
from ngramlm.model.tries import list_ngrams
from ngramlm.storage.policy import StoragePolicy
from ngramlm.util.errors import NgramWarning
from ngramlm.util.types import Path


def read_peer_model(
    path: Path, jobs: int, policy: StoragePolicy | None = None, leniency: Leniency = STRICT
) -> ArrayModel:
    """Reads a model in any format, without advisory warnings, because scripts parse standard error."""
    policy = policy or StoragePolicy(jobs)
    with warnings.catch_warnings(action="ignore", category=NgramWarning), files.open_input(path) as file:
        if registry.detect_format(file) == "arpa":
            return arpa.read(file, None, policy, leniency)
        return registry.verify_model(registry.read_open_model(file, None, policy), jobs)


def write_kenlm_arpa(model: LanguageModel, path: Path, jobs: int, preamble: bytes = b"") -> None:
    """Writes ARPA as lmplz does: uncompressed whatever the suffix of `path`, with log probability 0 for `<s>`."""
    write_arpa(model, path, jobs, ArpaDialect(preamble, bos_log_prob=0.0), compresses=False)


def write_srilm_arpa(model: LanguageModel, path: Path, jobs: int) -> None:
    """Writes ARPA as SRILM does: compressed by the suffix of `path`, with back-offs only for contexts."""
    write_arpa(model, path, jobs, ArpaDialect(b"\n", -math.inf, omits_leaf_backoffs=True), compresses=True)


def write_arpa(model: LanguageModel, path: Path, jobs: int, dialect: ArpaDialect, compresses: bool) -> None:
    workspace = model.storage.get_workspace(jobs)
    with outputs.open_output(path, compresses) as file, workspace.open_write_session(), model.storage.guard():
        write_dialect(list_ngrams(model, jobs), file, jobs, dialect)
