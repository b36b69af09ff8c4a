"""A fitted polygenic score: what predictions, coefficients and exported weights are made from."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from dnest.data.genotypes.matching import find_markers
from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array


@dataclass(frozen=True, eq=False)
class PolygenicScore:
    """intercept + encoded covariates @ coefficients + counts of effect alleles @ weights.

    `markers` has those with a weight: the columns of `Genotypes.markers`, and `marker` (its
    position there), `weight` and `frequency` (of the effect allele, in the training rows). A
    missing call counts as twice the frequency. `encoder` is the fitted `TableEncoder` of
    `Genotypes.table`, or None if that had no columns. Under the link "logit", the sum is the log
    odds of the second class.
    """

    markers: pd.DataFrame
    intercept: float
    link: Literal["identity", "logit"]
    encoder: Any
    coefficients: Array

    @classmethod
    def of(
        cls,
        X: Genotypes,
        at: Array,
        weights: Array,
        frequencies: Array,
        intercept: float,
        link: Literal["identity", "logit"],
        encoder: Any = None,
        coefficients: Any = (),
    ) -> "PolygenicScore":
        """`weights` and `frequencies` are of the markers `at`. The intercept is for raw counts."""
        markers = X.markers.take(at).assign(marker=at, weight=weights, frequency=frequencies)
        markers = markers[markers["weight"] != 0].sort_values("marker", ignore_index=True)
        return cls(markers, float(intercept), link, encoder, np.asarray(coefficients, float))

    def linear_predictor(self, X: Genotypes | pd.DataFrame) -> Array:
        """X may be another cohort, or a frame with a column of counts for each marker."""
        total = self.intercept + self.allele_sums(X)
        if self.encoder is not None:
            table = X.table if isinstance(X, Genotypes) else X
            total += self.encoder.transform(table) @ self.coefficients
        return total

    def allele_sums(self, X: Genotypes | pd.DataFrame) -> Array:
        """The markers' part. One that X lacks counts as a missing call in everyone."""
        from dnest.models.polygenic.sums import weighted_sums

        weights = self.markers["weight"].to_numpy(float)
        means = 2 * self.markers["frequency"].to_numpy(float)
        if not isinstance(X, Genotypes):
            counts = X[self.markers["id"]].to_numpy(float, na_value=np.nan)
            return np.where(np.isnan(counts), means, counts) @ weights
        match = find_markers(self.markers, X.markers)
        found = match.at >= 0
        # What each of PLINK's four codes adds: two copies, a missing call, one copy, none.
        first = np.where(match.swapped, 0.0, 2.0)
        values = weights[:, None] * np.column_stack([first, means, np.ones(len(first)), 2 - first])
        return weighted_sums(X, match.at[found], values[found]) + values[~found, 1].sum()
