"""Finding the sweep for an estimator."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from dnest.errors import InputError
from dnest.procedure.estimators import class_name
from dnest.sweeps import families
from dnest.sweeps.interface import Sweep

_registered: list[Sweep] = []


def register_sweep(sweep: Sweep) -> None:
    """Use `sweep` in plans made from now on, in preference to earlier and built-in ones."""
    if not isinstance(sweep, Sweep):
        raise InputError(
            f"register_sweep takes an instance of dnest.Sweep; received {sweep!r:.60}."
        )
    _registered.insert(0, sweep)


@cache
def _built_in() -> list[Sweep]:
    names = sorted(module.name for module in pkgutil.iter_modules(families.__path__))
    modules = (importlib.import_module(f"{families.__name__}.{name}") for name in names)
    return [sweep for module in modules for sweep in module.SWEEPS]


def all_sweeps() -> list[Sweep]:
    return _registered + _built_in()


def sweep_for(estimator: Any) -> Sweep | None:
    names = type(estimator), class_name(estimator)
    return next((s for s in all_sweeps() if any(name in s.estimators for name in names)), None)
