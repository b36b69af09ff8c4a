"""What the relative models share: checking their input as their sweeps do."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.sweeps.interface import Family


class RelativeModel(BaseEstimator):
    _formats: Any = False  # of the sparse matrices that it takes

    def _training_rows(
        self, sweep: Family, X: Any, y: Any, sample_weight: Any
    ) -> tuple[Array, Array, Array | None]:
        assert sweep.knows is not None
        for name, value in self.get_params().items():
            if name in sweep.knows and not sweep.knows[name](value):
                rule = _RULES.get(name, "a positive number")
                raise InputError(
                    f"{type(self).__name__}'s {name} must be {rule}; received {value!r}."
                )
        if is_classifier(self):
            X, y = validate_data(self, X, y, ensure_min_samples=2, accept_sparse=self._formats)
            check_classification_targets(y)
        else:
            X, y = validate_data(self, X, y, y_numeric=True, accept_sparse=self._formats)
        return X, y, checked_weights(sample_weight, len(y))

    def _new_rows(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, accept_sparse=self._formats)


def checked_weights(sample_weight: Any, n_rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_rows,) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise InputError(
            "sample_weight must hold a finite weight for each row, none negative and not all zero."
        )
    return weights


_RULES = {
    "corrected": "True or False",
    "l1_ratio": "a number from 0 to 1",
    "epsilon": "a number of at least 0",
    "power": "a number from 1 to 2",
    "n_unpenalized": "a whole number of at least 0",
}
