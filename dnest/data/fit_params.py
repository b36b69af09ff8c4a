"""Checks of `fit_params`. Every fit gets them whole, so they must hold nothing of the rows."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

from dnest.errors import InputError

_VALIDATION_DATA = ("eval_set", "eval_X", "eval_y", "X_val", "y_val", "validation_data")
_FITTED_MODELS = ("xgb_model", "init_model")
# These have an entry for each feature or class, and there may be as many of those as rows.
_NOT_PER_ROW = (
    "coef_init",
    "intercept_init",
    "feature_weights",
    "feature_name",
    "categorical_feature",
    "cat_features",
)


def check_named(argument: str, given: Any, values: str) -> Mapping[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(k, str) for k in given):
        raise InputError(
            f"{argument} must be a dict from names of fit arguments to {values}; "
            f"received {given!r:.60}."
        )
    return given


def check_fit_params(fit_params: Any, n_rows: int, per_row: Collection[str]) -> dict[str, Any]:
    """A copy, so that later changes to the user's objects do not change the plan."""
    fit_params = check_named("fit_params", fit_params, "their values")
    for name, value in fit_params.items():
        keyword = name.rpartition("__")[2]
        if keyword in ("sample_weight", "groups"):
            raise InputError(f"fit_params holds {name!r}. Pass it as {keyword}= instead.")
        if name in per_row:
            raise InputError(f"{name!r} is in both row_params and fit_params. Remove one.")
        if keyword in _VALIDATION_DATA and value is not None:
            raise InputError(
                f"fit_params holds {name!r}. Every fit would see those rows, and no audit can show "
                "that they are not held-out ones. Pass early_stopping=True to NestedCV, which "
                "validates on a part of each fit's own training rows."
            )
        if keyword not in _NOT_PER_ROW and _has_length(value, n_rows):
            raise InputError(
                f"fit_params[{name!r}] has an entry for each of the {n_rows:,} rows, so every fit "
                "would get those of the held-out rows too. Give it in row_params, which are split "
                "with the rows. If it is not per row, make it a parameter of the estimator."
            )
    try:
        return copy.deepcopy(dict(fit_params))
    except TypeError as error:
        raise InputError(f"fit_params cannot be copied, which every fit needs: {error}") from error


def refuse_fitted_models(fit_params: Mapping[str, Any]) -> None:
    for name, value in fit_params.items():
        is_model = name.rpartition("__")[2] in _FITTED_MODELS or _is_fitted(value)
        if is_model and value is not None:
            raise InputError(
                f"fit_params[{name!r}] is a model that was fitted before dnest split the rows, so "
                "no audit can show that it has not seen the held-out ones. Remove it, or pass "
                "frozen_is_independent=True to NestedCV if it was fitted on other data."
            )


def _is_fitted(value: Any) -> bool:
    return hasattr(value, "fit") and hasattr(value, "n_features_in_")


def _has_length(value: Any, n: int) -> bool:
    """Whether it has n entries, or holds something that has, as (X, y) does."""
    if isinstance(shape := getattr(value, "shape", None), tuple):
        return shape[:1] == (n,)
    if isinstance(value, str | bytes) or not isinstance(value, Collection):
        return False
    items = value.values() if isinstance(value, Mapping) else value
    return len(value) == n or any(_has_length(item, n) for item in items)
