"""From the settings of a grid to paths of falling penalties."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.interface import Setting
from dnest.sweeps.settings import values_of
from dnest.sweeps.solvers.strides import steps

# No ridge penalty removes the features altogether. This many times the trace of the Hessian
# leaves them less than a tenth of a degree of freedom.
TRACES = 10
# The loosest tolerance that is used. A sweep and a plain fit then agree too well to need margins.
TIGHT = 1e-7
_PASSING = 1e-2  # the tolerance for a penalty that is only a step on the way


class Solver(NamedTuple):
    # For a share of the largest penalty and a tolerance: coefficients, and whether they converged.
    solve: Callable[[float, float], tuple[Array, bool]]
    # Takes a stack of those to the columns of the model.
    finish: Callable[[Array], Array] = np.asarray


def walk(
    settings: Sequence[Setting], tol: float, solver_for: Callable[[float], Solver]
) -> tuple[Array, list[int]]:
    """Each setting's coefficients, and the positions of those that did not converge.

    `solver_for` starts the path of one mixing ratio.
    """
    ratios, penalties = values_of(settings, "l1_ratio"), values_of(settings, "penalty")
    found: dict[int, tuple[Array, bool]] = {}
    for ratio in np.unique(ratios).tolist():
        solver, solved = solver_for(ratio), {}
        for share, is_wanted in steps(penalties[ratios == ratio], 1, 0.7 if ratio else 0.1):
            if is_wanted:
                solved[share] = solver.solve(share, min(tol, TIGHT))
            else:
                solver.solve(share, _PASSING)
        stack = solver.finish(np.array([coefs for coefs, _ in solved.values()]))
        for share, coefs in zip(solved, stack, strict=True):
            members = np.flatnonzero((ratios == ratio) & (penalties == share))
            found |= dict.fromkeys(members.tolist(), (coefs, solved[share][1]))
    ordered = [found[i] for i in range(len(settings))]
    unconverged = [i for i, (_, converged) in enumerate(ordered) if not converged]
    return np.array([coefs for coefs, _ in ordered]), unconverged


def lasso_solver(path: Any, l1: Array, ratio: float, signatures: Array, l2: Any = 0) -> Solver:
    """`l1` is the largest useful penalty for each column, and `l2` a fixed one.

    The lasso could share a coefficient between identical columns in any way, and new rows may tell
    those apart. So that the way does not depend on the path, the first of them takes it all.
    """
    lasso = l1 * (1 + _repeats(signatures, l1 > 0)) if ratio == 1 else l1

    def solve(share: float, tol: float) -> tuple[Array, bool]:
        converged = path.solve(share * lasso, l2 + share * (1 - ratio) / ratio * l1, tol)
        return path.coefs, converged

    return Solver(solve)


def probes(length: int) -> Array:
    """Two fixed vectors, whose products with a column are its signature."""
    return np.random.default_rng(0).uniform(-1, 1, (2, length))


def _repeats(signatures: Array, eligible: Array) -> Array:
    """Which columns have the signature of an earlier one, or its negative."""
    at = np.flatnonzero(eligible)
    at = at[np.argsort(abs(signatures[0, at]))]
    sizes = abs(signatures[:, at])
    differs = (abs(np.diff(sizes, prepend=-1)) > 1e-11 * sizes.sum(axis=0)).any(axis=0)
    repeats = eligible.copy()
    repeats[np.minimum.reduceat(at, np.flatnonzero(np.append(True, differs[1:])))] = False
    return repeats
