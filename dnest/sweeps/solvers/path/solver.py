"""A penalized likelihood along a path of penalties, for any likelihood and kind of column.

The objective is the loss plus, for each coefficient, l1·|w| + ½·l2·w². Each penalty starts from
the last solutions. Proximal Newton steps move a working set of coefficients, with a Hessian that
is kept for as long as it serves; for least squares that is the whole path. The set grows until
no other column violates the conditions of optimality. Those are checked in double precision.
"""

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.solvers.likelihoods import Likelihood, step_lengths, sufficient
from dnest.sweeps.solvers.path.quadratics import HessianFree, HessianMatrix, hessian_rows
from dnest.sweeps.solvers.path.working_set import WorkingSet

_MOST_STEPS = 300  # for one penalty
_MOST_IN_MATRIX = 2000
_LARGE = 10**6  # cells
_ROUGH = 1e-3  # the tolerance at which columns outside the working set are first looked at


class Path:
    """`coefs` has the shape (outputs, columns), and `squares` are the columns' mean squares.

    A working set of more than `most_in_matrix` coefficients does without a Hessian matrix.
    """

    def __init__(
        self,
        X: ModelMatrix,
        likelihood: Likelihood,
        coefs: Array,
        squares: Array,
        most_in_matrix: int | None = None,
    ) -> None:
        self.X, self.likelihood = X, likelihood
        self.most_in_matrix = most_in_matrix or _MOST_IN_MATRIX
        self.inverse_roots = 1 / np.sqrt(np.where(likelihood.shares > 0, likelihood.shares, np.inf))
        self.working = WorkingSet(X, len(coefs), np.sqrt(squares), self.inverse_roots)
        self.working.add(np.flatnonzero(coefs))
        self._move_to(coefs.ravel()[self.working.members])
        self.working.measure(self.point.slopes)
        self.least_residual = 1e-5 * self._residual()
        self.hessian: HessianMatrix | HessianFree | None = None
        # A Hessian that goes stale only proposes steps, so single precision will mostly do.
        is_rough = X.shape[0] * X.shape[1] >= _LARGE and not likelihood.is_quadratic
        self.dtype: type = np.float32 if is_rough else float
        self.wasted = 0  # steps that a new Hessian would have saved
        self.solved: list[tuple[float, Array, Array]] = []  # l1, coefficients and gradient

    @property
    def coefs(self) -> Array:
        return self.working.spread(self.w)

    def solve(self, l1: Array, l2: Array, tol: float) -> bool:
        """Move to the solution for these penalties, one for each column, if that can be reached.

        What may be left of a violation is `tol` times the sizes of its column and of the residual.
        """
        residual = max(self._residual(), self.least_residual)
        self._predict(l1)
        looked, last, n_steps = False, np.inf, 0
        for _ in range(_MOST_STEPS):
            at = self.working.columns
            sizes = self.working.norms[at] * residual
            gradient = self.working.gradient(self.point.slopes)
            worst = (violations(self.w, gradient, l1[at], l2[at]) / sizes).max(initial=0)
            if worst <= tol or (worst <= _ROUGH and n_steps and not looked):
                looked = True
                if self._admit(self._violators(l1, tol * residual)):
                    looked, last, n_steps = False, np.inf, 1
                    continue
                if worst <= tol:
                    self._remember(l1)
                    return True
            n_steps += 1
            self.wasted += n_steps > 3
            if self.dtype is not float and n_steps > 15:
                self.dtype, self.hessian = float, None
            if self.hessian is None or self._is_stale(worst / last):
                kept = self._prune(gradient, l1[at])
                at, sizes, gradient = at[kept], sizes[kept], gradient[kept]
                self._renew_hessian()
            aim, last = 0.0 if self.likelihood.is_quadratic else worst / 100, worst
            if not self._step(gradient, l1[at], l2[at], sizes * max(aim, tol / 4)):
                if self.dtype is float:
                    break
                self.dtype, self.hessian = float, None
        self.solved.clear()
        return False

    def response(self, push: Array, l1: Array, l2: Array) -> Array:
        """How far the solution would move if `push` were added to the working set's gradient."""
        if not push.any():
            return np.zeros_like(self.coefs)
        if self.hessian is None:
            self._renew_hessian()
        assert self.hessian is not None
        at, gradient = self.working.columns, self.working.gradient(self.point.slopes)
        goal = np.full(len(at), abs(push).max() / 20)
        moved = self.hessian.minimize(self.w, gradient + push, l1[at], l2[at], goal)
        return self.working.spread(moved - self.w)

    def _move_to(self, w: Array) -> None:
        self.w = w
        with np.errstate(over="ignore", invalid="ignore"):  # a step too long is simply halved
            self.point = self.likelihood.at(self.working.scores(w))

    def _residual(self) -> float:
        return float(np.linalg.norm(self.point.slopes * self.inverse_roots))

    def _step(self, gradient: Array, l1: Array, l2: Array, goal: Array) -> bool:
        assert self.hessian is not None
        start, before = self.w, self.point.value
        target = self.hessian.minimize(start, gradient, l1, l2, goal)

        def added_penalty(w: Array) -> float:
            return float(l1 @ (abs(w) - abs(start)) + l2 @ ((w - start) * (w + start)) / 2)

        promised = gradient @ (target - start) + added_penalty(target)
        for length in step_lengths():
            self._move_to(target if length == 1 else start + length * (target - start))
            if sufficient(before, self.point.value + added_penalty(self.w), length * promised):
                return True
            self.wasted += _MOST_STEPS
        self._move_to(start)
        return False

    def _is_stale(self, progress: float) -> bool:
        """A Hessian is renewed once the steps that it has wasted cost as much as a new one."""
        if self.likelihood.is_quadratic:
            return False
        cost = 2 + len(self.w) // 60 if isinstance(self.hessian, HessianMatrix) else 0
        return self.wasted >= cost or progress > 0.5

    def _renew_hessian(self) -> None:
        self.wasted, self.hessian = 0, None
        self.curvature = self.point.curvature().at_least(1e-12 * self.likelihood.shares)
        if len(self.w) > self.most_in_matrix:
            self.hessian = HessianFree(self.X, self.curvature, self.working.groups)
        else:
            rows = hessian_rows(self.X, self.curvature, self.working.groups, 0, self.dtype)
            self.hessian = HessianMatrix(rows)

    def _violators(self, l1: Array, allowed: float) -> Array:
        return self.working.strongest(self.working.excess(self.point.slopes, l1, allowed), self.w)

    def _admit(self, new: Array) -> bool:
        if not new.size:
            return False
        old = len(self.w)
        self.working.add(new)
        self.w = _padded(self.w, len(self.working.members))
        if isinstance(self.hessian, HessianFree):
            self.hessian.groups = self.working.groups
        elif self.hessian is not None and len(self.w) <= self.most_in_matrix:
            self.hessian.extend(
                hessian_rows(self.X, self.curvature, self.working.groups, old, self.dtype)
            )
        else:
            self.hessian = None
        return True

    def _prune(self, gradient: Array, l1: Array) -> Array:
        """Let go of the members at zero that are far from leaving it. Returns which are kept."""
        kept = (
            (self.w != 0) | (abs(gradient) >= 0.9 * l1) | (self.working.columns < self.X.n_leading)
        )
        self.working.keep(kept)
        self.w = self.w[kept]
        return kept

    def _remember(self, l1: Array) -> None:
        self.solved = [*self.solved[-1:], (float(l1.max()), self.coefs, self.working.reference)]

    def _predict(self, l1: Array) -> None:
        """Follow the path's latest direction, and admit the columns that will then violate."""
        gradient, strength = self.working.reference, l1.max()
        if len(self.solved) == 2 and self.solved[0][0] > self.solved[1][0] > strength:
            (first, older, older_gradient), (second, _, _) = self.solved
            ahead = min((second - strength) / (first - second), 1.5)
            # As classes come apart, coefficients follow the penalty's logarithm.
            is_straight = self.likelihood.is_quadratic or self.X.shape[0] > self.X.shape[1]
            logs = min(np.log(second / strength) / np.log(first / second), 1.5)
            w = self.w + (ahead if is_straight else logs) * (
                self.w - older.take(self.working.members)
            )
            w[(w * self.w <= 0) & (l1[self.working.columns] > 0)] = 0
            self._move_to(w)
            gradient = gradient + ahead * (gradient - older_gradient)
        self._admit(self.working.strongest(abs(gradient) - 0.99 * l1, self.w))


def violations(w: Array, gradient: Array, l1: Array, l2: Array) -> Array:
    """How far each coefficient is from its condition of optimality; negative if it has room."""
    return abs(gradient + l2 * w + l1 * np.sign(w)) - l1 * (w == 0)


def _padded(w: Array, length: int) -> Array:
    return np.concatenate([w, np.zeros(length - len(w))])
