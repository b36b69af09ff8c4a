"""The columns of a linear model: an intercept and covariates, and then the penalized features."""

from dataclasses import dataclass

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL, Columns, Positions


@dataclass(frozen=True, eq=False)
class ModelMatrix:
    """Has the methods of `Columns`. Any list of positions starts with all the leading columns,
    or has none of them."""

    leading: Array  # of shape (columns, rows)
    features: Columns

    @property
    def n_leading(self) -> int:
        return len(self.leading)

    @property
    def shape(self) -> tuple[int, int]:
        n, p = self.features.shape
        return n, self.n_leading + p

    def scores(self, coefs: Array, at: Positions = ALL) -> Array:
        leading, rest = self.split(at)
        scores = self.features.scores(coefs[:, len(leading) :], rest)
        scores += np.dot(coefs[:, : len(leading)], leading)
        return scores

    def products(self, vectors: Array, at: Positions = ALL) -> Array:
        leading, rest = self.split(at)
        parts = np.dot(vectors, leading.T), self.features.products(vectors, rest)
        return np.concatenate(parts, axis=1)

    def squares(self, weights: Array) -> Array:
        return np.concatenate([self.leading**2 @ weights, self.features.squares(weights)])

    def gram(
        self, weights: Array, first: Positions = ALL, second: Positions = None, dtype: type = float
    ) -> Array:
        above, rows = self.split(first)
        before, columns = (above, None) if second is None else self.split(second)
        inner = self.features.gram(weights, rows, columns, dtype)
        r, c = len(above), len(before)
        gram = np.empty((r + len(inner), c + inner.shape[1]))
        gram[r:, c:] = inner
        if r:
            gram[:r] = self.products(above * weights, first if second is None else second)
        if second is None:
            gram[r:, :c] = gram[:r, c:].T
        elif c:
            gram[r:, :c] = self.features.products(before * weights, rows).T
        return gram

    def split(self, at: Positions) -> tuple[Array, Positions]:
        """The leading columns among these, and the positions of the others among the features."""
        if at is ALL:
            return self.leading, ALL
        count = self.n_leading if len(at) and at[0] == 0 else 0
        return self.leading[:count], at[count:] - self.n_leading


def intercept_column(n_rows: int, wanted: bool = True) -> Array:
    return np.ones((int(wanted), n_rows))
