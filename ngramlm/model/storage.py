"""The file and the workspace that hold a model's arrays."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from ngramlm.io.mapping import MappedFile, find_mapping
from ngramlm.storage import arrays
from ngramlm.storage.arrays import Column
from ngramlm.storage.container import Container, compute_checksum
from ngramlm.storage.workspace import Workspace
from ngramlm.util.errors import InputError


class ModelFile:
    """The file that a model was read from. The defaults represent a model that was built in this process."""

    def __init__(self, name: str = "", size: int | None = None, container: Container | None = None) -> None:
        """A binary file has a `size` in bytes, and a .nlm file also has a `container`."""
        self.name, self.size, self.container, self.is_verified = name, size, container, False

    def get_checksum(self, name: str, array: Column) -> int:
        """Returns the stored checksum of an array, or else computes it."""
        return (self.container and self.container.checksums.get(name)) or compute_checksum(array)

    def verify(self, jobs: int) -> None:
        if self.container and not self.is_verified and (names := self.container.find_corrupt_arrays(jobs)):
            raise InputError(self.name, None, f"the array {names[0]} is corrupt: its checksum is wrong")
        self.is_verified = True


class ModelStorage(NamedTuple):
    file: ModelFile
    workspace: Workspace | None  # Set if columns may be on disk. They must then be mapped before they are searched.
    mapped_files: frozenset[MappedFile]
    array_bytes: int
    size_in_bytes: int  # The size of the binary file, or else `array_bytes`.

    @classmethod
    def from_arrays(cls, columns: Iterable[Column], file: ModelFile | None, workspace: Workspace | None) -> Self:
        columns, file = list(columns), file or ModelFile()
        size = sum(map(arrays.count_bytes, columns))
        return cls(file, workspace, frozenset(filter(None, map(find_mapping, columns))), size, file.size or size)

    @classmethod
    def combine(cls, components: list[ModelStorage]) -> ModelStorage:
        """Returns the storage of a model that consists of other models."""
        mapped_files = frozenset(mapped for storage in components for mapped in storage.mapped_files)
        array_bytes = sum(storage.array_bytes for storage in components)
        return cls(ModelFile(), None, mapped_files, array_bytes, sum(storage.size_in_bytes for storage in components))

    def get_workspace(self, jobs: int) -> Workspace:
        return self.workspace.with_jobs(jobs) if self.workspace else Workspace(jobs)

    def check_unchanged(self) -> None:
        """Raises InputError if a mapped file has been rewritten in place."""
        for mapped in self.mapped_files:
            mapped.check_unchanged()

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Checks the mapped files before and after a block of work on their arrays."""
        self.check_unchanged()
        yield
        self.check_unchanged()

    def verify(self, jobs: int) -> None:
        """Verifies the checksums of the file, on the first call."""
        self.check_unchanged()
        self.file.verify(jobs)
