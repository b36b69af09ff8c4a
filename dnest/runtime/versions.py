"""Versions of libraries, on which a result depends."""

import importlib
import importlib.metadata
import sys
from collections.abc import Iterable, Mapping
from functools import cache

CORE = ("dnest", "sklearn", "numpy", "scipy", "pandas")


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    python = {"Python": "{}.{}".format(*sys.version_info)}
    return python | {display_name(name): _version(name) for name in sorted(packages)}


def display_name(package: str) -> str:
    return "scikit-learn" if package == "sklearn" else package


def _version(package: str) -> str:
    try:
        version = getattr(importlib.import_module(package), "__version__", None)
    except ImportError:
        return "none"
    if version is not None:
        return str(version)
    names = _distributions().get(package, [])
    return ", ".join(sorted(set(map(importlib.metadata.version, names)))) or "unknown"


@cache
def _distributions() -> Mapping[str, list[str]]:
    """Kept, since it reads the list of files of every installed distribution."""
    return importlib.metadata.packages_distributions()
