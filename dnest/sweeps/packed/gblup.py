"""GBLUP for several heritabilities, from one relationship matrix."""

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.covariates import NEGLIGIBLE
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
