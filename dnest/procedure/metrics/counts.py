"""Metrics of pooled class counts: F1, precision, recall, balanced accuracy and MCC."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.metrics.base import Metric, check_predicted_labels, ratio, weighted_sum
from dnest.procedure.tasks.target import Truth, encode

# Of (hits, predicted, actual), each with the classes on its last axis.
Formula = Callable[[Array, Array, Array], Array]


@dataclass(frozen=True, eq=False, kw_only=True)
class Counts(Metric):
    """For each class: the weight of hits, of predictions and of actual rows, and its mentions.

    `average` is "macro", "micro", "weighted", the position of the positive class, or None for a
    formula that joins the classes itself. As in scikit-learn, 0/0 counts as 0.
    """

    formula: Formula
    average: str | int | None

    combined = "from pooled counts"
    is_mean = False

    def sums(self, truth: Truth, predicted: Array) -> Array:
        check_predicted_labels(truth, predicted)
        if truth.classes is None:  # an indicator column for each label
            actual, said = np.broadcast_arrays(truth.values != 0, predicted != 0)
            counts = [weighted_sum(flags, truth.weights) for flags in (actual & said, said, actual)]
            return np.concatenate([*counts, np.ones_like(counts[0])], axis=1)
        n, actual, weights = len(truth.labels), truth.codes, truth.weights
        support, mentions = np.bincount(actual, weights, n), np.bincount(actual, minlength=n)
        rows = [
            [
                np.bincount(said, weights * (said == actual), n),
                np.bincount(said, weights, n),
                support,
                mentions + np.bincount(said, minlength=n),
            ]
            for said in encode(predicted, truth.labels)
        ]
        return np.reshape(rows, (len(predicted), -1))

    def value(self, sums: Array) -> Array:
        hits, said, actual, mentions = np.split(sums, 4, axis=-1)
        if self.average == "micro":
            return self.formula(hits.sum(axis=-1), said.sum(axis=-1), actual.sum(axis=-1))
        scores = self.formula(hits, said, actual)
        if self.average is None:
            return scores
        if isinstance(self.average, int):
            return scores[..., self.average]
        shares = actual if self.average == "weighted" else mentions > 0
        return ratio((scores * shares).sum(axis=-1), shares.sum(axis=-1))

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        # Central differences. No row adds to a count of zero, so its slope is never used.
        steps = np.diag(total * 1e-6)
        slopes = ratio(self.value(total + steps) - self.value(total - steps), 2e-6 * total)
        by_hit, by_said, by_actual, _ = np.split(slopes, 4)
        weight = np.split(total, 4)[2].sum()
        if truth.classes is None:
            actual, said = truth.values != 0, predicted != 0
            moves = (actual & said) @ by_hit + said @ by_said + actual @ by_actual
        else:
            actual, said = truth.codes, encode(predicted, truth.labels)
            moves = (said == actual) * by_hit[said] + by_said[said] + by_actual[actual]
        # Slopes that cancel, as at a perfect score, leave only the error of the differences.
        return truth.weights * np.where(abs(moves) * weight < 1e-7, 0, moves)


def precision(hits: Array, said: Array, actual: Array) -> Array:
    return ratio(hits, said)


def recall(hits: Array, said: Array, actual: Array) -> Array:
    return ratio(hits, actual)


def f1(hits: Array, said: Array, actual: Array) -> Array:
    return ratio(2 * hits, said + actual)


def jaccard(hits: Array, said: Array, actual: Array) -> Array:
    return ratio(hits, said + actual - hits)


def balanced_accuracy(hits: Array, said: Array, actual: Array) -> Array:
    return ratio(ratio(hits, actual).sum(axis=-1), (actual > 0).sum(axis=-1))


def matthews(hits: Array, said: Array, actual: Array) -> Array:
    def spread(counts: Array) -> Array:
        return (counts * (counts.sum(axis=-1, keepdims=True) - counts)).sum(axis=-1)

    covariance = hits.sum(axis=-1) * actual.sum(axis=-1) - (said * actual).sum(axis=-1)
    return ratio(covariance, np.sqrt(spread(said) * spread(actual)))
