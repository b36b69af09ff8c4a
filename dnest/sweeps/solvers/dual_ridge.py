"""Ridge regression from the inner products between rows, for an X with more columns than rows."""

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.solvers.shifted import solve_shifted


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
        self.trace = products.trace()
        # Directions that y has no part in are lifted off zero, or they would make a small penalty
        # look ill-conditioned: the unpenalized columns, and rows without weight.
        typical = self.trace / len(products)
        products += axes.T @ (typical * axes)
        products.flat[:: len(products) + 1] += typical * (weights == 0)
        self.products = products

    def duals(self, y: Array, alphas: Array, precision: type) -> Array:
        """Shape (alphas, targets, rows): the coefficients, as mixes of the centred rows."""
        y = self.roots[:, None] * y
        duals = solve_shifted(self.products, y - self.axes.T @ (self.axes @ y), alphas, precision)
        duals = duals.transpose(0, 2, 1)
        return (duals - duals @ self.axes.T @ self.axes) * self.roots


def coefs_of_duals(data: Standardized, duals: Array, y: Array) -> Array:
    """Shape (alphas, targets, columns). The leading columns fit what the features leave of y."""
    weighted = data.matrix.leading * data.shares
    mixes = np.vstack([weighted, duals.reshape(-1, len(y))])
    overlaps, coefs = np.split(data.matrix.features.products(mixes), [len(weighted)])
    coefs = coefs.reshape(*duals.shape[:2], -1)
    return np.concatenate([(weighted @ y).T - coefs @ overlaps.T, coefs], axis=2)
