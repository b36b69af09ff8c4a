"""Dense and sparse columns that need only NumPy and SciPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL, Columns, Positions

_BLOCK_CELLS = 2**16  # a block is converted and multiplied while it is still in the cache
_MOST_OFFSET = 1e3  # times the spread; centring a product after the fact loses that many digits


class DenseColumns(Columns):
    """X has any numeric dtype, and is converted a block at a time."""

    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        return np.hstack([np.dot(coefs, block.T) for _, block in self._floats(at)])

    def raw_products(self, vectors: Array, at: Positions) -> Array:
        return np.sum([np.dot(vectors[:, rows], block) for rows, block in self._floats(at)], axis=0)

    def raw_moments(self, weights: Array) -> tuple[Array, Array, Array]:
        origin = self.X[weights.argmax()].astype(float)
        sums, squares = np.zeros((2, self.shape[1]))
        for rows, at in self._tiles():
            block = np.subtract(self.X[rows, at], origin[at], dtype=float)
            sums[at] += np.dot(weights[rows], block)
            squares[at] += np.dot(weights[rows], np.square(block, out=block))
        return origin, sums, squares

    def gram(self, weights: Array, first: Positions = ALL, second: Positions = None) -> Array:
        factors = self.factor[first], self.factor[first if second is None else second]
        gram = np.zeros([len(factor) for factor in factors])
        step = max(256, min(gram.shape), _BLOCK_CELLS // max(1, *gram.shape))
        for start in range(0, self.shape[0], step):
            rows = slice(start, start + step)
            left = self._centred(rows, first)
            if second is None:
                left *= np.sqrt(weights[rows, None])
                gram += left.T @ left
            else:
                left *= weights[rows, None]
                gram += left.T @ self._centred(rows, second)
        gram *= factors[0][:, None]
        gram *= factors[1]
        return gram

    def values(self, at: Positions) -> Array:
        values = self._centred(ALL, at)
        values *= self.factor[at]
        return values

    def _centred(self, rows: slice, at: Positions) -> Array:
        return np.subtract(self._stored(rows, at), self.centre[at], dtype=float)

    def _stored(self, rows: slice, at: Positions) -> Array:
        return self.X[rows][:, at]

    def _floats(self, at: Positions) -> Iterator[tuple[slice, Array]]:
        """Blocks of rows in double precision; one block if X is that already."""
        n, p = self.shape
        step = n if self.X.dtype == float else max(128, _BLOCK_CELLS // max(1, p))
        for start in range(0, n, step):
            rows = slice(start, start + step)
            yield rows, self._stored(rows, at).astype(float, copy=False)

    def _tiles(self) -> list[tuple[slice, slice]]:
        """Rows and columns of blocks that are each contiguous."""
        axis = int(np.isfortran(self.X))
        step = max(1, _BLOCK_CELLS // max(1, self.shape[1 - axis]))
        parts = [slice(start, start + step) for start in range(0, self.shape[axis], step)]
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

    def gram(self, weights: Array, first: Positions = ALL, second: Positions = None) -> Array:
        second = first if second is None else second
        gram = self._raw_gram(weights, first, second)
        sums = [self.raw_products(weights[None], at)[0] for at in (first, second)]
        gram -= np.outer(self.centre[first], sums[1] - weights.sum() * self.centre[second])
        gram -= np.outer(sums[0], self.centre[second])
        gram *= self.factor[first, None]
        gram *= self.factor[second]
        return gram

    def values(self, at: Positions) -> Array:
        return (self._stored(at).toarray() - self.centre[at]) * self.factor[at]

    def row_products(self) -> Array:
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
