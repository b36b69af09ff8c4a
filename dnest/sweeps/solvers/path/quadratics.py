"""Two ways to minimize the quadratic model of a loss, plus penalties, over a working set."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.compiled import CompiledDense
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.solvers.lapack import cholesky
from dnest.sweeps.solvers.likelihoods import Curvature
from dnest.sweeps.solvers.path import active_set

_MOST_FACTORS = 30  # in one minimization
_PASSES = 8  # of coordinate descent, at most, before a Newton step
_MOST_PASSES = 1000
_REMEMBERED = 6  # passes, from which the limit of coordinate descent is extrapolated


@dataclass(frozen=True, eq=False)
class Group:
    """The working coefficients of one output: their places among all, and their columns."""

    places: Array
    columns: Array


class HessianMatrix:
    """Exact and indifferent to conditioning, but its memory grows with the square of its size."""

    def __init__(self, matrix: Array) -> None:
        self.matrix, self.size = np.ascontiguousarray(matrix), len(matrix)
        self.factor, self.order = np.empty(matrix.shape), np.empty(len(matrix), np.intp)
        self.n_factored, self.factored_l2 = 0, np.empty(0)

    def extend(self, rows: Array) -> None:
        """Add coefficients, given their rows of the larger matrix."""
        old, new = self.size, rows.shape[1]
        if new > len(self.matrix):
            room, s = new + new // 2 + 64, self.n_factored
            kept = self.matrix[:old, :old], self.factor[:s, :s]
            self.matrix, self.factor = np.empty((room, room)), np.empty((room, room))
            self.matrix[:old, :old], self.factor[:s, :s] = kept
            self.order = np.resize(self.order, room)
        self.matrix[old:new, :new], self.matrix[:old, old:new] = rows, rows[:, :old].T
        self.size = new

    def minimize(self, w: Array, gradient: Array, l1: Array, l2: Array, goal: Array) -> Array:
        if (l2[: len(self.factored_l2)] != self.factored_l2).any():
            self.n_factored = 0
        w, gradient, self.factored_l2 = w.copy(), gradient.copy(), l2
        given, passes = (self.matrix, l1, l2, goal, w, gradient, self.factor, self.order), _PASSES
        work = np.zeros((5, len(w)))
        for _ in range(_MOST_FACTORS):
            if (size := active_set.minimize(*given, self.n_factored, passes, work)) >= 0:
                self.n_factored = size
                break
            self._refactor(w, l2)
            passes = 0
        return w

    def _refactor(self, w: Array, l2: Array) -> None:
        """The coefficients that are likeliest to leave come last, where that costs least."""
        support = np.flatnonzero(w)
        support = support[np.argsort(-(w[support] ** 2) * self.matrix[support, support])]
        active_set.gather(self.matrix, support, l2, self.factor)
        self.order[: len(support)] = support
        self.n_factored = (
            len(support) if support.size and cholesky(self.factor, len(support)) else 0
        )


def hessian_rows(
    X: ModelMatrix, bend: Curvature, groups: list[Group], start: int, dtype: type
) -> Array:
    """The rows of the Hessian for the working coefficients from place `start` on."""
    if len(groups) == 1:
        columns = groups[0].columns
        return X.gram(bend.own[0], columns[start:], columns if start else None, dtype)
    size = sum(len(group.places) for group in groups)
    rows = np.empty((size - start, size))
    for k, group in enumerate(groups):
        new = group.places >= start
        for m, other in enumerate(groups if new.any() else ()):
            at = np.ix_(group.places[new] - start, other.places)
            if start or m >= k:
                rows[at] = X.gram(bend.between(k, m), group.columns[new], other.columns, dtype)
            else:
                rows[at] = rows[np.ix_(other.places, group.places)].T
    return rows


class HessianFree:
    """Coordinate descent on the columns themselves, with Anderson's extrapolation."""

    def __init__(self, X: ModelMatrix, bend: Curvature, groups: list[Group]) -> None:
        self.X, self.bend, self.groups = X, bend, groups
        self.leading = CompiledDense(X.leading.T)
        self.diagonals = [X.squares(curvature) for curvature in bend.own]
        self.sums = X.products(bend.own)

    def minimize(self, w: Array, gradient: Array, l1: Array, l2: Array, goal: Array) -> Array:
        start, w, change = w, w.copy(), np.zeros(self.bend.own.shape)

        def objective(w: Array) -> tuple[float, Array]:
            step = w - start
            scores = np.vstack(
                [self.X.scores(step[None, g.places], g.columns) for g in self.groups]
            )
            change = self.bend.times(scores)
            penalty = l1 @ (abs(w) - abs(start)) + l2 @ (step * (w + start)) / 2
            return gradient @ step + np.vdot(scores, change) / 2 + penalty, change

        blocks = list(self._blocks(gradient, l1, l2, goal))
        moving, history = blocks, [start]
        for _ in range(_MOST_PASSES):
            worst = [self._descend(*block, w, change) for block in moving]
            if max(worst) <= 1:
                break
            # The intercept of centred columns stays where it is.
            moving = [block for block, one in zip(moving, worst, strict=True) if one > 1e-3]
            history.append(w.copy())
            if len(history) > _REMEMBERED:
                ahead = _extrapolated(np.array(history))
                ahead[(ahead * w <= 0) & (l1 > 0)] = 0
                if (tried := objective(ahead))[0] < objective(w)[0]:
                    w, change = ahead, tried[1]
                moving, history = blocks, [w.copy()]
        return w

    def _blocks(
        self, gradient: Array, l1: Array, l2: Array, goal: Array
    ) -> Iterator[tuple[int, Any, Array, Array, Any]]:
        """For each output, its leading columns and then its features, with what a pass needs."""
        r = self.X.n_leading
        for k, group in enumerate(self.groups):
            for columns, part, first in (
                (self.leading, slice(r), 0),
                (self.X.features, slice(r, None), r),
            ):
                at, places = group.columns[part], group.places[part]
                moments = self.diagonals[k][at], self.sums[k, at]
                fixed = gradient[places], *moments, l1[places], l2[places], goal[places]
                yield k, columns, places, at - first, fixed

    def _descend(
        self, k: int, columns: Any, places: Array, at: Array, fixed: Any, w: Array, change: Array
    ) -> float:
        own, coupling = w[places], self.bend.coupling
        before = change[k] if coupling is None else change[k].copy()
        worst = columns.descend(at, (*fixed, own), self.bend.own[k], change[k])
        w[places] = own
        if coupling is not None:  # the other classes' slopes change too
            scores = (change[k] - before) / np.maximum(self.bend.own[k], np.finfo(float).tiny)
            others = np.arange(len(change)) != k
            change[others] -= coupling[others] * (coupling[k] * scores)
        return worst


def _extrapolated(history: Array) -> Array:
    """The mix of these iterates whose steps come nearest to cancelling."""
    steps = np.diff(history, axis=0)
    products = steps @ steps.T
    products /= products.trace()
    mix = np.linalg.solve(products + 1e-12 * np.eye(len(steps)), np.ones(len(steps)))
    return mix / mix.sum() @ history[1:]
