"""Installing the shims."""

import os
import subprocess
from pathlib import Path

import pytest
from helpers import run_cli

import ngramlm
from ngramlm.api.shims import PROGRAMS
from ngramlm.shims.main import invoke


def test_shim_runs_in_foreign_python_environment():
    run_cli("install-shims", "it's a/$bin")
    Path("ngramlm.py").write_text("raise SystemExit('a module in the working directory or on PYTHONPATH was imported')")
    environment = {"PATH": os.defpath, "PYTHONPATH": ".", "PYTHONHOME": "missing"}
    output = subprocess.check_output(["it's a/$bin/ngram-count", "-version"], env=environment, text=True)
    assert output == f"ngramlm {ngramlm.__version__}, in place of SRILM's ngram-count\n"


def test_install_replaces_earlier_shims():
    paths = ngramlm.install_shims("bin")
    expected = paths[0].read_bytes()
    paths[0].write_bytes(expected + b"outdated")
    assert ngramlm.install_shims("bin") == [Path("bin", program) for program in PROGRAMS]
    assert paths[0].read_bytes() == expected


@pytest.mark.parametrize("create", [Path.touch, Path.mkdir, lambda path: path.symlink_to("missing")])
def test_install_writes_nothing_if_other_file_has_program_name(create):
    Path("bin").mkdir()
    create(Path("bin/ngram"))
    with pytest.raises(ngramlm.NgramError, match="bin/ngram; no shim was installed"):
        ngramlm.install_shims("bin")
    assert os.listdir("bin") == ["ngram"]


@pytest.mark.parametrize("flag", ["--help", "-version"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_help_and_version_name_ngramlm(program, flag, capfd):
    assert invoke(program, [flag]) == 0
    assert f"ngramlm {ngramlm.__version__}" in " ".join(capfd.readouterr().out.split())
