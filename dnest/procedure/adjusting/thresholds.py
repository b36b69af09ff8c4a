"""The decision threshold at which a metric is best."""

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.metrics.base import Metric
from dnest.procedure.rules import at_most
from dnest.procedure.tasks.responses import check_rows
from dnest.procedure.tasks.target import Truth

_ROUNDING = 1e-9  # scores this close are one score, however they were computed
_TRIED_AT_ONCE = 200  # thresholds, for a scorer that must be called for each


def best_threshold(metric: Metric, truth: Truth, scores: Array, usual: float) -> float:
    """The least score for the positive class. Of equally good ones, that nearest `usual`."""
    check_rows(scores.shape, len(truth.weights))
    order = np.argsort(scores, kind="stable")
    truth, scores = truth.take(order), scores[order].astype(float)
    gaps = np.flatnonzero(np.diff(scores) > _ROUNDING * np.maximum(abs(scores[1:]), 1e-3))
    below = np.concatenate([[0], gaps + 1, [len(scores)]])  # rows under each threshold
    thresholds = np.concatenate([[-np.inf], (scores[gaps] + scores[gaps + 1]) / 2, [np.inf]])
    values = (_by_calls if metric.per_fold else _by_sums)(metric, truth, below)
    losses = np.nan_to_num(-values if metric.greater_is_better else values, nan=np.inf)
    best = np.flatnonzero(at_most(losses, losses.min()))
    return float(thresholds[best[np.argmin(abs(thresholds[best] - usual))]])


def decided(reached: Array, truth: Truth) -> Array:
    """The label for each row, by whether its score reaches the threshold."""
    positive = truth.task.threshold_class
    return truth.labels[np.where(reached, positive, 1 - positive)]


def _by_sums(metric: Metric, truth: Truth, below: Array) -> Array:
    """Exact, in one pass: the sums are linear in the four cells of the confusion matrix."""
    classes, sums = truth.labels, 0
    for actual in (0, 1):
        row = Truth(classes[[actual]], np.ones(1), truth.weighted, truth.task)
        if_below, if_above = metric.sums(row, decided(np.array([[False], [True]]), truth))
        weight = np.concatenate([[0], np.cumsum(truth.weights * (truth.codes == actual))])
        sums += np.outer(weight[below], if_below) + np.outer(weight[-1] - weight[below], if_above)
    return metric.value(np.asarray(sums))


def _by_calls(metric: Metric, truth: Truth, below: Array) -> Array:
    """Evenly spaced thresholds, then closer ones round the best. Those never tried are NaN."""
    values, low, high = np.full(len(below), np.nan), 0, len(below) - 1
    ranks = np.arange(len(truth.weights))
    while True:
        step = max(1, -(-(high - low) // _TRIED_AT_ONCE))
        for at in [*range(low, high, step), high]:
            said = decided(ranks >= below[at], truth)
            values[at] = metric.value(metric.sums(truth, said[None]))[0]
        if step == 1:
            return values
        best = int(np.nanargmax(values if metric.greater_is_better else -values))
        low, high = max(low, best - step), min(high, best + step)
