"""The constant that a model without skill would predict, given a training set's y and weights."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.procedure.metrics import per_row
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.known import facts_of, made_from
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.tasks.target import Truth

# From a weight for every row, which is 0 outside the training set, to one row of predictions.
Learner = Callable[[Array], Array]

_MOST_CLASSES_TRIED = 20
_MOST_ROWS_TRIED = 2_000
_QUANTILES_TRIED = np.array([0.01, *np.arange(1, 20) / 20, 0.99])


def is_users_loss(metric: Metric) -> bool:
    return isinstance(getattr(getattr(metric, "losses", None), "__self__", None), per_row.Loss)


class Constants:
    def __init__(self, truth: Truth) -> None:
        self._truth = truth

    def suited_to(self, metric: Metric) -> tuple[Learner, str]:
        """How to learn the constant for the first of the metric's methods, and its name."""
        losses = getattr(metric, "losses", None)
        if self._truth.classes is not None:
            if metric.methods[0] == "predict_proba":
                return self._shares, "the class shares of the training rows"
            if metric.methods[0] == "decision_function":
                return self._equal_decisions, "the same score"
            if losses in (per_row.right, per_row.wrong):
                return self._commonest, "the commonest class"
            return lambda weights: self._best_class(metric, weights), "the class that scores best"
        scorer = metric.scorer if isinstance(metric, Scorer) else None
        constant = facts_of(scorer).constant
        if is_users_loss(metric) or (scorer is not None and constant is None):
            return lambda weights: self._best_number(metric, weights), "the value that scores best"
        if losses is per_row.percentage_error:
            sizes = abs(self._truth.numbers).clip(min=np.finfo(float).eps).mean(axis=1)
            return lambda weights: self._median(weights / sizes), "the value that scores best"
        if losses is per_row.squared_log_error:
            logs = np.log1p(self._truth.numbers)
            return lambda weights: np.expm1(weights @ logs / weights.sum()), "the mean on log scale"
        level = made.keywords.get("alpha", 0.5) if (made := made_from(scorer)) else 0.5
        if constant == "quantile" and level != 0.5:
            name = f"the {level:g} quantile of the training rows"
            return lambda weights: self._quantiles(weights, np.array([level]))[0], name
        if losses is per_row.absolute_error or constant == "quantile":
            return self._median, "the median of the training rows"
        return self._mean, "the mean of the training rows"

    @cached_property
    def codes(self) -> Array:
        """As `Truth.codes`, but by hashing, which for text is many times faster."""
        codes, found = pd.factorize(self._truth.values)
        return np.searchsorted(self._truth.labels, found)[codes]

    def _shares(self, weights: Array) -> Array:
        return np.bincount(self.codes, weights, len(self._truth.labels)) / weights.sum()

    def _equal_decisions(self, weights: Array) -> Array:
        n = len(self._truth.labels)
        return np.zeros(() if n == 2 else n)

    def _commonest(self, weights: Array) -> Array:
        """A class is given by its position."""
        return np.asarray(self._shares(weights).argmax())

    def _best_class(self, metric: Metric, weights: Array) -> Array:
        labels, shares = self._truth.labels, self._shares(weights)
        tried = np.argsort(-shares, kind="stable")[:_MOST_CLASSES_TRIED]
        if isinstance(positive := getattr(metric, "average", None), int):
            return np.asarray(positive)
        # A row for each class is enough, unless the metric is a scorer, which may take no weights.
        by_rows = isinstance(metric, Scorer) and not self._truth.weighted
        truth = self._sample(weights) if by_rows else Truth(labels, shares, True, labels)
        return np.asarray(tried[_best(metric, truth, labels[tried])])

    def _mean(self, weights: Array) -> Array:
        return weights @ self._truth.numbers / weights.sum()

    @cached_property
    def _orders(self) -> Array:
        return np.argsort(self._truth.numbers.T, axis=1)

    def _quantiles(self, weights: Array, levels: Array) -> Array:
        """Shape (levels, targets). Between two values, their middle."""
        columns = []
        for values, order in zip(self._truth.numbers.T, self._orders, strict=True):
            below = np.cumsum(weights[order])
            lower = np.searchsorted(below, levels * below[-1], side="left")
            upper = np.searchsorted(below, levels * below[-1], side="right")
            columns.append((values[order[lower]] + values[order[upper]]) / 2)
        return np.column_stack(columns)

    def _median(self, weights: Array) -> Array:
        return self._quantiles(weights, np.array([0.5]))[0]

    def _best_number(self, metric: Metric, weights: Array) -> Array:
        tried = np.vstack([self._mean(weights), self._quantiles(weights, _QUANTILES_TRIED)])
        sample = self._sample(weights)
        return tried[_best(metric, sample, tried.reshape(-1, *sample.values.shape[1:]))]

    def _sample(self, weights: Array) -> Truth:
        rows = np.flatnonzero(weights)
        return self._truth.take(rows[:: -(-len(rows) // _MOST_ROWS_TRIED)])


def _best(metric: Metric, truth: Truth, tried: Array) -> int:
    predicted = np.repeat(tried[:, None], len(truth.weights), axis=1)
    values = metric.value(metric.sums(truth, predicted))
    values = values if metric.greater_is_better else -values
    return int(np.where(np.isnan(values), -np.inf, values.round(12)).argmax())
