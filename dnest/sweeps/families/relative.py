"""dnest's own linear models, whose penalty is a share of the largest useful one.

That is found from the rows at hand, and the usual solvers then take over. The estimators' own
`fit` is the same computation for a single setting.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.families.elastic_net import solve_elastic_net
from dnest.sweeps.families.ridge import RidgeSweep
from dnest.sweeps.inputs import as_classes, as_dense, as_targets
from dnest.sweeps.interface import Declined, Setting, Sweep
from dnest.sweeps.least_squares import LeastSquaresSweep, Problem, Solution, Tall
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import is_fraction, is_positive, values_of
from dnest.sweeps.solvers.glm_lasso_path import GlmLassoPath
from dnest.sweeps.solvers.glm_path import MOST_DIMENSIONS, DiagonalGlmPath, GlmPath, weighted_gram
from dnest.sweeps.solvers.likelihoods import Likelihood, logistic, tweedie

# No ridge penalty removes the features altogether. This many times the trace of the Hessian
# leaves them less than a tenth of a degree of freedom.
_TRACES = 10
_FEW_COLUMNS, _CHEAP_TOL = 200, 1e-9
_MAX_ITER = 10_000  # passes of coordinate descent for one penalty
_KNOWS = {"penalty": is_positive, "l1_ratio": is_fraction, "tol": is_positive}


def _paths(settings: Sequence[Setting], wide: bool) -> Iterator[tuple[float, Array, Array, Array]]:
    """For each mixing ratio: falling penalties, the settings among them, and their places."""
    ratios = values_of(settings, "l1_ratio")
    penalties = values_of(settings, "penalty")
    for ratio in np.unique(ratios).tolist():
        members = np.flatnonzero(ratios == ratio)
        # On wide data a long stride lets thousands of columns into the lasso's working set.
        path = _filled(penalties[members], (0.85 if wide else 0.6) if ratio else 0.1)
        yield ratio, path, members, np.searchsorted(-path, -penalties[members])


def _filled(penalties: Array, stride: float) -> Array:
    """The penalties in descending order, with gaps wider than `stride` filled for warm starts."""
    path: list[float] = []
    for penalty in np.unique(penalties)[::-1]:
        last = min([1.0, *path[-1:]])
        steps = max(1, round(np.log(penalty / last) / np.log(stride)))
        path += [*np.geomspace(last, penalty, steps + 1)[1:-1], penalty]
    return np.array(path)


class RelativeElasticNetSweep(LeastSquaresSweep):
    estimators = ("dnest.RelativeElasticNet",)
    varies = ("penalty", "l1_ratio")
    knows = _KNOWS
    iterative = True

    def solve(self, estimator: Any, settings: Sequence[Setting], problem: Problem) -> Solution:
        if len(problem.yy) > 1:
            raise Declined("y has several columns")
        coefs, errors = np.zeros((2, len(settings), *problem.Xy.shape))
        spread = np.sqrt(max(problem.yy[0], 0) / problem.weight)
        if not (spread and problem.Xy.any()):
            return Solution(coefs)
        problem = replace(problem, precision=np.float64)
        # With few columns precision costs little, and spares plain fits where scores level off.
        is_small = isinstance(problem, Tall) and len(problem.Xy) <= _FEW_COLUMNS
        tol = min(estimator.tol, _CHEAP_TOL) if is_small else estimator.tol
        # The two parts of the penalty keep their balance only if y has a fixed scale.
        standard = replace(problem, Xy=problem.Xy / spread, yy=problem.yy / spread**2)
        for ratio, path, members, places in _paths(settings, not isinstance(problem, Tall)):
            if ratio:
                largest = np.abs(standard.Xy).max() / (problem.weight * ratio)
                absolute = [{"alpha": alpha, "l1_ratio": ratio} for alpha in largest * path]
                found = solve_elastic_net(absolute, standard, tol, _MAX_ITER, cold=False)
                coefs[members], errors[members] = np.array(found)[:, places] * spread
            else:
                absolute = [{"alpha": alpha} for alpha in _TRACES * _trace(problem) * path[places]]
                coefs[members] = RidgeSweep().solve(estimator, absolute, problem).coefs
        return Solution(coefs, errors if errors.any() else None)


def _trace(problem: Problem) -> Any:
    if isinstance(problem, Tall):
        return problem.gram.trace()
    return np.einsum("ij,ij->", problem.X, problem.X)


class RelativeGlmSweep(Sweep):
    varies = ("penalty", "l1_ratio")
    knows = _KNOWS
    iterative = True
    takes_sparse = False

    @abstractmethod
    def likelihood(self, y: Any, shares: Array) -> tuple[Likelihood, float]:
        """With what is to be added to the intercept afterwards."""

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> LinearModels:
        X = as_dense(X)
        shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
        likelihood, offset = self.likelihood(y, shares)
        first = X[shares.argmax()].astype(float)  # so that a constant column becomes exactly 0
        X = np.subtract(X, first, dtype=float)
        shift = np.dot(shares, X)
        X -= shift
        solutions = np.zeros((len(settings), len(likelihood.intercepts), X.shape[1] + 1))
        solutions[:, :, -1] = likelihood.intercepts
        errors, unconverged = np.zeros(solutions.shape), list[int]()
        for ratio, path, members, places in _paths(settings, X.shape[1] > len(X)):
            walk = _lasso_walk if ratio else _ridge_walk
            if steps := list(walk(X, likelihood, shares, path, ratio, estimator.tol)):
                for i, at in zip(members.tolist(), places, strict=True):
                    solutions[i], errors[i], converged = steps[at]
                    if not converged:
                        unconverged.append(i)
        return LinearModels(
            solutions[:, :, :-1].transpose(0, 2, 1),
            solutions[:, :, -1] + offset,
            first + shift,
            likelihood.classes,
            positive_mean if likelihood.classes is None else None,
            unconverged,
            errors[:, :, :-1].transpose(0, 2, 1),
            errors[:, :, -1],
        )


def positive_mean(scores: Array) -> Array:
    """The inverse of the log link, which neither vanishes nor overflows on a far-off row."""
    return np.exp(scores.clip(-300, 300))


# The coefficients at each penalty, their errors, and whether they converged. Nothing if X explains
# nothing.
_Walk = Iterator[tuple[Array, Array, bool]]


def _null_model(likelihood: Likelihood, X: Array) -> Array:
    return np.column_stack(
        [np.zeros((len(likelihood.intercepts), X.shape[1])), likelihood.intercepts]
    )


def _lasso_walk(
    X: Array, likelihood: Likelihood, shares: Array, path: Array, ratio: float, tol: float
) -> _Walk:
    solver = GlmLassoPath(X, likelihood.loss, _null_model(likelihood, X), shares, tol)
    largest = np.abs(solver.slope[:, :-1]).max()
    last_l1, slope = largest, np.zeros_like(solver.coefs)
    for l1 in largest * path if largest else ():
        before, converged = solver.coefs, solver.solve(l1, l1 * (1 - ratio) / ratio)
        if solver.coefs is not before and l1 < last_l1:
            last_l1, slope = l1, (solver.coefs - before) / (last_l1 - l1)
        # The tolerance admits the solutions of all penalties within `tol` of this one.
        yield solver.coefs, slope * tol, converged


def _ridge_walk(
    X: Array, likelihood: Likelihood, shares: Array, path: Array, ratio: float, tol: float
) -> _Walk:
    curvatures = likelihood.loss(np.repeat(likelihood.intercepts[:, None], len(X), axis=1))[2]()
    largest = _TRACES * curvatures.mean(axis=0) @ np.einsum("ij,ij->i", X, X)
    if not largest:
        return
    rotates = X.shape[1] > min(len(X), MOST_DIMENSIONS)
    rows, basis = _principal(X, shares) if rotates else (X, None)
    method = DiagonalGlmPath if rotates else GlmPath
    start = _null_model(likelihood, rows)
    solver = method(rows, likelihood.loss, start, True, tol)
    # `tol` bounds the length of the gradient. A diagonal Hessian understates the error of that.
    slack = tol if rotates else tol / np.sqrt(rows.shape[1])
    for penalty in largest * path:
        converged = solver.solve(penalty)
        found = [solver.coefs, solver.error(penalty, slack, start)]
        if basis is not None:
            found = [np.column_stack([basis(one[:, :-1]), one[:, -1]]) for one in found]
        yield found[0], found[1], converged


def _principal(X: Array, shares: Array) -> tuple[Array, Any]:
    """The rows on their principal axes, and a function that takes coefficients back from there."""
    roots, wide = np.sqrt(shares)[:, None], X.shape[1] > len(X)
    products = X @ X.T if wide else weighted_gram(X, shares)
    values, vectors = np.linalg.eigh(roots * products * roots.T if wide else products)
    real = values > 1e-12 * values[-1]
    if not wide:
        axes = vectors[:, real]
        return X @ axes, lambda coefs: coefs @ axes.T
    mixes = roots * vectors[:, real] / np.sqrt(values[real])  # each axis as a mix of the rows
    return products @ mixes, lambda coefs: coefs @ mixes.T @ X


class RelativeLogisticSweep(RelativeGlmSweep):
    estimators = ("dnest.RelativeLogistic",)

    def likelihood(self, y: Any, shares: Array) -> tuple[Likelihood, float]:
        return logistic(*as_classes(y), shares), 0


class RelativePoissonSweep(RelativeGlmSweep):
    estimators = ("dnest.RelativePoisson",)

    def likelihood(self, y: Any, shares: Array) -> tuple[Likelihood, float]:
        (y,) = as_targets(y).T
        if y.min() < 0 or not (mean := y @ shares):
            raise Declined("y must be counts or rates: none negative, and not all zero")
        return tweedie(y / mean, shares, 1), np.log(mean)  # so that `tol` has no units


SWEEPS = [RelativeElasticNetSweep(), RelativeLogisticSweep(), RelativePoissonSweep()]
