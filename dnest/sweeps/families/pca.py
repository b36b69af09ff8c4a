"""PCA: one decomposition serves every number of components.

On wide data scikit-learn's default solver is randomized, and its answer for k components is not
the start of its answer for more. That solver is therefore run for each k, with the same seed, but
on a small square factor of X, which gives the same subspace.
"""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.utils.extmath import randomized_svd, svd_flip

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense
from dnest.sweeps.interface import Declined, Setting, StepSweep
from dnest.sweeps.settings import is_count, is_flag, is_seed, one_of

_SMALLEST_VARIANCE = 1e-6  # of the first; below this, rounding moves a component visibly


class PcaSweep(StepSweep):
    estimators = ("sklearn.PCA",)
    varies = ("n_components",)
    takes_sparse = False
    knows = {
        "n_components": is_count,
        "whiten": is_flag,
        "copy": is_flag,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "randomized"),
        "random_state": is_seed,
    }

    def fit(self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any) -> Sequence[Any]:
        decompositions = _Decompositions(estimator, X)
        return [decompositions.fitted(setting["n_components"]) for setting in settings]


class _Decompositions:
    def __init__(self, estimator: Any, X: Any) -> None:
        self.estimator, self.given, self.X = estimator, X, as_dense(X)
        if self.X.dtype == np.float32:
            raise Declined("in single precision, rounding moves the components visibly")

    def fitted(self, k: int) -> Any:
        n, p = self.X.shape
        if k > min(n, p):
            return None
        if self._solver(k) != "randomized":
            model = copy.copy(self._exact)
            components, variances = model.components_[:k], model.explained_variance_[:k]
        elif n < p:
            model = copy.copy(self._described)
            components, variances = self._randomized(k)
        else:
            return None
        if variances[-1] <= _SMALLEST_VARIANCE * variances[0]:
            return None
        model.components_, model.explained_variance_ = components, variances
        model.n_components = model.n_components_ = k
        return model

    def _solver(self, k: int) -> str:
        """The policy that the documentation of PCA gives for svd_solver="auto"."""
        n, p = self.X.shape
        if self.estimator.svd_solver != "auto":
            return str(self.estimator.svd_solver)
        if p <= 1000 and n >= 10 * p:
            return "covariance_eigh"
        return "randomized" if max(n, p) > 500 and k < 0.8 * min(n, p) else "full"

    @cached_property
    def _exact(self) -> Any:
        solver = self._solver(min(self.X.shape))
        return (
            copy.copy(self.estimator)
            .set_params(n_components=None, svd_solver=solver, copy=True)
            .fit(self.given)
        )

    @cached_property
    def _described(self) -> Any:
        """A PCA that knows the columns and their means, from a fit on two rows."""
        model = copy.copy(self.estimator).set_params(n_components=1, svd_solver="full", copy=True)
        model.fit(self.given[:2])
        model.mean_ = self.X.mean(axis=0, dtype=float)
        return model

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """Centred Xᵀ as a basis with orthonormal columns times a small square matrix."""
        centred = self.X - self._described.mean_
        squares, rotation = np.linalg.eigh(centred @ centred.T)
        sizes = np.sqrt(np.where(squares > 1e-14 * squares[-1], squares, 0))
        return centred.T @ (rotation / np.where(sizes > 0, sizes, np.inf)), (rotation * sizes).T

    def _randomized(self, k: int) -> tuple[Array, Array]:
        basis, square = self._factors
        seed = self.estimator.random_state
        directions, sizes, _ = randomized_svd(square, k, transpose=False, random_state=seed)
        components = svd_flip(None, directions.T @ basis.T, u_based_decision=False)[1]
        return components, sizes**2 / (len(self.X) - 1)


SWEEPS = [PcaSweep()]
