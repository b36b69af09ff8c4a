"""Finding the sweep for an estimator."""

import importlib
import pkgutil
from functools import cache
from typing import Any

from dnest.errors import InputError
from dnest.procedure.estimators.libraries import class_name
from dnest.sweeps import families
from dnest.sweeps.interface import Family, StepSweep, Sweep

_registered: list[Family] = []


def register_sweep(sweep: Sweep | StepSweep) -> None:
    """Use `sweep` in plans made from now on, in preference to earlier and built-in ones."""
    if not isinstance(sweep, Sweep | StepSweep):
        raise InputError(
            "register_sweep takes an instance of a subclass of dnest.Sweep or dnest.StepSweep; "
            f"received {sweep!r:.60}."
        )
    _registered.insert(0, sweep)


@cache
def _built_in() -> list[Family]:
    names = sorted(module.name for module in pkgutil.iter_modules(families.__path__))
    modules = (importlib.import_module(f"{families.__name__}.{name}") for name in names)
    return [sweep for module in modules for sweep in module.SWEEPS]


def all_sweeps() -> list[Family]:
    return _registered + _built_in()


def sweep_for(estimator: Any, kind: type) -> Family | None:
    names = {type(estimator), class_name(estimator)}
    matches = (sweep for sweep in all_sweeps() if not names.isdisjoint(sweep.estimators))
    return next((sweep for sweep in matches if isinstance(sweep, kind)), None)
