"""R² of case-control risks on the liability scale (Lee et al. 2012, Genet Epidemiol 36:214)."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from dnest.data.rows import Array
from dnest.procedure.metrics.r2 import R2
from dnest.procedure.tasks.regression import Regression
from dnest.procedure.tasks.responses import check_probabilities
from dnest.procedure.tasks.target import Truth

NAME = "liability_r2"


@dataclass(frozen=True, eq=False, kw_only=True)
class LiabilityR2(R2):
    """R² of the risks for a status of 0 or 1, corrected for the threshold and for ascertainment.

    `prevalence` is the population's share of cases, which are the class at position `case`.
    """

    prevalence: float
    case: int

    def sums(self, truth: Truth, predicted: Array) -> Array:
        check_probabilities(predicted)
        return super().sums(self._status(truth), predicted[..., self.case])

    def value(self, sums: Array) -> Array:
        observed = super().value(sums)
        scale, bend = self._correction(sums[..., 2], observed)
        return scale * observed / (1 + bend)

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        scale, bend = self._correction(total[2], super().value(total))
        observed = super().influence(self._status(truth), predicted[..., self.case], total)
        return observed * scale / (1 + bend) ** 2

    def _status(self, truth: Truth) -> Truth:
        return replace(truth, y=(truth.codes == self.case).astype(float), task=Regression())

    def _correction(self, share: Array, observed: Array) -> tuple[Array, Array]:
        """The paper's C, and C θ R². `share` is that of cases among the scored rows."""
        k, threshold = self.prevalence, -ndtri(self.prevalence)
        height = np.exp(-(threshold**2) / 2) / np.sqrt(2 * np.pi)
        variance = np.where((share > 0) & (share < 1), share * (1 - share), np.nan)
        scale = (k * (1 - k) / height) ** 2 / variance
        shift = height / k * (share - k) / (1 - k)
        # Held-out R² can be negative, where the formula has a pole. It goes on as a line there.
        return scale, scale * shift * (shift - threshold) * np.maximum(observed, 0)
