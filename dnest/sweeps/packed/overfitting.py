"""Telling from its training rows alone that a lasso has been taken too far.

Where each row has about the same leverage, the loss under leave-one-out follows from the degrees of
freedom. For least squares that is generalized cross-validation. It only says where a path may end:
the penalty is still chosen on held-out rows.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from dnest.data.rows import Array
from dnest.sweeps.solvers.likelihoods import Likelihood

_MOST_REACH = 1e6


class Risk(NamedTuple):
    deviance: float  # expected on as many new rows as there are training rows
    freedom: float  # the markers' degrees of freedom

    def is_clearly_above(self, deviance: float) -> bool:
        """By more than the chance in the number of markers accounts for."""
        return self.deviance - deviance > 4 + 2 * self.freedom**0.5


def estimated_risk(likelihood: Likelihood, scores: Array, n_markers: int, l2: float) -> Risk:
    """Of a model with these linear scores, and this ridge penalty on its standardized markers."""
    point, shares = likelihood.at(scores), likelihood.shares
    curvature, n = point.curvature().own[0], 1 / (shares @ shares)

    # Leaving a row out would move its score by `reach` times its slope.
    def leverage(reach: float) -> float:
        return float((curvature * reach / (1 + curvature * reach)).sum())

    def surplus(reach: float) -> float:
        bend = (curvature / (1 + curvature * reach)).sum()
        return leverage(reach) - n_markers * bend / (bend + l2)

    if surplus(most := _MOST_REACH * n) <= 0:
        return Risk(np.inf, n_markers)
    reach = brentq(surplus, 0, most) if n_markers else 0.0
    loss = likelihood.at(scores + reach * point.slopes).value
    return Risk(n * (np.log(loss) if likelihood.is_quadratic else 2 * loss), leverage(reach))
