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


class Columns(Protocol):
    """The columns of a centred X, as far as the path needs them."""

    def products(self, new: Array, working: Array) -> Array:
        """X[:, new]ᵀ X[:, working]. `new` ends `working`, which only ever grows."""

    def explained(self, working: Array, w: Array) -> Array:
        """Xᵀ X[:, working] w."""


class FromRows:
    def __init__(self, X: Array) -> None:
        self.columns = X.T
        self.chosen = np.empty((0, len(X)))

    def products(self, new: Array, working: Array) -> Array:
        self.chosen = np.vstack([self.chosen[: len(working) - len(new)], self.columns[new]])
        return self.chosen[len(working) - len(new) :] @ self.chosen.T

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
    path = _Path(columns, Xy, yy)
    coefs = np.zeros((len(l1s), len(Xy)))
    with sklearn.config_context(skip_parameter_validation=True):
        for i, (l1, l2) in enumerate(zip(l1s, l2s, strict=True)):
            if path.solve(l1, l2, tol, max_iter):
                coefs[i, path.working] = path.w
            else:
                coefs[i] = np.nan
    return coefs


class _Path:
    def __init__(self, columns: Columns, Xy: Array, yy: float) -> None:
        self.columns, self.Xy, self.yy = columns, Xy, yy
        self.working, self.w, self.gram = np.empty(0, dtype=int), np.empty(0), np.empty((0, 0))
        self.correlation = Xy  # of every column with the residual
        self.last_l1 = np.abs(Xy).max()

    def solve(self, l1: float, l2: float, tol: float, max_iter: int) -> bool:
        bar, passes = max(2 * l1 - self.last_l1, 0.9 * l1), 0
        self.last_l1 = l1
        while self._gap(self.correlation, l1, l2) > tol * self.yy:
            if passes >= max_iter:
                return False
            self._grow(min(bar, l1))
            bar = l1
            while passes < max_iter:
                passes += _PASSES
                if self._improve(l1, l2, tol):
                    break
            self.correlation = self.Xy - self.columns.explained(self.working, self.w)
        return True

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

    def _improve(self, l1: float, l2: float, tol: float) -> bool:
        """Descend, then take a Newton step. True once the working set is solved."""
        Xy = self.Xy[self.working]
        # With the Gram matrix given, X is read only for its shape and y only for its norm.
        self.w = enet_path(
            np.empty((1, len(Xy))),
            np.array([np.sqrt(self.yy)]),
            l1_ratio=l1 / (l1 + l2),
            alphas=[l1 + l2],
            precompute=self.gram,
            Xy=Xy,
            coef_init=self.w,
            check_input=False,
            max_iter=_PASSES,
            tol=tol * 1e-3,
        )[1][:, 0]
        self._newton(Xy, l1, l2)
        correlation = np.zeros_like(self.Xy)
        correlation[self.working] = Xy - self.gram @ self.w
        return self._gap(correlation, l1, l2) <= tol * self.yy / 2

    def _newton(self, Xy: Array, l1: float, l2: float) -> None:
        support = np.flatnonzero(self.w)
        if not support.size:
            return
        w, gram = self.w[support], self.gram[support][:, support]
        gram.flat[:: len(w) + 1] += l2
        pull = Xy[support] - l1 * np.sign(w)
        damped = gram.copy()
        damped.flat[:: len(w) + 1] *= 1 + 1e-9  # duplicate columns make the system singular
        _, step, failed = lapack.dposv(damped.T, pull - gram @ w, overwrite_a=True)
        if failed:
            return
        # Coefficients stop at zero rather than change sign; take the best of some step lengths.
        tried = w + np.array([0, 1, 0.5, 0.25, 0.1, 0.02])[:, None] * step
        tried[tried * w < 0] = 0
        self.w[support] = tried[np.argmin(((tried @ gram / 2 - pull) * tried).sum(axis=1))]

    def _gap(self, correlation: Array, l1: float, l2: float) -> float:
        """scikit-learn's duality gap, which bounds how far the objective is from its minimum."""
        w = self.w
        gradient = correlation.copy()
        gradient[self.working] -= l2 * w
        residual_y = self.yy - w @ self.Xy[self.working]
        squares = residual_y - w @ correlation[self.working] + l2 * (w @ w)
        shrink = l1 / max(np.abs(gradient).max(), l1)
        return squares * (1 + shrink**2) / 2 + l1 * np.abs(w).sum() - shrink * residual_y
