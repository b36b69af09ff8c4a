"""dnest's own support vector machines: scikit-learn's, on a problem without units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.svm import SVC, SVR

from dnest.data.rows import Array
from dnest.sweeps.families.svm import SvcSweep
from dnest.sweeps.inputs import as_dense, as_targets
from dnest.sweeps.interface import Setting, Sweep, Swept
from dnest.sweeps.settings import is_positive


@dataclass(frozen=True, eq=False)
class Unitless:
    """Rows of some weight, with weights of mean 1 and a numeric y that is standardized."""

    machine: Any
    X: Array
    y: Array
    weights: Array | None
    centre: float
    spread: float
    gamma: float  # one over the total variance of the columns

    @classmethod
    def of(cls, estimator: Any, X: Array, y: Array, weights: Array | None) -> "Unitless":
        if weights is not None:
            X, y, weights = (values[weights > 0] for values in (X, y, weights))
            weights = weights / weights.mean()
        X, centre, spread = X.astype(float, copy=False), 0.0, 1.0
        if not is_classifier(estimator):
            (y,) = as_targets(y).T
            centre = np.average(y, weights=weights)
            spread = np.sqrt(np.average((y - centre) ** 2, weights=weights)) or 1.0
            y = (y - centre) / spread
        machine = SVC(random_state=0) if is_classifier(estimator) else SVR()
        machine.set_params(tol=estimator.tol)
        return cls(machine, X, y, weights, centre, spread, 1 / (X.var(axis=0).sum() or 1))

    def absolute(self, setting: Setting) -> dict[str, Any]:
        fixed = {"kernel": "rbf", "degree": 3, "coef0": 0.0}
        return {**setting, **fixed, "gamma": setting["gamma"] * self.gamma}


class RelativeSvcSweep(Sweep):
    estimators = ("dnest.RelativeSVC",)
    varies: tuple[str, ...] = ("C", "gamma")
    knows = {name: SvcSweep.knows[name] for name in ("C", "epsilon", "tol")} | {
        "gamma": is_positive
    }
    takes_sparse = False

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        problem = Unitless.of(estimator, as_dense(X), np.asarray(y), weights)
        absolute = [problem.absolute(setting) for setting in settings]
        swept = SvcSweep().fit(problem.machine, absolute, problem.X, problem.y, problem.weights)
        return (
            swept if is_classifier(estimator) else _InUnits(swept, problem.centre, problem.spread)
        )


class RelativeSvrSweep(RelativeSvcSweep):
    estimators = ("dnest.RelativeSVR",)
    varies = ("C", "gamma", "epsilon")


@dataclass
class _InUnits(Swept):
    swept: Swept
    centre: float
    spread: float

    def predict(self, X: Any, method: str) -> Iterator[Array | None]:
        for response in self.swept.predict(X, method):
            yield None if response is None else self.centre + self.spread * response


SWEEPS = [RelativeSvcSweep(), RelativeSvrSweep()]
