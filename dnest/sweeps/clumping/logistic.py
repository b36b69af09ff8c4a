"""Many logistic regressions at once, each on the same covariates and one column of its own."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from dnest.data.rows import Array

_MOST_STEPS = 30
_MOST_VARIANCE = 100.0  # of a slope; beyond this the column separates the classes
_DAMPING = 1e-8  # for each row; keeps steps finite where a covariate separates the classes
_CELLS_AT_ONCE = 2**16


def fit_null(basis: Array, y: Array) -> tuple[Array, Array]:
    """The coefficients and the fitted risks."""
    coefficients, damping = np.zeros(basis.shape[1]), _DAMPING * len(y) * np.eye(basis.shape[1])
    for _ in range(_MOST_STEPS):
        risks = expit(basis @ coefficients)
        information = (basis.T * (risks * (1 - risks))) @ basis + damping
        coefficients += (step := np.linalg.solve(information, (y - risks) @ basis))
        if np.abs(step).max() < 1e-10:
            break
    return coefficients, expit(basis @ coefficients)


@dataclass(frozen=True, eq=False)
class Regressions:
    """`products` has those of each pair of the basis's columns. The sums are in their dtype."""

    basis: Array
    y: Array
    products: Array
    pair_of: Array

    @classmethod
    def on(cls, basis: Array, y: Array, dtype: type) -> "Regressions":
        columns: Array = np.ascontiguousarray(basis.T, dtype)
        k = len(columns)
        first, second = np.triu_indices(k)
        pair_of = np.zeros((k, k), int)
        pair_of[first, second] = pair_of[second, first] = np.arange(len(first))
        return cls(columns, y.astype(dtype), columns[first] * columns[second], pair_of)

    def fit(self, columns: Array, start: Array, tolerance: float) -> tuple[Array, Array]:
        """Newton's method for each row of `columns`, whose slope is last in its row of `start`.

        Returns the coefficients, and the slopes' variances: NaN where there is no finite maximum.
        """
        found, variances = start.copy(), np.full(len(start), np.nan)
        left = np.arange(len(start))
        for _ in range(_MOST_STEPS):
            if not len(left):
                break
            gradient, information = self._derivatives(columns, left, found[left])
            sides = np.zeros((*gradient.shape, 2))
            sides[:, :, 0], sides[:, -1, 1] = gradient, 1
            solved = np.linalg.solve(information, sides)
            step, variance = solved[:, :, 0], solved[:, -1, 1]
            # The root mean square of the change in the log odds, or the change in the slope.
            moved = np.sqrt(np.abs((step * gradient).sum(axis=1)) / information[:, 0, 0])
            moved = np.maximum(moved, np.abs(step[:, -1]))
            finite = (variance > 0) & (variance < _MOST_VARIANCE)
            found[left[finite]] += (step / np.maximum(moved, 1)[:, None])[finite]
            done = finite & (moved < tolerance)
            variances[left[done]] = variance[done]
            left = left[finite & ~done]
        return found, variances

    def _derivatives(self, columns: Array, at: Array, coefficients: Array) -> tuple[Array, Array]:
        (k, n), dtype = self.basis.shape, self.basis.dtype
        gradient, border = np.zeros((2, len(at), k + 1))
        pairs = np.zeros((len(at), len(self.products)))
        negated, width = -coefficients.astype(dtype), min(n, 2048)
        height = _CELLS_AT_ONCE // width  # tiles that stay in the cache
        for people in (slice(i, i + width) for i in range(0, n, width)):
            basis, products = self.basis[:, people], self.products[:, people]
            for own in (slice(j, j + height) for j in range(0, len(at), height)):
                x = columns[at[own], people]
                risks = negated[own, :k] @ basis
                risks += negated[own, k:] * x
                with np.errstate(over="ignore"):
                    np.exp(risks, out=risks)
                risks += 1
                np.reciprocal(risks, out=risks)
                errors, weights = self.y[people] - risks, 1 - risks
                weights *= risks
                gradient[own, :k] += errors @ basis.T
                gradient[own, k] += np.einsum("ij,ij->i", errors, x)
                pairs[own] += weights @ products.T
                weights *= x
                border[own, :k] += weights @ basis.T
                border[own, k] += np.einsum("ij,ij->i", weights, x)
        information = np.empty((len(at), k + 1, k + 1))
        information[:, :k, :k] = pairs[:, self.pair_of]
        information[:, k] = information[:, :, k] = border
        return gradient, information + _DAMPING * n * np.eye(k + 1)
