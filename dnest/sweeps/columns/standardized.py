"""From X to the columns that a solver works on, and from its solutions back to models of X."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.base import Centre
from dnest.sweeps.columns.covariates import orthonormal
from dnest.sweeps.columns.model_matrix import ModelMatrix, intercept_column
from dnest.sweeps.columns.plain import plain_columns, without_offsets
from dnest.sweeps.linear import LinearModels


@dataclass(frozen=True, eq=False)
class Standardized:
    """The leading columns of `matrix` are orthonormal under `shares`.

    The covariates are also among its features, where their factor is 0.
    """

    matrix: ModelMatrix
    shares: Array
    squares: Array  # each column's weighted mean square
    offsets: Array  # subtracted from X before anything else
    to_covariates: Array  # takes coefficients of leading columns to those of the covariates

    @classmethod
    def of(
        cls,
        X: Any,
        shares: Array,
        *,
        intercept: bool = True,
        centre: Centre = "weighted",
        scaled: bool = False,
        n_covariates: int = 0,
        compiled: bool = False,
    ) -> "Standardized":
        """Only an intercept allows a `centre`. `compiled` columns are for the path solver."""
        centre = centre if intercept else None
        X, offsets = without_offsets(X) if centre else (X, np.zeros(X.shape[1]))
        if compiled:
            from dnest.sweeps.columns.compiled import compiled_columns  # late: it loads Numba

            stored = compiled_columns(X, n_covariates)
        else:
            stored = plain_columns(X)
        features, squares = stored.standardized(shares, centre=centre, scaled=scaled)
        leading, transform = intercept_column(X.shape[0], intercept), np.empty((0, 0))
        if k := n_covariates:
            given, _ = plain_columns(X[:, :k]).standardized(shares, centre="weighted", scaled=False)
            transform = orthonormal(values := given.values(slice(k)), shares)
            leading = np.vstack([leading, (values @ transform).T])
            features.centre[:k], features.factor[:k], squares[:k] = given.centre, 0, 0
        squares = np.concatenate([np.ones(len(leading)), squares])
        return cls(ModelMatrix(leading, features), shares, squares, offsets, transform)

    @property
    def penalized(self) -> Array:
        """1 for each feature and 0 for each leading column."""
        return (np.arange(self.matrix.shape[1]) >= self.matrix.n_leading).astype(float)

    def models(self, solutions: Array, errors: Array | None = None, **more: Any) -> LinearModels:
        """Both arrays have the shape (settings, outputs, columns)."""
        if errors is not None:
            more["errors"], more["intercept_errors"] = self._of_given_columns(errors)
        origin = self.offsets if self.offsets.any() else None
        return LinearModels(*self._of_given_columns(solutions), origin, **more)

    def _of_given_columns(self, solutions: Array) -> tuple[Array, Array]:
        r, features = self.matrix.n_leading, self.matrix.features
        coefs = solutions[:, :, r:] * features.factor
        if k := len(self.to_covariates):
            coefs[:, :, :k] = solutions[:, :, 1:r] @ self.to_covariates.T
        intercepts = (solutions[:, :, 0] if r else 0) - coefs @ features.centre
        return coefs.transpose(0, 2, 1), intercepts
