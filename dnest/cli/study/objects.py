"""Estimators, splitters and ranges, from the way a study file writes them."""

import inspect
import math
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import loguniform, uniform
from sklearn.pipeline import Pipeline

from dnest.errors import InputError, suggest

MOST_POINTS = 10_000
_WHOLE_LOG_POINTS = 100
_SPACINGS: dict[str, Any] = {"log": np.geomspace, "linear": np.linspace}
_NO_STEP = ("passthrough", "drop")


def allow_imports_from(folder: Path | None) -> None:
    if folder is not None and str(folder) not in sys.path:
        sys.path.append(str(folder))


def pipeline_from(steps: Mapping[str, Any]) -> Pipeline:
    return Pipeline([(name, _step(step, f"pipeline.{name}")) for name, step in steps.items()])


def grid_from(grid: Mapping[str, Any], steps: Mapping[str, Any], draws: bool) -> dict[str, Any]:
    """Values listed under the name of one of `steps` are whole steps.

    If candidates are drawn, a range without a number of values is a distribution.
    """
    values = {}
    for name, given in grid.items():
        key, make = f"grid.{name}", _step if name in steps else built
        if isinstance(given, dict) and not given.keys() & {"class", "import", "tuple"}:
            values[name] = _range(given, key, draws)
        else:
            values[name] = [
                make(one, key) for one in (given if isinstance(given, list) else [given])
            ]
    return values


def built(value: Any, key: str) -> Any:
    """The value, with what YAML cannot hold made from `class`, `import` and `tuple` mappings."""
    if isinstance(value, list):
        return [built(item, key) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {"import"}:
        return _imported(value["import"], key)
    inside = {name: built(item, f"{key}.{name}") for name, item in value.items()}
    if value.keys() == {"tuple"} and isinstance(inside["tuple"], list):
        return tuple(inside["tuple"])
    return _instance(inside.pop("class"), inside, key) if "class" in inside else inside


def splitter_from(folds: Any, key: str) -> Any:
    return _step(folds, key) if isinstance(folds, dict) else folds


def _step(step: Any, key: str) -> Any:
    if step is None or step in _NO_STEP:
        return step
    if isinstance(step, str):
        return _instance(step, {}, key)
    if not (isinstance(step, dict) and "class" in step):
        raise InputError(
            f"{key!r} must be an import path, or hold one under 'class' beside its parameters; "
            f"received {step!r:.60}."
        )
    return built(step, key)


def _imported(path: Any, key: str) -> Any:
    module, _, name = str(path).rpartition(".")
    if not module:
        raise InputError(
            f"{key!r} needs a full import path, such as sklearn.svm.SVC, not {path!r}."
        )
    try:
        owner = pkgutil.resolve_name(module)
    except (ImportError, AttributeError, ValueError) as error:
        if isinstance(error, ModuleNotFoundError) and error.name in ("xgboost", "lightgbm"):
            raise InputError(
                f'{key!r} needs {error.name}, which comes with dnest\'s extra "boosting": in '
                'dnest\'s folder, run pip install ".[boosting]".'
            ) from None
        raise InputError(
            f"{key!r} names {path!r}, which cannot be imported: {error}. Check the spelling and "
            "that it is installed. For a module of your own, give its folder as python_path."
        ) from None
    if not hasattr(owner, name):
        public = [known for known in dir(owner) if not known.startswith("_")]
        raise InputError(f"{key!r}: {module} has no {name!r}. {suggest(name, public)}")
    return getattr(owner, name)


def _instance(path: Any, params: dict[str, Any], key: str) -> Any:
    kind = _imported(path, key)
    if not _is_part_of_a_model(kind):
        raise InputError(
            f"{key!r} names {path!r}, which is not a class of estimator or splitter. A function "
            f"is written {{import: {path}}}."
        )
    known = inspect.signature(kind).parameters
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values()):
        for name in params.keys() - known.keys():
            raise InputError(
                f"'{key}.{name}' is not a parameter of {kind.__name__}. {suggest(name, known)}"
            )
    try:
        return kind(**params)
    except (TypeError, ValueError) as error:
        raise InputError(f"{key!r}: {error}") from None


def _is_part_of_a_model(kind: Any) -> bool:
    return isinstance(kind, type) and (
        hasattr(kind, "get_params")
        or hasattr(kind, "get_n_splits")
        or kind.__module__.startswith("sklearn.")
    )


def _range(given: Mapping[str, Any], key: str, draws: bool) -> Any:
    known = [*_SPACINGS, "n", "whole"]
    for name in given.keys() - set(known):
        raise InputError(f"'{key}.{name}' is not a key of a range. {suggest(name, known)}")
    spacings, n = [name for name in _SPACINGS if name in given], given.get("n")
    ends = given[spacings[0]] if len(spacings) == 1 else None
    if not (isinstance(ends, list) and len(ends) == 2 and all(map(_is_number, ends))):
        raise InputError(
            f"{key!r} must give two numbers as the ends of one range, as in "
            f"{{log: [1e-3, 1e3], n: 7}} or {{linear: [0, 1], n: 5}}; received {given!r:.60}."
        )
    if spacings == ["log"] and min(ends) <= 0:
        raise InputError(f"'{key}.log' needs ends above 0; received {ends}.")
    if draws and n is None:
        if not given.get("whole"):
            low, high = sorted(ends)
            return loguniform(low, high) if spacings == ["log"] else uniform(low, high - low)
        n = MOST_POINTS if spacings == ["linear"] else _WHOLE_LOG_POINTS
    if not (isinstance(n, int) and 2 <= n <= MOST_POINTS):
        raise InputError(
            f"'{key}.n' must count the values, from 2 to {MOST_POINTS:,}; received {n!r:.60}."
        )
    points: list[float] = _SPACINGS[spacings[0]](*map(float, ends), n).tolist()
    # Parameters that count, such as n_neighbors, refuse 3.0.
    counts = all(isinstance(end, int) for end in ends) and np.allclose(points, np.round(points))
    return list(dict.fromkeys(map(round, points) if given.get("whole", counts) else points))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)
