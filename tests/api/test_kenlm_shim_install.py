"""Installing `ngramlm.kenlm` as the `kenlm` package."""

import subprocess
import sys


def test_install_registers_kenlm_module_and_distribution():
    script = """
from ngramlm import kenlm as shim
shim.install()
shim.install()
import importlib.metadata, importlib.util, kenlm
assert kenlm is shim and importlib.util.find_spec("kenlm")
assert importlib.metadata.version("kenlm") == "0.3.0"
assert "kenlm" in [package.name for package in importlib.metadata.distributions()]
assert importlib.metadata.distribution("numpy").name == "numpy"
"""
    subprocess.run([sys.executable, "-P", "-c", script], check=True)
