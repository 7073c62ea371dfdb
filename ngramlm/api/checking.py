"""Validation of a model file's integrity and normalization."""

import io
from typing import Annotated, Any, BinaryIO, NamedTuple, cast

import xxhash

from ngramlm.api.model import apply_unk_option
from ngramlm.formats import arpa
from ngramlm.formats import registry as formats
from ngramlm.io import files
from ngramlm.io.files import InputFile
from ngramlm.model.backoff import BackoffModel
from ngramlm.model.tries import TrieModel, list_ngrams
from ngramlm.readers.block_reader import Encoding
from ngramlm.storage.policy import StoragePolicy
from ngramlm.tasks import validation
from ngramlm.util import threads
from ngramlm.util.errors import NgramError, quote
from ngramlm.util.parameters import ParameterSpec, validate_arguments
from ngramlm.util.threads import Jobs
from ngramlm.util.types import Path


class CheckReport(NamedTuple):
    """The result of `check`.

    Attributes:
        problems: The validation errors; empty if the model passes.
        contexts: The number of contexts whose probabilities were summed.
        largest_sum_error: The maximum absolute difference between a context's sum and 1.
        worst_context: The words of that context.
        portable: For an ARPA file, whether it has the canonical layout of `Model.save`, which all decoders accept.
    """

    problems: list[str]
    contexts: int = 0
    largest_sum_error: float | None = None
    worst_context: str | None = None
    portable: bool | None = None

    @property
    def ok(self) -> bool:
        """Whether there are no problems."""
        return not self.problems


@validate_arguments()
def check(
    path: Path,
    *,
    tolerance: Annotated[float | None, ParameterSpec(minimum=0)] = None,
    allow_unnormalized: bool = False,
    encoding: Encoding = None,
    unk: str | None = None,
    jobs: Jobs = None,
) -> CheckReport:
    """Verifies that a model is valid and normalized. Errors in its content are reported, not raised.

    Args:
        path: Model file.
        tolerance: Maximum difference between any sum and 1; by default 0.001, plus a quantized .nlm's rounding error.
        allow_unnormalized: Report the sums, but do not fail on them.
        unk: The model's unknown-word token, if it is not <unk>.
    """
    jobs = threads.resolve_jobs(jobs)
    with files.open_input(path) as file:
        is_arpa, content = formats.detect_format(file) == "arpa", _HashingStream()
        try:
            model = formats.read_open_model(content.wrap(file) if is_arpa else file, encoding, StoragePolicy(jobs))
            model.storage.verify(jobs)
            if isinstance(model, TrieModel) and model.storage.file.container:
                model = list_ngrams(model, jobs)  # Listing the n-grams detects a corrupt trie.
        except NgramError as error:
            return CheckReport([str(error)])
    if not isinstance(model, BackoffModel):
        return CheckReport([])
    unpacked = list_ngrams(model, jobs)  # A layout that cannot be listed raises, instead of failing the check.

    problems = [] if is_arpa else validation.find_structural_errors(unpacked, jobs)
    context_count, sum_error, context = validation.find_worst_sum(
        unpacked if unk is None else list_ngrams(apply_unk_option(unpacked, unk, jobs), jobs), jobs
    )
    if tolerance is None:
        tolerance = validation.choose_tolerance(unpacked)
    if not model.traits.normalized and not allow_unnormalized:
        problems.append("the model is recorded as not normalized")
    elif not (sum_error <= tolerance or allow_unnormalized):
        location = f"after {quote(context, 80)}" if context else "of the unigrams"
        cause = f"the probabilities {location} have a sum that differs from 1 by {sum_error:.3g}"
        problems.append(f"{cause}; `ngramlm convert --renormalize` repairs it")
    is_portable = None
    if is_arpa:
        rewritten = _HashingStream()
        arpa.write(unpacked, cast(BinaryIO, rewritten), jobs)
        is_portable = not file.is_compressed and rewritten.hash.digest() == content.hash.digest()
    return CheckReport(problems, context_count, sum_error, context, is_portable)


class _HashingStream(io.RawIOBase):
    """A stream that hashes the bytes written to it or read through it."""

    def __init__(self) -> None:
        self.hash = xxhash.xxh3_128()

    def wrap(self, file: InputFile) -> InputFile:
        self._file = file
        return InputFile(self, file.label, file.position, file.is_compressed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self.write(memoryview(buffer)[: self._file.readinto(buffer)])

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)
