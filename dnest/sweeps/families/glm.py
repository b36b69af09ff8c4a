"""Poisson, Gamma and Tweedie regression, and what logistic shares: paths of ridge penalties."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.columns.plain import DenseColumns
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.inputs import as_targets
from dnest.sweeps.interface import Setting, Swept
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.plain_fits import PlainFits
from dnest.sweeps.scaling import ScalingSweep
from dnest.sweeps.settings import (
    is_count,
    is_flag,
    is_number,
    is_positive,
    one_of,
    values_of,
)
from dnest.sweeps.solvers.glm_path import MOST_DIMENSIONS, DiagonalGlmPath, GlmPath
from dnest.sweeps.solvers.likelihoods import Likelihood, tweedie

Objective = tuple[Likelihood, Array]  # the likelihood, and each setting's penalty


class GlmSweep(ScalingSweep):
    iterative = True
    knows: dict[str, Callable[[Any], bool]] = {
        "fit_intercept": is_flag,
        "warm_start": is_flag,
        "solver": one_of("lbfgs", "newton-cholesky", "newton-cg"),
        # Stopping early is a choice of model, which a path that converges would override.
        "max_iter": lambda steps: is_count(steps) and steps >= 100,
        "tol": lambda tol: is_positive(tol) and tol <= 1e-4,
    }

    @abstractmethod
    def objective(
        self, estimator: Any, settings: Sequence[Setting], y: Any, weights: Array
    ) -> Objective: ...

    def as_given(
        self, estimator: Any, X: Any, shares: Array, compiled: bool = False
    ) -> Standardized:
        """The columns as a plain fit gets them, since they decide where it stops."""
        return Standardized.of(
            self.checked(X),
            shares,
            intercept=estimator.fit_intercept,
            centre="plain" if self.centred else None,
            scaled=self.scaled,
            compiled=compiled,
        )

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        given = np.ones(len(y)) if weights is None else weights
        likelihood, penalties = self.objective(estimator, settings, y, given)
        data = self.as_given(estimator, X, likelihood.shares)
        solutions, errors, conditions = _walk(
            data, likelihood, penalties, estimator.tol, _precision(X)
        )
        link = np.exp if likelihood.classes is None else None
        models = data.models(solutions, errors, classes=likelihood.classes, inverse_link=link)
        if estimator.solver == "lbfgs":
            _follow_unconverged(
                models, conditions, estimator, PlainFits(self, estimator, settings, X, y, weights)
            )
        return models


def _walk(
    data: Standardized, likelihood: Likelihood, penalties: Array, tol: float, precision: float
) -> tuple[Array, Array, Array]:
    """Each penalty's solution, how far off a plain fit stops, and how hard it has it."""
    X, basis = _reduce(data.matrix)
    (_, size), r = X.shape, X.n_leading
    start = np.zeros((len(likelihood.intercepts), size))
    start[:, :r] = likelihood.intercepts[:, None]
    path = (GlmPath if size - r <= MOST_DIMENSIONS else DiagonalGlmPath)(X, likelihood, start)
    found, conditions = np.zeros((2, len(penalties), *start.shape)), np.zeros(len(penalties))
    # `tol` bounds the slope of each feature, and a column of the basis joins several.
    spread = 1 if basis is None else np.sqrt(len(basis) / (size - r))
    cold = start if likelihood.classes is None else np.zeros_like(start)  # a plain fit's start
    for i in np.argsort(-penalties, kind="stable"):
        l2 = penalties[i] * (np.arange(size) >= r)
        if not path.solve(l2, slope=tol):
            found[0, i] = np.nan
            continue
        # A solver also stops once rounding hides the fall in the objective.
        unseen = np.sqrt(precision * max(abs(path.point.value), 1) * path.extremes()[1])
        found[:, i] = path.coefs, path.error(l2, max(tol * spread, unseen), cold)
        conditions[i] = path.condition(penalties[i])
    if basis is not None:
        found = np.concatenate([found[..., :r], np.tensordot(found[..., r:], basis.T, 1)], axis=3)
    return found[0], found[1], conditions


def _precision(X: Any) -> float:
    """The smallest relative fall in the objective that a plain fit goes on for."""
    dtypes = set(X.dtypes) if hasattr(X, "columns") else {getattr(X, "dtype", None)}
    single = np.dtype(np.float32) in dtypes
    return float(np.finfo(np.float32).eps if single else 64 * np.finfo(float).eps)


def _reduce(X: ModelMatrix) -> tuple[ModelMatrix, Array | None]:
    """Wide, dense rows in a basis of their span, where the solution lies."""
    n, p = X.features.shape
    if p <= n or n > MOST_DIMENSIONS or sparse.issparse(X.features.X):
        return X, None
    basis, triangle = np.linalg.qr(X.features.values(ALL).T)
    return ModelMatrix(X.leading, DenseColumns(triangle.T)), basis


def _follow_unconverged(
    models: LinearModels, conditions: Array, estimator: Any, plain: PlainFits
) -> None:
    """Use the estimator's own fit for settings at which it would stop at `max_iter`.

    The hardest settings get the estimator's own fit, until one reaches the path's solution with
    iterations to spare, or the rest are too well conditioned to need that many.
    """
    assert models.errors is not None
    for i in np.argsort(-conditions, kind="stable").tolist():
        if np.sqrt(conditions[i]) * np.log(1 / estimator.tol) / 3 <= estimator.max_iter:
            break
        expected = 3 * plain.size(models.errors[i])
        moved, steps = plain.replace(models, i)
        arrived = plain.size(moved) <= expected
        if arrived and steps <= 0.6 * estimator.max_iter and conditions[i] < 1e7:
            break


class TweedieSweep(GlmSweep):
    estimators = ("sklearn.PoissonRegressor", "sklearn.GammaRegressor", "sklearn.TweedieRegressor")
    varies = ("alpha",)
    knows = GlmSweep.knows | {"alpha": is_positive, "power": is_number, "link": one_of("log")}

    def declines(self, estimator: Any, setting: Setting) -> str | None:
        return None if 1 <= _power(estimator) <= 2 else "the sweep covers powers from 1 to 2"

    def objective(
        self, estimator: Any, settings: Sequence[Setting], y: Any, weights: Array
    ) -> Objective:
        penalties = values_of(settings, "alpha")
        (y,) = as_targets(y).T
        return tweedie(y, weights / weights.sum(), _power(estimator)), penalties


def _power(estimator: Any) -> float:
    fixed = {"PoissonRegressor": 1, "GammaRegressor": 2}
    return float(fixed.get(type(estimator).__name__) or estimator.power)


SWEEPS = [TweedieSweep()]
