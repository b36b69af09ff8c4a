"""The elastic net along a path of penalties, to the estimator's own duality gap.

The objective is ½‖y − Xw‖² + l1·‖w‖₁ + ½·l2·‖w‖². Each penalty starts from the last solutions and
is solved on a working set of columns (the strong rule), which grows until no other column violates
the optimality conditions. scikit-learn's coordinate descent finds the support; a Newton step on
that support then does in one solve what would take it hundreds of passes.

The search runs in single precision for as long as that works. Whether it has arrived is always
judged in double precision, on all columns.
"""

from typing import Any, Protocol

import numpy as np
import sklearn
from sklearn.linear_model import enet_path

from dnest.data.rows import Array
from dnest.process_state import collected_warnings
from dnest.sweeps.solvers.lapack import solve_definite

_PASSES = 12  # of coordinate descent, between Newton steps
_ROUGH_ROUNDS = 8  # for one penalty, after which single precision is given up
_LEAST_GROWTH = 32
_TRIAL_STRIDE = 3  # the factor between the penalties at which a cold start is tried
# On wide data a trial sees only the working set, and stands for penalties this many times weaker.
_WIDE_REACH = 2
_WIDE_HANDICAP = 4  # so it gets this many times fewer passes
_MARGIN = 0.5  # of the tolerance, so that a solved working set is seldom solved again


class CrossProducts(Protocol):
    """The products between columns of a centred X that the path needs."""

    def products(self, new: Array, working: Array) -> Array:
        """X[:, new]ᵀ X[:, working]. `new` ends `working`, whose start is as in the last call."""

    def explained(self, working: Array, w: Array) -> Array:
        """Xᵀ X[:, working] w."""


class FromRows:
    def __init__(self, X: Array) -> None:
        self.columns = X.T
        self.chosen = np.empty(self.columns.shape)  # pages that are never written cost nothing

    def products(self, new: Array, working: Array) -> Array:
        added = slice(len(working) - len(new), len(working))
        self.chosen[added] = self.columns[new]
        return (self.chosen[: len(working)] @ self.chosen[added].T).T

    def explained(self, working: Array, w: Array) -> Array:
        return np.dot(self.columns, np.dot(w, self.chosen[: len(w)]))


class FromGram:
    def __init__(self, gram: Array) -> None:
        self.gram = gram

    def products(self, new: Array, working: Array) -> Array:
        return self.gram.take(new, 0).take(working, 1)

    def explained(self, working: Array, w: Array) -> Array:
        return np.dot(self.gram, np.bincount(working, w, len(self.gram)))


def solve_path(
    columns: CrossProducts,
    Xy: Array,
    yy: float,
    l1s: Array,
    l2s: Array,
    tol: float,
    max_iter: int,
    starts_cold: bool,
) -> tuple[Array, Array]:
    """Coefficients and their errors, of shape (penalties, features), for falling penalties.

    The coefficients are NaN where `max_iter` falls short. The errors are typical differences from
    a plain fit, which is coordinate descent from zero if `starts_cold`, and otherwise a path too.
    """
    path = _Path(columns, Xy, float(yy), tol)
    coefs, errors = np.zeros((2, len(l1s), len(Xy)))
    trials = (
        _trials(l1s, 1 if isinstance(columns, FromGram) else _WIDE_REACH) if starts_cold else {}
    )
    with sklearn.config_context(skip_parameter_validation=True), np.errstate(all="ignore"):
        for i, (l1, l2) in enumerate(zip(l1s.tolist(), l2s.tolist(), strict=True)):
            if path.solve(l1, l2, max_iter):
                coefs[i, path.working] = path.w
                errors[i, path.working] += path.error(l1)
            else:
                coefs[i] = np.nan
            if i in trials:
                growth = np.maximum(l1 / l1s[trials[i], None], 1) ** 2
                errors[trials[i]] += growth * (path.cold_start(l1, l2, max_iter) - coefs[i])
    errors[~coefs.any(axis=1)] = 0
    coefs[np.isnan(errors).any(axis=1)] = np.nan
    return coefs, errors


