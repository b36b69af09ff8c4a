"""From an estimator and a grid to the list of candidates."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from dnest.errors import InputError, suggest
from dnest.procedure.arguments import wire
from dnest.procedure.estimators import class_name, is_estimator, parts, steps
from dnest.procedure.recipe import Recipe, Template
from dnest.procedure.seeds import searched_estimators, seed_estimator

Grid = list[dict[str, Sequence[Any]]]

_THREAD_PARAMS = ("n_jobs", "nthread", "num_threads", "thread_count")
# Parameters and values that change how an estimator is seeded, wired, sliced or guarded.
_SHAPING_PARAMS = ("random_state", "cv", "shuffle", "copy", "copy_X", "probability")
_SHAPING_VALUES = ("passthrough", "drop", "precomputed", "liblinear")


@dataclass(frozen=True, eq=False)
class Candidates:
    """In grid order: each candidate's parameters as the user wrote them, and its recipe."""

    params: list[dict[str, Any]]
    recipes: list[Recipe]
    templates: list[Template]

    def __len__(self) -> int:
        return len(self.recipes)


def check_grid(param_grid: Any) -> Grid:
    grids = [param_grid] if isinstance(param_grid, Mapping) else param_grid
    if not isinstance(grids, list | tuple) or not all(isinstance(g, Mapping) for g in grids):
        raise InputError(
            "param_grid must be a dict from parameter names to lists of values, or a list of "
            f"such dicts; received {param_grid!r:.80}."
        )
    if not grids or (isinstance(param_grid, Mapping) and not param_grid):
        raise InputError(
            f"param_grid is empty ({param_grid!r}), so there is nothing to tune. List some "
            "values, or pass [{}] to assess the estimator as it is."
        )
    for name, values in itertools.chain.from_iterable(grid.items() for grid in grids):
        listed = isinstance(values, Sequence) or getattr(values, "ndim", 0) == 1
        if not isinstance(name, str) or not listed or isinstance(values, str | bytes):
            raise InputError(
                f"param_grid[{name!r}] must be a list of values under a parameter's name; "
                f"received {values!r:.60}. Put a single value in a list too."
            )
        if len(values) == 0:
            raise InputError(f"param_grid[{name!r}] is empty. List at least one value.")
    return [dict(sorted(grid.items())) for grid in grids]


def count_candidates(grids: Grid) -> int:
    return sum(math.prod(map(len, grid.values())) for grid in grids)


def list_candidates(
    estimator: Any, grids: Grid, *, seed: int, per_row: Collection[str], trust_frozen: bool
) -> Candidates:
    """Expand the grids in scikit-learn's order.

    Cloning and inspecting an estimator is slow, so it is done once for each combination of the
    values that change its make-up; candidates that differ in plain values share that template.
    """
    if not (is_estimator(estimator) and hasattr(estimator, "set_params")):
        hint = f" Did you mean {estimator.__name__}()?" if isinstance(estimator, type) else ""
        raise InputError(
            "estimator must be a scikit-learn estimator, with fit, get_params and set_params; "
            f"received {estimator!r:.80}.{hint}"
        )
    defaults = estimator.get_params()
    found = Candidates([], [], [])
    for grid in grids:
        values = {name: list(listed) for name, listed in grid.items()}
        shaping = [name for name in grid if _shapes(name, values[name], defaults.get(name))]
        templates: dict[tuple[int, ...], Template] = {}
        for choice in itertools.product(*(range(len(listed)) for listed in values.values())):
            at = dict(zip(grid, choice, strict=True))
            params = {name: values[name][i] for name, i in at.items()}
            shape = tuple(at[name] for name in shaping)
            if shape not in templates:
                made = _configure(estimator, {name: params[name] for name in shaping}, grid)
                templates[shape] = _template(made, seed, per_row, trust_frozen)
            plain = {name: value for name, value in params.items() if name not in shaping}
            found.params.append(params)
            found.recipes.append(Recipe(templates[shape], plain))
        found.templates.extend(templates.values())
    return found


def _shapes(name: str, values: list[Any], default: Any) -> bool:
    return (
        is_estimator(default)
        or name.rpartition("__")[2] in _SHAPING_PARAMS + _THREAD_PARAMS
        or not all(map(_is_plain, values))
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, str):
        return value not in _SHAPING_VALUES
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | np.number | np.bool_)


def _configure(estimator: Any, params: Mapping[str, Any], names: Collection[str]) -> Any:
    """A clone with `params` set, after checking that it has every one of `names`."""
    try:
        estimator = clone(estimator)
    except (TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"estimator cannot be cloned, which every fit needs: {error}") from error
    # Outer names first: swapping a step changes which inner names exist.
    for _, level in itertools.groupby(sorted(names, key=_depth), key=_depth):
        known = estimator.get_params()
        for name in level:
            if name not in known and not _takes_any_param(estimator, known, name):
                raise InputError(
                    f"param_grid names {name!r}, which is not a parameter of "
                    f"{_describe(estimator)}. {suggest(name, known)}"
                )
            if name in params:
                estimator.set_params(**{name: clone(params[name], safe=False)})
    if not hasattr(estimator, "fit") or not list(steps(estimator)):
        raise InputError(f"estimator has nothing to fit; received {estimator!r:.80}.")
    return estimator


def _depth(name: str) -> int:
    return name.count("__")


def _takes_any_param(estimator: Any, known: Mapping[str, Any], name: str) -> bool:
    """Boosting libraries accept parameters that `get_params` lists only once they are set."""
    path = name.rpartition("__")[0]
    owner = known.get(path) if path else estimator
    return class_name(owner).startswith(("xgboost.", "lightgbm.", "catboost."))


def _describe(estimator: Any) -> str:
    return " → ".join(type(step).__name__ for _, step in steps(estimator)) or "the pipeline"


def _template(estimator: Any, seed: int, per_row: Collection[str], trust_frozen: bool) -> Template:
    if not trust_frozen:
        _refuse_frozen(estimator)
    threads = {}
    for prefix, part in parts(estimator):
        # None means one thread in scikit-learn, but every core in some other libraries.
        single = (1, None) if class_name(part).startswith("sklearn.") else (1,)
        for name, value in part.get_params(deep=False).items():
            if name in _THREAD_PARAMS and value not in single:
                threads[prefix + name] = value
                part.set_params(**{name: 1})
    seed_estimator(estimator, seed)
    return Template(estimator, wire(estimator, per_row), threads)


def _refuse_frozen(estimator: Any, path: str = "") -> None:
    for prefix, part in parts(estimator, path):
        if isinstance(part, FrozenEstimator):
            raise InputError(
                f"{prefix.removesuffix('__') or 'estimator'!r} is a FrozenEstimator. It was fitted "
                "before dnest split the rows, so no audit can show that it has not seen the "
                "held-out ones. Unfreeze it, or pass frozen_is_independent=True to NestedCV if "
                "it was fitted on other data."
            )
        for listed in searched_estimators(part):
            _refuse_frozen(listed, f"{prefix}param_grid__")
