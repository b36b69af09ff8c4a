"""The trait on the covariates alone, which every marker's test starts from."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.sweeps.clumping.logistic import fit_null
from dnest.sweeps.columns.covariates import orthonormal

N_PARTS = 10


@dataclass(frozen=True, eq=False)
class CovariateFit:
    """`basis` is a column of ones, and then (covariates - centre) @ transform, which is white.

    `coefficients` are those of the basis. `variances` are all 1 unless the model is logistic.
    `parts` are the positions of the people whom each further GWAS leaves out. `grams` has each
    part's weighted products among the basis and the working residuals.
    """

    y: Array
    logistic: bool
    centre: Array
    transform: Array
    basis: Array
    coefficients: Array
    residuals: Array
    variances: Array
    parts: list[Array]
    grams: Array

    @classmethod
    def of(cls, covariates: Array, y: Array, logistic: bool, families: Array) -> "CovariateFit":
        n, centre = len(y), covariates.mean(axis=0)
        centred = (covariates - centre) * (np.ptp(covariates, axis=0) > 0)
        transform = orthonormal(centred, np.full(n, 1 / n))
        basis = np.column_stack([np.ones(n), centred @ transform])
        if logistic:
            coefficients, means = fit_null(basis, y)
            variances = means * (1 - means)
        else:
            coefficients, variances = y @ basis / n, np.ones(n)
            means = basis @ coefficients
        root, parts = np.sqrt(variances).clip(1e-100), _deal(families, y)
        rows = np.column_stack([basis * root[:, None], (y - means) / root])
        grams = np.array([rows[part].T @ rows[part] for part in parts])
        fitted = basis, coefficients, y - means, variances
        return cls(y, logistic, centre, transform, *fitted, parts, grams)

    @property
    def inverse_information(self) -> Array:
        return np.linalg.pinv(self.grams.sum(axis=0)[:-1, :-1], 1e-10, hermitian=True)

    def of_covariates(self, coefficients: Array) -> tuple[Array, Array]:
        """Rows of coefficients of the basis, as intercepts and coefficients of the covariates."""
        slopes = coefficients[:, 1:] @ self.transform.T
        return coefficients[:, 0] - slopes @ self.centre, slopes


def _deal(families: Array, y: Array) -> list[Array]:
    """Whole families, in turn by size and trait, so that the parts are alike."""
    codes, _ = pd.factorize(families)
    if codes.max() == 0:
        codes = np.arange(len(y))
    sizes = np.bincount(codes)
    order = np.lexsort([np.bincount(codes, y) / sizes, -sizes])
    part_of = np.argsort(order)[codes] % N_PARTS
    return [np.flatnonzero(part_of == part) for part in range(part_of.max() + 1)]
