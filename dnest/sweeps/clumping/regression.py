"""The last step: each setting's score is fitted beside the covariates.

On the people of its own GWAS a score looks far better than it is, and its slope there is too
steep. So the slope comes from scores that each person gets from the GWAS without their part.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.sweeps.clumping.logistic import Regressions
from dnest.sweeps.clumping.null_model import CovariateFit
from dnest.sweeps.clumping.scan import Grid, Leads, Scan
from dnest.sweeps.clumping.scoring import scores_of


@dataclass(frozen=True, eq=False)
class FittedScores:
    """For each setting: intercept + covariates @ coefficients + slope × score.

    A score is the sum of effect × (count - mean) over its leads. `means` has every marker.
    """

    grid: Grid
    leads: Leads
    means: Array
    slopes: Array
    intercepts: Array
    coefficients: Array

    @classmethod
    def of(cls, X: Any, null: CovariateFit, grid: Grid, scans: Sequence[Scan]) -> "FittedScores":
        means = np.zeros(X.n_markers)
        for scan in scans:
            means[scan.markers] = 2 * scan.frequencies
        leads = [Leads.joined(blocks) for blocks in zip(*(s.leads for s in scans), strict=True)]
        wanted = [(own, X.rows[part]) for own, part in zip(leads[1:], null.parts, strict=True)]
        held_out = np.hstack(scores_of(X, grid, means, wanted))
        slopes, of_basis = _regress(held_out, null, np.concatenate(null.parts))
        # Through ancestry a score overlaps the covariates, and each GWAS's does so differently.
        overlap = sum(scan.overlaps for scan in scans)
        intercepts, coefficients = null.of_covariates(of_basis - slopes[:, None] * overlap)
        return cls(grid, leads[0], means, slopes, intercepts, coefficients)

    def linear_predictors(self, X: Any, covariates: Array) -> Array:
        """Shape (settings, people), for other people in the same files."""
        (scores,) = scores_of(X, self.grid, self.means, [(self.leads, X.rows)])
        scores *= self.slopes[:, None]
        return scores + self.intercepts[:, None] + self.coefficients @ covariates.T


def _regress(scores: Array, null: CovariateFit, people: Array) -> tuple[Array, Array]:
    """Slopes for what the basis leaves of the scores, and the basis's coefficients beside them.

    A slope that would be negative is 0: such a score predicts nothing. Overwrites `scores`.
    """
    n, basis = len(people), null.basis[people]
    weighted = basis * null.variances[people, None]
    scores -= (scores @ weighted @ null.inverse_information) @ basis.T
    spreads = np.sqrt(np.einsum("ij,ij->i", scores, scores) / n)
    spreads[spreads == 0] = np.inf
    scores /= spreads[:, None]
    slopes = np.maximum(scores @ null.residuals[people] / n, 0)
    found = np.column_stack([np.tile(null.coefficients, (len(scores), 1)), slopes])
    if null.logistic:
        useful, regressions = slopes > 0, Regressions.on(basis, null.y[people], float)
        found[:, -1] = np.minimum(slopes / null.variances.mean(), 1)
        found[useful] = regressions.fit(scores[useful], found[useful], 1e-6)[0]
    return found[:, -1] / spreads, found[:, :-1]
