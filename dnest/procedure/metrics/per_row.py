"""Metrics that are a weighted mean of one loss or score for each row."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from dnest.data.rows import Array
from dnest.procedure.metrics.base import (
    Metric,
    as_numbers,
    check_predicted_labels,
    ratio,
    weighted_sum,
)
from dnest.procedure.tasks.responses import check_probabilities, check_rows
from dnest.procedure.tasks.target import Truth

_ROUNDING = 1e-9  # a deviance of zero can come out just below it


@dataclass(frozen=True)
class Loss:
    """A metric of your own with one value for each row, pooled and weighted like `mse`.

    Parameters
    ----------
    function : callable
        ``function(y_true, y_pred)`` takes arrays and returns shape (n_rows,).
    response : {"predict", "predict_proba", "decision_function"}
        The method that supplies `y_pred`. Probabilities have a column for each sorted class.
    greater_is_better : bool
    nonnegative : bool
        The loss cannot be below zero, so neither should its interval be.
    name : str, optional
        Defaults to the function's name.

    Examples
    --------
    >>> under = Loss(lambda y, p: np.where(y > p, 3, 1) * abs(y - p), name="shortfall")
    >>> under.function(np.array([2.0, 0.0]), np.array([1.0, 1.0]))
    array([3., 1.])
    """

    function: Callable[[Any, Any], Any]
    _: KW_ONLY
    response: str = "predict"
    greater_is_better: bool = False
    nonnegative: bool = False
    name: str | None = None

    def losses(self, truth: Truth, predicted: Array) -> Array:
        # Copies, because the function may write into its arguments.
        losses = [self.function(truth.values.copy(), one.copy()) for one in predicted]
        if shapes := {np.shape(one) for one in losses} - {truth.weights.shape}:
            raise ValueError(
                f"A Loss must return one value for each row, shape {truth.weights.shape}; it "
                f"returned shape {shapes.pop()}. For a metric of a whole fold, use make_scorer."
            )
        values = np.array(losses, dtype=float)
        if self.nonnegative and (values < -_ROUNDING).any():
            raise ValueError(f"A Loss declared nonnegative returned {np.nanmin(values):g}.")
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class PerRow(Metric):
    """`losses` gives shape (candidates, rows), or (candidates, rows, targets) to be averaged."""

    losses: Callable[[Truth, Array], Array]
    root: bool = False

    combined = "pooled over rows"

    def _losses(self, truth: Truth, predicted: Array) -> Array:
        check_rows(predicted.shape[1:], len(truth.weights))
        with np.errstate(all="ignore"):  # a NaN is reported as the candidate's failure
            return self.losses(truth, predicted).reshape(len(predicted), len(truth.weights), -1)

    def sums(self, truth: Truth, predicted: Array) -> Array:
        totals = weighted_sum(self._losses(truth, predicted), truth.weights)
        return np.column_stack([totals, np.full(len(totals), truth.weights.sum())])

    def value(self, sums: Array) -> Array:
        means = ratio(sums[..., :-1], sums[..., -1:], np.nan)
        return self.sign * (np.sqrt(means) if self.root else means).mean(axis=-1)

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        means = total[:-1] / total[-1]
        deviations = self._losses(truth, predicted[None])[0] - means
        if self.root:
            deviations = ratio(deviations, 2 * np.sqrt(means))
        deviations[truth.weights == 0] = 0
        return truth.weights * deviations.mean(axis=1) / total[-1]


def squared_error(truth: Truth, predicted: Array) -> Array:
    return (as_numbers(truth, predicted) - truth.numbers) ** 2


def absolute_error(truth: Truth, predicted: Array) -> Array:
    return np.abs(as_numbers(truth, predicted) - truth.numbers)


def percentage_error(truth: Truth, predicted: Array) -> Array:
    return absolute_error(truth, predicted) / np.abs(truth.numbers).clip(min=np.finfo(float).eps)


def squared_log_error(truth: Truth, predicted: Array) -> Array:
    return (np.log1p(as_numbers(truth, predicted)) - np.log1p(truth.numbers)) ** 2


def poisson_deviance(truth: Truth, predicted: Array) -> Array:
    y, mean = truth.numbers, _positive(as_numbers(truth, predicted))
    return 2 * (xlogy(y, y / mean) - y + mean)


def gamma_deviance(truth: Truth, predicted: Array) -> Array:
    y, mean = truth.numbers, _positive(as_numbers(truth, predicted))
    return 2 * (np.log(mean / y) + y / mean - 1)


def tweedie_deviance(truth: Truth, predicted: Array, power: float = 1.5) -> Array:
    y, mean = truth.numbers, _positive(as_numbers(truth, predicted))
    one, two = 1 - power, 2 - power
    return 2 * (y**two / (one * two) + mean**one * (mean / two - y / one))


def _positive(means: Array) -> Array:
    return np.where(means > 0, means, np.nan)


def wrong(truth: Truth, predicted: Array) -> Array:
    """With several targets, a row is right only if all of them are."""
    check_predicted_labels(truth, predicted)
    differs = (predicted != truth.values).reshape(len(predicted), len(truth.weights), -1)
    return differs.any(axis=2).astype(float)


def right(truth: Truth, predicted: Array) -> Array:
    return 1 - wrong(truth, predicted)


def log_loss(truth: Truth, predicted: Array) -> Array:
    check_probabilities(predicted)
    given = predicted[:, np.arange(len(truth.codes)), truth.codes]
    eps = np.finfo(given.dtype if given.dtype.kind == "f" else float).eps
    return -np.log(given.clip(eps, 1 - eps), dtype=float)


def brier(truth: Truth, predicted: Array) -> Array:
    check_probabilities(predicted)
    if len(truth.labels) == 2:
        return (predicted[..., 1] - truth.codes) ** 2
    return ((predicted - (truth.codes[:, None] == np.arange(len(truth.labels)))) ** 2).sum(axis=2)
