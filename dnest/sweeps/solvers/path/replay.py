"""The passes that `ElasticNet.fit` makes, on compiled columns.

Cyclic coordinate descent from zero has no choices to make, so these passes stop where that fit
does, to rounding. They are faster: X is neither copied nor centred, and columns that cannot move
are skipped.
"""

from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.solvers.path.stopping import Stopped


def replay(data: Standardized, y: Array, l1: float, l2: float, tol: float, passes: int) -> Stopped:
    """`y` is centred if there is an intercept. The loss is half the weighted mean square."""
    descent, allowed, n_passes = _Descent(data, y, l1, l2), tol * (data.shares @ y**2), 0
    gap = descent.check(allowed)
    while gap > allowed and n_passes < passes:
        n_passes += 1
        if descent.make_pass() <= tol * abs(descent.w).max() or n_passes == passes:
            gap = descent.check(allowed)
    return Stopped(descent.w, n_passes, gap, gap <= allowed)


class _Descent:
    def __init__(self, data: Standardized, y: Array, l1: float, l2: float) -> None:
        self.X: Any = data.matrix.features
        self.y, self.l1, self.l2, self.shares = y, l1, l2, data.shares
        self.squares = data.squares[data.matrix.n_leading :]
        self.inverse_shares = 1 / np.where(self.shares > 0, self.shares, np.inf)
        self.w, self.slopes = np.zeros(len(self.squares)), -self.shares * y
        self.eligible = self.squares > 0
        self.stride = np.inf  # how far the last pass moved the residual
        self._choose_columns()

    def check(self, allowed: float) -> float:
        """The duality gap. If it is too wide, the columns that it proves useless are dropped.

        That is the gap safe rule of Fercoq, Gramfort and Salmon (2015), which the fit applies too.
        """
        w, l1, l2 = self.w, self.l1, self.l2
        pulls = abs(self.X.products(self.slopes[None])[0] + l2 * w)
        loss, shrink = self._length(self.slopes) ** 2 + l2 * w @ w, l1 / max(pulls.max(), l1)
        gap = loss * (1 + shrink**2) / 2 + l1 * abs(w).sum() + shrink * self.slopes @ self.y
        if gap > allowed:
            self.eligible &= l1 - shrink * pulls <= np.sqrt(2 * gap * (self.squares + l2))
            if (dropped := np.flatnonzero(~self.eligible & (w != 0))).size:
                self.slopes -= self.shares * self.X.scores(w[None, dropped], dropped)[0]
                w[dropped] = 0
            self._visit(self.at[self.eligible[self.at]])
        return float(gap)

    def make_pass(self) -> float:
        """Returns the largest step."""
        drift = self._length(self.slopes - self.reference)
        if drift + 3 * self.stride > self.reach or self.reach > 100 * self.stride:
            self._choose_columns()
        own, before = self.w[self.at], self.slopes.copy()
        self.X.descend(self.at, (*self.fixed, own), self.shares, self.slopes)
        steps, self.w[self.at] = abs(own - self.w[self.at]), own
        self.stride = self._length(self.slopes - before)
        return float(steps.max(initial=0))

    def _choose_columns(self) -> None:
        """By Cauchy-Schwarz, no others leave zero while the residual stays within `reach`."""
        self.reference, self.reach, near = self.slopes.copy(), 12 * self.stride, self.eligible
        if np.isfinite(self.reach) and self.reach**2 * self.squares.mean() < self.l1**2:
            room = self.l1 - abs(self.X.products(self.slopes[None])[0])
            near = near & ((room <= self.reach * np.sqrt(self.squares)) | (self.w != 0))
        else:
            self.reach = 0
        self._visit(np.flatnonzero(near))

    def _visit(self, at: Array) -> None:
        zeros, ones = np.zeros(len(at)), np.ones(len(at))
        penalties, goal = (self.l1 * ones, self.l2 * ones), 1e-100 * ones
        self.at, self.fixed = at, (zeros, self.squares[at], zeros, *penalties, goal)

    def _length(self, slopes: Array) -> float:
        return float(np.sqrt(slopes**2 @ self.inverse_shares))
