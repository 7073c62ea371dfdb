"""Errors, parameter validation, threads and progress bars."""

from importlib import import_module

# Cython's runtime imports this as it starts, and crashes if Ctrl-C interrupts that.
import_module("inspect")

try:
    import_module("ngramlm.util._cython_runtime")
except ModuleNotFoundError:
    raise ImportError(
        "Python found ngramlm's source directory, which is not compiled; leave it, or run `pip install -e .` there"
    ) from None
