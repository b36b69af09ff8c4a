"""A training set's markers and covariates as the solvers take them, and the way back."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dnest.data.genotypes.calls import COUNTS
from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.sweeps.columns.covariates import NEGLIGIBLE
from dnest.sweeps.columns.model_matrix import ModelMatrix
from dnest.sweeps.columns.standardized import Standardized
from dnest.sweeps.packed.columns import FileColumns
from dnest.sweeps.packed.counts import AlleleCounts
from dnest.sweeps.relative.corrections import with_pseudo_cases
from dnest.sweeps.solvers.likelihoods import gaussian, logistic


class MarkerWeights(NamedTuple):
    """A model of allele counts and of the covariates as they were given."""

    markers: Array
    weights: Array
    frequencies: Array
    intercept: float
    coefficients: Array


class MarkerProblem:
    """The columns of `data` are the leading ones, and then the markers that pass the `filters`.

    Markers have mean 0 and variance 1 over the rows, whatever their weights, and a missing call
    has the mean. A quantitative trait is what the covariates leave of it, with variance 1.
    """

    def __init__(
        self,
        genotypes: Genotypes,
        covariates: Array,
        y: Array,
        shares: Array,
        *,
        classes: Array | None,
        filters: tuple[float, float],
        precision: type,
    ) -> None:
        counts = AlleleCounts.of(genotypes)
        markers = np.flatnonzero(counts.passing(*filters))
        self.frequencies, self.scales = counts.frequency[markers], counts.variance[markers] ** 0.5
        table = np.nan_to_num(COUNTS - 2 * self.frequencies[:, None]) / self.scales[:, None]
        self.columns = FileColumns(genotypes, markers, table, precision)

        padded = np.pad(covariates, [(0, 0), (0, 1)])  # so that there is a column
        self._fixed = fixed = Standardized.of(padded, shares, n_covariates=padded.shape[1])
        self.leading = leading = fixed.matrix.leading
        squares = self.columns.squares(shares) if np.ptp(shares) else np.ones(len(markers))
        squares = np.concatenate([np.ones(len(leading)), squares])
        self.data = replace(fixed, matrix=ModelMatrix(leading, self.columns), squares=squares)

        self._removed, self._spread = np.zeros(len(leading)), 1.0
        if classes is None:
            first = y[shares.argmax()]
            self._removed = leading @ (shares * (y - first))
            left = y - first - self._removed @ leading
            explained = self._removed[1:] @ self._removed[1:]
            self._removed[0] += first
            self._spread = np.sqrt(shares @ left**2)
            self.y = left / (self._spread if self._spread**2 > NEGLIGIBLE * explained else np.inf)
            self.likelihood = gaussian(self.y, shares)
        else:
            codes = y.astype(int)
            self.likelihood = with_pseudo_cases(logistic(classes, codes, shares), covariates, codes)

    def marker_weights(self, coefs: Array) -> MarkerWeights:
        """From a coefficient for each column of `data`."""
        r, coefs = len(self.leading), coefs * self._spread
        fixed = np.zeros((1, 1, self._fixed.matrix.shape[1]))
        fixed[0, 0, :r] = coefs[:r] + self._removed
        (coefficients,), (intercept,) = self._fixed.models(fixed).first()
        at = np.flatnonzero(coefs[r:])
        weights, frequencies = coefs[r:][at] / self.scales[at], self.frequencies[at]
        intercept -= 2 * frequencies @ weights
        markers = self.columns.markers[at]
        return MarkerWeights(markers, weights, frequencies, intercept, coefficients[:-1])
