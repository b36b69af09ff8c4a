"""Support vector machines with an RBF kernel, whose settings have no units."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches

from dnest.data.rows import Array
from dnest.models.base import RelativeModel
from dnest.sweeps.solvers.kernels import MOST_CELLS

_WIDE = 100
_ROWS_AT_ONCE = 2048


class _RelativeMachine(RelativeModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from dnest.sweeps.families.relative_svm import RelativeSvcSweep, Unitless  # brings libsvm

        problem = Unitless.of(self, *self._training_rows(RelativeSvcSweep(), X, y, sample_weight))
        self.machine_ = problem.machine.set_params(**problem.absolute(self.get_params()))
        self._centre, self._spread = problem.centre, problem.spread
        # libsvm computes its kernel a pair of rows at a time, which on wide rows is most of a fit.
        X, self._rows = problem.X, None
        if X.shape[1] >= _WIDE and len(X) ** 2 <= MOST_CELLS:
            self._origin = X.mean(axis=0)
            self._rows = X - self._origin
            X = rbf_kernel(self._rows, gamma=self.machine_.set_params(kernel="precomputed").gamma)
        self.machine_.fit(X, problem.y, problem.weights)
        return self

    def _respond(self, X: Any, method: str) -> Array:
        X = self._new_rows(X)
        respond = getattr(self.machine_, method)
        if self._rows is None:
            return respond(X)
        blocks = (X[at] - self._origin for at in gen_batches(len(X), _ROWS_AT_ONCE))
        gamma = self.machine_.gamma
        return np.concatenate([respond(rbf_kernel(rows, self._rows, gamma)) for rows in blocks])


class RelativeSVC(ClassifierMixin, _RelativeMachine):
    """`sklearn.svm.SVC`, with settings that are relative to the training rows.

    Parameters
    ----------
    C : float
        For weights that are scaled to a mean of 1.
    gamma : float
        In units of one over the total variance of the columns.
    tol : float

    Attributes
    ----------
    machine_ : the fitted `SVC`, which for 100 columns or more takes a precomputed kernel
    """

    def __init__(self, C: float = 1.0, *, gamma: float = 1.0, tol: float = 1e-3) -> None:
        self.C = C
        self.gamma = gamma
        self.tol = tol

    @property
    def classes_(self) -> Array:
        return self.machine_.classes_

    def predict(self, X: Any) -> Array:
        return self._respond(X, "predict")

    def decision_function(self, X: Any) -> Array:
        return self._respond(X, "decision_function")


class RelativeSVR(RegressorMixin, _RelativeMachine):
    """`sklearn.svm.SVR`, set as `RelativeSVC` is, with `C` and `epsilon` for a standardized y."""

    def __init__(
        self, C: float = 1.0, *, gamma: float = 1.0, epsilon: float = 0.1, tol: float = 1e-3
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.epsilon = epsilon
        self.tol = tol

    def predict(self, X: Any) -> Array:
        standardized = self._respond(X, "predict")
        return self._centre + self._spread * standardized
