"""The elastic net along a path of penalties, to the estimator's own duality gap.

The objective is ½‖y − Xw‖² + l1·‖w‖₁ + ½·l2·‖w‖². Each penalty starts from the last solutions and
is solved on a working set of columns (the strong rule), which grows until no other column violates
the optimality conditions. scikit-learn's coordinate descent finds the support; a Newton step on
that support then does in one solve what would take it hundreds of passes.
"""

from typing import Protocol

import numpy as np
import sklearn
from scipy.linalg import lapack
from sklearn.linear_model import enet_path

from dnest.data.rows import Array

_PASSES = 8  # of coordinate descent, between Newton steps
_LEAST_GROWTH = 32
_MARGIN = 0.5  # of the tolerance, so that a solved working set is seldom solved again


class Columns(Protocol):
    """The columns of a centred X, as far as the path needs them."""

    def products(self, new: Array, working: Array) -> Array:
        """X[:, new]ᵀ X[:, working]. `new` ends `working`, which only ever grows."""

    def explained(self, working: Array, w: Array) -> Array:
        """Xᵀ X[:, working] w."""


class FromRows:
    def __init__(self, X: Array) -> None:
        self.columns = X.T
        self.chosen = np.empty(self.columns.shape)  # pages that are never written cost nothing

    def products(self, new: Array, working: Array) -> Array:
        added = slice(len(working) - len(new), len(working))
        self.chosen[added] = self.columns[new]
        return self.chosen[added] @ self.chosen[: len(working)].T

    def explained(self, working: Array, w: Array) -> Array:
        return self.columns @ (w @ self.chosen[: len(w)])


class FromGram:
    def __init__(self, gram: Array) -> None:
        self.gram = gram

    def products(self, new: Array, working: Array) -> Array:
        return self.gram[np.ix_(new, working)]

    def explained(self, working: Array, w: Array) -> Array:
        full = np.zeros(len(self.gram))
        full[working] = w
        return self.gram @ full


def solve_path(
    columns: Columns, Xy: Array, yy: float, l1s: Array, l2s: Array, tol: float, max_iter: int
) -> Array:
    """Shape (penalties, features), for falling penalties. NaN where `max_iter` falls short."""
    path = _Path(columns, Xy, yy, tol)
    coefs = np.zeros((len(l1s), len(Xy)))
    with sklearn.config_context(skip_parameter_validation=True):
        for i, (l1, l2) in enumerate(zip(l1s, l2s, strict=True)):
            if path.solve(l1, l2, max_iter):
                coefs[i, path.working] = path.w
            else:
                coefs[i] = np.nan
    return coefs


