"""scikit-learn's forest and boosting, for a target in any units.

Both stop splitting below fixed thresholds of impurity or curvature, so a target that is tiny
throughout gives them a constant. These fit it in other units, by a power of two, which is exact.
"""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor

from dnest.data.rows import Array

_ORDINARY_EXPONENTS = range(-4, 30)


def _unit(y: Any, size: Any) -> float:
    """1 if y is of an ordinary `size`, or is no target that could be fitted."""
    y = np.asarray(y)
    if y.dtype.kind not in "fiu" or not y.size or not np.isfinite(y).all():
        return 1.0
    exponent = int(np.frexp(size(y.astype(float)))[1])
    return 1.0 if exponent in _ORDINARY_EXPONENTS else 2.0**exponent


def _divided(y: Any, unit: float) -> Any:
    return y if unit == 1 or y is None else np.asarray(y) / unit


class RelativeForestRegressor(RandomForestRegressor):
    """`sklearn.ensemble.RandomForestRegressor`, whatever the units of y."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        unit = _unit(y, np.std)
        n_earlier = len(getattr(self, "estimators_", ())) if self.warm_start else 0
        super().fit(X, _divided(y, unit), sample_weight)
        for tree in self.estimators_[n_earlier:]:
            tree.tree_.value[:] *= unit
        if self.oob_score:
            self.oob_prediction_[:] *= unit
        return self


class RelativeBoostingRegressor(HistGradientBoostingRegressor):
    """`sklearn.ensemble.HistGradientBoostingRegressor`, whatever the units of y."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        # The curvature of the Poisson loss is the mean.
        self._unit = unit = _unit(y, np.mean if self.loss == "poisson" else np.std)
        validation = {"y_val": _divided(y_val, unit), "sample_weight_val": sample_weight_val}
        super().fit(X, _divided(y, unit), sample_weight, X_val=X_val, **validation)
        return self

    def predict(self, X: Any) -> Array:
        return super().predict(X) * self._unit

    def staged_predict(self, X: Any) -> Iterator[Array]:
        return (stage * self._unit for stage in super().staged_predict(X))
