"""Which rows' targets are exchangeable under the null hypothesis, given groups and folds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import Arg, InputError

# Shares of the changes that a free permutation makes to y.
_ENOUGH, _TOO_FEW = 0.25, 0.1
_ALIKE_SIZES = 1.5  # the ratio of the largest group to the smallest in a class
_FEWEST_IN_CLASS = 5


@dataclass(frozen=True, eq=False)
class PermutationScheme:
    """Rows of one unit share a target and keep sharing one. Units are permuted within a cell."""

    units: Array  # of each row, numbered from 0
    cells: Array  # of each unit
    moves_weights: bool
    description: str

    @property
    def firsts(self) -> Array:
        """A row of each unit."""
        firsts = np.empty(len(self.cells), dtype=int)
        firsts[self.units[::-1]] = np.arange(len(self.units))[::-1]
        return firsts

    def draw(self, rng: np.random.Generator) -> Array:
        """For each row, the row whose y it gets."""
        partners = rng.permutation(len(self.cells))
        if self.cells.any():
            by_cell = partners[np.argsort(self.cells[partners], kind="stable")]
            partners[np.argsort(self.cells, kind="stable")] = by_cell
        return self.firsts[partners][self.units]

    def mobility(self, values: Array) -> float:
        """How often a row gets another value, as a share of that without cells."""
        own, sizes = values[self.firsts], np.bincount(self.units)

        def changes(cells: Array) -> float:
            pairs = _joint(cells, own)
            return float(sizes @ (1 - np.bincount(pairs)[pairs] / np.bincount(cells)[cells]))

        free = changes(np.zeros_like(self.cells))
        return changes(self.cells) / free if free else 1.0


def find_scheme(
    values: Array, groups: Array | None, weights: Array | None, folds: Array | None
) -> PermutationScheme:
    """The strictest scheme that still breaks the link. `values` number the distinct targets.

    `folds` are outer folds that will not be drawn again. They may have been balanced on the real
    y, which would give it an edge over every permutation that unbalances them.
    """
    for scheme in _schemes(values, groups, weights, folds):
        if (mobility := scheme.mobility(values)) >= _ENOUGH:
            return scheme
    if mobility < _TOO_FEW:
        raise InputError(
            Arg("permutation_test"),
            " has too little to permute: the size or the weight of a group all but tells its y, "
            "and y is exchanged only between groups that are alike in that. Use the same number "
            "of rows from each group, or see result.baseline instead.",
        )
    return scheme


def _schemes(
    values: Array, groups: Array | None, weights: Array | None, folds: Array | None
) -> Iterator[PermutationScheme]:
    rows, moves = np.arange(len(values)), weights is not None
    if groups is None or groups.max() + 1 == len(groups):
        if folds is not None:
            yield PermutationScheme(rows, folds, moves, "within each outer fold")
        yield PermutationScheme(rows, np.zeros_like(rows), moves, "among all rows")
        return
    varies = _varies(values, groups)[groups]
    if varies.any():
        yield PermutationScheme(rows, groups, moves, "within each group")
    units = pd.factorize(np.where(varies, len(rows) + rows, groups))[0]
    moves = weights is not None and not _varies(weights, units).any()
    firsts = np.unique(units, return_index=True)[1]
    whole = ~varies[firsts]
    cells = len(rows) + groups[firsts]
    cells[whole] = _size_classes(np.bincount(units, None if moves else weights)[whole])
    words = "between whole groups of like size" if cells[whole].any() else "between whole groups"
    words += ", or within those in which it varies" if varies.any() else ""
    if folds is not None:
        yield PermutationScheme(
            units, _joint(cells, folds[firsts]), moves, f"{words}, in each outer fold"
        )
    yield PermutationScheme(units, pd.factorize(cells)[0], moves, words)


def _size_classes(sizes: Array) -> Array:
    """Bins of groups of similar size, within which they are exchanged.

    If large and small groups swapped, the shares of the classes would change, and with them the
    score of a model without skill."""
    ordered, starts, at = np.sort(sizes), [], 0
    while at + _FEWEST_IN_CLASS <= len(ordered):
        starts.append(ordered[at])
        largest = max(ordered[at] * _ALIKE_SIZES, ordered[at + _FEWEST_IN_CLASS - 1])
        at = int(np.searchsorted(ordered, largest, side="right"))
    return np.searchsorted(starts[1:], sizes, side="right")


def _varies(values: Array, units: Array) -> Array:
    firsts = np.unique(units, return_index=True)[1]
    return np.bincount(units, values != values[firsts][units]) > 0


def _joint(first: Array, second: Array) -> Array:
    return pd.factorize(first.astype(np.int64) * (second.max() + 1) + second)[0]