class _Path:
    def __init__(self, columns: Columns, Xy: Array, yy: float, tol: float) -> None:
        self.columns, self.Xy, self.yy, self.tol = columns, Xy, yy, tol
        self.working, self.w, self.gram = np.empty(0, dtype=int), np.empty(0), np.empty((0, 0))
        self.correlation = Xy  # of every column with the residual
        self.l1 = np.abs(Xy).max()
        self.earlier = self.l1, self.w  # the solution before the last

    def solve(self, l1: float, l2: float, max_iter: int) -> bool:
        bar, passes = max(2 * l1 - self.l1, 0.9 * l1), 0
        if self._gap(self.correlation, l1, l2) <= self.tol * self.yy * _MARGIN:
            return True
        self._extrapolate(l1)
        while True:
            self._grow(bar)
            while not self._improve(l1, l2, precise=passes > 4 * _PASSES):
                if (passes := passes + _PASSES) >= max_iter:
                    break
            self.correlation = self.Xy - self.columns.explained(self.working, self.w)
            if self._gap(self.correlation, l1, l2) <= self.tol * self.yy:
                return True
            if (passes := passes + _PASSES) >= max_iter:
                return False
            bar = l1

    def _extrapolate(self, l1: float) -> None:
        """The path is nearly linear between changes of the support."""
        (before, older), last = self.earlier, self.w
        self.earlier = self.l1, last
        if before > self.l1:
            slope = (last - np.append(older, np.zeros(len(last) - len(older)))) / (before - self.l1)
            self.w = last + slope * min(self.l1 - l1, 2 * (before - self.l1))
            self.w[self.w * last <= 0] = 0
        self.l1 = l1

    def _grow(self, bar: float) -> None:
        strength = np.abs(self.correlation)
        strength[self.working] = 0
        new = np.flatnonzero(strength > bar)
        most = max(_LEAST_GROWTH, len(self.working))
        if len(new) > most:
            new = np.sort(new[np.argsort(-strength[new], kind="stable")[:most]])
        if new.size:
            old = len(self.working)
            self.working = np.append(self.working, new)
            gram = np.empty((len(self.working),) * 2)
            gram[:old, :old] = self.gram
            gram[old:] = self.columns.products(new, self.working)
            gram[:old, old:] = gram[old:, :old].T
            self.gram, self.w = gram, np.append(self.w, np.zeros(len(new)))

    def _improve(self, l1: float, l2: float, precise: bool) -> bool:
        """Descend, then take a Newton step. True once the working set is solved."""
        Xy, correlation = self.Xy[self.working], np.zeros_like(self.Xy)
        # With the Gram matrix given, X is read only for its shape and y only for its norm.
        _, coefs, gaps = enet_path(
            np.empty((1, len(Xy))),
            np.array([np.sqrt(self.yy)]),
            l1_ratio=l1 / (l1 + l2),
            alphas=[l1 + l2],
            precompute=self.gram,
            Xy=Xy,
            coef_init=self.w.copy(),
            check_input=False,
            max_iter=_PASSES,
            tol=self.tol * _MARGIN,
        )
        self.w = coefs[:, 0]
        if gaps[0] <= self.tol * self.yy * _MARGIN:
            return True
        correlation[self.working] = self._newton(Xy, l1, l2, precise)
        return self._gap(correlation, l1, l2) <= self.tol * self.yy * _MARGIN

    def _newton(self, Xy: Array, l1: float, l2: float, precise: bool) -> Array:
        """Returns the working set's correlations after the step.

        Any step that lowers the objective will do, so single precision is tried first.
        """
        w, support = self.w, np.flatnonzero(self.w)
        correlation = Xy - self.gram @ w
        if not support.size:
            return correlation
        pull = correlation - l1 * np.sign(w) - l2 * w
        system = self.gram.take(support, 0).take(support, 1).astype(float if precise else "f")
        # A little damping, because duplicate columns make the system singular.
        np.fill_diagonal(system, (system.diagonal() + l2) * (1 + (1e-10 if precise else 1e-5)))
        posv = lapack.dposv if precise else lapack.sposv
        step = np.zeros_like(w)
        _, step[support], failed = posv(system.T, pull[support], overwrite_a=True, lower=True)
        # Coefficients stop at zero rather than change sign.
        for length in () if failed else (1, 0.5, 0.2, 0.05):
            moved = np.where((w + length * step) * w < 0, -w, length * step)
            change = self.gram @ moved
            if moved @ (change + l2 * moved) / 2 < moved @ pull:
                self.w = w + moved
                return correlation - change
        return correlation

    def _gap(self, correlation: Array, l1: float, l2: float) -> float:
        """scikit-learn's duality gap, which bounds how far the objective is from its minimum."""
        w = self.w
        gradient = correlation.copy()
        gradient[self.working] -= l2 * w
        residual_y = self.yy - w @ self.Xy[self.working]
        squares = residual_y - w @ correlation[self.working] + l2 * (w @ w)
        shrink = l1 / max(np.abs(gradient).max(), l1)
        return squares * (1 + shrink**2) / 2 + l1 * np.abs(w).sum() - shrink * residual_y
