"""Solving (A + αI) x = b for many α, where A is symmetric and positive semi-definite."""

from typing import Any

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal, lapack

from dnest.data.rows import Array
from dnest.sweeps.solvers.lapack import tridiagonalize

# Beyond these condition numbers, rounding alone would part the answer from a plain fit's.
_CONDITION_LIMIT: dict[type, float] = {np.float32: 3e3, np.float64: 1e8}
_TRIDIAGONAL_LIMIT = 1e6
_CHOLESKYS_PER_TRIDIAGONAL = 5


def solve_shifted(A: Array, b: Array, alphas: Array, precision: type) -> Array:
    """Shape (alphas, *b.shape), with NaN for each α that leaves the system ill-conditioned."""
    return ShiftedSystems(A, alphas, precision).solve(b[None])


class ShiftedSystems:
    """A = Q T Qᵀ serves every α as an eigendecomposition would, at 40% of the cost.

    A few α, and those that T is not accurate enough for, get a Cholesky factor each.
    """

    def __init__(self, A: Array, alphas: Array, precision: type) -> None:
        self.A, self.alphas = A.astype(float, copy=False), alphas
        self.limit = _CONDITION_LIMIT[precision]
        self.served = np.zeros(len(alphas), bool)
        self.latest: tuple[float, Any] = np.nan, None  # one factor is kept, for a second `solve`
        if len(alphas) > _CHOLESKYS_PER_TRIDIAGONAL and len(A) > 2:
            packed, self.diagonal, self.off, self.scales = tridiagonalize(self.A)
            self.reflectors = np.asfortranarray(packed[1:, :-1])
            lowest, highest = (
                eigvalsh_tridiagonal(self.diagonal, self.off, select="i", select_range=(i, i))[0]
                for i in (0, len(A) - 1)
            )
            self.served = highest + alphas < min(self.limit, _TRIDIAGONAL_LIMIT) * (lowest + alphas)

    def solve(self, b: Array) -> Array:
        """`b` has the shape (1 or alphas, rows, targets)."""
        solutions = np.empty((len(self.alphas), *b.shape[1:]))
        if self.served.any():
            solutions[self.served] = self._by_tridiagonal(b if len(b) == 1 else b[self.served])
        for i in np.flatnonzero(~self.served):
            solutions[i] = self._by_cholesky(b[i % len(b)], self.alphas[i])
        return solutions

    def _by_tridiagonal(self, b: Array) -> Array:
        """The systems of all α, one after another, form one long tridiagonal system."""
        alphas = self.alphas[self.served]
        shape = len(alphas), *b.shape[1:]
        stacked = lapack.dptsv(
            (self.diagonal + alphas[:, None]).ravel(),
            np.tile(np.append(self.off, 0), len(alphas))[:-1],
            np.broadcast_to(self._rotated(b, "T"), shape).reshape(-1, shape[2]),
        )[2]
        return self._rotated(stacked.reshape(shape), "N")

    def _rotated(self, b: Array, transpose: str) -> Array:
        columns = b.transpose(1, 0, 2).reshape(len(self.A), -1)
        work = 64 * (columns.shape[1] + 65)
        rest = lapack.dormqr("L", transpose, self.reflectors, self.scales, columns[1:], work)[0]
        return np.vstack([columns[:1], rest]).reshape(len(self.A), len(b), -1).transpose(1, 0, 2)

    def _by_cholesky(self, b: Array, alpha: float) -> Array | float:
        """Unlike a rotation, this is untroubled by columns of very different scales."""
        scale = 1 / np.sqrt(self.A.diagonal() + alpha)[:, None]
        if self.latest[0] != alpha:
            self.latest = alpha, _factor(self.A * scale * scale.T, self.limit)
        factor = self.latest[1]
        return np.nan if factor is None else scale * lapack.dpotrs(factor, scale * b)[0]


def _factor(balanced: Array, limit: float) -> Array | None:
    np.fill_diagonal(balanced, 1)
    try:
        factor = np.linalg.cholesky(balanced).T
    except np.linalg.LinAlgError:
        return None
    # The 10 allows for the 1-norm's overstating the condition number.
    is_sound = lapack.dpocon(factor, lapack.dlange("1", balanced.T))[0] * limit * 10 > 1
    return factor if is_sound else None
