"""The rows that a node is handed, with everything that is known about each of them."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dnest.data.features import features_of
from dnest.data.rows import Array, Rows
from dnest.errors import LeakageError


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """X and y in the types that the user gave, and the per-row arguments beside them.

    `per_row` holds "sample_weight", "groups" and the user's `row_params`, where given.
    `rows` says which of the user's rows these are; None means all of them.
    """

    X: Any
    y: Any
    per_row: Mapping[str, Any] = field(default_factory=dict)
    rows: Rows | None = None

    @property
    def weights(self) -> Array | None:
        return self.per_row.get("sample_weight")

    def select(self, rows: Rows, columns: Rows | None = None) -> "Dataset":
        """Some rows, and for a kernel or distance matrix some columns too."""
        at = self._locate(rows)
        X = (
            take(self.X, at)
            if columns is None
            else features_of(self.X).block(at, self._locate(columns))
        )
        per_row = {name: take(values, at) for name, values in self.per_row.items()}
        return Dataset(X, take(self.y, at), per_row, rows)

    def at(self, positions: Array) -> "Dataset":
        """Rows by their positions in this data set, for use within one fit."""
        per_row = {name: take(values, positions) for name, values in self.per_row.items()}
        return Dataset(take(self.X, positions), take(self.y, positions), per_row)

    def with_features(self, X: Any) -> "Dataset":
        return Dataset(X, self.y, self.per_row, self.rows)

    def copy(self) -> "Dataset":
        X, y, per_row = copy.deepcopy((self.X, self.y, self.per_row))
        return Dataset(X, y, per_row, self.rows)

    def _locate(self, rows: Rows) -> Array:
        if self.rows is None:
            return rows.positions
        # A bootstrap sample holds some rows twice; either copy will do.
        held, first = np.unique(self.rows.positions, return_index=True)
        wanted = rows.positions
        at = np.searchsorted(held, wanted).clip(max=len(held) - 1)
        if not np.array_equal(held[at], wanted):
            raise LeakageError("A node asked for rows that its input does not hold.")
        return first[at]

    def __repr__(self) -> str:
        return f"<Dataset of {n_rows(self.X):,} rows>"


def n_rows(values: Any) -> int:
    return int(features_of(values).shape[0])


def take(values: Any, at: Array) -> Any:
    """Rows by position, in the type that they came in."""
    return None if values is None else features_of(values).take(at)
