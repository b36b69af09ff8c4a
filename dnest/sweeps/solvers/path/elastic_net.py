"""scikit-learn's elastic net at falling penalties, with how far off its own fit may stop."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.solvers.likelihoods import gaussian
from dnest.sweeps.solvers.path.least_squares import GramPath
from dnest.sweeps.solvers.path.quadratics import HessianMatrix
from dnest.sweeps.solvers.path.replay import replay
from dnest.sweeps.solvers.path.solver import Path
from dnest.sweeps.solvers.path.stopping import descend_on_gram, gap_errors, trials
from dnest.sweeps.solvers.strides import steps

# A trial that sees only the working set gets this many times fewer passes.
_HANDICAP = 2
_FEW_COLUMNS = 300  # on which a trial costs little


class ElasticNetPath(ABC):
    """The loss is half the weighted mean square, as for the estimator's `alpha`."""

    path: Any
    Xy: Array
    yy: float
    penalized: Array
    reach: float  # a trial stands for penalties this many times weaker

    @abstractmethod
    def cold_start(self, l1: float, l2: float, tol: float, passes: int) -> Array:
        """Where coordinate descent from zero stops, for the penalty that was last solved."""

    def solve(self, alphas: Array, ratio: float, tol: float, passes: int) -> tuple[Array, Array]:
        """Coefficients and their errors for falling alphas. They are NaN if none were found."""
        l1s, largest = alphas * ratio, abs(self.Xy).max()
        coefs, errors = np.zeros((2, len(alphas), len(self.Xy)))
        if not largest:
            return coefs, errors
        served, i = dict(trials(l1s, self.reach)), 0
        for l1, is_wanted in steps(l1s, largest, 0.6):
            l2 = l1 * (1 - ratio) / ratio
            goal = min(tol / 5, 2e-5) if is_wanted else 1e-2
            converged = self.path.solve(l1 * self.penalized, l2 * self.penalized, goal)
            if not is_wanted:
                continue
            coefs[i] = self.path.coefs[0] * self.penalized if converged else np.nan
            if i in served and coefs[i].any():
                growth = np.maximum(l1 / l1s[served[i], None], 1) ** 2
                errors[served[i]] = growth * (self.cold_start(l1, l2, tol, passes) - coefs[i])
            i += 1
        errors += gap_errors(coefs, l1s, largest, tol * self.yy)
        errors[~coefs.any(axis=1)] = 0
        coefs[np.isnan(errors).any(axis=1)] = np.nan
        return coefs, errors


class FromGram(ElasticNetPath):
    def __init__(self, gram: Array, Xy: Array, yy: float) -> None:
        self.path, self.Xy, self.yy = GramPath(gram, Xy, yy), Xy, yy
        self.penalized, self.reach = np.ones(len(Xy)), 1 if len(Xy) <= _FEW_COLUMNS else 2

    def cold_start(self, l1: float, l2: float, tol: float, passes: int) -> Array:
        gram = self.path.gram if len(self.Xy) <= _FEW_COLUMNS else _rough(self.path.gram, tol)
        return descend_on_gram(gram, self.Xy, self.yy, l1, l2, tol, passes).coefs


class FromRows(ElasticNetPath):
    """`y` is centred if there is an intercept, whose coefficient is then 0."""

    reach = 2

    def __init__(self, data: Standardized, y: Array) -> None:
        self.data, self.y, self.penalized = data, y, data.penalized
        start = np.zeros((1, len(self.penalized)))
        self.path = Path(data.matrix, gaussian(y, data.shares), start, data.squares)
        self.Xy, self.yy = -self.path.working.reference[0] * self.penalized, data.shares @ y**2

    def cold_start(self, l1: float, l2: float, tol: float, passes: int) -> Array:
        w, r, hessian = np.zeros(len(self.Xy)), self.data.matrix.n_leading, self.path.hessian
        if isinstance(hessian, HessianMatrix):
            order = np.argsort(self.path.working.columns)[r:]
            at, gram = self.path.working.columns[order], hessian.matrix[order[:, None], order]
            gram = _rough(gram, tol)
            w[at] = descend_on_gram(
                gram, self.Xy[at], self.yy, l1, l2, tol, passes // _HANDICAP
            ).coefs
        else:
            w[r:] = replay(self.data, self.y, l1, l2, tol, passes).coefs
        return w


def _rough(gram: Array, tol: float) -> Array:
    return gram.astype(np.float32) if tol >= 1e-5 else gram
