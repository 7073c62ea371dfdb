"""Compiles the kernels: every `_name.py` in the package is Cython in pure-Python mode."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

BOUNDS_CHECKED = os.environ.get("NGRAMLM_BOUNDS_CHECK") == "1"
# One copy of Cython's memoryview support serves all kernels, which shortens build and import.
SHARED_RUNTIME = "ngramlm.util._cython_runtime"
# Fused multiply-adds round differently, and results must be the same bits on every CPU.
FLAGS = ["/fp:precise"] if sys.platform == "win32" else ["-O3", "-g0", "-ffp-contract=off"]


def make_extension(name: str, source: str) -> Extension:
    return Extension(
        name,
        [source],
        extra_compile_args=FLAGS,
        define_macros=[("Py_LIMITED_API", "0x030F0000")],
        py_limited_api=True,
    )


kernels = [
    make_extension(".".join(path.with_suffix("").parts), path.as_posix())
    for path in sorted(Path("ngramlm").rglob("_[a-z]*.py"))
]

setup(
    ext_modules=cythonize(
        [*kernels, make_extension(SHARED_RUNTIME, "ngramlm/util/_cython_runtime.c")],
        build_dir="build/checked/cython" if BOUNDS_CHECKED else "build/cython",
        shared_utility_qualified_name=SHARED_RUNTIME,
        compiler_directives={
            "show_performance_hints": False,
            "language_level": 3,
            "boundscheck": BOUNDS_CHECKED,
            "initializedcheck": BOUNDS_CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "binding": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp315"}, "build_ext": {"parallel": os.cpu_count()}},
)
