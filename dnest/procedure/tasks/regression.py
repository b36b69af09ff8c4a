"""Predicting numbers, in one column or several."""

from functools import cached_property
from typing import Self

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.metrics import per_row
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.metrics.sklearn_metrics import properties_of, unpack_scorer
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.base import Baseline, Task
from dnest.procedure.tasks.constants import Learner, best_of, in_each_fold, is_users_loss, sample_of
from dnest.procedure.tasks.target import Truth, is_numeric

_QUANTILES_TRIED = np.array([0.01, *np.arange(1, 20) / 20, 0.99])


class Regression(Task):
    name = "regression"
    recorded_names = ("regression",)
    default_metrics = ("mse", "r2")
    default_preset = "ridge"
    replays_scorers = True

    @classmethod
    def of(cls, y: Array | None) -> Self | None:
        return cls() if is_numeric(y) else None

    def baseline(self, truth: Truth) -> Baseline:
        return _ConstantNumber(truth)


class CountRegression(Regression):
    """Only its presets and default metrics differ, so a run records it as a regression."""

    name = "counts"
    default_metrics = ("poisson_deviance", "mse")
    default_preset = "poisson"
    link = "log"


class TweedieRegression(CountRegression):
    """Amounts that are never negative and may be zero, such as the yearly cost of claims."""

    name = default_preset = "tweedie"
    default_metrics = ("tweedie_deviance", "mse")


class GammaRegression(CountRegression):
    """Amounts above zero, such as the cost of one claim."""

    name = default_preset = "gamma"
    default_metrics = ("gamma_deviance", "mse")


class _ConstantNumber(Baseline):
    def predict(self, metric: Metric, design: Design) -> tuple[Truth, list[Array], str]:
        truth, (learn, name) = self.truth, self._learner(metric)
        learned = in_each_fold(learn, design, truth.weights)
        return truth, [one.reshape(truth.values.shape[1:]) for one in learned], name

    def _learner(self, metric: Metric) -> tuple[Learner, str]:
        losses = getattr(metric, "losses", None)
        scorer = metric.scorer if isinstance(metric, Scorer) else None
        constant = properties_of(scorer).constant
        if is_users_loss(metric) or (scorer is not None and constant is None):
            return lambda weights: self._best_number(metric, weights), "the value that scores best"
        if losses is per_row.percentage_error:
            sizes = abs(self.truth.numbers).clip(min=np.finfo(float).eps).mean(axis=1)
            return lambda weights: self._median(weights / sizes), "the value that scores best"
        if losses is per_row.squared_log_error:
            logs = np.log1p(self.truth.numbers)
            return lambda weights: np.expm1(weights @ logs / weights.sum()), "the mean on log scale"
        level = parts.keywords.get("alpha", 0.5) if (parts := unpack_scorer(scorer)) else 0.5
        if constant == "quantile" and level != 0.5:
            name = f"the {level:g} quantile of the training rows"
            return lambda weights: self._quantiles(weights, np.array([level]))[0], name
        if losses is per_row.absolute_error or constant == "quantile":
            return self._median, "the median of the training rows"
        return self._mean, "the mean of the training rows"

    def _mean(self, weights: Array) -> Array:
        return weights @ self.truth.numbers / weights.sum()

    @cached_property
    def _orders(self) -> Array:
        return np.argsort(self.truth.numbers.T, axis=1)

    def _quantiles(self, weights: Array, levels: Array) -> Array:
        """Shape (levels, targets). Between two values, their middle."""
        columns = []
        for values, order in zip(self.truth.numbers.T, self._orders, strict=True):
            below = np.cumsum(weights[order])
            lower = np.searchsorted(below, levels * below[-1], side="left")
            upper = np.searchsorted(below, levels * below[-1], side="right")
            columns.append((values[order[lower]] + values[order[upper]]) / 2)
        return np.column_stack(columns)

    def _median(self, weights: Array) -> Array:
        return self._quantiles(weights, np.array([0.5]))[0]

    def _best_number(self, metric: Metric, weights: Array) -> Array:
        tried = np.vstack([self._mean(weights), self._quantiles(weights, _QUANTILES_TRIED)])
        sample = sample_of(self.truth, weights)
        return tried[best_of(metric, sample, tried.reshape(-1, *sample.values.shape[1:]))]
