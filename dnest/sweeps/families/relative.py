"""dnest's own linear models, whose penalty is a share of the largest useful one.

The estimators' own `fit` is the same computation for a single setting. Both converge so tightly
that these sweeps count as direct.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.covariates import NEGLIGIBLE
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.inputs import as_classes, as_targets
from dnest.sweeps.interface import Declined, Setting
from dnest.sweeps.least_squares import (
    MOST_SUMMED_FEATURES,
    CrossProducts,
    LeastSquaresSweep,
    Solution,
)
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.relative.corrections import (
    pseudo_events,
    rebalanced,
    searched_columns,
    with_pseudo_cases,
)
from dnest.sweeps.relative.from_products import solve_products
from dnest.sweeps.relative.from_rows import pulls, solve_rows
from dnest.sweeps.relative.walks import TRACES
from dnest.sweeps.scaling import ScalingSweep
from dnest.sweeps.settings import is_flag, is_fraction, is_number, is_positive, is_whole, values_of
from dnest.sweeps.solvers.dual_ridge import ridge_on_rows
from dnest.sweeps.solvers.likelihoods import Likelihood, gaussian, logistic, tweedie


class RelativeSweep(ScalingSweep):
    varies = ("penalty", "l1_ratio")
    knows = {
        "penalty": is_positive,
        "l1_ratio": is_fraction,
        "power": lambda power: is_number(power) and 1 <= power <= 2,
        "n_unpenalized": is_whole,
        "tol": is_positive,
        "corrected": is_flag,
    }

    def exact(self, estimator: Any) -> ScalingSweep:
        return self

    def install(self, estimator: Any, model: LinearModels) -> None:
        estimator._model, (coefs, intercepts) = model, model.first()
        if model.classes is None:
            estimator.coef_, estimator.intercept_ = coefs[0], intercepts[0]
        else:
            estimator.coef_, estimator.intercept_ = coefs, intercepts
            estimator.classes_ = model.classes

    def standardized(
        self, estimator: Any, settings: Sequence[Setting], X: Any, shares: Array
    ) -> Standardized:
        k = _n_covariates(estimator, X.shape[1])
        has_lasso = k < X.shape[1] and bool(values_of(settings, "l1_ratio").any())
        return Standardized.of(X, shares, scaled=self.scaled, n_covariates=k, compiled=has_lasso)


def _n_covariates(estimator: Any, n_columns: int) -> int:
    if estimator.n_unpenalized > n_columns:
        raise Declined(f"n_unpenalized is {estimator.n_unpenalized}, but X has {n_columns} columns")
    return int(estimator.n_unpenalized)


class RelativeElasticNetSweep(RelativeSweep, LeastSquaresSweep):
    estimators = ("dnest.RelativeElasticNet",)

    def prefers_moments(self, settings: Sequence[Setting], X: Any) -> bool:
        has_ridge = not (sparse.issparse(X) or values_of(settings, "l1_ratio").all())
        return X.shape[1] <= X.shape[0] if has_ridge else super().prefers_moments(settings, X)

    def solve(
        self, estimator: Any, settings: Sequence[Setting], problem: CrossProducts
    ) -> Solution:
        if len(problem.yy) > 1:
            raise Declined("y has several columns")
        k = _n_covariates(estimator, len(problem.gram))
        return Solution(solve_products(problem, settings, k, estimator.tol)[:, :, None])

    def from_rows(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Array, weights: Array
    ) -> LinearModels:
        (y,), shares = y.T, weights / weights.sum()
        data = self.standardized(estimator, settings, X, shares)
        leading, first = data.matrix.leading, y[shares.argmax()]
        null = leading @ (shares * (y - first))
        left = y - first - null @ leading
        solutions, unconverged = np.zeros((len(settings), 1, data.matrix.shape[1])), list[int]()
        # The two parts of the penalty keep their balance only if y has a fixed scale.
        spread = np.sqrt(shares @ left**2)
        if spread**2 > NEGLIGIBLE * (null[1:] @ null[1:]) and pulls(data, shares * left / spread):
            has_dual = not sparse.issparse(X) or len(y) <= MOST_SUMMED_FEATURES
            if has_dual and not values_of(settings, "l1_ratio").any():
                traces = TRACES * values_of(settings, "penalty")
                solutions = ridge_on_rows(
                    data, left[:, None], lambda trace: traces * trace, np.float64
                )
            else:
                likelihood = gaussian(left / spread, shares)
                solutions, unconverged = solve_rows(data, likelihood, settings, estimator.tol)
                solutions *= spread
        solutions[:, :, : len(null)] += null
        solutions[:, :, 0] += first
        return data.models(solutions, unconverged=unconverged)


class RelativeGlmSweep(RelativeSweep):
    @abstractmethod
    def likelihood(self, estimator: Any, X: Any, y: Any, shares: Array) -> tuple[Likelihood, float]:
        """With what is to be added to the intercept afterwards."""

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> LinearModels:
        shares = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
        X = self.checked(X)
        likelihood, offset = self.likelihood(estimator, X, y, shares)
        data = self.standardized(estimator, settings, X, shares)
        solutions, unconverged = solve_rows(data, likelihood, settings, estimator.tol)
        solutions[:, :, 0] += offset
        models = data.models(
            solutions,
            classes=likelihood.classes,
            inverse_link=positive_mean if likelihood.classes is None else None,
            unconverged=unconverged,
        )
        # The logistic and Poisson likelihoods keep the total by themselves.
        is_off = estimator.corrected and getattr(estimator, "power", 1) > 1
        return rebalanced(models, X, as_targets(y)[:, 0], shares) if is_off else models


def positive_mean(scores: Array) -> Array:
    """The inverse of the log link, which neither vanishes nor overflows on a far-off row."""
    return np.exp(scores.clip(-300, 300))


class RelativeLogisticSweep(RelativeGlmSweep):
    estimators = ("dnest.RelativeLogistic",)

    def likelihood(self, estimator: Any, X: Any, y: Any, shares: Array) -> tuple[Likelihood, float]:
        classes, codes = as_classes(y)
        likelihood = logistic(classes, codes, shares)
        if estimator.corrected:
            searched = searched_columns(X, estimator.n_unpenalized)
            likelihood = with_pseudo_cases(likelihood, searched, codes)
        return likelihood, 0


class RelativeTweedieSweep(RelativeGlmSweep):
    estimators = ("dnest.RelativePoisson", "dnest.RelativeTweedie")

    def likelihood(self, estimator: Any, X: Any, y: Any, shares: Array) -> tuple[Likelihood, float]:
        (y,) = as_targets(y).T
        if estimator.power == 2 and y.min() <= 0:
            raise Declined("for the gamma distribution (power=2), every y must be above zero")
        if y.min() < 0 or not (mean := y @ shares):
            raise Declined("y must be counts, rates or amounts: none negative, and not all zero")
        if estimator.corrected:
            y = y + pseudo_events(searched_columns(X, estimator.n_unpenalized), y, shares)
        return tweedie(y / (y @ shares), shares, estimator.power), np.log(mean)  # y has no units


SWEEPS = [RelativeElasticNetSweep(), RelativeLogisticSweep(), RelativeTweedieSweep()]
