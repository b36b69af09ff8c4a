"""Columns with compiled loops, which the path solver reads a few at a time.

A new kind of column, such as packed genotypes, is one more class here with its loops.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns import dense_loops, sparse_loops
from dnest.sweeps.columns.base import ALL, Columns, Positions
from dnest.sweeps.columns.plain import DenseColumns, SparseColumns

_MOST_DENSITY = 0.2  # of a dense X that is faster to read as a sparse one
_LEAST_SPARSE_ROWS = 2000
_MOST_STREAMED = 100  # passes over columns that lie row by row, after which all are copied


class CompiledDense(DenseColumns):
    """X is contiguous, and of int8, float32 or float64.

    If it lies row by row, the columns in use are copied as they are asked for, up to a quarter
    of them. More are read as fast by passing over all of X.
    """

    def __init__(self, X: Array) -> None:
        super().__init__(X)
        n, p = X.shape
        self.by_column = X.flags.f_contiguous
        self.lines = X.T if self.by_column else X
        self.all_lines = np.arange(len(self.lines))
        self.copies = np.empty((0, n), X.dtype)
        self.slots, self.n_copied = np.full(p, -1), 0
        self.n_streamed = 0

    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        if found := self._contiguous(at):
            return _each(dense_loops.combine, *found, coefs, self.shape[0])
        whole = np.zeros((len(coefs), self.shape[1]))
        whole[:, at] = coefs
        return _each(dense_loops.dots, self.lines, self.all_lines, whole, self.shape[0])

    def raw_products(self, vectors: Array, at: Positions) -> Array:
        if found := self._contiguous(at):
            return _each(dense_loops.dots, *found, vectors, len(found[1]))
        return _each(dense_loops.combine, self.lines, self.all_lines, vectors, self.shape[1])[:, at]

    def raw_moments(self, weights: Array) -> tuple[Array, Array, Array]:
        origin = self.X[weights.argmax()].astype(float)
        sums, squares = np.zeros((2, self.shape[1]))
        dense_loops.moments(self.lines, self.by_column, weights, origin, sums, squares)
        return origin, sums, squares

    def descend(
        self, at: Array, by_column: Sequence[Array], curvature: Array, change: Array
    ) -> float:
        """One pass of coordinate descent. `dense_loops.descend` explains the arguments."""
        by_column = self.centre[at], self.factor[at], *by_column
        if found := self._contiguous(at):
            return dense_loops.descend(*found, *by_column, curvature, change)
        self.n_streamed += 1
        if self.n_streamed > _MOST_STREAMED or self.X.itemsize == 1:
            return dense_loops.descend(*self._copied(at), *by_column, curvature, change)
        worst = 0.0
        for part in _parts(len(at)):
            lines = np.empty((len(at[part]), self.shape[0]), self.X.dtype)
            dense_loops.transpose(self.X, at[part], lines)
            given = lines, np.arange(len(lines)), *(one[part] for one in by_column)
            worst = max(worst, dense_loops.descend(*given, curvature, change))
        return worst

    def _stored(self, rows: slice, at: Positions) -> Array:
        if isinstance(at, slice) or not (found := self._contiguous(at)):
            return super()._stored(rows, at)
        return found[0][found[1], rows].T

    def _contiguous(self, at: Positions) -> tuple[Array, Array] | None:
        """An array whose rows hold these columns, and which rows they are."""
        if self.by_column:
            return self.lines, self.all_lines[at]
        if at is ALL:
            return None
        n_new = np.count_nonzero(self.slots[at] < 0)
        if n_new and self.n_copied + n_new > self.shape[1] // 4:
            if len(at) > self.shape[1] // 5:
                return None
            self.slots[:], self.n_copied = -1, 0
        return self._copied(at)

    def _copied(self, at: Array) -> tuple[Array, Array]:
        if (new := at[self.slots[at] < 0]).size:
            start, end = self.n_copied, self.n_copied + len(new)
            if end > len(self.copies):
                kept = self.copies[:start]
                room = self.shape[1] // (4 if end <= self.shape[1] // 4 else 1)
                self.copies = np.empty((room, self.shape[0]), self.X.dtype)
                self.copies[:start] = kept
            for part in _parts(len(new)):
                dense_loops.transpose(self.X, new[part], self.copies[start:end][part])
            self.slots[new], self.n_copied = np.arange(start, end), end
        return self.copies, self.slots[at]


class CompiledSparse(SparseColumns):
    def __init__(self, X: Any) -> None:
        super().__init__(X)
        self.lines, self.rows = _lines(self.X), _lines(X.tocsr())
        self.all_lines = np.arange(X.shape[1])

    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        return _each(sparse_loops.combine, self.lines, self.all_lines[at], coefs, self.shape[0])

    def raw_products(self, vectors: Array, at: Positions) -> Array:
        at = self.all_lines[at]
        return _each(sparse_loops.dots, self.lines, at, vectors, len(at))

    def descend(
        self, at: Array, by_column: Sequence[Array], curvature: Array, change: Array
    ) -> float:
        by_column = self.centre[at], self.factor[at], *by_column
        return sparse_loops.descend(self.lines, at, *by_column, curvature, change)

    def _raw_gram(self, weights: Array, first: Positions, second: Positions) -> Array:
        first, second = self.all_lines[first], self.all_lines[second]
        slots = np.full(self.shape[1], len(second))  # the other columns go to a spare one
        slots[second] = np.arange(len(second))
        gram = np.zeros((len(first), len(second) + 1))
        sparse_loops.gram(self.lines, self.rows, first, slots, np.ascontiguousarray(weights), gram)
        return gram[:, :-1]


def _lines(X: Any) -> sparse_loops.Lines:
    """Unsigned, so that the loops need not allow for counting from the end."""
    return (
        X.indptr.astype(np.uint64),
        X.indices.astype(np.uint32),
        np.require(X.data, float, ["C", "W"]),
    )


def _parts(length: int) -> list[slice]:
    return [slice(start, start + 32) for start in range(0, length, 32)]


def _each(loop: Any, lines: Any, at: Array, vectors: Array, length: int) -> Array:
    results = np.zeros((len(vectors), length))
    for i in range(len(vectors)):
        loop(lines, at, np.ascontiguousarray(vectors[i]), results[i])
    return results


def compiled_columns(X: Any, n_ignored: int = 0) -> Columns:
    """The kind that is fastest for this X. Its first `n_ignored` columns may come out as zeros."""
    if sparse.issparse(X):
        return CompiledSparse(X)
    if X.dtype not in (np.int8, np.float32, float):
        fits = X.dtype.kind != "f" and X.min() >= -128 and X.max() <= 127
        X = X.astype(np.int8 if fits else float)
    if not X.flags.forc:
        X = X.copy(order="K")
    by_column = X.flags.f_contiguous
    lines, sample = X.T if by_column else X, X[:: max(1, len(X) // 64)]
    tall = len(X) >= max(_LEAST_SPARSE_ROWS, X.shape[1])
    if tall and np.count_nonzero(sample) <= _MOST_DENSITY * sample.size:
        return CompiledSparse(_compressed(lines).T if by_column else _compressed(lines))
    if X.dtype != np.int8:
        small = np.zeros(lines.shape, np.int8)
        first = (n_ignored, 0) if by_column else (0, n_ignored)
        if dense_loops.narrow(lines, *first, small):
            X = small.T if by_column else small
    return CompiledDense(X)


def _compressed(lines: Array) -> Any:
    """`sparse.csr_array(lines)`, at several times the speed."""
    starts, room = np.zeros(len(lines) + 1, np.int64), int(lines.size * _MOST_DENSITY * 1.5)
    places, values = np.empty(room + lines.shape[1], np.int32), np.empty(room + lines.shape[1])
    if not dense_loops.compress(lines, starts, places, values):  # the sample was misleading
        return sparse.csr_array(lines)
    return sparse.csr_array((values[: starts[-1]], places[: starts[-1]], starts), lines.shape)
