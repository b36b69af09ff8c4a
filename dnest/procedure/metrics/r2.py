"""R² from pooled sums."""

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.metrics.base import Metric, ratio, weighted_sum
from dnest.procedure.metrics.per_row import squared_error
from dnest.procedure.tasks.target import Truth


class R2(Metric):
    """For each target: rows, weight, mean, squares about the mean, squared residuals.

    Squares are kept about each fold's own mean, since raw ones lose all digits to a large offset.
    """

    combined = "from pooled sums"
    is_mean = False

    def sums(self, truth: Truth, predicted: Array) -> Array:
        y, weights = truth.numbers, truth.weights
        # Measuring from a value of y makes the spread of a constant exactly zero.
        mean = y[0] + ratio(weights @ (y - y[0]), weights.sum())
        residual = weighted_sum(squared_error(truth, predicted), weights)
        about_y = (len(y), weights.sum(), mean, weights @ (y - mean) ** 2)
        return np.concatenate(np.broadcast_arrays(*about_y, residual), axis=-1)

    def add(self, sums: Array) -> Array:
        rows, weight, mean, spread, residual = np.split(sums, 5, axis=-1)
        grand = mean[0] + ratio((weight * (mean - mean[0])).sum(axis=0), weight.sum(axis=0))
        spread = spread + weight * (mean - grand) ** 2
        totals = rows.sum(0), weight.sum(0), grand, spread.sum(0), residual.sum(0)
        return np.concatenate(totals, axis=-1)

    def value(self, sums: Array) -> Array:
        rows, weight, _, spread, residual = np.split(sums, 5, axis=-1)
        # A constant target scores 1 if it is hit exactly and else 0, as in scikit-learn.
        r2 = np.where(spread == 0, residual == 0, 1 - ratio(residual, spread))
        return np.where((rows < 2) | (weight == 0), np.nan, r2).mean(axis=-1)

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        _, _, mean, spread, residual = np.split(total, 5)
        expected = ratio(residual, spread) * (truth.numbers - mean) ** 2
        errors = squared_error(truth, predicted[None])[0]
        return truth.weights * ratio(expected - errors, spread).mean(axis=1)

    def undefined_on(self, truth: Truth) -> str | None:
        return "a single row" if len(truth.weights) < 2 else super().undefined_on(truth)
