"""The estimator's own fit for a few settings of a sweep, where only that tells where it stops."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from dnest.data.rows import Array
from dnest.sweeps.inputs import weight_keyword
from dnest.sweeps.interface import Setting
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.scaling import ScalingSweep


@dataclass
class PlainFits:
    sweep: ScalingSweep
    estimator: Any
    settings: Sequence[Setting]
    X: Any
    y: Any
    weights: Array | None

    @cached_property
    def _prepared(self) -> tuple[Any, Array, Array]:
        """X after the scaler that the sweep stands for, with that scaler's centre and scale."""
        zeros = np.zeros(np.shape(self.X)[1])
        if not self.sweep.scaled:
            return self.X, zeros, zeros + 1
        scaler = StandardScaler(with_mean=self.sweep.centred).fit(self.X)
        return scaler.transform(self.X), scaler.mean_ * self.sweep.centred, scaler.scale_

    def size(self, coefs: Array) -> float:
        """The length of some coefficients of X, on the scale that the estimator sees."""
        return float(np.linalg.norm(coefs * self._prepared[2][:, None]))

    def replace(self, models: LinearModels, i: int) -> tuple[Array, int]:
        """Put the plain fit in the place of model `i`, which then has no error.

        Returns how far that moved its coefficients, and the number of iterations.
        """
        X, centre, scale = self._prepared
        model = copy.copy(self.estimator).set_params(**self.settings[i])
        model.fit(X, self.y, **weight_keyword(self.weights))
        coefs, steps = (np.atleast_2d(model.coef_) / scale).T, int(np.max(model.n_iter_))
        moved, origin = coefs - models.coefs[i], 0 if models.origin is None else models.origin
        models.coefs[i], models.intercepts[i] = coefs, model.intercept_ + (origin - centre) @ coefs
        assert models.errors is not None and models.intercept_errors is not None
        models.errors[i] = models.intercept_errors[i] = 0
        if steps >= model.max_iter:
            models.unconverged = [*models.unconverged, i]
        return moved, steps
