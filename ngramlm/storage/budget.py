"""The memory budget of a job."""

import math
import re

from ngramlm.util.errors import NgramError, UsageError
from ngramlm.util.machine import get_available_memory

# The default budget, as a fraction of available memory. Other jobs may run in parallel, as under `make -j`.
DEFAULT_FRACTION = 0.3

# These sizes are measured peaks in bytes, with a margin.
_BASE_BYTES = 48 << 20  # The interpreter and its libraries.
_THREAD_BYTES = 12 << 20
_BUILDER_BYTES_PER_WORD = 150
_BYTES_PER_WORD = 90
_BYTES_PER_LINE_BYTE = 32  # The worst case is a line of one-letter words.
_MIN_WORKING_BYTES = 12 << 20
_MIN_VOCABULARY_BYTES = 4 << 20
_MIN_BUDGET = _BASE_BYTES + _THREAD_BYTES + _MIN_WORKING_BYTES + _MIN_VOCABULARY_BYTES


class Budget:
    """Divides a job's memory between its threads, its vocabulary and its n-grams."""

    def __init__(self, memory: int | str | None, jobs: int) -> None:
        self.total = _compute_default_budget() if memory is None else parse_size(memory)
        self.is_strict = memory is not None  # Only a user-set budget can reject a job.
        if self.total < _MIN_BUDGET:
            raise UsageError(f"`memory` must be at least {_MIN_BUDGET >> 20}M, not {memory!r}")
        # Threads use at most a quarter of the budget.
        self.jobs = max(1, min(jobs, (self.total - _BASE_BYTES) // (4 * _THREAD_BYTES)))
        self._free_bytes = self.total - _BASE_BYTES - self.jobs * _THREAD_BYTES

    @classmethod
    def from_hint(cls, size: int | None, jobs: int) -> Budget:
        """Returns a budget that rejects no job, of about `size` bytes but at most 80% of available memory."""
        budget = cls(None if size is None else max(min(size, int(0.8 * get_available_memory())), _MIN_BUDGET), jobs)
        budget.is_strict = False
        return budget

    def get_working_bytes(self, word_count: int, string_bytes: int = 0) -> int:
        """Returns the bytes available for n-grams after subtracting the vocabulary."""
        return self._get_free_bytes(word_count * _BYTES_PER_WORD + 2 * string_bytes, word_count, _MIN_WORKING_BYTES)

    def get_reading_bytes(self, word_count: int, string_bytes: int) -> int:
        """Returns the bytes available while the vocabulary is being built. Raises if a strict budget is exceeded."""
        return self._get_free_bytes(_estimate_builder_bytes(word_count, string_bytes), word_count, 0)

    def fits_local_vocabularies(self, word_count: int, string_bytes: int) -> bool:
        """Returns whether the budget can hold a separate vocabulary per thread."""
        return _estimate_builder_bytes(word_count, string_bytes) < 0.7 * self._free_bytes

    @property
    def max_line_bytes(self) -> int | None:
        """The maximum line length under a strict budget."""
        return self._free_bytes // _BYTES_PER_LINE_BYTE if self.is_strict else None

    def require_bytes(self, size: int, word_count: int, purpose: str) -> None:
        """Raises NgramError unless a strict budget can hold `size` bytes in addition to the vocabulary."""
        self.check_fits(size + word_count * _BYTES_PER_WORD, purpose)

    def check_fits(self, size: int, purpose: str) -> None:
        """Raises NgramError unless a strict budget can hold `size` bytes.

        Reduces `jobs` first, so that the outcome does not depend on the number of cores.
        """
        if not self.is_strict or size <= self._free_bytes:
            return
        threads_to_drop = math.ceil((size - self._free_bytes) / _THREAD_BYTES)
        if threads_to_drop >= self.jobs:
            min_mib = math.ceil((_BASE_BYTES + _THREAD_BYTES + size) / (1 << 20))
            raise NgramError(f"a `memory` of {self.total >> 20}M is too small for {purpose}; allow at least {min_mib}M")
        self.jobs -= threads_to_drop
        self._free_bytes += threads_to_drop * _THREAD_BYTES

    def _get_free_bytes(self, used: int, word_count: int, min_bytes: int) -> int:
        """Returns the free bytes minus `used`. A default budget is exceeded rather than drop below a quarter."""
        if not self.is_strict:
            return max(self._free_bytes - used, self._free_bytes // 4)
        self.check_fits(used + min_bytes, f"the vocabulary, which has reached about {word_count:,} words")
        return self._free_bytes - used


def _estimate_builder_bytes(word_count: int, string_bytes: int) -> int:
    """Returns the peak bytes of building a vocabulary. Both arguments are totals over all threads' copies."""
    return word_count * _BUILDER_BYTES_PER_WORD + 4 * string_bytes


def _compute_default_budget() -> int:
    """Returns `DEFAULT_FRACTION` of available memory, or more if so small a budget would slow the job down."""
    available = get_available_memory()
    preferred = min(4 * _MIN_BUDGET, int(0.8 * available))
    return max(int(DEFAULT_FRACTION * available), preferred, _MIN_BUDGET)


def parse_size(size: int | str) -> int:
    """Parses a byte count, a number with K, M, G or T (powers of 1024), or a percentage of available memory."""
    match = re.fullmatch(r"(\d+\.?\d*) ?(?:([KMGT]?)(?:I?B)?|(%))", str(size).upper())
    if not match:
        raise UsageError(f"`memory` takes a size such as 512M, 2G or 50%, not {size!r}")
    number, unit, percent = match.groups()
    unit_size = get_available_memory() / 100 if percent else 1024 ** ["", "K", "M", "G", "T"].index(unit)
    return int(float(number) * unit_size)
