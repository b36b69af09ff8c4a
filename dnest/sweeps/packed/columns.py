"""Markers as columns for the solvers, which stay at two bits for each call."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.linalg import blas

from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL, Columns, Positions
from dnest.sweeps.packed import loops

_BLOCK_MARKERS = 2048  # that are decoded at once for the products between people
_CACHE_LINE = 64  # bytes
# Some of the columns that were asked for, their bytes, and which lines of those they are.
_Piece = tuple[slice, Array, Array]


class PackedColumns(Columns):
    """Row j of `table` has marker j's standardized value for each code.

    `places` are those of the rows among the calls of a line, which has `width` bytes. Products are
    made in `precision`.
    """

    def __init__(self, table: Array, places: Array, width: int, precision: type) -> None:
        super().__init__(np.broadcast_to(np.nan, (len(places), len(table))))  # X is never formed
        self.table, self.places, self.width, self.precision = table, places, width, precision

    @abstractmethod
    def _pieces(self, at: Positions) -> Iterator[_Piece]: ...

    @abstractmethod
    def _own_lines(self, at: Positions) -> Array:
        """The bytes of these markers for the rows alone, as `loops.select` packs them."""

    def loaded(self, at: Positions) -> "LoadedColumns":
        return LoadedColumns(self._own_lines(at), self.table[at], self.shape[0], self.precision)

    def raw_scores(self, coefs: Array, at: Positions) -> Array:
        at, scores = np.arange(self.shape[1])[at], np.zeros((len(coefs), 4 * self.width))
        for own, out in zip(coefs, scores, strict=True):
            used = at[own != 0]
            table = (self.table[used] * own[own != 0, None]).astype(self.precision)
            for part, lines, which in self._pieces(used):
                loops.combine(table[part], lines, which, out)
        return scores[:, self.places]

    def raw_products(self, vectors: Array, at: Positions) -> Array:
        return self._products(vectors, at, self.table[at])

    def raw_moments(self, weights: Array) -> tuple[Array, Array, Array]:
        sums = self.raw_products(weights[None], ALL)[0]
        return np.zeros(len(sums)), sums, self.squares(weights)

    def squares(self, weights: Array) -> Array:
        return self._products(weights[None], ALL, self.table**2)[0]

    def gram(
        self, weights: Array, first: Positions = ALL, second: Positions = None, dtype: type = float
    ) -> Array:
        left = self.values(first)
        return (left.T * weights) @ (left if second is None else self.values(second))

    def values(self, at: Positions, dtype: type = float) -> Array:
        lines = self._own_lines(at)
        values = np.empty((len(lines), 4 * lines.shape[1]), dtype)
        loops.EXPAND[dtype](values, lines, self.table[at])
        return values[:, : self.shape[0]].T

    def row_products(self, dtype: type = float) -> Array:
        """In `precision`, a block of markers at a time, and summed in place."""
        n, p = self.shape
        upper = np.zeros((n, n), self.precision, order="F")
        add = blas.get_blas_funcs("syrk", dtype=self.precision)
        for start in range(0, p, _BLOCK_MARKERS):
            block = self.values(slice(start, start + _BLOCK_MARKERS), self.precision)
            upper = add(1.0, block, beta=1.0, c=upper, overwrite_c=True)
        products = np.add(upper, upper.T, dtype=float, order="C")
        np.fill_diagonal(products, upper.diagonal())
        return products

    def _products(self, vectors: Array, at: Positions, table: Array) -> Array:
        """In one pass, however many vectors there are."""
        loop, size = (loops.dots, 1) if len(vectors) == 1 else (loops.four_dots, 4)
        groups = [self._spread(vectors[i : i + size], size) for i in range(0, len(vectors), size)]
        products = np.zeros((len(groups), len(table), size))
        for part, lines, which in self._pieces(at):
            for group, out in zip(groups, products, strict=True):
                loop(group, lines, which, table[part], out[part])
        return np.hstack(list(products)).T[: len(vectors)]

    def _spread(self, vectors: Any, count: int) -> Array:
        """A person who is in several rows gets their sum, and one who is in none gets 0."""
        size = count * 4 * self.width
        room: Array = np.zeros(size + _CACHE_LINE, self.precision)
        start = -room.ctypes.data % _CACHE_LINE // room.itemsize  # loads across lines are slow
        spread = room[start : start + size].reshape(count, -1)
        for vector, out in zip(vectors, spread, strict=False):
            out[:] = np.bincount(self.places, vector, len(out))
        return spread


class FileColumns(PackedColumns):
    """These `markers`, in rising order, which are read from the files at each use."""

    def __init__(self, genotypes: Genotypes, markers: Array, table: Array, precision: type) -> None:
        self.genotypes, self.markers = genotypes, markers
        self.rows = np.ascontiguousarray(genotypes.rows, np.intp)
        super().__init__(table, self.rows, _width(genotypes.n_in_file), precision)

    def _pieces(self, at: Positions) -> Iterator[_Piece]:
        """The loops read whole words. That runs on into the next line, which the last one lacks."""
        for part, lines, which in self._stored(at):
            unsafe = np.flatnonzero(which * lines.shape[1] + self.width > lines.size)
            count = int(unsafe.min(initial=len(which)))
            yield slice(part.start, part.start + count), lines, which[:count]
            if len(rest := which[count:]):
                padded = np.pad(lines[rest], [(0, 0), (0, self.width - lines.shape[1])])
                yield slice(part.start + count, part.stop), padded, np.arange(len(rest))

    def _stored(self, at: Positions) -> Iterator[_Piece]:
        markers, blocks = self.markers[at], self.genotypes.blocks()
        block_of = np.searchsorted([block.stop for block in blocks], markers, side="right")
        starts = np.flatnonzero(np.diff(block_of, prepend=-1))
        for part in map(slice, starts, [*starts[1:], len(markers)]):
            first, last = int(markers[part].min()), int(markers[part].max())
            yield part, self.genotypes.packed(first, last + 1), markers[part] - first

    def _own_lines(self, at: Positions) -> Array:
        own = np.empty((len(self.markers[at]), _width(len(self.rows))), np.uint8)
        for part, lines, which in self._stored(at):
            loops.select(lines, which, self.rows, own[part])
        return own


class LoadedColumns(PackedColumns):
    """A copy in memory, without the other people of the file, for the path solver."""

    def __init__(self, lines: Array, table: Array, n_rows: int, precision: type) -> None:
        super().__init__(table, np.arange(n_rows), lines.shape[1], precision)
        self.lines, self.all_lines = lines, np.arange(len(lines))

    def descend(
        self, at: Array, by_column: Sequence[Array], curvature: Array, change: Array
    ) -> float:
        """One pass of coordinate descent; see `dense_loops.descend`."""
        gradient, diagonal, _, *limits, w = by_column
        rows, columns = self._spread([change, curvature], 2), (self.lines, at, self.table[at])
        worst = loops.DESCEND[self.precision](rows, *columns, gradient, diagonal, *limits, w)
        change[:] = rows[0, : len(change)]
        return worst

    def _pieces(self, at: Positions) -> Iterator[_Piece]:
        yield ALL, self.lines, self.all_lines[at]

    def _own_lines(self, at: Positions) -> Array:
        return self.lines[at]


def _width(n_people: int) -> int:
    """The bytes of a line, in whole words."""
    return -(-n_people // (4 * loops.WORD)) * loops.WORD
