"""Dependency declarations in pyproject.toml, and the error for missing libraries."""

import sys
import tomllib
from importlib.metadata import PackageNotFoundError
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import ngramlm
from ngramlm.tokenization import segmentation

PYPROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
REQUIREMENTS = {requirement.name: requirement for requirement in map(Requirement, PYPROJECT["project"]["dependencies"])}


@pytest.mark.parametrize(
    ("platform", "architecture", "python_version", "expected"),
    [
        ("linux", "x86_64", "3.15", True),
        ("linux", "aarch64", "3.15", True),
        ("linux", "x86_64", "3.16", False),
        ("linux", "ppc64le", "3.15", False),
        ("darwin", "arm64", "3.15", False),
        ("darwin", "x86_64", "3.15", False),
        ("win32", "AMD64", "3.15", False),
        ("win32", "ARM64", "3.15", False),
    ],
)
def test_rust_libraries_are_required_only_where_wheels_exist(platform, architecture, python_version, expected):
    environment = {"sys_platform": platform, "platform_machine": architecture, "python_version": python_version}
    for name, pinned_version in segmentation.LIBRARIES.items():
        requirement = REQUIREMENTS[name.replace("_", "-")]
        assert requirement.specifier == f"=={pinned_version}"
        assert requirement.marker.evaluate(environment) == expected


@pytest.mark.parametrize(("name", "version"), [("numpy", "2.5.5"), ("xxhash", "3.8.2")])
def test_bounds_allow_versions_required_by_numba_and_datatrove(name, version):
    assert version in REQUIREMENTS[name].specifier


def test_raw_without_libraries_reports_install_command(monkeypatch):
    def raise_not_found(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(segmentation, "version", raise_not_found)
    for name in segmentation.LIBRARIES:
        monkeypatch.setitem(sys.modules, name, None)
    segmentation._import_library.cache_clear()
    assert ngramlm.count(["a b"])["a"] == 1
    with pytest.raises(ngramlm.NgramError, match=r"not installed; run: pip install sentencex==\S+ unicode_segm"):
        ngramlm.count(["A b."], raw=True)
