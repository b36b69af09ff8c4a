"""Relative least squares from the cross-products of the columns."""

from collections.abc import Sequence

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.covariates import NEGLIGIBLE, whitening
from dnest.sweeps.interface import Setting
from dnest.sweeps.least_squares import CrossProducts
from dnest.sweeps.relative.walks import TRACES, Solver, lasso_solver, probes, walk
from dnest.sweeps.settings import values_of
from dnest.sweeps.solvers.shifted import solve_shifted


def solve_products(
    problem: CrossProducts, settings: Sequence[Setting], k: int, tol: float
) -> Array:
    """Shape (settings, columns), with NaN for a setting that has no reliable solution.

    The first `k` columns are regressed out of y and the others, and then fit what those leave.
    """
    gram, Xy, yy = problem.gram, problem.Xy[:, 0], problem.yy[0]
    transform = whitening(gram[:k, :k])
    overlaps, of_y = transform.T @ gram[:k, k:], transform.T @ Xy[:k]
    if k:
        gram, Xy = gram[k:, k:] - overlaps.T @ overlaps, Xy[k:] - of_y @ overlaps
        left = gram.diagonal() > NEGLIGIBLE * problem.gram.diagonal()[k:]
        gram, Xy, yy = gram * np.outer(left, left), Xy * left, yy - of_y @ of_y
    coefs = np.zeros((len(settings), len(Xy)))
    if yy > NEGLIGIBLE * problem.yy[0] and Xy.any():
        is_ridge = values_of(settings, "l1_ratio") == 0
        if is_ridge.any():
            alphas = TRACES * gram.trace() * values_of(settings, "penalty")[is_ridge]
            coefs[is_ridge] = solve_shifted(gram, Xy[:, None], alphas, np.float64)[:, :, 0]
        if others := [settings[i] for i in np.flatnonzero(~is_ridge).tolist()]:
            # The two parts of the penalty keep their balance only if y has a fixed scale.
            spread = np.sqrt(yy / problem.weight)
            coefs[~is_ridge] = spread * _lasso(gram, Xy / spread, problem.weight, others, tol)
    return np.hstack([(of_y - coefs @ overlaps.T) @ transform.T, coefs])


def _lasso(gram: Array, Xy: Array, yy: float, settings: Sequence[Setting], tol: float) -> Array:
    from dnest.sweeps.solvers.path.least_squares import GramPath  # late: it loads Numba

    largest, signatures = np.full(len(Xy), abs(Xy).max()), probes(len(Xy)) @ gram

    def solver_for(ratio: float) -> Solver:
        return lasso_solver(GramPath(gram, Xy, yy), largest, ratio, signatures)

    coefs, unconverged = walk(settings, tol, solver_for)
    coefs[unconverged] = np.nan
    return coefs[:, 0]
