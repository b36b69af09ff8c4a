"""From the user's estimator to checked and seeded templates for its candidates."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from dnest.errors import Arg, InputError, suggest
from dnest.procedure.estimators.early_stopping import Stopping
from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.recipe import Template
from dnest.procedure.estimators.row_params.wiring import wire
from dnest.procedure.estimators.traits import chain_of, is_estimator, parts, steps
from dnest.procedure.seeds import searched_estimators, seed_estimator

_THREAD_PARAMS = ("n_jobs", "nthread", "num_threads", "thread_count")
# Parameters and values that change how an estimator is seeded, is passed per-row values or reads X.
_SHAPING_PARAMS = ("random_state", "cv", "shuffle", "copy", "copy_X", "probability")
# These decide whether an offset can be honoured.
_OFFSET_PARAMS = ("objective", "boosting_type", "reg_sqrt", "oob_score")
_SHAPING_VALUES = ("passthrough", "drop", "precomputed", "liblinear", "ovo")


@dataclass(frozen=True, eq=False)
class TemplateFactory:
    """Makes templates. `per_row` names the per-row values that fits may be handed."""

    estimator: Any
    seed: int
    per_row: Collection[str]
    fit_params: Mapping[str, Any]
    trust_frozen: bool
    stopping: Stopping | None

    def __post_init__(self) -> None:
        estimator = self.estimator
        if not (is_estimator(estimator) and hasattr(estimator, "set_params")):
            hint = f" Did you mean {estimator.__name__}()?" if isinstance(estimator, type) else ""
            raise InputError(
                "estimator must be a scikit-learn estimator, with fit, get_params and set_params; "
                f"received {estimator!r:.80}.{hint}"
            )

    def shaping(self, lists: Mapping[str, Any]) -> list[str]:
        """The parameters that need a template for each value, such as one that swaps a step."""
        defaults = self.estimator.get_params()
        has_row_params = any(name not in ("sample_weight", "groups") for name in self.per_row)
        return [
            name
            for name, values in lists.items()
            if _shapes(name, values, defaults.get(name))
            or (has_row_params and name.rpartition("__")[2] in _OFFSET_PARAMS)
        ]

    def template(self, params: Mapping[str, Any], tuned: Collection[str]) -> Template:
        estimator = _configure(self.estimator, params, tuned)
        if not self.trust_frozen:
            _refuse_frozen(estimator)
        threads = _cap_threads(estimator)
        seed_estimator(estimator, self.seed)
        stopping = self.stopping and self.stopping.for_estimator(estimator, tuned)
        wiring = wire(estimator, self.per_row, self.fit_params)
        return Template(estimator, wiring, threads, stopping)


def _shapes(name: str, values: Any, default: Any) -> bool:
    return (
        is_estimator(default)
        or name.rpartition("__")[2] in _SHAPING_PARAMS + _THREAD_PARAMS
        or not (isinstance(values, range) or all(map(_is_plain, values)))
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
                    Arg("param_grid"),
                    f" names {name!r}, which is not a parameter of "
                    f"{chain_of(estimator) or 'the pipeline'}. {suggest(name, known)}",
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


def _cap_threads(estimator: Any) -> dict[str, Any]:
    """Sets each to one, and returns what they were."""
    threads = {}
    for prefix, part in parts(estimator):
        # None means one thread in scikit-learn, but every core in some other libraries.
        single = (1, None) if class_name(part).startswith("sklearn.") else (1,)
        for name, value in part.get_params(deep=False).items():
            if name in _THREAD_PARAMS and value not in single:
                threads[prefix + name] = value
                part.set_params(**{name: 1})
    return threads


def _refuse_frozen(estimator: Any, path: str = "") -> None:
    for prefix, part in parts(estimator, path):
        if isinstance(part, FrozenEstimator):
            raise InputError(
                f"{prefix.removesuffix('__') or 'estimator'!r} is a FrozenEstimator. It was "
                "fitted before dnest split the rows, so no audit can show that it has not seen "
                "the held-out ones. Unfreeze it, or ",
                Arg("frozen_is_independent", "pass frozen_is_independent=True to NestedCV"),
                " if it was fitted on other data.",
            )
        for listed in searched_estimators(part):
            _refuse_frozen(listed, f"{prefix}param_grid__")
