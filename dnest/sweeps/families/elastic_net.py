"""Lasso and elastic net: one warm path for each mixing ratio serves every penalty."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense, as_targets
from dnest.sweeps.interface import Setting, Sweep, Swept
from dnest.sweeps.lasso_path import FromGram, FromRows, solve_path
from dnest.sweeps.linear import LinearModels, centre
from dnest.sweeps.settings import is_count, is_flag, is_fraction, is_positive, is_seed, one_of


class ElasticNetSweep(Sweep):
    estimators = ("sklearn.ElasticNet",)
    varies: tuple[str, ...] = ("alpha", "l1_ratio")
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

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        X, x_mean = centre(as_dense(X), weights, estimator.fit_intercept, float)
        y, y_mean = centre(as_targets(y), weights, estimator.fit_intercept, float)
        total = len(X) if weights is None else weights.sum()
        columns = FromGram(X.T @ X) if X.shape[1] <= len(X) / 2 else FromRows(X)
        alphas = total * np.array([setting["alpha"] for setting in settings], dtype=float)
        ratios = np.array([setting.get("l1_ratio", 1) for setting in settings], dtype=float)
        Xy, coefs = X.T @ y, np.empty((len(settings), X.shape[1], y.shape[1]))
        for ratio in np.unique(ratios):
            members = np.flatnonzero(ratios == ratio)
            falling, back = np.unique(-alphas[members], return_inverse=True)
            l1s, l2s = -falling * ratio, -falling * (1 - ratio)
            for t, yy in enumerate((y**2).sum(axis=0)):
                path = solve_path(
                    columns, Xy[:, t], yy, l1s, l2s, estimator.tol, estimator.max_iter
                )
                coefs[members, :, t] = path[back]
        return LinearModels(coefs, y_mean - x_mean @ coefs)


class LassoSweep(ElasticNetSweep):
    estimators = ("sklearn.Lasso",)
    varies = ("alpha",)


SWEEPS = [ElasticNetSweep(), LassoSweep()]
