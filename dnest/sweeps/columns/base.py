"""What every kind of column offers to the solvers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np

from dnest.data.rows import Array

Positions = Any  # of some columns: an array of them, or ALL
Centre = Literal["weighted", "plain"] | None  # which mean is subtracted, if any
ALL = slice(None)
_BLOCK_CELLS = 2**20


class Columns(ABC):
    """Column j stands for `(X[:, j] - centre[j]) * factor[j]`.

    A kind of column supplies the abstract methods, which are about X as it is stored.
    """

    def __init__(self, X: Any) -> None:
        self.X, self.shape = X, X.shape
        self.centre, self.factor = np.zeros(X.shape[1]), np.ones(X.shape[1])

    @abstractmethod
    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        """`coefs @ X[:, at].T`, for a matrix of coefficients with one model in each row."""

    @abstractmethod
    def raw_products(self, vectors: Array, at: Positions) -> Array:
        """`vectors @ X[:, at]`."""

    @abstractmethod
    def raw_moments(self, weights: Array) -> tuple[Array, Array, Array]:
        """An origin for each column, and the weighted sums of its deviations and their squares."""

    @abstractmethod
    def gram(
        self, weights: Array, first: Positions = ALL, second: Positions = None, dtype: type = float
    ) -> Array:
        """Weighted inner products of the `first` columns with the `second`, or with themselves.

        They may be as rough as arithmetic in `dtype` makes them.
        """

    @abstractmethod
    def values(self, at: Positions, dtype: type = float) -> Array:
        """These columns as a dense matrix."""

    def scores(self, coefs: Array, at: Positions = ALL) -> Array:
        coefs = coefs * self.factor[at]
        scores = self.raw_scores(coefs, at)
        scores -= (coefs @ self.centre[at])[:, None]
        return scores

    def products(self, vectors: Array, at: Positions = ALL) -> Array:
        products = self.raw_products(vectors, at)
        products -= vectors.sum(axis=1)[:, None] * self.centre[at]
        products *= self.factor[at]
        return products

    def standardized_gram(
        self, raw: Array, weights: Array, first: Positions, second: Positions
    ) -> Array:
        """From the weighted inner products of X as it is stored, which are overwritten."""
        sums = [self.raw_products(weights[None], at)[0] for at in (first, second)]
        sums[1] -= weights.sum() * self.centre[second]
        raw -= np.array([self.centre[first], sums[0]]).T @ [sums[1], self.centre[second]]
        raw *= self.factor[first, None]
        raw *= self.factor[second]
        return raw

    def squares(self, weights: Array) -> Array:
        """The diagonal of `gram`."""
        mean, variance = self.moments(weights / weights.sum())
        return weights.sum() * (variance + (mean - self.centre) ** 2) * self.factor**2

    def row_products(self, dtype: type = float) -> Array:
        """Inner products between the rows."""
        products = np.zeros((self.shape[0],) * 2)
        for block in self._blocks(dtype):
            products += block @ block.T
        return products

    def row_squares(self) -> Array:
        """The diagonal of `row_products`."""
        return np.sum(
            [np.einsum("ij,ij->i", block, block) for block in self._blocks(float)], axis=0
        )

    def _blocks(self, dtype: type) -> Iterator[Array]:
        step = max(1, _BLOCK_CELLS // self.shape[0], min(512, self.shape[1] // 8))
        return (self.values(slice(j, j + step), dtype) for j in range(0, self.shape[1], step))

    def moments(self, shares: Array) -> tuple[Array, Array]:
        """Means and variances of X as it is stored. A constant column's variance is exactly 0."""
        origin, shift, squares = self.raw_moments(shares)
        variance = squares - shift**2
        return origin + shift, np.where(variance > 1e-12 * squares, variance, 0)

    def standardized(self, shares: Array, *, centre: Centre, scaled: bool) -> tuple[Self, Array]:
        """With the variance of each new column. `shares` are weights that add up to 1.

        `scaled` is as by a StandardScaler, which is given no weights. A column that centring
        leaves at zero gets the factor 0, and so a coefficient of exactly 0.
        """
        new = copy.copy(self)
        plain = mean, variance = self.moments(shares)
        if (scaled or centre == "plain") and np.ptp(shares):
            plain = self.moments(np.full(len(shares), 1 / len(shares)))
        if scaled:
            new.factor = 1 / scaler_scale(plain[1], plain[0], len(shares))
        if centre:
            new.centre, spread = plain if centre == "plain" else (mean, variance)
            new.factor = new.factor * (spread > 0)
        return new, (variance + (mean - new.centre) ** 2) * new.factor**2


def scaler_scale(variance: Array, mean: Array, n: float) -> Array:
    """As StandardScaler: a column whose variance is mere rounding is left as it is."""
    constant = variance <= (n * mean * np.finfo(float).eps) ** 2
    return np.sqrt(np.where(constant, 1, variance))
