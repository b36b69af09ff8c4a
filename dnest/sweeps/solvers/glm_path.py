"""A generalized linear model along a path of ridge penalties.

The objective is the weighted mean loss plus ½·l2·w² for each coefficient. Each penalty starts from
the last solution and takes L-BFGS steps that are preconditioned by a recent Hessian, so a few
passes over the data suffice. Coefficients have the shape (outputs, columns).
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from dnest.data.rows import Array
from dnest.sweeps.columns.base import ALL
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.linear import fixed_signs
from dnest.sweeps.solvers.likelihoods import Likelihood, step_lengths, sufficient

MOST_DIMENSIONS = 1000  # of a Hessian
_MOST_PAIRS, _KEPT_PAIRS = 50, 8
_UNSEEN, _MOST_IDLE_STEPS = 1e-13, 15

_Inverse = Callable[[Array], Array]


class GlmPath:
    _extremes: Array | None
    history: list[tuple[Array, Array]]  # the latest steps, and how they changed the slope

    def __init__(self, X: ModelMatrix, likelihood: Likelihood, start: Array) -> None:
        self.X, self.likelihood = X, likelihood
        self._move_to(start)
        self._renew_hessian()
        self.patience = self._cost_of_hessian()

    def solve(
        self, l2: Array, *, slope: float = 0, move: float = 0, most_steps: int = 1000
    ) -> bool:
        """Move `coefs` to the solution for these penalties, one for each column, if it can.

        It has arrived once the gradient is no longer than `slope`, or once a further step would
        change the linear scores by no more than `move`, as a root mean square. That step is left in
        `remaining`.
        """
        inverse, self.remaining = None, np.zeros_like(self.coefs)
        # The latest steps for the last penalty still tell what the Hessian misses.
        pairs = [_pair(moved, change, l2) for moved, change in self.history[-_KEPT_PAIRS:]]
        self.history = self.history[-_KEPT_PAIRS:]
        least, last_progress = np.inf, 0
        for step in range(most_steps):
            gradient = self.slope + l2 * self.coefs
            if (length := np.sqrt((gradient**2).sum(axis=1)).max()) <= slope:
                return True
            if step and step % self.patience == 0:
                self._renew_hessian()
                inverse, pairs = None, []
            if inverse is None:
                inverse = self._inverse(l2)
            direction = self._direction(gradient, inverse, pairs)
            promised = np.vdot(gradient, direction)
            if -promised <= move**2 * self.hessian_curvature:
                self.remaining = direction
                return True
            if length < least / 2 or -promised > _UNSEEN * max(abs(self.point.value), 1):
                least, last_progress = min(least, length), step
            elif step - last_progress > self.patience + _MOST_IDLE_STEPS:
                return False  # the gradient is rounding error, as in columns with a large offset
            before, slope_before = self.coefs, self.slope
            if not self._search(direction, promised, l2):
                return False
            if np.vdot(*(latest := (self.coefs - before, self.slope - slope_before))) > 0:
                self.history.append(latest)
                pairs = [*pairs[-_MOST_PAIRS:], _pair(*latest, l2)]
        return False

    def error(self, l2: Array, slack: float, start: Array) -> Array:
        """How far off a solver typically is that stops once no slope is steeper than `slack`.

        It mostly stops short, as if a small further penalty drew it back to its `start`.
        """
        if self.point.curvature().own.sum() < self.hessian_curvature / 2:  # classes come apart
            self._renew_hessian()
        way = self.coefs - start
        if not (longest := np.abs(way).max()):
            return way
        # The steepest of all slopes decides, so with many classes a typical one is gentler.
        typical = slack / 3 / np.sqrt(len(way))
        slopes = typical * (way / longest + fixed_signs(way.shape) / 2)
        return self._newton_step(slopes, l2 + typical / longest)

    def extremes(self) -> Array:
        """The least and the greatest eigenvalue of the recent Hessian."""
        if self._extremes is None:
            self._extremes = self._eigenvalues()[[0, -1]].clip(min=0)
        return self._extremes

    def condition(self, penalty: float) -> float:
        """Roughly that of the recent Hessian, which says how hard a plain fit has it."""
        lowest, highest = self.extremes()
        of_intercept = self.hessian_curvature / len(self.coefs) + 1e-12
        return float((highest + penalty) / min(lowest + penalty, of_intercept))

    def _move_to(self, coefs: Array) -> None:
        self.coefs = coefs
        with np.errstate(over="ignore", invalid="ignore"):  # a step too long is simply halved
            self.point = self.likelihood.at(self.X.scores(coefs))
            self.slope = self.X.products(self.point.slopes)

    def _search(self, direction: Array, promised: Any, l2: Array) -> bool:
        def objective() -> Any:
            return self.point.value + np.vdot(l2 * self.coefs, self.coefs) / 2

        start, before = self.coefs, objective()
        for length in step_lengths():
            self._move_to(start + length * direction)
            if sufficient(before, objective(), length * promised):
                return True
        self._move_to(start)
        return False

    def _cost_of_hessian(self) -> int:
        """In steps. A Hessian is renewed once those that it has served cost as much."""
        return 3 + self.coefs.size // 40

    def _renew_hessian(self) -> None:
        """One block for each output; the steps themselves learn how outputs interact."""
        curvatures = self.point.curvature().own + 1e-14 * self.likelihood.shares
        self.hessian_curvature, self._extremes = curvatures.sum(), None
        self.history = []
        self._measure(curvatures)

    def _measure(self, curvatures: Array) -> None:
        self.hessian = np.array([self.X.gram(curvature) for curvature in curvatures])

    def _newton_step(self, gradient: Array, l2: Array) -> Array:
        return self._direction(gradient, self._inverse(l2), [])

    def _eigenvalues(self) -> Array:
        return np.linalg.eigvalsh(self.hessian.mean(axis=0))

    def _inverse(self, l2: Array) -> _Inverse:
        return _inverse_of(self.hessian + np.diag(l2))

    def _direction(self, gradient: Array, inverse: _Inverse, pairs: list[Any]) -> Array:
        direction, shares = -gradient, []
        for moved, turned, bend in reversed(pairs):
            shares.append(np.vdot(moved, direction) / bend)
            direction = direction - shares[-1] * turned
        direction = inverse(direction)
        if len(direction) > 1:
            direction -= direction.mean(axis=0)  # the same shift in every class changes nothing
        for moved, turned, bend in pairs:
            direction += (shares.pop() - np.vdot(turned, direction) / bend) * moved
        return direction


class CoupledGlmPath(GlmPath):
    """With the whole Hessian, which also says how the classes interact."""

    def _measure(self, curvatures: Array) -> None:
        curvature, outputs = replace(self.point.curvature(), own=curvatures), range(len(curvatures))
        blocks = [
            [self.X.gram(curvature.between(k, m), ALL, ALL) for m in outputs] for k in outputs
        ]
        self.hessian = np.block(blocks)[None]
        if len(outputs) > 1:  # no step shifts all classes alike, so that direction may be lifted
            self.hessian += np.tile(
                np.diag(sum(blocks[k][k].diagonal() for k in outputs)), (len(outputs),) * 2
            )

    def _inverse(self, l2: Array) -> _Inverse:
        inverse = np.linalg.inv(self.hessian[0] + np.diag(np.tile(l2, len(self.coefs))))
        return lambda direction: (inverse @ direction.ravel()).reshape(direction.shape)


class DiagonalGlmPath(GlmPath):
    """For features that are too many for a Hessian, or orthogonal: only its diagonal is kept."""

    def _measure(self, curvatures: Array) -> None:
        leading = self.X.leading
        self.hessian = np.array([(leading * curvature) @ leading.T for curvature in curvatures])
        self.diagonal = np.array([self.X.features.squares(curvature) for curvature in curvatures])

    def _inverse(self, l2: Array) -> _Inverse:
        r = self.X.n_leading
        inverse, diagonal = _inverse_of(self.hessian + np.diag(l2[:r])), self.diagonal + l2[r:]
        return lambda direction: np.hstack([inverse(direction[:, :r]), direction[:, r:] / diagonal])

    def _newton_step(self, gradient: Array, l2: Array) -> Array:
        """By conjugate gradients, since the diagonal understates the step."""
        curvature, inverse, shape = self.point.curvature(), self._inverse(l2), gradient.shape

        def times_hessian(step: Array) -> Array:
            return self.X.products(curvature.times(self.X.scores(step))) + l2 * step

        def flat(function: _Inverse) -> LinearOperator:
            return LinearOperator(
                (gradient.size,) * 2, lambda v: function(v.reshape(shape)), dtype=float
            )

        step, _ = cg(flat(times_hessian), -gradient.ravel(), rtol=0.2, maxiter=50, M=flat(inverse))
        return step.reshape(shape)

    def _eigenvalues(self) -> Array:
        """The least may be 0, and a few steps of the power method give the greatest."""
        curvature, vector = self.point.curvature().own.mean(axis=0), np.ones((1, self.X.shape[1]))
        for _ in range(5):
            vector = self.X.products(curvature * self.X.scores(vector / np.linalg.norm(vector)))
        return np.array([0, np.linalg.norm(vector)])


def _pair(moved: Array, change: Array, l2: Array) -> tuple[Array, Array, Any]:
    turned = change + l2 * moved
    return moved, turned, np.vdot(moved, turned)


def _inverse_of(blocks: Array) -> _Inverse:
    inverse = np.linalg.inv(blocks)
    return lambda direction: (inverse @ direction[:, :, None])[:, :, 0]