def _trials(l1s: Array, reach: float) -> dict[int, slice]:
    """Where to try a cold start, and the penalties that each trial stands for.

    Those are up to `reach` times weaker, where the error is taken to grow with the square.
    """
    trials, stop = {}, len(l1s)
    while stop:
        trial, start = np.searchsorted(-l1s, -l1s[stop - 1] * np.array([reach, _TRIAL_STRIDE]))
        trials[int(trial)], stop = slice(start, stop), start
    return trials


def refine(
    gram: Array, Xy: Array, yy: float, w: Array, l1: float, l2: float, goal: float, rounds: int
) -> Array:
    """Improve `w` for one penalty, until no `violation` passes `goal`. `yy` may be overstated."""
    with sklearn.config_context(skip_parameter_validation=True):
        for _ in range(rounds):
            w, correlation = _newton(gram, Xy, _descend(gram, Xy, yy, w, l1, l2, 0)[0], l1, l2)
            if violation(w, correlation, l1, l2).max() <= goal:
                break
    return w


def violation(w: Array, correlation: Array, l1: float, l2: float) -> Array:
    """How far each coefficient is from its condition of optimality."""
    held = np.abs(correlation - l2 * w - l1 * np.sign(w))
    return np.where(w == 0, np.maximum(held - l1, 0), held)


