"""Markers as columns for the solvers, which stay at two bits for each call."""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np
from scipy.linalg import blas

from dnest.data.genotypes.calls import bytes_per_marker
from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL, Columns, Positions
from dnest.sweeps.packed import loops

_BLOCK_MARKERS = 2048  # that are decoded at once for the products between people
# Some of the columns that were asked for, their bytes, and which lines of those they are.
_Piece = tuple[slice, Array, Array]


class PackedColumns(Columns):
    """Row j of `table` has marker j's standardized value for each code.

    `places` are those of the rows in planes of `width` numbers. Products with some columns are in
    double precision. Those with all columns, which are what takes the time, are in `precision`.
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
        at, planes = np.arange(self.shape[1])[at], np.zeros((len(coefs), 4, self.width))
        for own, out in zip(coefs, planes, strict=True):
            used = at[own != 0]
            table = self.table[used] * own[own != 0, None]
            for part, lines, which in self._pieces(used):
                loops.combine(lines, which, table[part], out)
        return planes.reshape(len(coefs), -1)[:, self.places]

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
        loops.EXPAND[dtype](lines, self.table[at], values)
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
        planes = self._planes(vectors, self.precision if at is ALL else float)
        if len(vectors) == 1:
            loop, products = loops.dots, np.zeros((1, len(table)))
            groups = planes
        else:
            planes = np.pad(planes, [(0, -len(vectors) % 4), (0, 0), (0, 0)])
            groups = planes.reshape(-1, 16, self.width)
            loop, products = loops.four_dots, np.zeros((len(groups), len(table), 4))
        for part, lines, which in self._pieces(at):
            for group, out in zip(groups, products, strict=True):
                loop(group, lines, which, table[part], out[part])
        return (
            products
            if len(vectors) == 1
            else np.vstack(products.transpose(0, 2, 1))[: len(vectors)]
        )

    def _planes(self, vectors: Array, precision: type) -> Array:
        """A person who is in several rows gets their sum, and one who is in none gets 0."""
        spread = [np.bincount(self.places, vector, 4 * self.width) for vector in vectors]
        return np.array(spread, precision).reshape(len(vectors), 4, self.width)


class FileColumns(PackedColumns):
    """These `markers`, in rising order, which are read from the files at each use."""

    def __init__(self, genotypes: Genotypes, markers: Array, table: Array, precision: type) -> None:
        self.genotypes, self.markers = genotypes, markers
        self.rows = np.ascontiguousarray(genotypes.rows, np.intp)
        width = bytes_per_marker(genotypes.n_in_file)
        super().__init__(table, self.rows % 4 * width + self.rows // 4, width, precision)

    def _pieces(self, at: Positions) -> Iterator[_Piece]:
        markers, blocks = self.markers[at], self.genotypes.blocks()
        block_of = np.searchsorted([block.stop for block in blocks], markers, side="right")
        starts = np.flatnonzero(np.diff(block_of, prepend=-1))
        for part in map(slice, starts, [*starts[1:], len(markers)]):
            first, last = int(markers[part].min()), int(markers[part].max())
            yield part, self.genotypes.packed(first, last + 1), markers[part] - first

    def _own_lines(self, at: Positions) -> Array:
        own = np.empty((len(self.markers[at]), bytes_per_marker(len(self.rows))), np.uint8)
        for part, lines, which in self._pieces(at):
            loops.select(lines, which, self.rows, own[part])
        return own


class LoadedColumns(PackedColumns):
    """A copy in memory, without the other people of the file, for the path solver."""

    def __init__(self, lines: Array, table: Array, n_rows: int, precision: type) -> None:
        super().__init__(table, np.arange(n_rows), lines.shape[1], precision)
        self.lines, self.all_lines = lines, np.arange(len(lines))

    def descend(
        self, at: Array, gradient: Array, diagonal: Array, _: Array, *state: Array
    ) -> float:
        """One pass of coordinate descent; see `dense_loops.descend`."""
        *limits, curvature, w, change = state
        moved, weights = self._planes(np.array([change, curvature]), self.precision)
        columns = self.lines, at, self.table[at]
        worst = loops.DESCEND[self.precision](
            moved, weights, *columns, gradient, diagonal, *limits, w
        )
        change[:] = moved.ravel()[: len(change)]
        return worst

    def _pieces(self, at: Positions) -> Iterator[_Piece]:
        yield ALL, self.lines, self.all_lines[at]

    def _own_lines(self, at: Positions) -> Array:
        return self.lines[at]
