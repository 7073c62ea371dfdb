"""The default storage policy for loading a model: in memory. `budget_policy` has the one with a memory budget."""

from collections.abc import Callable, Sequence

from ngramlm.io import files
from ngramlm.io.mapping import MappedFile
from ngramlm.storage.workspace import Workspace


class StoragePolicy:
    """Decides where a model is stored. In all methods, `sizes` is the n-gram count per order, unigrams first."""

    def __init__(self, jobs: int) -> None:
        self._requested_jobs = jobs

    @property
    def jobs(self) -> int:
        return self.limit_jobs(self._requested_jobs)

    def limit_jobs(self, jobs: int) -> int:
        """Returns `jobs`, or fewer if the memory budget cannot hold that many threads."""
        return jobs

    def choose_disk_workspace(self, sizes: Sequence[int], held: int = 0) -> Workspace | None:
        """Returns a disk workspace if the model cannot be converted or quantized in memory.

        `held` is the number of bytes that the model already has in memory.
        """
        return None

    def require_memory(self, sizes: Sequence[int], purpose: str) -> None:
        """Raises NgramError if the model exceeds the budget. `purpose` names an operation that cannot spill to disk."""

    def require_words(self, count: int) -> None:
        """Raises NgramError if building a vocabulary of `count` words would exceed the budget."""

    def read_content(
        self, file: files.InputFile, is_intact: Callable[[MappedFile], bool] | None = None
    ) -> bytes | MappedFile:
        """Returns the content of a binary file, memory-mapped if possible."""
        with files.wrap_read_errors(file.label):
            return MappedFile.from_descriptor(file.fileno(), file.label, is_intact) if file.is_mappable else file.read()
