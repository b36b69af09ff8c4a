"""What the sweeps of penalized least squares share: centring, scaling, and fitting from moments."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.estimators.libraries import class_name
from dnest.sweeps.inputs import as_dense, as_targets, float_type
from dnest.sweeps.interface import InParts, Setting, Sweep, Swept
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.settings import is_flag
from dnest.sweeps.solvers.moments import Moments

_MOST_SUMMED_FEATURES = 2000  # each part holds a square matrix of this size


@dataclass(frozen=True, eq=False)
class _Centred:
    """A problem whose rows are centred, scaled, and multiplied by the roots of their weights."""

    Xy: Array
    yy: Array
    weight: float
    precision: type  # that a plain fit would work in


@dataclass(frozen=True, eq=False)
class Tall(_Centred):
    gram: Array


@dataclass(frozen=True, eq=False)
class Wide(_Centred):
    X: Array
    y: Array
    roots: Array


Problem = Tall | Wide


class Solution(NamedTuple):
    """Both have the shape (settings, features, targets). A setting with NaN is declined."""

    coefs: Array
    errors: Array | None = None  # see `LinearModels`

    def unscaled(self, scale: Array) -> "Solution":
        return Solution(*(None if one is None else one / scale[:, None] for one in self))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Summary:
    weighted: Moments
    unweighted: Moments  # a scaler is given no weights
    n_features: int
    precision: type


@dataclass(frozen=True, repr=False)
class LeastSquaresSweep(Sweep):
    """`scaled` stands for a StandardScaler before the model."""

    scaled: bool = False

    takes_sparse = False

    @abstractmethod
    def solve(self, estimator: Any, settings: Sequence[Setting], problem: Problem) -> Solution:
        """The coefficients for every setting."""

    def after(self, step: Any, estimator: Any) -> Sweep | None:
        # With an intercept, centring makes no difference; scaling only rescales the penalty.
        if class_name(step) == "sklearn.StandardScaler" and estimator.fit_intercept:
            known = all(map(is_flag, step.get_params().values())) and step.with_std
            return replace(self, scaled=True) if known else None
        return None

    def in_parts(self, n_rows: int, n_features: int) -> InParts | None:
        return SummedMoments() if n_features <= min(n_rows, _MOST_SUMMED_FEATURES) else None

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> LinearModels:
        X, y = as_dense(X), as_targets(y)
        if X.shape[1] <= len(X):
            return self.from_moments(estimator, settings, SummedMoments().summarize(X, y, weights))
        return self._from_rows(estimator, settings, X, y, weights)

    def from_moments(
        self, estimator: Any, settings: Sequence[Setting], summary: Summary
    ) -> LinearModels:
        moments, p = summary.weighted, summary.n_features
        squares, mean = moments.squares, moments.mean
        if not estimator.fit_intercept:
            squares, mean = squares + moments.weight * np.outer(mean, mean), np.zeros_like(mean)
        scale = np.ones(p)
        if self.scaled:
            plain = summary.unweighted
            spread = plain.squares if plain.squares.ndim == 1 else plain.squares.diagonal()
            scale = _scale(spread[:p] / plain.weight, plain.mean[:p], plain.weight)
        gram, Xy = squares[:p, :p] / np.outer(scale, scale), squares[:p, p:] / scale[:, None]
        problem = Tall(Xy, squares.diagonal()[p:], moments.weight, summary.precision, gram)
        coefs, errors = self.solve(estimator, settings, problem).unscaled(scale)
        if not estimator.fit_intercept:
            return LinearModels(coefs, np.zeros_like(coefs[:, 0]), errors=errors)
        return LinearModels(
            coefs, mean[p:] - moments.shift[:p] @ coefs, moments.origin[:p], errors=errors
        )

    def _from_rows(
        self, estimator: Any, settings: Sequence[Setting], X: Array, y: Array, weights: Array | None
    ) -> LinearModels:
        n, precision = len(X), float_type(X)
        shares = np.full(n, 1 / n) if weights is None else weights / weights.sum()
        centred = float(estimator.fit_intercept)
        origin = X.mean(axis=0, dtype=float) * centred
        X = np.subtract(X, origin, dtype=float)
        scale = np.ones(X.shape[1])
        if self.scaled:
            scale = _scale(np.einsum("ij,ij->j", X, X) / n - X.mean(axis=0) ** 2, origin, n)
        shift, y_mean = shares @ X * centred, shares @ y * centred
        X -= shift
        y = y - y_mean
        if self.scaled:
            X *= 1 / scale
        roots = np.sqrt(np.ones(n) if weights is None else weights)[:, None]
        if weights is not None:
            X *= roots
            y *= roots
        problem = Wide(X.T @ y, (y**2).sum(axis=0), (roots**2).sum(), precision, X, y, roots)
        coefs, errors = self.solve(estimator, settings, problem).unscaled(scale)
        return LinearModels(coefs, y_mean - shift @ coefs, origin, errors=errors)


def _scale(variance: Array, mean: Array, n: float) -> Array:
    """As StandardScaler: a column whose variance is mere rounding is left as it is."""
    constant = variance <= (n * mean * np.finfo(float).eps) ** 2
    return np.sqrt(np.where(constant, 1, variance))


@dataclass(frozen=True)
class SummedMoments(InParts):
    """For tall data: each inner fold is read once, however many training sets hold it."""

    def summarize(self, X: Any, y: Any, weights: Array | None) -> Summary:
        X, y = as_dense(X), as_targets(y)
        weighted = Moments.of(X, y, weights)
        unweighted = weighted if weights is None else Moments.of(X, y, None, diagonal=True)
        return Summary(weighted, unweighted, X.shape[1], float_type(X))

    def fit(
        self,
        sweep: LeastSquaresSweep,
        estimator: Any,
        settings: Sequence[Setting],
        parts: Sequence[Summary],
        pairs: Mapping[tuple[int, int], Any],
    ) -> Swept:
        weighted = Moments.sum([part.weighted for part in parts])
        unweighted = Moments.sum([part.unweighted for part in parts])
        summary = replace(parts[0], weighted=weighted, unweighted=unweighted)
        return sweep.from_moments(estimator, settings, summary)
