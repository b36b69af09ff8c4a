"""What the sweeps of linear models share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.inputs import as_dense
from dnest.sweeps.interface import Swept

_BLOCK_CELLS = 2**21


def centre(
    values: Array, weights: Array | None, intercept: bool, dtype: type
) -> tuple[Array, Array]:
    """A copy about its weighted mean, with each row scaled by the root of its weight; the mean."""
    values = values.astype(dtype, order="K")
    mean: Array = np.zeros(values.shape[1], dtype=dtype)
    if intercept:
        shares = np.ones(len(values)) if weights is None else weights
        shares = (shares / shares.sum()).astype(dtype)
        # The second pass removes what a large offset leaves after the first.
        for _ in range(2):
            values -= (shift := shares @ values)
            mean += shift
            if np.abs(shift).max() <= 1e3 * np.abs(values[:100]).mean(axis=0).min():
                break
    if weights is not None:
        values *= np.sqrt(weights)[:, None].astype(dtype)
    return values, mean


@dataclass
class LinearModels(Swept):
    """`coefs` has shape (settings, features, targets); a setting that holds NaN is declined."""

    coefs: Array
    intercepts: Array

    def predict(self, X: Any, method: str) -> Iterator[Array | None]:
        X = as_dense(X).astype(self.coefs.dtype, copy=False)
        n_settings, n_features, n_targets = self.coefs.shape
        step = max(1, _BLOCK_CELLS // (len(X) * n_targets))
        for start in range(0, n_settings, step):
            coefs, intercepts = (a[start : start + step] for a in (self.coefs, self.intercepts))
            block = coefs.transpose(0, 2, 1).reshape(-1, n_features) @ X.T
            block = block.reshape(len(coefs), n_targets, len(X)) + intercepts[:, :, None]
            for scores, declined in zip(block, np.isnan(intercepts.sum(axis=1)), strict=True):
                yield None if declined else self.respond(scores.T, method)

    def respond(self, scores: Array, method: str) -> Array:
        """From the linear scores of shape (rows, targets) to what the method returns."""
        return scores
