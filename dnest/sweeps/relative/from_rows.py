"""Relative models of any likelihood, from the rows themselves."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from dnest.data.rows import Array
from dnest.sweeps.columns.covariates import NEGLIGIBLE
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.columns.plain import DenseColumns
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.interface import Setting
from dnest.sweeps.relative.walks import TRACES, Solver, lasso_solver, probes, walk
from dnest.sweeps.solvers.glm_path import MOST_DIMENSIONS, CoupledGlmPath, DiagonalGlmPath, GlmPath
from dnest.sweeps.solvers.likelihoods import Likelihood

# A ridge penalty on the covariates, as a share of the curvature. It keeps their coefficients finite
# if they separate the classes, and otherwise changes them by about this share.
_COVARIATE_RIDGE = 1e-8
_SEPARATED_TOL = 1e-10  # so little holds those coefficients that a small gradient moves them far
_LEAST_PULL = 1e-7  # of a standardized feature on a y without units; less is rounding


def solve_rows(
    data: Standardized, likelihood: Likelihood, settings: Sequence[Setting], tol: float
) -> tuple[Array, list[int]]:
    """Coefficients of shape (settings, outputs, columns), and which settings did not converge."""
    null = NullModel(data, likelihood)
    if not pulls(data, null.point.slopes):
        return np.array([null.coefs] * len(settings)), []
    tol = min(tol, _SEPARATED_TOL) if null.is_separated else tol
    coefs, unconverged = walk(settings, tol, partial(_solver_for, data, likelihood, null))
    if len(null.coefs) > 1:  # the same shift in every class changes nothing
        leading = coefs[:, :, : data.matrix.n_leading]
        leading -= leading.mean(axis=1, keepdims=True)
    return coefs, unconverged


def pulls(data: Standardized, slopes: Array) -> bool:
    """Whether any feature has to do with what the leading columns leave unexplained."""
    gradient = data.matrix.products(np.atleast_2d(slopes)) * data.penalized
    return bool((abs(gradient) > _LEAST_PULL * np.sqrt(data.squares)).any())


class NullModel:
    """The intercept and the covariates alone, from which the largest useful penalty is found."""

    def __init__(self, data: Standardized, likelihood: Likelihood) -> None:
        X, r = data.matrix, data.matrix.n_leading
        self.coefs = np.zeros((len(likelihood.intercepts), X.shape[1]))
        self.coefs[:, 0], self.l2 = likelihood.intercepts, np.zeros(X.shape[1])
        self.point = likelihood.at(self.coefs[:, :r] @ X.leading)
        self.is_separated = False
        if r > 1:
            if not likelihood.is_quadratic:
                self.l2[1:r] = _COVARIATE_RIDGE * self.point.curvature().own.mean(axis=0).sum()
            leading = ModelMatrix(X.leading[:1], DenseColumns(X.leading[1:].T))
            fit = CoupledGlmPath(leading, likelihood, self.coefs[:, :r])
            fit.solve(self.l2[:r], move=1e-11, most_steps=150)  # rounding may keep it from arriving
            self.coefs[:, :r], self.point = fit.coefs, fit.point
            self.is_separated = fit.extremes()[0] < 1e3 * self.l2[1]
        self.gradient = X.products(self.point.slopes) * data.penalized


def _solver_for(
    data: Standardized, likelihood: Likelihood, null: NullModel, ratio: float
) -> Solver:
    if not ratio:
        return _ridge_solver(data, likelihood, null)
    from dnest.sweeps.solvers.path.solver import Path  # late: it loads Numba

    path = Path(data.matrix, likelihood, null.coefs, data.squares)
    signatures = data.matrix.products(probes(len(data.shares)) * data.shares)
    return lasso_solver(path, abs(null.gradient).max() * data.penalized, ratio, signatures, null.l2)


def _ridge_solver(data: Standardized, likelihood: Likelihood, null: NullModel) -> Solver:
    X, back = data.matrix, None
    (n, p), r = X.features.shape, X.n_leading
    largest = TRACES * _trace(X, null.point.curvature().own.mean(axis=0))
    has_hessian = p <= min(n, MOST_DIMENSIONS)
    if not has_hessian and (min(n, p) <= 2 * MOST_DIMENSIONS or not sparse.issparse(X.features.X)):
        X, back = _principal(X, data.shares)
    start, l2 = np.zeros((len(null.coefs), X.shape[1])), np.zeros(X.shape[1])
    start[:, :r], l2[:r] = null.coefs[:, :r], null.l2[:r]
    # Cheap approximations of the Hessian serve until the rows' curvatures drift far apart.
    kinds: list[type[GlmPath]] = [] if has_hessian else [DiagonalGlmPath]
    if has_hessian or back is not None:
        kinds += [GlmPath, CoupledGlmPath] if 1 < len(start) <= 3000 / len(l2) else [GlmPath]
    path = kinds.pop(0)(X, likelihood, start)

    def solve(share: float, tol: float) -> tuple[Array, bool]:
        nonlocal path
        l2[r:], tol = share * largest, 10 * tol  # the remaining step gains that factor
        while kinds and not path.solve(l2, move=tol, most_steps=10 + start.size // 10):
            path = kinds.pop(0)(X, likelihood, path.coefs)
        converged = bool(kinds) or path.solve(l2, move=tol)
        return path.coefs + path.remaining, converged

    return Solver(solve) if back is None else Solver(solve, back)


def _trace(X: ModelMatrix, curvature: Array) -> float:
    """That of the features' Hessian, when the leading columns are free to follow them."""
    weighted = X.leading * curvature
    overlaps, total = X.features.products(weighted), X.features.squares(curvature).sum()
    following = np.linalg.pinv(weighted @ X.leading.T, hermitian=True) @ overlaps
    return float(max(total - np.vdot(overlaps, following), NEGLIGIBLE * total))


def _principal(X: ModelMatrix, shares: Array) -> tuple[ModelMatrix, Callable[[Array], Array]]:
    """The principal components of what the leading columns leave of the features.

    With a function that takes coefficients back from there.
    """
    features, leading, r = X.features, X.leading, X.n_leading
    overlaps, roots = features.products(leading * shares), np.sqrt(shares)[:, None]
    wide = features.shape[1] > features.shape[0]
    if wide:
        products = features.row_products()
        products -= leading.T @ (leading * shares @ products)
        products -= products @ (leading * shares).T @ leading
    else:
        products = features.gram(shares) - overlaps.T @ overlaps
    values, vectors = np.linalg.eigh(roots * products * roots.T if wide else products)
    real = values > 1e-12 * values[-1]
    if wide:
        axes = (roots * vectors[:, real] / np.sqrt(values[real])).T  # each as a mix of the rows
        components = axes @ products
    else:
        axes = vectors[:, real].T
        components = features.scores(axes) - axes @ overlaps.T @ leading

    def back(stack: Array) -> Array:
        coefs = stack.reshape(-1, stack.shape[2])
        slopes = coefs[:, r:] @ axes
        if wide:
            slopes = features.products(slopes) - slopes @ leading.T @ overlaps
        return np.hstack([coefs[:, :r] - slopes @ overlaps.T, slopes]).reshape(*stack.shape[:2], -1)

    return ModelMatrix(leading, DenseColumns(components.T)), back
