"""A generalized linear model along a path of ridge penalties, to the estimator's own tolerance.

The objective is the weighted mean loss plus ½·penalty·‖w‖². Each penalty starts from the last
solution and takes L-BFGS steps that are preconditioned by a recent Hessian, so a few passes over
the data suffice. Coefficients have the shape (outputs, features + 1); the intercept is last.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.linear import fixed_signs
from dnest.sweeps.solvers.likelihoods import Loss

MOST_DIMENSIONS = 1000  # of a Hessian
_MOST_STEPS = 200
_BLOCK_CELLS = 2**16


class GlmPoint:
    """Some coefficients, with the loss and its derivatives there."""

    def __init__(self, X: Any, loss: Loss, start: Array, intercept: bool) -> None:
        self.X, self.loss, self.intercept = X, loss, intercept
        self._move_to(start)

    def _move_to(self, coefs: Array) -> None:
        self.coefs = coefs
        with np.errstate(over="ignore", invalid="ignore"):  # a step too long is simply halved
            self.scores = coefs[:, :-1] @ self.X.T + coefs[:, -1:]
            self.value, self.slopes, self.curvature = self.loss(self.scores)
            self.slope = np.column_stack(
                [_dot(self.slopes, self.X), self.slopes.sum(axis=1) * self.intercept]
            )

    def _search(self, direction: Array, promised: Any, penalty: Callable[[Array], Any]) -> bool:
        """Go as far as keeps a share of the fall in the objective that is `promised`."""
        start, before = self.coefs, self.value + penalty(self.coefs)
        for length in 0.5 ** np.arange(30):
            self._move_to(start + length * direction)
            bar = before + 1e-4 * length * promised + 1e-14 * abs(before)
            if self.value + penalty(self.coefs) <= bar:
                return True
        self._move_to(start)
        return False


class GlmPath(GlmPoint):
    def __init__(self, X: Any, loss: Loss, start: Array, intercept: bool, tol: float) -> None:
        super().__init__(X, loss, start, intercept)
        self.tol, self.penalized = tol, np.append(np.ones(X.shape[1]), 0)
        self._renew_hessian()
        # A Hessian is renewed once the steps that it has served cost about as much as a new one.
        self.patience = 3 + X.shape[1] * len(start) // 40

    def solve(self, penalty: float) -> bool:
        """Move `coefs` to the solution for this penalty, if that can be reached."""
        ridge, inverse = penalty * self.penalized, None
        pairs: list[tuple[Array, Array, float]] = []
        for step in range(_MOST_STEPS):
            gradient = self.slope + ridge * self.coefs
            if np.sqrt((gradient**2).sum(axis=1)).max() <= self.tol:
                return True
            if step and step % self.patience == 0:
                self._renew_hessian()
                inverse, pairs = None, []
            if inverse is None:
                inverse = self._inverse(ridge)
            before, direction = self.coefs, self._direction(gradient, inverse, pairs)
            promised = np.vdot(gradient, direction)
            if not self._search(direction, promised, lambda w: np.vdot(ridge * w, w) / 2):
                return False
            moved, turned = self.coefs - before, self.slope + ridge * self.coefs - gradient
            if (bend := np.vdot(moved, turned)) > 0:
                pairs.append((moved, turned, bend))
        return False

    def error(self, penalty: float, slack: float, start: Array) -> Array:
        """How far off a solver typically is that stops once no slope is steeper than `slack`.

        It mostly stops short, as if a small further penalty drew it back to its `start`.
        """
        if self.curvature().sum() < self.hessian_curvature / 2:  # as when classes come apart
            self._renew_hessian()
        way = self.coefs - start
        if not (longest := np.abs(way).max()):
            return way
        # The steepest of all slopes decides, so with many classes a typical one is gentler.
        typical = slack / 3 / np.sqrt(len(way))
        slopes = typical * (way / longest + fixed_signs(way.shape) / 2)
        slopes[:, -1] *= self.intercept
        inverse = self._inverse(penalty * self.penalized + typical / longest)
        return self._direction(slopes, inverse, [])

    def condition(self, penalty: float) -> float:
        """Roughly that of the recent Hessian, which says how hard a plain fit has it."""
        lowest, highest = self.extremes
        return float((highest + penalty) / min(lowest + penalty, self.hessian[:, -1, -1].min()))

    def _renew_hessian(self) -> None:
        """One block for each output; the steps themselves learn how outputs interact."""
        curvatures, p = self.curvature(), self.X.shape[1]
        self.hessian_curvature = curvatures.sum()
        self.hessian = np.zeros((len(curvatures), p + 1, p + 1))
        for block, curvature in zip(self.hessian, curvatures, strict=True):
            block[:p, :p] = weighted_gram(self.X, curvature)
            block[p, p] = curvature.sum() + 1e-12
            if self.intercept:
                block[p, :p] = block[:p, p] = _dot(curvature, self.X)
        self.extremes = np.linalg.eigvalsh(self.hessian.mean(axis=0))[[0, -1]].clip(min=0)

    def _inverse(self, ridge: Array) -> Callable[[Array], Array]:
        inverse = np.linalg.inv(self.hessian + np.diag(ridge))
        return lambda direction: (inverse @ direction[:, :, None])[:, :, 0]

    def _direction(
        self, gradient: Array, inverse: Callable[[Array], Array], pairs: list[Any]
    ) -> Array:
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


class DiagonalGlmPath(GlmPath):
    """For centred, orthogonal columns, whose Hessian is near enough to its diagonal."""

    def _renew_hessian(self) -> None:
        curvatures = self.curvature()
        self.hessian_curvature = curvatures.sum()
        self.hessian = np.column_stack([curvatures @ self.X**2, curvatures.sum(axis=1) + 1e-12])

    def _inverse(self, ridge: Array) -> Callable[[Array], Array]:
        return lambda direction: direction / (self.hessian + ridge)


def _dot(left: Array, X: Any) -> Any:
    """With a result this small, `@` would keep the interpreter lock for the whole pass."""
    return left @ X if sparse.issparse(X) else np.dot(left, X)


def weighted_gram(X: Any, weights: Array) -> Any:
    if sparse.issparse(X):
        return (X.T @ X.multiply(weights[:, None])).toarray()
    step, roots = max(512, _BLOCK_CELLS // X.shape[1]), np.sqrt(weights)[:, None]
    blocks = (X[i : i + step] * roots[i : i + step] for i in range(0, len(X), step))
    return sum(block.T @ block for block in blocks)
