"""Logistic recalibration: one slope for a classifier's scores, and an intercept for each class.

Under a strong penalty a model's scores barely differ from the log odds of its training rows, and
the slope is large. Scores are therefore measured from those log odds. Otherwise the slope would
magnify how much the inner training sets differ in their share of cases.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from dnest.data.rows import Array

_LEAST_SHARE_OF_VOTES = 0.005
_LEAST_SLOPE = 1e-3  # for scores of spread 1; above 0, so that the rows keep their order
_ROUNDING = 1e-6  # a spread of scores that is no sign of anything


@dataclass(frozen=True, eq=False)
class Recalibration:
    """Probabilities are the softmax of ``slope * class_scores(outputs) + intercepts``."""

    method: str  # of the classifier, whose output this takes
    slope: float
    intercepts: Array

    def predict_proba(self, outputs: Array) -> Array:
        return softmax(self.slope * class_scores(outputs, self.method) + self.intercepts, axis=1)


def class_scores(outputs: Array, method: str) -> Array:
    """Shape (rows, classes), on the scale of log probabilities."""
    outputs = np.asarray(outputs, float)
    if method == "predict_proba":
        return np.log(outputs + _LEAST_SHARE_OF_VOTES)
    return outputs if outputs.ndim == 2 else np.column_stack([np.zeros(len(outputs)), outputs])


def fit_slope(scores: Array, codes: Array, weights: Array) -> tuple[float, Array]:
    """The slope and intercepts of greatest likelihood, for Platt's softened labels."""
    scores = scores - scores.mean(axis=1, keepdims=True)
    shares, k = weights / weights.sum(), scores.shape[1]
    centre = shares @ scores
    spread = np.sqrt(shares @ ((scores - centre) ** 2).mean(axis=1))
    standard = (scores - centre) / spread if spread > _ROUNDING else np.zeros_like(scores)
    # Each class gets one made-up row in doubt, so that separable scores give a finite slope.
    doubt = 1 / (np.bincount(codes[weights > 0], minlength=k) + 2)[codes, None]
    labels = np.where(codes[:, None] == np.arange(k), 1 - doubt, doubt / (k - 1))

    def loss(x: Array) -> tuple[float, Array]:
        logs = log_softmax(x[0] * standard + x[1:], axis=1)
        errors = shares[:, None] * (np.exp(logs) - labels)
        gradient = np.append(np.vdot(errors, standard), errors.sum(axis=0))
        return -shares @ (labels * logs).sum(axis=1), gradient

    start = np.append(1.0, np.log(shares @ labels))
    bounds = [(_LEAST_SLOPE, None), *[(None, None)] * k]
    x = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-13).x
    slope = x[0] / spread if spread > _ROUNDING else 1.0
    return slope, x[1:] - slope * centre
