"""Versions of libraries, on which a result depends."""

import importlib
import importlib.metadata
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from dnest.procedure.estimators.traits import parts

CORE = ("dnest", "sklearn", "numpy", "scipy", "pandas")


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    python = {"Python": "{}.{}".format(*sys.version_info)}
    return python | {display_name(name): version_of(name) for name in sorted(packages)}


def versions_for(estimators: Iterable[Any]) -> dict[str, str]:
    """By import name, those that a worker must share with the driver."""
    used = {type(part).__module__.partition(".")[0] for one in estimators for _, part in parts(one)}
    packages = {*CORE, *(used & {"xgboost", "lightgbm", "catboost", "glum", "imblearn", "sksurv"})}
    return {name: version_of(name) for name in sorted(packages)}


def display_name(package: str) -> str:
    return "scikit-learn" if package == "sklearn" else package


def version_of(package: str) -> str:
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
