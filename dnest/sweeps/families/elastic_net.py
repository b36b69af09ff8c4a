"""Lasso and elastic net: one warm path for each mixing ratio serves every penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.inputs import is_worth_repeating
from dnest.sweeps.interface import Declined, Setting
from dnest.sweeps.least_squares import CrossProducts, LeastSquaresSweep, Solution
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import (
    is_count,
    is_flag,
    is_fraction,
    is_positive,
    is_seed,
    one_of,
    values_of,
)


@dataclass(frozen=True, repr=False)
class ElasticNetSweep(LeastSquaresSweep):
    """If it is not `iterative`, it replays each setting's plain fit in place of the path."""

    iterative: bool = True

    estimators = ("sklearn.ElasticNet",)
    varies = ("alpha", "l1_ratio")
    knows = {
        "alpha": is_positive,
        "l1_ratio": lambda ratio: is_fraction(ratio) and ratio > 0,
        "fit_intercept": is_flag,
        "precompute": is_flag,
        "copy_X": is_flag,
        "warm_start": is_flag,
        "selection": one_of("cyclic", "random"),
        "random_state": is_seed,
        # Stopping early is a choice of model, which a path that converges would override.
        "max_iter": lambda passes: is_count(passes) and passes >= 1000,
        "tol": lambda tol: is_positive(tol) and tol <= 1e-3,
    }

    def exact(self, estimator: Any) -> "ElasticNetSweep | None":
        is_repeatable = estimator.selection == "cyclic" and not estimator.precompute
        return replace(self, iterative=False) if is_repeatable else None

    def prefers_moments(self, settings: Sequence[Setting], X: Any) -> bool:
        return self.iterative and super().prefers_moments(settings, X)

    def solve(
        self, estimator: Any, settings: Sequence[Setting], problem: CrossProducts
    ) -> Solution:
        from dnest.sweeps.solvers.path.elastic_net import FromGram  # late: it loads Numba

        gram, Xy, yy = (one / problem.weight for one in (problem.gram, problem.Xy, problem.yy))
        found = _solve(estimator, settings, len(yy), lambda t: FromGram(gram, Xy[:, t], yy[t]))
        return Solution(*found.transpose(0, 1, 3, 2))

    def from_rows(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Array, weights: Array
    ) -> LinearModels:
        from dnest.sweeps.solvers.path.elastic_net import FromRows  # late: it loads Numba

        if not self.iterative and (y.shape[1] > 1 or not is_worth_repeating(X)):
            raise Declined("the estimator's own fit is needed")
        shares, intercept = weights / weights.sum(), estimator.fit_intercept
        data = Standardized.of(X, shares, intercept=intercept, scaled=self.scaled, compiled=True)
        mean = shares @ y * intercept
        y = (y - mean).T.copy()
        if not self.iterative:
            return _replayed(estimator, settings, data, y[0], mean)
        coefs, errors = _solve(estimator, settings, len(y), lambda t: FromRows(data, y[t]))
        coefs[:, :, 0] += mean
        return data.models(coefs, errors)


def _solve(
    estimator: Any, settings: Sequence[Setting], n_targets: int, path_for: Callable[[int], Any]
) -> Array:
    """Coefficients and errors, each of shape (settings, targets, columns)."""
    alphas = values_of(settings, "alpha")
    ratios = np.array([setting.get("l1_ratio", 1) for setting in settings], dtype=float)
    found: dict[int, Array] = {}
    for ratio in np.unique(ratios):
        members = np.flatnonzero(ratios == ratio)
        negated, back = np.unique(-alphas[members], return_inverse=True)
        given = -negated, ratio, estimator.tol, estimator.max_iter
        paths = np.stack([path_for(t).solve(*given) for t in range(n_targets)], axis=2)
        found |= {i: paths[:, at] for i, at in zip(members.tolist(), back, strict=True)}
    return np.stack([found[i] for i in range(len(settings))], axis=1)


def _replayed(
    estimator: Any, settings: Sequence[Setting], data: Standardized, y: Array, mean: Array
) -> LinearModels:
    from dnest.sweeps.solvers.path.replay import replay

    fits, solutions = [], np.zeros((len(settings), 1, len(data.squares)))
    for setting, solution in zip(settings, solutions[:, 0], strict=True):
        alpha, ratio = setting["alpha"], setting.get("l1_ratio", 1)
        penalties = alpha * ratio, alpha * (1 - ratio)
        fits.append(replay(data, y, *penalties, estimator.tol, estimator.max_iter))
        solution[data.matrix.n_leading :] = fits[-1].coefs
    solutions[:, :, 0] += mean
    return data.models(
        solutions,
        unconverged=[i for i, fit in enumerate(fits) if not fit.converged],
        attributes=[{"n_iter_": fit.n_passes, "dual_gap_": fit.gap} for fit in fits],
    )


class LassoSweep(ElasticNetSweep):
    estimators = ("sklearn.Lasso",)
    varies = ("alpha",)


SWEEPS = [ElasticNetSweep(), LassoSweep()]
