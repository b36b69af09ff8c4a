"""Logistic, Poisson, Gamma and Tweedie regression: warm starts along the ridge penalty."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.class_weight import compute_class_weight

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_classes, as_dense, as_targets, weight_keyword
from dnest.sweeps.interface import Declined, Setting, Sweep, Swept
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import (
    is_class_weight,
    is_count,
    is_flag,
    is_number,
    is_positive,
    is_seed,
    one_of,
    values_of,
)
from dnest.sweeps.solvers.glm_path import MOST_DIMENSIONS, GlmPath
from dnest.sweeps.solvers.likelihoods import Likelihood, logistic, tweedie

_Objective = tuple[Likelihood, Array]  # the likelihood, and each setting's penalty

_SHARED = {
    "fit_intercept": is_flag,
    "warm_start": is_flag,
    "solver": one_of("lbfgs", "newton-cholesky", "newton-cg"),
    # Stopping early is a choice of model, which a path that converges would override.
    "max_iter": lambda steps: is_count(steps) and steps >= 100,
    "tol": lambda tol: is_positive(tol) and tol <= 1e-4,
}


class GlmSweep(Sweep):
    iterative = True

    @abstractmethod
    def objective(
        self, estimator: Any, settings: Sequence[Setting], y: Any, weights: Array
    ) -> _Objective: ...

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        rows, basis = _reduce(X)
        given = np.ones(len(y)) if weights is None else weights
        likelihood, penalties = self.objective(estimator, settings, y, given)
        start = np.zeros((len(likelihood.intercepts), rows.shape[1] + 1))
        start[:, -1] = likelihood.intercepts * estimator.fit_intercept
        path = GlmPath(rows, likelihood.loss, start, estimator.fit_intercept, estimator.tol)
        solutions, conditions = (
            np.full((len(settings), *start.shape), np.nan),
            np.zeros(len(settings)),
        )
        errors, precision = np.zeros(solutions.shape), _precision(X)
        # `tol` bounds the slope of each feature, and a column of the basis joins several.
        spread = 1 if basis is None else np.sqrt(len(basis) / rows.shape[1])
        cold = start if likelihood.classes is None else np.zeros_like(start)  # a plain fit's start
        for i in np.argsort(-penalties, kind="stable"):
            if path.solve(penalties[i]):
                # A solver also stops once rounding hides the fall in the objective.
                unseen = np.sqrt(precision * max(abs(path.value), 1) * path.extremes[1])
                errors[i] = path.error(penalties[i], max(estimator.tol * spread, unseen), cold)
                solutions[i], conditions[i] = path.coefs, path.condition(penalties[i])

        def of_features(values: Array) -> Array:
            slopes = values[:, :, :-1]
            return (slopes if basis is None else slopes @ basis.T).transpose(0, 2, 1)

        models = LinearModels(
            of_features(solutions),
            solutions[:, :, -1],
            classes=likelihood.classes,
            inverse_link=np.exp if likelihood.classes is None else None,
            errors=of_features(errors),
            intercept_errors=errors[:, :, -1],
        )
        if estimator.solver == "lbfgs":
            _follow_unconverged(models, conditions, estimator, settings, X, y, weights)
        return models


def _precision(X: Any) -> float:
    """The smallest relative fall in the objective that a plain fit goes on for."""
    dtypes = set(X.dtypes) if hasattr(X, "columns") else {getattr(X, "dtype", None)}
    single = np.dtype(np.float32) in dtypes
    return float(np.finfo(np.float32).eps if single else 64 * np.finfo(float).eps)


def _reduce(X: Any) -> tuple[Any, Array | None]:
    """Wide rows in a basis of their span, where the solution lies."""
    X = X.tocsr().astype(float) if sparse.issparse(X) else as_dense(X).astype(float, copy=False)
    if X.shape[1] > X.shape[0] and X.shape[0] <= MOST_DIMENSIONS and not sparse.issparse(X):
        basis, triangle = np.linalg.qr(X.T)
        return triangle.T, basis
    if X.shape[1] > MOST_DIMENSIONS:
        raise Declined("X has too many features for a Hessian")
    return X, None


def _follow_unconverged(
    models: LinearModels,
    conditions: Array,
    estimator: Any,
    settings: Sequence[Setting],
    X: Any,
    y: Any,
    weights: Array | None,
) -> None:
    """Use the estimator's own fit for settings at which it would stop at `max_iter`.

    The hardest settings get the estimator's own fit, until one reaches the path's solution with
    iterations to spare, or the rest are too well conditioned to need that many.
    """
    assert models.errors is not None and models.intercept_errors is not None
    unconverged = []
    for i in np.argsort(-conditions, kind="stable").tolist():
        if np.sqrt(conditions[i]) * np.log(1 / estimator.tol) / 3 <= estimator.max_iter:
            break
        model = copy.copy(estimator).set_params(**settings[i]).fit(X, y, **weight_keyword(weights))
        coefs, steps = np.atleast_2d(model.coef_).T, np.max(model.n_iter_)
        arrived = np.linalg.norm(coefs - models.coefs[i]) <= 3 * np.linalg.norm(models.errors[i])
        models.coefs[i], models.intercepts[i] = coefs, model.intercept_
        models.errors[i] = models.intercept_errors[i] = 0
        if steps >= estimator.max_iter:
            unconverged.append(i)
        elif arrived and steps <= 0.6 * estimator.max_iter and conditions[i] < 1e7:
            break
    models.unconverged = unconverged


class LogisticSweep(GlmSweep):
    estimators = ("sklearn.LogisticRegression",)
    varies = ("C",)
    knows = _SHARED | {
        "C": is_positive,
        "l1_ratio": one_of(0),
        "penalty": one_of("l2"),
        "class_weight": is_class_weight,
        "random_state": is_seed,
        "n_jobs": is_count,
    }

    def objective(
        self, estimator: Any, settings: Sequence[Setting], y: Any, weights: Array
    ) -> _Objective:
        classes, codes = as_classes(y)
        if estimator.class_weight is not None:
            by_class = compute_class_weight(
                estimator.class_weight, classes=classes, y=np.asarray(y), sample_weight=weights
            )
            weights = weights * by_class[codes]
        penalties = 1 / (weights.sum() * values_of(settings, "C"))
        return logistic(classes, codes, weights / weights.sum()), penalties


class TweedieSweep(GlmSweep):
    estimators = ("sklearn.PoissonRegressor", "sklearn.GammaRegressor", "sklearn.TweedieRegressor")
    varies = ("alpha",)
    knows = _SHARED | {"alpha": is_positive, "power": is_number, "link": one_of("log")}

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        return None if 1 <= _power(estimator) <= 2 else "the sweep covers powers from 1 to 2"

    def objective(
        self, estimator: Any, settings: Sequence[Setting], y: Any, weights: Array
    ) -> _Objective:
        penalties = values_of(settings, "alpha")
        (y,) = as_targets(y).T
        return tweedie(y, weights / weights.sum(), _power(estimator)), penalties


def _power(estimator: Any) -> float:
    fixed = {"PoissonRegressor": 1, "GammaRegressor": 2}
    return float(fixed.get(type(estimator).__name__) or estimator.power)


SWEEPS = [LogisticSweep(), TweedieSweep()]
