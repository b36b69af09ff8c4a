"""Conjugate gradients on (A + αI) x = b for many α at once.

All the systems have the same Krylov spaces, so one Lanczos recurrence gives the iterates of each
(Saad, Iterative Methods for Sparse Linear Systems, section 6.7).
"""

from collections.abc import Callable

import numpy as np

from dnest.data.rows import Array

_MOST_STEPS = 3000


def shifted_cg(times_A: Callable[[Array], Array], b: Array, alphas: Array, tols: Array) -> Array:
    """Shape (tols, alphas, len(b)): the first iterates whose relative residuals are below `tols`.

    `tols` must fall. An iterate that is not reached is NaN.
    """
    if not (length := np.linalg.norm(b)):
        return np.zeros((len(tols), len(alphas), len(b)))
    found = np.full((len(tols), len(alphas), len(b)), np.nan)
    waiting, live = np.ones(found.shape[:2], bool), np.arange(len(alphas))
    x, directions = np.zeros((2, len(alphas), len(b)))
    older, basis, off = np.zeros(len(b)), b / length, 0.0
    pivots, sizes = np.ones(len(alphas)), np.full(len(alphas), length)
    for _ in range(min(_MOST_STEPS, 10 * len(b))):
        ahead = times_A(basis) - off * older
        ahead -= (diagonal := ahead @ basis) * basis
        pivots = diagonal + alphas[live] - off**2 / pivots
        directions = (basis - off * directions) / pivots[:, None]
        x += sizes[:, None] * directions
        off = float(np.linalg.norm(ahead))
        sizes = -off / pivots * sizes  # those of the residuals
        for t, i in np.argwhere(waiting[:, live] & (abs(sizes) < tols[:, None] * length)):
            found[t, live[i]], waiting[t, live[i]] = x[i], False
        if not (left := waiting[-1, live]).all():
            live, x, directions, pivots, sizes = (
                one[left] for one in (live, x, directions, pivots, sizes)
            )
        if not live.size:
            break
        older, basis = basis, ahead / off
    return found
