"""Ridge and RidgeClassifier: one decomposition of a training set serves every penalty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.class_weight import compute_sample_weight

from dnest.data.rows import Array
from dnest.sweeps.columns.model_matrix import intercept_column
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.inputs import as_classes, as_dense, as_targets, float_type
from dnest.sweeps.interface import Declined, InParts, Setting, Swept
from dnest.sweeps.least_squares import CrossProducts, LeastSquaresSweep, Solution
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import (
    is_class_weight,
    is_count,
    is_flag,
    is_positive,
    is_seed,
    one_of,
    values_of,
)
from dnest.sweeps.solvers.dual_ridge import DualRidge, ridge_on_rows
from dnest.sweeps.solvers.products import compact
from dnest.sweeps.solvers.shifted import solve_shifted
from dnest.sweeps.solvers.sparse_ridge import sparse_ridge

# Centring inner products after the fact loses as many digits as the offset outweighs the spread.
_MOST_OFFSET = 100


@dataclass(frozen=True, repr=False)
class RidgeSweep(LeastSquaresSweep):
    """On a sparse X, `Ridge` runs conjugate gradients, so the sweep is then iterative."""

    iterative: bool = False

    estimators = ("sklearn.Ridge",)
    varies = ("alpha",)
    fits_targets_apart = True
    knows = {
        "alpha": is_positive,
        "fit_intercept": is_flag,
        "copy_X": is_flag,
        "solver": one_of("auto", "cholesky"),
        "tol": is_positive,
        "max_iter": is_count,
        "random_state": is_seed,
        "class_weight": is_class_weight,
    }

    def targets(self, estimator: Any, y: Any, weights: Array | None) -> tuple[Array, Any, Any]:
        """The regression targets, their weights, and a classifier's classes."""
        return as_targets(y), weights, None

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> LinearModels:
        y, weights, classes = self.targets(estimator, y, weights)
        return replace(super().fit(estimator, settings, X, y, weights), classes=classes)

    def prefers_moments(self, settings: Sequence[Setting], X: Any) -> bool:
        return X.shape[1] <= X.shape[0] and not sparse.issparse(X)

    def on_sparse(self) -> "RidgeSweep":
        return replace(self, iterative=True)

    def exact(self, estimator: Any) -> "RidgeSweep | None":
        return replace(self, iterative=False)

    def install(self, estimator: Any, model: LinearModels) -> None:
        super().install(
            estimator, replace(model, attributes=[{"solver_": "cholesky", "n_iter_": None}])
        )

    def solve(
        self, estimator: Any, settings: Sequence[Setting], problem: CrossProducts
    ) -> Solution:
        alphas = values_of(settings, "alpha")
        return Solution(solve_shifted(problem.gram, problem.Xy, alphas, problem.precision))

    def from_rows(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Array, weights: Array
    ) -> LinearModels:
        if sparse.issparse(X) and not self.iterative:
            raise Declined("X is sparse")
        shares, intercept = weights / weights.sum(), estimator.fit_intercept
        data = Standardized.of(X, shares, intercept=intercept, scaled=self.scaled)
        alphas = values_of(settings, "alpha") / weights.sum()
        if sparse.issparse(X):
            return sparse_ridge(estimator, data, y, alphas)
        return data.models(ridge_on_rows(data, y, lambda trace: alphas, float_type(X)))

    def in_parts(self, n_rows: int, n_features: int) -> InParts | None:
        if n_features > n_rows and not self.scaled:
            return InnerProducts()
        return super().in_parts(n_rows, n_features)


class RidgeClassifierSweep(RidgeSweep):
    estimators = ("sklearn.RidgeClassifier",)
    fits_targets_apart = False

    def targets(self, estimator: Any, y: Any, weights: Array | None) -> tuple[Array, Any, Any]:
        classes, codes = as_classes(y)
        signs = np.where(codes[:, None] == np.arange(len(classes)), 1.0, -1.0)
        if estimator.class_weight:
            by_class = compute_sample_weight(estimator.class_weight, y)
            weights = by_class if weights is None else weights * by_class
        return signs[:, 1:] if len(classes) == 2 else signs, weights, classes

    def exact(self, estimator: Any) -> None:
        return None

    def in_parts(self, n_rows: int, n_features: int) -> InParts | None:
        # Moments would need the classes and their weights, which no part knows alone.
        return super().in_parts(n_rows, n_features) if n_features > n_rows else None


@dataclass(frozen=True, eq=False)
class _FoldRows:
    X: Array
    y: Array
    weights: Array | None
    products: Array
    precision: type


@dataclass(frozen=True)
class InnerProducts(InParts):
    """For wide data: the products between two inner folds are computed once."""

    def summarize(self, X: Any, y: Any, weights: Array | None) -> _FoldRows:
        X = as_dense(X)
        rows = compact(X)
        return _FoldRows(rows, np.asarray(y), weights, rows @ rows.T, float_type(X))

    @staticmethod
    def relate(first: _FoldRows, second: _FoldRows) -> Array:
        return first.X @ second.X.T

    def fit(
        self,
        sweep: RidgeSweep,
        estimator: Any,
        settings: Sequence[Setting],
        parts: Sequence[_FoldRows],
        pairs: Mapping[tuple[int, int], Array],
    ) -> Swept:
        blocks = {(a, a): part.products for a, part in enumerate(parts)} | dict(pairs)
        blocks |= {(b, a): block.T for (a, b), block in pairs.items()}
        order = range(len(parts))
        gram = np.block([[blocks[a, b] for b in order] for a in order]).astype(float, copy=False)
        weighted = [part.weights for part in parts if part.weights is not None]
        given = np.concatenate(weighted) if weighted else None
        y, weights, classes = sweep.targets(estimator, np.concatenate([p.y for p in parts]), given)
        weights = np.ones(len(y)) if weights is None else weights
        shares = weights / weights.sum() * bool(estimator.fit_intercept)

        size, with_mean = gram.trace(), gram @ shares
        gram -= with_mean
        gram -= (with_mean - shares @ with_mean)[:, None]
        if size > _MOST_OFFSET * gram.trace():
            raise Declined("X has a large offset")
        ridge = DualRidge(gram, intercept_column(len(y), estimator.fit_intercept), weights)
        duals = ridge.duals(y, values_of(settings, "alpha"), parts[0].precision)

        ends = np.cumsum([len(part.y) for part in parts])[:-1]
        pieces = zip(np.split(duals, ends, axis=2), parts, strict=True)
        coefs = sum(
            np.tensordot(piece, part.X.astype(float, copy=False), 1) for piece, part in pieces
        )
        intercepts = shares @ y - duals @ with_mean
        return LinearModels(np.transpose(coefs, (0, 2, 1)), intercepts, classes=classes)


SWEEPS = [RidgeSweep(), RidgeClassifierSweep()]
