"""The base of the sweeps that can do the work of a StandardScaler just before the model."""

from dataclasses import dataclass, replace
from typing import Any

from scipy import sparse

from dnest.procedure.estimators.libraries import class_name
from dnest.sweeps.inputs import as_matrix
from dnest.sweeps.interface import Declined, Sweep
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import is_flag


@dataclass(frozen=True, repr=False)
class ScalingSweep(Sweep):
    """`scaled` stands for the scaler, and `centred` for its `with_mean`."""

    scaled: bool = False
    centred: bool = False

    def after(self, step: Any, estimator: Any) -> Sweep | None:
        # With an intercept, centring makes no difference; scaling only rescales the penalty.
        if class_name(step) == "sklearn.StandardScaler" and estimator.fit_intercept:
            known = all(map(is_flag, step.get_params().values())) and step.with_std
            return replace(self, scaled=True, centred=step.with_mean) if known else None
        return None

    def exact(self, estimator: Any) -> "ScalingSweep | None":
        """Such a sweep serves for refits too."""
        return None

    def install(self, estimator: Any, model: LinearModels) -> None:
        """Give the estimator the attributes of its `fit`, from the one model of an exact sweep."""
        estimator.coef_, estimator.intercept_ = (one[0] for one in model.first())
        for name, value in model.attributes[0].items():
            setattr(estimator, name, value)

    def checked(self, X: Any) -> Any:
        """X as a matrix of numbers, unless the scaler or the model would refuse it."""
        X = as_matrix(X)
        if self.centred and sparse.issparse(X):
            raise Declined("a sparse X cannot be centred")
        return X
