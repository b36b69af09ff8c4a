"""KernelRidge: one matrix of inner products, and for each kernel one decomposition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense, as_targets, float_type
from dnest.sweeps.interface import Setting, Sweep, Swept
from dnest.sweeps.settings import is_count, is_number, is_positive, one_of, values_of
from dnest.sweeps.solvers.kernels import Kernels
from dnest.sweeps.solvers.shifted import solve_shifted


class KernelRidgeSweep(Sweep):
    estimators = ("sklearn.KernelRidge",)
    varies = ("alpha", "kernel", "gamma", "degree", "coef0")
    takes_sparse = False
    fits_targets_apart = True
    knows = {
        "alpha": is_positive,
        "kernel": one_of("linear", "rbf", "poly", "polynomial", "precomputed"),
        "gamma": lambda gamma: gamma is None or is_positive(gamma),
        "degree": is_count,
        "coef0": is_number,
    }

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        X, y = as_dense(X), as_targets(y)
        kernels = Kernels(X, settings, {None: 1 / X.shape[1]})
        alphas = values_of(settings, "alpha")
        roots = np.sqrt(np.ones(len(y)) if weights is None else weights)[:, None]
        duals = np.full((len(settings), *y.shape), np.nan)
        for members, matrix in kernels.each(X, training=True):
            if weights is not None:
                matrix *= roots
                matrix *= roots.T
            if not kernels.precomputed or np.allclose(matrix, matrix.T, rtol=1e-12, atol=0):
                duals[members] = roots * solve_shifted(
                    matrix, roots * y, alphas[members], float_type(X)
                )
        return _Duals(kernels, duals)


@dataclass
class _Duals(Swept):
    kernels: Kernels
    duals: Array

    def predict(self, X: Any, method: str) -> list[Array | None]:
        predictions: list[Array | None] = [None] * len(self.duals)
        for members, matrix in self.kernels.each(as_dense(X)):
            block = np.tensordot(self.duals[members], matrix, (1, 1))
            for position, one in zip(members, block, strict=True):
                predictions[position] = None if np.isnan(one).any() else one.T
        return predictions


SWEEPS = [KernelRidgeSweep()]
