"""How far predictions are from being right on average: overall, and along their range."""

import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from dnest.data.rows import Array
from dnest.procedure.metrics.base import IntervalKind, PerFold
from dnest.procedure.tasks.target import Truth

_LEAST_RISK = 1e-6  # a forest gives risks of 0 and 1, whose log odds are infinite


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration(PerFold):
    """Of the risk of the class at position `event`, or of a number if that is None."""

    event: int | None = None
    interval: IntervalKind = "symmetric"

    @abstractmethod
    def measure(self, y: Array, predicted: Array, weights: Array) -> tuple[float, Array]:
        """The value, and each row's influence on it. Raises ValueError if there is none."""

    def score(self, truth: Truth, predicted: Array) -> float:
        return self._measured(truth, predicted)[0]

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        return self._measured(truth, predicted)[1] * truth.weights.sum() / total[-1]

    def _measured(self, truth: Truth, predicted: Array) -> tuple[float, Array]:
        weights = truth.weights / truth.weights.mean()
        if self.event is None:
            return self.measure(truth.numbers[:, 0], predicted.astype(float), weights)
        observed = (truth.codes == self.event).astype(float)
        return self.measure(observed, predicted[:, self.event].astype(float), weights)


@dataclass(frozen=True, eq=False, kw_only=True)
class ObservedOverExpected(Calibration):
    bounds: tuple[float, float] = (0, math.inf)
    interval: IntervalKind = "log"

    def measure(self, y: Array, predicted: Array, weights: Array) -> tuple[float, Array]:
        if (expected := weights @ predicted) <= 0:
            raise ValueError("The predictions do not add up to more than 0.")
        ratio = weights @ y / expected
        return ratio, weights * (y - ratio * predicted) / expected


class Intercept(Calibration):
    """What must be added to every prediction, or to its log odds, to make the total right."""

    def measure(self, y: Array, predicted: Array, weights: Array) -> tuple[float, Array]:
        if self.event is None:
            shift = np.average(y - predicted, weights=weights)
            return shift, weights * (y - predicted - shift) / weights.sum()
        if len(np.unique(y[weights > 0])) < 2:
            raise ValueError("The rows are all of one class.")
        odds = _log_odds(predicted)
        shift = brentq(lambda a: weights @ (y - expit(odds + a)), -60, 60)
        risk = expit(odds + shift)
        return shift, weights * (y - risk) / (weights @ (risk * (1 - risk)))


class Slope(Calibration):
    """Of the regression of y on the predictions; for risks, the logistic one on their log odds."""

    def measure(self, y: Array, predicted: Array, weights: Array) -> tuple[float, Array]:
        x, counted = predicted if self.event is None else _log_odds(predicted), weights > 0
        if not np.ptp(x[counted]):
            raise ValueError("The predictions are all the same.")
        x = x - np.average(x, weights=weights)
        if self.event is None:
            slope = weights @ (x * y) / (weights @ x**2)
            fitted, information = np.average(y, weights=weights) + slope * x, weights
        else:
            slope, fitted = _logistic(x, y, weights)
            information = weights * fitted * (1 - fitted)
            x = x - np.average(x, weights=information)
        # A row of high leverage pulls the line to itself, and hides a part of its residual (HC3).
        leverage = information * (1 / information.sum() + x**2 / (information @ x**2))
        residuals = (y - fitted) / (1 - leverage).clip(min=1e-12)
        return slope, weights * x * residuals / (information @ x**2)


def _log_odds(risks: Array) -> Array:
    return logit(risks.clip(_LEAST_RISK, 1 - _LEAST_RISK))


def _logistic(x: Array, y: Array, weights: Array) -> tuple[float, Array]:
    """The slope, and the fitted risks."""
    events, others = (x[(y == value) & (weights > 0)] for value in (1, 0))
    if not (len(events) and len(others)):
        raise ValueError("The rows are all of one class.")
    if events.min() >= others.max() or others.min() >= events.max():
        raise ValueError("The risks separate the classes completely, so the slope is infinite.")
    scaled = x[:, None] / x.std()
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    model.fit(scaled, y, sample_weight=weights)
    return float(model.coef_.item() / x.std()), model.predict_proba(scaled)[:, 1]
