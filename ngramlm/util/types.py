"""Type aliases that every layer uses."""

import os
from typing import TYPE_CHECKING, Any

Path = str | os.PathLike[str]

if TYPE_CHECKING:
    import numpy as np

    Array = np.ndarray[Any, np.dtype[Any]]
else:  # The command line imports `Path` before it limits NumPy's BLAS threads.
    lazy from numpy import ndarray as Array  # noqa: F401, N812
