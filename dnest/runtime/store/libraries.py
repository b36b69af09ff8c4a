"""Installed libraries, which count by version, as opposed to the user's own modules."""

import hashlib
import importlib.util
import sys
import sysconfig
from functools import cache
from pathlib import Path

from dnest.runtime.versions import CORE, display_name, versions_of

# The modules that hold the types of compiled functions.
COMPILERS = ("_cython_", "pybind11_builtins")


def is_library(module: str | None) -> bool:
    """By where the module lies, since a user's file may have a library's name. Imports nothing."""
    package = (module or "builtins").partition(".")[0]
    if package in CORE or package in sys.builtin_module_names:
        return True
    if package.startswith(COMPILERS):
        return True
    if package == "__main__":
        return False
    if places := _places(package):
        return all(map(_is_installed, places))
    return package in sys.stdlib_module_names


def _places(package: str) -> list[str]:
    """The package's folders, or the module's file. A notebook's module has neither."""
    if (module := sys.modules.get(package)) is not None:
        folders, file = vars(module).get("__path__"), vars(module).get("__file__")
    elif package.isidentifier() and (spec := importlib.util.find_spec(package)):
        folders, file = spec.submodule_search_locations, spec.has_location and spec.origin
    else:
        return []
    return list(folders or filter(None, [file]))


@cache
def _is_installed(place: str) -> bool:
    roots = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    path = Path(place)
    return any(map(path.is_relative_to, roots)) or not {
        "site-packages",
        "dist-packages",
    }.isdisjoint(path.parts)


def library_versions(packages: set[str]) -> dict[str, str]:
    """A package of the user's can be installed again under one version, so its files count too."""
    others = set(filter(_places, packages - {*CORE, *sys.stdlib_module_names}))
    versions = versions_of({*CORE, *others})
    for package in others:
        versions[display_name(package)] += f" with files {_digest_of_sources(package)}"
    return versions


def _digest_of_sources(package: str) -> str:
    digest = hashlib.sha256()
    for place in map(Path, _places(package)):
        for path in sorted(place.rglob("*.py")) if place.is_dir() else filter(Path.exists, [place]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:8]
