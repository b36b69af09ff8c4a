"""Dense and sparse columns that need only NumPy and SciPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL, Columns, Positions

_BLOCK_CELLS = 2**16  # a block is converted and multiplied while it is still in the cache
_MOST_BLOCK_CELLS = 2**20
_MOST_OFFSET = 1e3  # times the spread; centring a product after the fact loses that many digits


class DenseColumns(Columns):
    """X has any numeric dtype, and is converted a block at a time."""

    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        scores = np.zeros((len(coefs), self.shape[0]))
        for rows, columns, block in self._floats(at):
            scores[:, rows] += np.dot(coefs[:, columns], block.T)
        return scores

    def raw_products(self, vectors: Array, at: Positions) -> Array:
        products = np.zeros((len(vectors), len(self.factor[at])))
        for rows, columns, block in self._floats(at):
            products[:, columns] += np.dot(vectors[:, rows], block)
        return products

    def raw_moments(self, weights: Array) -> tuple[Array, Array, Array]:
        origin = self.X[weights.argmax()].astype(float)
        sums, squares = np.zeros((2, self.shape[1]))
        for rows, at in _tiles(self.X):
            block = np.subtract(self.X[rows, at], origin[at], dtype=float)
            sums[at] += np.dot(weights[rows], block)
            squares[at] += np.dot(weights[rows], np.square(block, out=block))
        return origin, sums, squares

    def gram(
        self, weights: Array, first: Positions = ALL, second: Positions = None, dtype: type = float
    ) -> Array:
        if self.X.dtype == np.int8 and not np.ptp(weights):
            second = first if second is None else second
            raw = self._whole_gram(first, second) * weights[0]
            return self.standardized_gram(raw, weights, first, second)
        factors = self.factor[first], self.factor[first if second is None else second]
        gram = np.zeros([len(factor) for factor in factors])
        step = max(256, 8 * min(gram.shape), _BLOCK_CELLS // max(1, *gram.shape))
        step = min(step, max(256, _MOST_BLOCK_CELLS // max(1, *gram.shape)))
        weights = (np.sqrt(weights) if second is None else weights).astype(dtype)
        for start in range(0, self.shape[0], step):
            rows = slice(start, start + step)
            left = self._centred(rows, first, dtype)
            left *= weights[rows, None]
            gram += left.T @ (left if second is None else self._centred(rows, second, dtype))
        gram *= factors[0][:, None]
        gram *= factors[1]
        return gram

    def values(self, at: Positions, dtype: type = float) -> Array:
        values = self._centred(ALL, at, dtype)
        values *= self.factor[at].astype(dtype)
        return values

    def _whole_gram(self, first: Positions, second: Positions) -> Array:
        """Exact in single precision, which is twice as fast, since no sum passes 2**24."""
        gram = np.zeros((len(self.factor[first]), len(self.factor[second])))
        for start in range(0, self.shape[0], 1024):
            rows = slice(start, start + 1024)
            left = self._stored(rows, first).astype(np.float32)
            gram += left.T @ (
                left if second is first else self._stored(rows, second).astype(np.float32)
            )
        return gram

    def _centred(self, rows: slice, at: Positions, dtype: type) -> Array:
        if dtype is float:
            return np.subtract(self._stored(rows, at), self.centre[at], dtype=float)
        values: Array = self._stored(rows, at).astype(dtype)
        values -= self.centre[at].astype(dtype)
        return values

    def _stored(self, rows: slice, at: Positions) -> Array:
        return self.X[rows][:, at]

    def _floats(self, at: Positions) -> Iterator[tuple[slice, slice, Array]]:
        """Blocks of `X[:, at]` in double precision; one block if X is that already."""
        X = self.X[:, at]
        for rows, columns in [(ALL, ALL)] if X.dtype == float else _tiles(X):
            yield rows, columns, X[rows, columns].astype(float, copy=False)


def _tiles(X: Array) -> list[tuple[slice, slice]]:
    """Rows and columns of blocks that are each contiguous."""
    axis = int(np.isfortran(X))
    step = max(min(64, X.shape[axis] // 16), _BLOCK_CELLS // max(1, X.shape[1 - axis]), 1)
    parts = [slice(start, start + step) for start in range(0, X.shape[axis], step)]
    return [(ALL, part) if axis else (part, ALL) for part in parts]


class SparseColumns(Columns):
    def __init__(self, X: Any) -> None:
        X = sparse.csc_array(X, dtype=float)
        if not X.has_canonical_format:  # repeated entries would spoil the squares
            X = X.copy()
            X.sum_duplicates()
        super().__init__(X)

    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        return (self._stored(at) @ coefs.T).T

    def raw_products(self, vectors: Array, at: Positions) -> Array:
        return (self._stored(at).T @ vectors.T).T

    def raw_moments(self, weights: Array) -> tuple[Array, Array, Array]:
        squared = sparse.csc_array((self.X.data**2, self.X.indices, self.X.indptr), self.shape)
        return np.zeros(self.shape[1]), self.X.T @ weights, squared.T @ weights

    def gram(
        self, weights: Array, first: Positions = ALL, second: Positions = None, dtype: type = float
    ) -> Array:
        second = first if second is None else second
        return self.standardized_gram(
            self._raw_gram(weights, first, second), weights, first, second
        )

    def values(self, at: Positions, dtype: type = float) -> Array:
        return ((self._stored(at).toarray() - self.centre[at]) * self.factor[at]).astype(dtype)

    def row_products(self, dtype: type = float) -> Array:
        scaled = self.X.multiply(self.factor).tocsr()
        centre = self.centre * self.factor
        with_centre = scaled @ centre
        return (
            (scaled @ scaled.T).toarray() - with_centre - (with_centre - centre @ centre)[:, None]
        )

    def row_squares(self) -> Array:
        weights = self.factor**2
        crossed = self.X @ (2 * weights * self.centre) - weights @ self.centre**2
        return self.X.power(2) @ weights - crossed

    def _raw_gram(self, weights: Array, first: Positions, second: Positions) -> Array:
        left = self._stored(first)
        left = sparse.csc_array(
            (left.data * weights[left.indices], left.indices, left.indptr), left.shape
        )
        return (left.T @ self._stored(second)).toarray()

    def _stored(self, at: Positions) -> Any:
        return self.X if at is ALL else self.X[:, at]


def plain_columns(X: Any) -> Columns:
    return SparseColumns(X) if sparse.issparse(X) else DenseColumns(X)


def without_offsets(X: Any) -> tuple[Any, Array]:
    """X and what was subtracted from it. It is copied only if some column lies far from zero."""
    if sparse.issparse(X) or X.dtype.itemsize == 1:
        return X, np.zeros(X.shape[1])
    sample = X[:: max(1, len(X) // 16)].astype(float)
    spread = np.ptp(sample, axis=0)
    offsets = sample[0] * (abs(sample[0]) > _MOST_OFFSET * np.where(spread, spread, 1))
    return (X - offsets if offsets.any() else X), offsets
