"""Imports the libraries that are not installed by default."""

from importlib import import_module
from typing import Any

from ngramlm.util.errors import NgramError


def require(module: str, extra: str) -> Any:
    """Imports `module`, or raises an error that names the `extra` to install."""
    try:
        return import_module(module)
    except ImportError as error:
        install = f"pip install '.[{extra}]'"
        raise NgramError(
            f"this needs {module}; install it by running {install} in ngramlm's source directory"
        ) from error
