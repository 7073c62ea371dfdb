"""Spills a model to disk if converting or quantizing it in memory would exceed the memory budget."""

import os
from collections.abc import Callable, Sequence

from ngramlm.io import files, temp_files
from ngramlm.io.mapping import MappedFile
from ngramlm.storage.budget import Budget
from ngramlm.storage.policy import StoragePolicy
from ngramlm.storage.workspace import Workspace
from ngramlm.util.machine import get_available_memory
from ngramlm.util.types import Path
lazy from ngramlm.storage.disk import DiskWorkspace

# Peak bytes per n-gram of converting or quantizing in memory.
_TYPICAL_BYTES_PER_NGRAM = 20
_MAX_BYTES_PER_NGRAM = 64
_BYTES_PER_WORD_STRING = 10  # An estimate, since a file's header gives the word count but not the string lengths.


class BudgetedStoragePolicy(StoragePolicy):
    """Enforces a user-set budget. Under the default one, keeps a model in memory if it fits in available memory."""

    def __init__(self, memory: int | str | None, temp_dir: Path | None, jobs: int) -> None:
        super().__init__(jobs)
        self.budget, self.temp_dir = Budget(memory, jobs), temp_dir and os.path.abspath(temp_dir)

    def limit_jobs(self, jobs: int) -> int:
        return min(jobs, self.budget.jobs) if self.budget.is_strict else jobs

    def choose_disk_workspace(self, sizes: Sequence[int], held: int = 0) -> Workspace | None:
        if self._fits_in_memory(sizes):
            return None
        workspace = DiskWorkspace(self.temp_dir, self.budget.jobs)
        working_bytes = self.budget.get_working_bytes(sizes[0])
        workspace.memory = max(working_bytes - held, working_bytes // 8)
        return workspace

    def require_memory(self, sizes: Sequence[int], purpose: str) -> None:
        self.budget.require_bytes(sum(sizes[1:]) * _MAX_BYTES_PER_NGRAM, sizes[0], purpose)

    def require_words(self, count: int) -> None:
        self.budget.get_reading_bytes(count, count * _BYTES_PER_WORD_STRING)

    def read_content(
        self, file: files.InputFile, is_intact: Callable[[MappedFile], bool] | None = None
    ) -> bytes | MappedFile:
        if file.is_mappable or not self.budget.is_strict:
            return super().read_content(file, is_intact)
        with temp_files.spool_input(file, self.temp_dir) as copy, temp_files.wrap_errors(self.temp_dir):
            return MappedFile.from_descriptor(copy.fileno(), file.label, is_intact)

    def _fits_in_memory(self, sizes: Sequence[int]) -> bool:
        if self.budget.is_strict:
            return self._fits_in_budget(sizes)
        return sum(sizes) * _TYPICAL_BYTES_PER_NGRAM <= get_available_memory()

    def _fits_in_budget(self, sizes: Sequence[int]) -> bool:
        return sum(sizes[1:]) * _MAX_BYTES_PER_NGRAM <= self.budget.get_working_bytes(sizes[0])


class HintedStoragePolicy(BudgetedStoragePolicy):
    """Spills a model to disk if it exceeds `size` bytes, but never rejects it. None selects the default budget."""

    def __init__(self, size: int | None, temp_dir: Path | None, jobs: int) -> None:
        super().__init__(None, temp_dir, jobs)
        self.budget, self._has_hint = Budget.from_hint(size, jobs), size is not None

    def _fits_in_memory(self, sizes: Sequence[int]) -> bool:
        return self._fits_in_budget(sizes) if self._has_hint else super()._fits_in_memory(sizes)
