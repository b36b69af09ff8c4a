"""The passes that `ElasticNet.fit` makes, on compiled columns.

Cyclic coordinate descent from zero has no choices to make, so these passes stop where that fit
does, to rounding. They are faster: X is neither copied nor centred, and columns that cannot move
are skipped.
"""

from typing import Any, NamedTuple

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized


class Stopped(NamedTuple):
    coefs: Array  # of the features
    n_passes: int
    gap: float
    converged: bool


def replay(data: Standardized, y: Array, l1: float, l2: float, tol: float, passes: int) -> Stopped:
    """`y` is centred if there is an intercept. The loss is half the weighted mean square."""
    X: Any = data.matrix.features
    shares, squares = data.shares, data.squares[data.matrix.n_leading :]
    inverse_shares = 1 / np.where(shares > 0, shares, np.inf)
    w, slopes, allowed = np.zeros(len(squares)), -shares * y, tol * (shares @ y**2)

    def duality_gap() -> float:
        gradient = X.products(slopes[None])[0] + l2 * w
        loss = slopes**2 @ inverse_shares + l2 * w @ w
        shrink = l1 / max(abs(gradient).max(), l1)
        return loss * (1 + shrink**2) / 2 + l1 * abs(w).sum() + shrink * slopes @ y

    gap = duality_gap()
    # How far the residual must move before each column can leave zero, by Cauchy-Schwarz.
    norms, stride = np.sqrt(np.where(squares > 0, squares, np.nan)), np.inf
    n_passes, reach, reference, at = 0, -1.0, slopes, np.empty(0, np.intp)
    while gap > allowed and n_passes < passes:
        drift = np.sqrt((slopes - reference) ** 2 @ inverse_shares)
        if drift + 4 * stride > reach or 300 * stride < reach:
            reference, reach, room = slopes.copy(), 24 * stride, np.zeros(len(w)) / norms
            if reach * np.nanmin(norms) < l1:
                room = (l1 - abs(X.products(slopes[None])[0])) / norms
            at = np.flatnonzero((room <= reach) | (w != 0))
            zeros, ones = np.zeros(len(at)), np.ones(len(at))
            # No goal, since the fit moves a coefficient by any amount.
            fixed = zeros, squares[at], zeros, l1 * ones, l2 * ones, 1e-100 * ones, shares
        own, before = w[at], slopes.copy()
        X.descend(at, *fixed, own, slopes)
        largest_step, w[at] = abs(own - w[at]).max(initial=0), own
        stride, n_passes = np.sqrt((slopes - before) ** 2 @ inverse_shares), n_passes + 1
        if largest_step <= tol * abs(own).max(initial=0) or n_passes == passes:
            gap = duality_gap()
    return Stopped(w, n_passes, gap, gap <= allowed)
