"""Buffers input in memory, and spills it to disk when counting it in memory would exceed the budget."""

import weakref

from ngramlm.corpus.numbering import VocabularyBuilder
from ngramlm.storage.arrays import Column
from ngramlm.storage.budget import Budget
from ngramlm.storage.disk import DiskWorkspace
from ngramlm.storage.disk_columns import Appender
from ngramlm.util.types import Array

_EXTENTS_PER_FILE = 64  # Small files can be deleted sooner.


class SpillableColumn:
    """A column that may be spilled to disk at any time."""

    def __init__(self, column: Column) -> None:
        self.column, self.dtype = column, column.dtype

    def __len__(self) -> int:
        return len(self.column)

    def __getitem__(self, index: slice | int) -> Array:
        return self.column[index]


class SpillBuffer:
    def __init__(self, builder: VocabularyBuilder, budget: Budget, workspace: DiskWorkspace) -> None:
        self.vocabulary_builder, self.budget, self.workspace = builder, budget, workspace
        self.is_spilled = not workspace.is_local  # A cluster's workers can access only files.
        self._in_memory: weakref.WeakSet[SpillableColumn] = weakref.WeakSet()
        self._cost = 0
        self._appender: Appender | None = None

    def add(self, array: Array, cost: int) -> SpillableColumn:
        """Buffers `array`. `cost` is the peak number of bytes needed to count it in memory."""
        self._in_memory.add(column := SpillableColumn(array))
        self._cost += cost
        sizes = self.vocabulary_builder.get_sizes()
        # Thread-local vocabularies can exceed the budget before they are merged; that causes a spill, not an error.
        is_over_budget = self.vocabulary_builder.has_copies and not self.budget.fits_local_vocabularies(*sizes)
        if is_over_budget or self._cost > self.budget.get_reading_bytes(*sizes) or self.is_spilled:
            self.spill()
        return column

    def spill(self) -> None:
        """Moves all buffered columns to disk. Later columns are written there directly."""
        self.is_spilled = True
        while self._in_memory:
            column = self._in_memory.pop()
            if self._appender is None or len(self._appender.extents) == _EXTENTS_PER_FILE:
                self._appender = Appender(self.workspace.directory)
            self._appender.append(column[:])
            column.column = self.workspace.make_column(self._appender.extents[-1:], column.dtype)

    def store_column(self, array: Array) -> Column:
        """Stores a column created after reading: on disk if the buffer has spilled, otherwise in memory."""
        return self.workspace.store_array(array) if self.is_spilled else array
