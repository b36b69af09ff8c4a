"""What the sweeps of penalized least squares share: fitting from moments, where X is tall."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.columns.base import scaler_scale
from dnest.sweeps.inputs import as_matrix, as_targets, float_type
from dnest.sweeps.interface import InParts, Setting, Swept
from dnest.sweeps.linear import LinearModels
from dnest.sweeps.scaling import ScalingSweep
from dnest.sweeps.solvers.moments import Moments

MOST_SUMMED_FEATURES = 2000  # each part holds a square matrix of this size


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """XᵀX, Xᵀy and yᵀy of rows that are centred, scaled, and multiplied by roots of weights."""

    gram: Array
    Xy: Array
    yy: Array
    weight: float
    precision: type  # that a plain fit would work in


class Solution(NamedTuple):
    """The arrays have the shape (settings, features, targets). A setting with NaN is declined."""

    coefs: Array
    errors: Array | None = None  # see `LinearModels`, as for `more`, its other fields
    more: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class Summary:
    weighted: Moments
    unweighted: Moments  # a scaler is given no weights
    n_features: int
    precision: type


class LeastSquaresSweep(ScalingSweep):
    @abstractmethod
    def solve(
        self, estimator: Any, settings: Sequence[Setting], problem: CrossProducts
    ) -> Solution:
        """The coefficients for every setting."""

    @abstractmethod
    def from_rows(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Array, weights: Array
    ) -> LinearModels:
        """For an X that has too many columns for their cross-products."""

    def prefers_moments(self, settings: Sequence[Setting], X: Any) -> bool:
        return X.shape[1] <= min(X.shape[0], MOST_SUMMED_FEATURES)

    def in_parts(self, n_rows: int, n_features: int) -> InParts | None:
        return SummedMoments() if n_features <= min(n_rows, MOST_SUMMED_FEATURES) else None

    def fit(
        self, estimator: Any, settings: Sequence[Setting], X: Any, y: Any, weights: Array | None
    ) -> LinearModels:
        X, y = self.checked(X), as_targets(y)
        if self.prefers_moments(settings, X):
            return self.from_moments(estimator, settings, _summary(X, y, weights))
        weights = np.ones(len(y)) if weights is None else weights
        return self.from_rows(estimator, settings, X, y, weights)

    def from_moments(
        self, estimator: Any, settings: Sequence[Setting], summary: Summary
    ) -> LinearModels:
        moments, p = summary.weighted, summary.n_features
        squares, mean = moments.squares, moments.mean
        # A column that is constant in the rows with weight keeps some rounding if others differ.
        factor = 1.0 * (squares.diagonal() > 1e-13 * moments.weight * moments.shift**2)
        if not estimator.fit_intercept:
            squares, mean = squares + moments.weight * np.outer(mean, mean), np.zeros_like(mean)
            factor[:] = 1
        scale = np.ones(p)
        if self.scaled:
            plain = summary.unweighted
            spread = plain.squares if plain.squares.ndim == 1 else plain.squares.diagonal()
            scale = scaler_scale(spread[:p] / plain.weight, plain.mean[:p], plain.weight)
        factor[:p] /= scale
        gram = squares[:p, :p] * factor[:p]
        gram *= factor[:p, None]
        Xy, yy = (
            squares[:p, p:] * np.outer(factor[:p], factor[p:]),
            (squares.diagonal() * factor)[p:],
        )
        problem = CrossProducts(gram, Xy, yy, moments.weight, summary.precision)
        coefs, errors, more = self.solve(estimator, settings, problem)
        coefs, errors = coefs / scale[:, None], None if errors is None else errors / scale[:, None]
        if not estimator.fit_intercept:
            return LinearModels(coefs, np.zeros_like(coefs[:, 0]), errors=errors, **more)
        return LinearModels(
            coefs,
            mean[p:] - moments.shift[:p] @ coefs,
            moments.origin[:p],
            errors=errors,
            intercept_errors=None if errors is None else -moments.shift[:p] @ errors,
            **more,
        )


def _summary(X: Any, y: Array, weights: Array | None) -> Summary:
    weighted = Moments.of(X, y, weights)
    unweighted = weighted if weights is None else Moments.of(X, y, None, diagonal=True)
    return Summary(weighted, unweighted, X.shape[1], float_type(X))


@dataclass(frozen=True)
class SummedMoments(InParts):
    """For tall data: each inner fold is read once, however many training sets hold it."""

    def summarize(self, X: Any, y: Any, weights: Array | None) -> Summary:
        return _summary(as_matrix(X), as_targets(y), weights)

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
