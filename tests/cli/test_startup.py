"""Imports at start-up."""

import shutil
import subprocess
import sys
from pathlib import Path

import ngramlm


def test_numpy_is_imported_after_blas_threads_are_limited():
    script = "import sys, ngramlm.cli.main; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "False\n"


def test_import_reports_uncompiled_source_directory():
    shutil.copytree(Path(ngramlm.__file__).parent, "ngramlm", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    result = subprocess.run([sys.executable, "-Sc", "import ngramlm; ngramlm.load"], capture_output=True, text=True)
    assert "source directory, which is not compiled" in result.stderr


def test_keyboard_interrupt_during_kernel_import_propagates():
    script = """
import sys

class InterruptingFinder:
    def find_spec(self, name, *_):
        if name == "inspect":
            raise KeyboardInterrupt

sys.modules.pop("inspect", None)
sys.meta_path.insert(0, InterruptingFinder())
try:
    import ngramlm
except KeyboardInterrupt:
    sys.exit(42)
"""
    assert subprocess.run([sys.executable, "-Pc", script]).returncode == 42
