"""Ridge: one decomposition of a training set serves every penalty."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense, as_targets, float_type
from dnest.sweeps.interface import Setting, Sweep, Swept
from dnest.sweeps.linear import LinearModels, centre
from dnest.sweeps.settings import is_count, is_flag, is_positive, is_seed, one_of
from dnest.sweeps.shifted import solve_shifted


class RidgeSweep(Sweep):
    estimators = ("sklearn.Ridge",)
    varies = ("alpha",)
    knows = {
        "alpha": is_positive,
        "fit_intercept": is_flag,
        "copy_X": is_flag,
        "solver": one_of("auto", "cholesky"),
        "tol": is_positive,
        "max_iter": is_count,
        "random_state": is_seed,
    }

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        X = as_dense(X)
        dtype, intercept = float_type(X), estimator.fit_intercept
        X, x_mean = centre(X, weights, intercept, dtype)
        y, y_mean = centre(as_targets(y), weights, intercept, dtype)
        alphas = np.array([setting["alpha"] for setting in settings], dtype=float)
        if X.shape[1] <= len(X):
            coefs = solve_shifted(X.T @ X, X.T @ y, alphas).astype(dtype)
        else:
            duals = solve_shifted(X @ X.T, y, alphas).astype(dtype)
            coefs = np.tensordot(duals, X, (1, 0)).transpose(0, 2, 1)
        return LinearModels(coefs, y_mean - x_mean @ coefs)


SWEEPS = [RidgeSweep()]
