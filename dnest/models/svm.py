"""Support vector machines with an RBF kernel, whose settings have no units."""

from typing import Any, Self

from sklearn.base import ClassifierMixin, RegressorMixin

from dnest.data.rows import Array
from dnest.models.base import RelativeModel


class _RelativeMachine(RelativeModel):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        from dnest.sweeps.families.relative_svm import RelativeSvcSweep, Unitless  # brings libsvm

        problem = Unitless.of(self, *self._training_rows(RelativeSvcSweep(), X, y, sample_weight))
        self.machine_ = problem.machine.set_params(**problem.absolute(self.get_params()))
        self.machine_.fit(problem.X, problem.y, problem.weights)
        self._centre, self._spread = problem.centre, problem.spread
        return self

    def _respond(self, X: Any, method: str) -> Array:
        X = self._new_rows(X)
        return getattr(self.machine_, method)(X)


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
    machine_ : the fitted `SVC`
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