class _Path:
    def __init__(self, columns: CrossProducts, Xy: Array, yy: float, tol: float) -> None:
        self.columns, self.Xy, self.yy, self.tol = columns, Xy, yy, tol
        self.working: Array = np.empty(0, dtype=int)
        self.w: Array = np.empty(0)
        self.gram: Array = np.empty((0, 0), dtype=np.float32 if tol >= 1e-5 else float)
        self.correlation = Xy  # of every column with the residual
        self.l1 = float(np.abs(Xy).max())
        self.earlier = self.l1, self.w  # the solution before the last

    def solve(self, l1: float, l2: float, max_iter: int) -> bool:
        if self._is_solved(l1, l2, self.tol * _MARGIN):
            return True
        self._grow(max(2 * l1 - self.l1, 0.9 * l1))
        self._extrapolate(l1)
        for turn in range(max_iter // _PASSES):
            if turn == _ROUGH_ROUNDS and self.gram.dtype == np.float32:
                self.gram = np.ascontiguousarray(self.columns.products(self.working, self.working))

                self.w = _padded(self.earlier[1], len(self.working))
            if self._improve(l1, l2):
                self.correlation = self.Xy - self.columns.explained(self.working, self.w)
                if self._is_solved(l1, l2, self.tol):
                    return True
                self._grow(l1)
        self.correlation = self.Xy - self.columns.explained(self.working, self.w)
        return False

    def error(self, l1: float) -> Array:
        """What the tolerance leaves open: it admits the solutions of the penalties round `l1`."""
        before, older = self.earlier
        if before <= self.l1 or not self.w.any():
            return self.w
        slope = (self.w - _padded(older, len(self.w))) / (before - self.l1)
        reach = max(min(self.tol * self.yy / np.abs(self.w).sum(), l1), self.l1 - l1)
        # Over a long stretch the path turns, and its latest slope understates the change.
        return slope * reach * min(1 + 20 * reach / l1, 5)

    def cold_start(self, l1: float, l2: float, max_iter: int) -> Array:
        """Where coordinate descent from zero stops; on wide data, roughly.

        On wide or collinear data it can need far more than `max_iter` passes, and no cheap property
        of the data tells when.
        """
        if not self.w.any():  # the weaker penalties that it stands for are as easy
            return np.zeros(len(self.Xy))
        at: Any = slice(None)
        if isinstance(self.columns, FromGram):
            gram = self.columns.gram
        else:
            order = np.argsort(self.working)
            at, gram = self.working[order], self.gram.take(order, 0).take(order, 1)
            max_iter //= _WIDE_HANDICAP
        w, Xy = np.zeros(len(self.Xy)), self.Xy[at].astype(gram.dtype)
        w[at] = _descend(gram, Xy, self.yy, w[at], l1, l2, self.tol, max_iter)[0]
        return w

    def _is_solved(self, l1: float, l2: float, tol: float) -> bool:
        outside = np.abs(self.correlation)
        outside[self.working] = 0
        inside = self.Xy[self.working], self.correlation[self.working]
        return _gap(self.w, *inside, self.yy, l1, l2, outside.max()) <= tol * self.yy

    def _extrapolate(self, l1: float) -> None:
        """The path is nearly linear between changes of the support."""
        (before, older), last = self.earlier, self.w
        self.earlier = self.l1, last
        if before > self.l1:
            slope = (last - _padded(older, len(last))) / (before - self.l1)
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
            self.working = np.concatenate([self.working, new])
            gram = np.empty((len(self.working),) * 2, dtype=self.gram.dtype)
            gram[:old, :old] = self.gram
            gram[old:] = self.columns.products(new, self.working)
            gram[:old, old:] = gram[old:, :old].T
            self.gram, self.w = gram, _padded(self.w, len(gram))

    def _improve(self, l1: float, l2: float) -> bool:
        """Descend, then take a Newton step. True once the working set is solved."""
        dtype, goal = self.gram.dtype, self.tol * _MARGIN
        Xy = self.Xy[self.working].astype(dtype)
        w, gap = _descend(self.gram, Xy, self.yy, self.w, l1, l2, goal)
        if not gap <= goal * self.yy:
            w, correlation = _newton(self.gram, Xy, w, l1, l2)
            gap = _gap(w, Xy, correlation, self.yy, l1, l2)
        self.w = w.astype(float)
        return bool(gap <= goal * self.yy)


def _descend(
    gram: Array,
    Xy: Array,
    yy: float,
    w: Array,
    l1: float,
    l2: float,
    tol: float,
    passes: int = _PASSES,
) -> tuple[Array, float]:
    """Some passes of scikit-learn's coordinate descent, and the duality gap after them."""
    # With the Gram matrix given, X is read only for its shape and y only for its norm.
    with collected_warnings():  # it is stopped short on purpose
        _, coefs, gaps = enet_path(
            np.empty((1, len(Xy)), gram.dtype),
            np.array([yy**0.5], gram.dtype),
            l1_ratio=l1 / (l1 + l2),
            alphas=[l1 + l2],
            precompute=gram,
            Xy=Xy,
            coef_init=w.astype(gram.dtype),
            check_input=False,
            max_iter=passes,
            tol=tol,
        )
    return coefs[:, 0], gaps[0]


def _padded(w: Array, length: int) -> Array:
    return np.concatenate([w, np.zeros(length - len(w))])


def _newton(gram: Array, Xy: Array, w: Array, l1: float, l2: float) -> tuple[Array, Array]:
    """A step on the support that lowers the objective, if any does; and the correlations after."""
    support = np.flatnonzero(w)
    rows, start = gram.take(support, 0), w[support]
    correlation = Xy - np.dot(start, rows)
    pull = correlation[support] - l1 * np.sign(start) - l2 * start
    # Duplicate columns are singular. Where many are nearly so, only a damped step is of use.
    dampings = 1e-5 if gram.dtype == np.float32 else 1e-10, 1e-4, 1e-2
    for damping in dampings if support.size else ():
        system = rows.take(support, 1)
        diagonal = system.reshape(-1)[:: len(support) + 1]
        diagonal += l2
        diagonal *= 1 + damping
        if (step := solve_definite(system, pull)) is None:
            continue
        for length in (1, 0.5, 0.2, 0.05):
            # Coefficients stop at zero rather than change sign.
            moved = np.where((start + length * step) * start < 0, -start, length * step)
            change = np.dot(moved, rows)
            if moved @ (change[support] + l2 * moved) / 2 < moved @ pull:
                w = w.copy()
                w[support] += moved
                return w, correlation - change
    return w, correlation


def _gap(
    w: Array, Xy: Array, correlation: Array, yy: float, l1: float, l2: float, outside: Any = 0
) -> float:
    """scikit-learn's duality gap. `outside` is the largest correlation of any other column."""
    residual_y = yy - float(w @ Xy)
    gradient = correlation - l2 * w
    squares = residual_y - float(w @ gradient)
    shrink = l1 / max(float(np.abs(gradient).max(initial=outside)), l1)
    return squares * (1 + shrink**2) / 2 + l1 * float(np.abs(w).sum()) - shrink * residual_y
