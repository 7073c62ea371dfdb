"""Registers a module as an installed package of another name, within this process."""

import os
import sys
from importlib import metadata
from pathlib import Path
from types import ModuleType


class _Package(metadata.Distribution):
    def __init__(self, name: str, version: str) -> None:
        self._description = f"Name: {name}\nVersion: {version}\n"

    def read_text(self, filename: str) -> str | None:
        return self._description if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(path)


class _Finder(metadata.DistributionFinder):
    def __init__(self, package: _Package) -> None:
        self._package = package

    def find_spec(self, *_: object) -> None:
        """Finds nothing, since the module is already in `sys.modules`."""

    def find_distributions(self, context: metadata.DistributionFinder.Context | None = None) -> list[_Package]:
        return [self._package] if context is None or context.name in (None, self._package.name) else []


def install_as(name: str, version: str, module: ModuleType) -> None:
    """Registers `module` as `name`, with package metadata, which some libraries query before they import it."""
    if sys.modules.get(name) is not module:
        sys.modules[name] = module
        sys.meta_path.append(_Finder(_Package(name, version)))
