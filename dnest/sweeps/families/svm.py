"""SVC and SVR: one matrix of inner products, and one kernel for each gamma, given to libsvm."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_classes, as_dense, weight_keyword
from dnest.sweeps.interface import Declined, Setting, Sweep, Swept
from dnest.sweeps.settings import (
    is_class_weight,
    is_count,
    is_flag,
    is_number,
    is_positive,
    is_seed,
    one_of,
)
from dnest.sweeps.solvers.kernels import Kernels

_OF_KERNEL = ("kernel", "gamma", "degree", "coef0")


class SvcSweep(Sweep):
    estimators = ("sklearn.SVC",)
    varies: tuple[str, ...] = ("C", *_OF_KERNEL)
    takes_sparse = False
    knows = {
        "C": is_positive,
        "epsilon": lambda epsilon: is_number(epsilon) and epsilon >= 0,
        "kernel": one_of("linear", "rbf", "poly", "sigmoid"),
        "gamma": lambda gamma: is_positive(gamma) or one_of("scale", "auto")(gamma),
        "degree": is_count,
        "coef0": is_number,
        "tol": is_positive,
        "cache_size": is_positive,
        "shrinking": is_flag,
        "break_ties": is_flag,
        "class_weight": is_class_weight,
        "decision_function_shape": one_of("ovr", "ovo"),
        "random_state": is_seed,
    }

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> Swept:
        if weights is not None and not weights.all():
            raise Declined("libsvm drops rows of zero weight, but not their columns of a kernel")
        X = as_dense(X)
        named: dict[Any, Any] = {"auto": 1 / X.shape[1]}
        if any(setting["gamma"] == "scale" for setting in settings):
            variance = X.var(dtype=float)
            named["scale"] = 1 / (X.shape[1] * variance) if variance else 1.0
        kernels = Kernels(X, settings, named)
        machines = _Machines(kernels, [None] * len(settings))
        for members, matrix in kernels.each(X, training=True):
            if not np.isfinite(matrix.sum()):
                continue
            fitted: dict[tuple[Any, ...], Any] = {}  # a linear kernel repeats for every gamma
            for position in members:
                own = {k: v for k, v in settings[position].items() if k not in _OF_KERNEL}
                if (key := tuple(own.values())) not in fitted:
                    fitted[key] = _fit(estimator, own, matrix, y, weights)
                machines.models[position] = fitted[key]
        if sklearn.base.is_classifier(estimator):
            machines.classes = as_classes(y)[0]
        return machines


class SvrSweep(SvcSweep):
    estimators = ("sklearn.SVR",)
    varies = ("C", "epsilon", *_OF_KERNEL)


def _skip_validation() -> Any:
    return sklearn.config_context(assume_finite=True, skip_parameter_validation=True)


def _fit(estimator: Any, setting: Setting, matrix: Array, y: Any, weights: Array | None) -> Any:
    model = copy.copy(estimator)
    vars(model).update(setting, kernel="precomputed")  # set_params takes a tenth of a small fit
    with _skip_validation():
        return model.fit(matrix, np.asarray(y), **weight_keyword(weights))


@dataclass
class _Machines(Swept):
    kernels: Kernels
    models: list[Any]

    def predict(self, X: Any, method: str) -> list[Array | None]:
        responses: list[Array | None] = [None] * len(self.models)
        for members, matrix in self.kernels.each(as_dense(X)):
            with _skip_validation():
                for position in members:
                    if self.models[position] is not None:
                        responses[position] = getattr(self.models[position], method)(matrix)
        return responses


SWEEPS = [SvcSweep(), SvrSweep()]
