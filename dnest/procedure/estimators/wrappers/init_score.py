"""Predictions of a LightGBM model trained with `init_score`, which it cannot add itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import is_classifier

from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure.estimators.libraries import library_of

# LightGBM's objectives and their aliases, by what turns a raw score into a prediction.
_IDENTITY = """regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error
rmse regression_l1 l1 mean_absolute_error mae huber fair quantile mape
mean_absolute_percentage_error lambdarank rank_xendcg"""
_OBJECTIVE_ALIASES = ("objective_type", "app", "application", "loss")
HOW_TO_ADD = (
    "LightGBM's own methods ignore init_score, so add it to the result of raw_score=True and "
    "apply the inverse link, or use LightGBM's class as it is."
)


def is_lightgbm(model: Any) -> bool:
    """Whether a model or class predicts by LightGBM's own methods, which ignore `init_score`."""
    names = [name for name in ("predict", "predict_proba") if hasattr(model, name)]
    return {library_of(getattr(model, name)) for name in names} == {"lightgbm"}


def inverse_link(model: Any) -> Callable[[Array], Array]:
    """Of a fitted or unfitted model. Raises InputError for settings under which it is unknown."""
    params, classifies = model.get_params(), is_classifier(model)
    kinds = {params.get(k) for k in ("boosting_type", "boosting", "boost")}
    forest = kinds & {"rf", "random_forest"}
    others = [k for k in ("reg_sqrt", *_OBJECTIVE_ALIASES) if params.get(k)]
    default = "binary" if classifies else "regression"
    objective = getattr(model, "objective_", params["objective"]) or default
    slope = params.get("sigmoid", 1)
    links: dict[str, Callable[[Array], Array]] = {
        _IDENTITY: np.asarray,
        "poisson gamma tweedie": np.exp,
        "cross_entropy xentropy": expit,
        "binary multiclassova multiclass_ova ova ovr": lambda raw: expit(slope * raw),
        "multiclass softmax": partial(softmax, axis=1),
    }
    name = "regression" if callable(objective) and not classifies else objective
    for names, link in links.items():
        if name in names.split() and not (forest or others):
            return link
    setting = "boosting_type='rf'" if forest else f"objective={objective!r:.60}"
    raise InputError(
        "LightGBM predicts without init_score, and dnest cannot add it to the predictions of a "
        f"model with {f'{others[0]}=' if others else setting}. Choose a boosted model with "
        "objective= set to a name such as 'regression', 'poisson' or 'binary'."
    )


def predict_from(model: Any, method: str, X: Any, init_score: Any, **params: Any) -> Array:
    """What `method` gives once `init_score` is added to the raw score."""
    if params.get("pred_leaf") or params.get("pred_contrib"):
        return getattr(model, method)(X, **params)
    wants_raw = params.pop("raw_score", False) or method == "decision_function"
    raw = model.predict(X, raw_score=True, **params)
    raw = raw + np.asarray(init_score, dtype=float).reshape(raw.shape)
    if wants_raw:
        return raw
    response = inverse_link(model)(raw)
    if not is_classifier(model):
        return response
    chances = response if response.ndim == 2 else np.column_stack([1 - response, response])
    return chances if method == "predict_proba" else model.classes_[chances.argmax(axis=1)]
