"""Fixtures for the shim tests."""

import os
import subprocess

import pytest

import ngramlm


@pytest.fixture(scope="session")
def shim_directory(tmp_path_factory):
    return ngramlm.install_shims(tmp_path_factory.mktemp("shims"))[0].parent


@pytest.fixture
def run_script(shim_directory):
    """Returns a function that runs a bash script with the shims on PATH, and returns its standard output."""

    def run(script):
        environment = os.environ | {"PATH": f"{shim_directory}{os.pathsep}{os.defpath}", "LC_ALL": "C"}
        command = ["bash", "-e", "-o", "pipefail", "-c", script]
        process = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return run
