"""Ridge regression from the inner products between rows, for an X with more columns than rows."""

from collections.abc import Callable

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.covariates import NEGLIGIBLE
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.solvers.shifted import ShiftedSystems

_LEAST_ROWS, _MOST_CORRECTIONS = 500, 3


class DualRidge:
    """`products` are those of centred rows, and are overwritten. `leading` are the unpenalized
    columns, one in each row, orthonormal under the shares of the weights."""

    def __init__(self, products: Array, leading: Array, weights: Array) -> None:
        self.roots = np.sqrt(weights)
        self.axes = axes = leading * self.roots / np.sqrt(weights.sum())
        products *= self.roots
        products *= self.roots[:, None]
        if len(axes) > 1:
            products -= axes.T @ (axes @ products)
            products -= (products @ axes.T) @ axes
        # Directions that y has no part in are lifted off zero, or they would make a small penalty
        # look ill-conditioned: the unpenalized columns, and rows without weight.
        typical = products.trace() / len(products)
        products += axes.T @ (typical * axes)
        products.flat[:: len(products) + 1] += typical * (weights == 0)
        self.products = products

    def duals(self, y: Array, alphas: Array, precision: type) -> Array:
        """Shape (alphas, targets, rows): the coefficients, as mixes of the centred rows."""
        return self.solver(alphas, precision)(y.T[None])

    def solver(self, alphas: Array, precision: type) -> Callable[[Array], Array]:
        """`duals` for any targets, of shape (1 or alphas, targets, rows)."""
        systems = ShiftedSystems(self.products, alphas, precision)

        def solve(y: Array) -> Array:
            y = self._projected(y * self.roots)
            duals = systems.solve(y.transpose(0, 2, 1)).transpose(0, 2, 1)
            return self._projected(duals) * self.roots

        return solve

    def _projected(self, vectors: Array) -> Array:
        return vectors - vectors @ self.axes.T @ self.axes


def ridge_on_rows(
    data: Standardized, y: Array, alphas_for: Callable[[float], Array], precision: type
) -> Array:
    """Shape (alphas, targets, columns), for a loss that is the weighted mean square.

    `alphas_for` is given the trace of the Hessian. On a large X, the products of the rows are what
    takes time. They are then made in single precision, and the solutions corrected in double.
    """
    X, leading = data.matrix.features, data.matrix.leading
    overlaps, total = X.products(leading * data.shares), data.squares @ data.penalized
    alphas = alphas_for(max(total - np.vdot(overlaps, overlaps), NEGLIGIBLE * total))

    def coefs_of(duals: Array) -> Array:
        return X.products(duals.reshape(-1, len(y))).reshape(*duals.shape[:2], -1)

    def refined() -> Array | None:
        solve = DualRidge(X.row_products(np.float32), leading, data.shares).solver(
            alphas, np.float64
        )
        coefs = coefs_of(duals := solve(y.T[None]))
        for _ in range(_MOST_CORRECTIONS):
            fitted = X.scores(coefs.reshape(-1, X.shape[1])).reshape(duals.shape)
            step = solve(y.T - fitted - alphas[:, None, None] * duals / shares)
            duals += step
            coefs += (change := coefs_of(step))
            # What is left of the error is about the square of this share.
            if (np.linalg.norm(change, axis=2) <= 1e-5 * np.linalg.norm(coefs, axis=2)).all():
                return coefs
        return None

    shares = np.where(data.shares > 0, data.shares, np.inf)
    pays = len(y) >= max(_LEAST_ROWS, 20 * len(alphas) * y.shape[1]) and X.shape[1] >= 2 * len(y)
    with np.errstate(over="ignore", invalid="ignore"):
        coefs = refined() if pays and precision is np.float64 and 1e-20 < total < 1e20 else None
    if coefs is None:
        coefs = coefs_of(
            DualRidge(X.row_products(), leading, data.shares).duals(y, alphas, precision)
        )
    return np.concatenate([(leading * data.shares @ y).T - coefs @ overlaps.T, coefs], axis=2)
