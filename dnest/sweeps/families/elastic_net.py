"""Lasso and elastic net: one warm path for each mixing ratio serves every penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.inputs import as_matrix, is_worth_repeating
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

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> LinearModels:
        if not (self.iterative or (np.ndim(y) == 1 and is_worth_repeating(as_matrix(X)))):
            raise Declined("the estimator's own fit is needed")
        return super().fit(estimator, settings, X, y, weights)

    def prefers_moments(self, settings: Sequence[Setting], X: Any) -> bool:
        # A replay makes hundreds of passes, over the cross-products or over the entries.
        has_few_entries = sparse.issparse(X) and 3 * X.nnz < X.shape[1] ** 2
        return (self.iterative or not has_few_entries) and super().prefers_moments(settings, X)

    def solve(
        self, estimator: Any, settings: Sequence[Setting], problem: CrossProducts
    ) -> Solution:
        from dnest.sweeps.solvers.path.elastic_net import FromGram  # late: it loads Numba
        from dnest.sweeps.solvers.path.stopping import descend_on_gram

        gram, Xy, yy = (one / problem.weight for one in (problem.gram, problem.Xy, problem.yy))
        if not self.iterative:
            coefs, more = _replayed(
                estimator, settings, partial(descend_on_gram, gram, Xy[:, 0].copy(), yy[0])
            )
            return Solution(coefs[:, :, None], None, more)
        found = _solve(estimator, settings, len(yy), lambda t: FromGram(gram, Xy[:, t], yy[t]))
        return Solution(*found.transpose(0, 1, 3, 2))

    def from_rows(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Array, weights: Array
    ) -> LinearModels:
        from dnest.sweeps.solvers.path.elastic_net import FromRows  # late: it loads Numba
        from dnest.sweeps.solvers.path.replay import replay

        shares, intercept = weights / weights.sum(), estimator.fit_intercept
        data = Standardized.of(X, shares, intercept=intercept, scaled=self.scaled, compiled=True)
        mean = shares @ y * intercept
        y = (y - mean).T.copy()
        if not self.iterative:
            coefs, more = _replayed(estimator, settings, partial(replay, data, y[0]))
            intercepts = np.full((len(coefs), data.matrix.n_leading), mean[0])
            return data.models(np.hstack([intercepts, coefs])[:, None], **more)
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
    estimator: Any, settings: Sequence[Setting], descend: Callable[..., Any]
) -> tuple[Array, dict[str, Any]]:
    """Each setting's coefficients, and what else its plain fit would report."""
    fits = []
    for setting in settings:
        alpha, ratio = setting["alpha"], setting.get("l1_ratio", 1)
        fits.append(descend(alpha * ratio, alpha * (1 - ratio), estimator.tol, estimator.max_iter))
    return np.array([fit.coefs for fit in fits]), {
        "unconverged": [i for i, fit in enumerate(fits) if not fit.converged],
        "attributes": [{"n_iter_": fit.n_passes, "dual_gap_": fit.gap} for fit in fits],
    }


class LassoSweep(ElasticNetSweep):
    estimators = ("sklearn.Lasso",)
    varies = ("alpha",)  # type: ignore[assignment]


SWEEPS = [ElasticNetSweep(), LassoSweep()]
