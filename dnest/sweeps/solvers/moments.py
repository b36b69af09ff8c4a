"""Means and centred cross-products of a set of rows, which add up across sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.plain import SparseColumns

_BLOCK_CELLS = 2**16  # a block is centred and multiplied while it is still in the cache


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean is `origin + shift`, kept apart so that a large offset costs no digits.

    `squares` is a matrix of cross-products, or a vector if only its diagonal is wanted.
    """

    weight: float
    origin: Array
    shift: Array
    squares: Array

    @property
    def mean(self) -> Array:
        return self.origin + self.shift

    @classmethod
    def of(cls, X: Any, y: Array, weights: Array | None, *, diagonal: bool = False) -> "Moments":
        """Of the columns of X followed by those of y."""
        if sparse.issparse(X):
            return cls._of_sparse(X, y, np.ones(len(y)) if weights is None else weights, diagonal)
        n_features, n_columns = X.shape[1], X.shape[1] + y.shape[1]
        step = max(512, _BLOCK_CELLS // n_columns)
        # Any point within the data will do as an origin; the shift corrects for it.
        sample = slice(None, None, max(1, len(X) // 64))
        origin = np.median(np.hstack([X[sample], y[sample]]), axis=0).astype(float)
        roots = np.ones(len(X)) if weights is None else np.sqrt(weights)
        total, squares = np.zeros(n_columns), np.zeros(n_columns if diagonal else (n_columns,) * 2)
        buffer = np.empty((min(step, len(X)), n_columns), order="F" if np.isfortran(X) else "C")
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            block = buffer[: len(roots[rows])]
            np.subtract(X[rows], origin[:n_features], out=block[:, :n_features])
            np.subtract(y[rows], origin[n_features:], out=block[:, n_features:])
            if weights is not None:
                block *= roots[rows, None]
            total += np.dot(roots[rows], block)
            squares += np.einsum("ij,ij->j", block, block) if diagonal else block.T @ block
        weight = float(roots @ roots)
        shift = total / (weight or 1)
        return cls(weight, origin, shift, squares - weight * _square(shift, squares))

    @classmethod
    def _of_sparse(cls, X: Any, y: Array, weights: Array, diagonal: bool) -> "Moments":
        weight, first = float(weights.sum()), y[weights.argmax()]
        columns = SparseColumns(sparse.hstack([X.tocsc(), sparse.csc_array(y - first)], "csc"))
        columns, variance = columns.standardized(weights / weight, centre="weighted", scaled=False)
        squares = weight * variance if diagonal else columns.gram(weights)
        return cls(weight, np.append(np.zeros(X.shape[1]), first), columns.centre, squares)

    @classmethod
    def sum(cls, parts: Sequence["Moments"]) -> "Moments":
        origin, weights = parts[0].origin, np.array([part.weight for part in parts])
        shifts = np.array([part.origin - origin + part.shift for part in parts])
        shift = weights @ shifts / weights.sum()
        squares = sum(
            part.squares + part.weight * _square(own - shift, part.squares)
            for part, own in zip(parts, shifts, strict=True)
        )
        return cls(weights.sum(), origin, shift, np.asarray(squares))


def _square(vector: Array, like: Array) -> Array:
    return vector**2 if like.ndim == 1 else np.outer(vector, vector)
