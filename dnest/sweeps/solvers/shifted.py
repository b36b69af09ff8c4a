"""Solving (A + αI) x = b for many α, where A is symmetric and positive semi-definite."""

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
    limit = _CONDITION_LIMIT[precision]
    A, b = A.astype(float, copy=False), b.astype(float, copy=False)
    solutions = np.full((len(alphas), *b.shape), np.nan)
    if len(alphas) > _CHOLESKYS_PER_TRIDIAGONAL and len(A) > 2:
        _by_tridiagonal(A, b, alphas, min(limit, _TRIDIAGONAL_LIMIT), solutions)
    for i in np.flatnonzero(np.isnan(solutions[:, 0, 0])):
        solutions[i] = _by_cholesky(A, b, alphas[i], limit)
    return solutions


def _by_tridiagonal(A: Array, b: Array, alphas: Array, limit: float, solutions: Array) -> None:
    """A = Q T Qᵀ serves every α as an eigendecomposition would, at 40% of the cost."""
    n, n_targets = b.shape
    packed, diagonal, off, scales = tridiagonalize(A)
    lowest, highest = (
        eigvalsh_tridiagonal(diagonal, off, select="i", select_range=(i, i))[0] for i in (0, n - 1)
    )
    served = np.flatnonzero(highest + alphas < limit * (lowest + alphas))
    if not served.size:
        return
    reflectors = np.asfortranarray(packed[1:, :-1])

    def rotate(columns: Array, transpose: str) -> Array:
        work = 64 * (columns.shape[1] + 65)
        rest = lapack.dormqr("L", transpose, reflectors, scales, columns[1:], work)[0]
        return np.vstack([columns[:1], rest])

    # The systems of all α, one after another, form one long tridiagonal system.
    stacked = lapack.dptsv(
        (diagonal + alphas[served, None]).ravel(),
        np.tile(np.append(off, 0), len(served))[:-1],
        np.tile(rotate(b, "T"), (len(served), 1)),
    )[2]
    side_by_side = stacked.reshape(len(served), n, n_targets).transpose(1, 0, 2).reshape(n, -1)
    solutions[served] = rotate(side_by_side, "N").reshape(n, -1, n_targets).transpose(1, 0, 2)


def _by_cholesky(A: Array, b: Array, alpha: float, limit: float) -> Array | float:
    """Unlike a rotation, this is untroubled by columns of very different scales."""
    scale = 1 / np.sqrt(A.diagonal() + alpha)[:, None]
    balanced = A * scale
    balanced *= scale.T
    np.fill_diagonal(balanced, 1)
    try:
        factor = np.linalg.cholesky(balanced).T
    except np.linalg.LinAlgError:
        return np.nan
    if not lapack.dpocon(factor, lapack.dlange("1", balanced.T))[0] * limit * 10 > 1:
        return np.nan  # the 10 allows for the 1-norm's overstating the condition number
    return scale * lapack.dpotrs(factor, scale * b)[0]
