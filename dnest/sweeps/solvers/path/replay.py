"""The passes that `ElasticNet.fit` makes, on compiled columns.

Cyclic coordinate descent from zero has no choices to make, so these passes stop where that fit
does, to rounding. They are faster: X is neither copied nor centred, and columns that cannot move
are skipped.
"""

from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.solvers.path.stopping import StoppedFit


def replay(
    data: Standardized, y: Array, l1: float, l2: float, tol: float, passes: int
) -> StoppedFit:
    """`y` is centred if there is an intercept. The loss is half the weighted mean square."""
    descent, allowed, n_passes = _Descent(data, y, l1, l2), tol * (data.shares @ y**2), 0
    gap = descent.check(allowed)
    while gap > allowed and n_passes < passes:
        n_passes += 1
        if descent.make_pass() <= tol * abs(descent.w).max() or n_passes == passes:
            gap = descent.check(allowed)
    return StoppedFit(descent.w, n_passes, gap, gap <= allowed)


class _Descent:
    def __init__(self, data: Standardized, y: Array, l1: float, l2: float) -> None:
        self.X: Any = data.matrix.features
        self.y, self.l1, self.l2, self.shares = y, l1, l2, data.shares
        self.squares = data.squares[data.matrix.n_leading :]
        self.inverse_shares = 1 / np.where(self.shares > 0, self.shares, np.inf)
        self.w, self.slopes = np.zeros(len(self.squares)), -self.shares * y
        self.eligible = self.squares > 0
        self.stride = 0.0  # the length of the last pass's steps
        # While `reach` is 0, all eligible columns are visited. Beyond its limit, few are skipped.
        self.reach, self.reference = 0.0, self.slopes.copy()
        self.most_reach = l1 / 2 / np.sqrt(self.squares.mean() or 1)
        self._visit(np.flatnonzero(self.eligible))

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
        drift = self._length(self.slopes - self.reference) if self.reach else np.inf
        if drift + self.stride > self.reach or self.reach > 15 * self.stride:
            self._choose_columns()
            drift = 0
        own, slopes = self.w[self.at], self.slopes.copy()
        self.X.descend(self.at, (*self.fixed, own), self.shares, slopes)
        steps = own - self.w[self.at]
        if self.reach and self._furthest(drift, steps, own) > self.reach:
            self.stride *= 2  # a skipped column may have moved
            self._choose_columns()
            return self.make_pass()
        self.stride = float(np.sqrt(steps**2 @ self.squares[self.at]))
        self.w[self.at], self.slopes = own, slopes
        return float(abs(steps).max(initial=0))

    def _choose_columns(self) -> None:
        """By Cauchy-Schwarz, no others leave zero while the residual stays within `reach`."""
        if 0 < (reach := 5 * self.stride) < self.most_reach:
            self.reference = self.slopes.copy()
            self.reach, self.gradient = reach, self.X.products(self.slopes[None])[0]
            near = self.l1 - abs(self.gradient) <= reach * np.sqrt(self.squares)
            self._visit(np.flatnonzero(self.eligible & (near | (self.w != 0))))
        elif self.reach:
            self.reach = 0
            self._visit(np.flatnonzero(self.eligible))

    def _furthest(self, drift: float, steps: Array, after: Array) -> float:
        """At most how far the residual got from the reference in the course of a pass.

        Each step's gradient follows from where it ended; if that is zero, it is within l1.
        """
        squares = self.squares[self.at]
        ends = -self.l1 * np.sign(np.where(after == 0, -steps, after)) - self.l2 * after
        growth = steps * (2 * (ends - self.gradient[self.at]) - steps * squares)
        return float(np.sqrt(drift**2 + growth.cumsum().max(initial=0)))

    def _visit(self, at: Array) -> None:
        zeros, ones = np.zeros(len(at)), np.ones(len(at))
        penalties, goal = (self.l1 * ones, self.l2 * ones), 1e-100 * ones
        self.at, self.fixed = at, (zeros, self.squares[at], zeros, *penalties, goal)

    def _length(self, slopes: Array) -> float:
        return float(np.sqrt(slopes**2 @ self.inverse_shares))
