"""GBLUP for several heritabilities, from one relationship matrix."""

from dataclasses import replace

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL
from dnest.sweeps.columns.covariates import NEGLIGIBLE
from dnest.sweeps.columns.plain import DenseColumns
from dnest.sweeps.packed.problem import MarkerProblem
from dnest.sweeps.relative.from_rows import solve_rows
from dnest.sweeps.relative.walks import TIGHT, TRACES
from dnest.sweeps.solvers.dual_ridge import DualRidge


def solve_gblup(problem: MarkerProblem, heritabilities: Array) -> tuple[Array, bool]:
    """Coefficients of shape (heritabilities, columns), and whether all converged.

    It is ridge regression on the markers. The ratio of the residual to the genetic variance is
    relative to the mean eigenvalue of the relationship matrix, once the fixed effects are removed.
    """
    data = problem.data
    freedom = max(1, np.count_nonzero(data.shares) - data.matrix.n_leading)
    traces = (1 - heritabilities) / heritabilities / freedom
    if problem.likelihood.is_quadratic:
        return _of_quantitative(problem, traces), True
    if (markers := problem.columns).shape[1] <= markers.shape[0]:
        # Each Newton step then reads the markers, which take no more room than the relationships.
        data = replace(
            data, matrix=replace(data.matrix, features=DenseColumns(markers.values(ALL)))
        )
    settings = [{"penalty": penalty, "l1_ratio": 0.0} for penalty in traces / TRACES]
    coefs, unconverged = solve_rows(data, problem.likelihood, settings, TIGHT)
    return coefs[:, 0], not unconverged


def _of_quantitative(problem: MarkerProblem, traces: Array) -> Array:
    """Each penalty is so many times the trace of the Hessian."""
    markers, leading, shares = problem.columns, problem.leading, problem.data.shares
    overlaps, total = markers.products(leading * shares), problem.data.squares[len(leading) :].sum()
    if (trace := total - np.vdot(overlaps, overlaps)) <= NEGLIGIBLE * total:
        return np.zeros((len(traces), problem.data.matrix.shape[1]))
    ridge = DualRidge(markers.row_products(), leading, shares)
    coefs = markers.products(ridge.duals(problem.y[:, None], traces * trace, np.float64)[:, 0])
    return np.hstack([-coefs @ overlaps.T, coefs])
