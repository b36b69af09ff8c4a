"""A generalized linear model along a path of elastic-net penalties, by proximal Newton steps.

The objective is the weighted mean loss plus l1·‖w‖₁ + ½·l2·‖w‖². Each step minimizes its quadratic
approximation over the coefficients that are, or should be, off zero, with the lasso path's solver.
Coefficients have the shape (outputs, features + 1); the intercept is last.
"""

import numpy as np
from scipy.special import softmax

from dnest.data.rows import Array
from dnest.sweeps.solvers.glm_path import GlmPoint, weighted_gram
from dnest.sweeps.solvers.lasso_path import refine, violation
from dnest.sweeps.solvers.likelihoods import Loss

_MOST_STEPS = 100
_ROUNDS = 30  # of the lasso solver, in one step
_LEAST_GROWTH = 32
_LEAST_CURVATURE = 1e-8  # of a row, for each unit of its weight
_BLOCK_CELLS = 2**20


class GlmLassoPath(GlmPoint):
    """`shares` are the rows' weights in `loss`. `tol` bounds each coefficient's `violation`."""

    def __init__(self, X: Array, loss: Loss, start: Array, shares: Array, tol: float) -> None:
        super().__init__(X, loss, start, True)
        self.shares, self.tol = shares, tol

    def solve(self, l1: float, l2: float) -> bool:
        """Move `coefs` to the solution for this penalty, if that can be reached."""

        def penalty(coefs: Array) -> float:
            w = coefs[:, :-1]
            return float(l1 * np.abs(w).sum() + l2 * np.vdot(w, w) / 2)

        for _ in range(_MOST_STEPS):
            w = self.coefs[:, :-1]
            off = violation(w, -self.slope[:, :-1], l1, l2)
            worst = max(off.max(), np.abs(self.slope[:, -1]).max())
            if worst <= self.tol:
                return True
            step = self._step(_working(w, off), l1, l2, max(worst / 100, self.tol / 2))
            promised = np.vdot(self.slope, step) + penalty(self.coefs + step) - penalty(self.coefs)
            if not self._search(step, promised, penalty):
                return False
        return False

    def _step(self, working: tuple[Array, ...], l1: float, l2: float, goal: float) -> Array:
        """To the minimum of the approximation, in which the intercepts follow the others."""
        n = len(working[0])
        curvatures = self.curvature() + _LEAST_CURVATURE * self.shares
        hessian = self._hessian(working[0], working[1], curvatures)
        # With several classes, the same shift in every intercept changes nothing.
        inverse = np.linalg.pinv(hessian[n:, n:], 1e-7, hermitian=True)
        following, w = inverse @ hessian[n:, :n], self.coefs[working]
        step = np.zeros_like(self.coefs)
        if n:
            gram = hessian[:n, :n] - hessian[:n, n:] @ following
            slope = self.slope[working] - self.slope[:, -1] @ following
            # The norm of the working response is at most that of its two parts together.
            pearson = np.divide(
                self.slopes**2, curvatures, out=np.zeros_like(curvatures), where=curvatures > 0
            )
            yy = (np.sqrt(abs(w @ gram @ w)) + np.sqrt(pearson.sum())) ** 2
            step[working] = refine(gram, gram @ w - slope, yy, w, l1, l2, goal, _ROUNDS) - w
        step[:, -1] = -inverse @ self.slope[:, -1] - following @ step[working]
        return step

    def _hessian(self, outputs: Array, features: Array, curvatures: Array) -> Array:
        """Of the working coefficients, followed by the intercepts."""
        n_outputs = len(curvatures)
        outputs = np.append(outputs, np.arange(n_outputs))
        hessian = np.zeros((len(outputs),) * 2)
        size = max(512, _BLOCK_CELLS // len(outputs))
        for start in range(0, len(self.X), size):
            rows = slice(start, start + size)
            block = self.X[rows].take(features, 1)
            block = np.hstack([block, np.ones((len(block), n_outputs))])
            if n_outputs == 1:
                hessian += weighted_gram(block, curvatures[0, rows])
                continue
            # What one class gains the others lose, which couples their coefficients.
            chances = softmax(self.scores[:, rows], axis=0).T
            coupled = -weighted_gram(block * chances[:, outputs], self.shares[rows])
            for output, curvature in enumerate(curvatures):
                own = np.flatnonzero(outputs == output)
                coupled[np.ix_(own, own)] = weighted_gram(block[:, own], curvature[rows])
            hessian += coupled
        return hessian


def _working(w: Array, off: Array) -> tuple[Array, ...]:
    """The support, and as many again of the coefficients that pull hardest to join it."""
    chosen = w != 0
    waiting = np.flatnonzero(~chosen & (off > 0))
    most = max(_LEAST_GROWTH, np.count_nonzero(chosen))
    chosen.flat[waiting[np.argsort(-off.flat[waiting], kind="stable")[:most]]] = True
    return np.nonzero(chosen)
