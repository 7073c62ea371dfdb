"""Controls when memory is returned to the operating system."""

import ctypes
import functools
import sys

import numpy as np

from ngramlm.io.mapping import find_mapping
from ngramlm.storage.arrays import Column


def release_pages(array: Column) -> None:
    """Evicts the resident pages of a memory-mapped array. They are read again on access."""
    if isinstance(array, np.ndarray) and (mapping := find_mapping(array)) is not None:
        mapping.release(array)


def trim_heap() -> None:
    """Returns free heap memory to the OS. Otherwise glibc keeps freed arrays of up to 32 MB in per-thread arenas."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@functools.cache
def retain_freed_memory() -> None:
    """Makes glibc reuse freed memory, which is faster than requesting it from the OS again.

    Its trim threshold is twice the largest block freed so far, so this allocates and frees a large array.
    """
    np.empty(1 << 24, np.uint8)
