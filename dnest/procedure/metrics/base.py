"""The interface of a metric: sufficient statistics (sums) for each fold, and a value from them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.tasks.responses import check_labels, check_rows
from dnest.procedure.tasks.target import Truth

Pooling = Literal["rows", "folds"]
IntervalKind = Literal["symmetric", "log", "wilson", "corrected t"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric(ABC):
    """Arrays of predictions have the shape (candidates, rows, ...), so many are scored at once."""

    name: str = ""
    greater_is_better: bool = True
    sign: int = 1  # -1 for scikit-learn's "neg_" names
    # Methods of the model that can supply predictions, best first. Empty: the model itself.
    methods: tuple[str, ...] = ("predict",)
    bounds: tuple[float, float] = (-math.inf, math.inf)
    interval: IntervalKind = "corrected t"

    combined: ClassVar[str]
    # Whether one fold on its own must give a value, even when rows are pooled.
    per_fold: ClassVar[bool] = False
    # Whether the sums are a weighted total and, last, the total weight.
    is_mean: ClassVar[bool] = True

    @abstractmethod
    def sums(self, truth: Truth, predicted: Array) -> Array:
        """Shape (candidates, sums)."""

    def value(self, sums: Array) -> Array:
        return self.sign * ratio(sums[..., 0], sums[..., -1], np.nan)

    def add(self, sums: Array) -> Array:
        """Join the folds along the first axis."""
        return sums.sum(axis=0)

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        """How far each row of one fold moves the value of `total`, the sums over all folds."""
        raise NotImplementedError  # only the corrected t does without

    def undefined_on(self, truth: Truth) -> str | None:
        """Why these held-out rows alone give no value, if their labels show it."""
        return None if truth.weights.any() else "only rows of zero weight"

    def pool(self, sums: Array, repeats: Array, pooling: Pooling) -> Array:
        """Combine folds (the first axis) within each repeat, then average the repeats."""
        each = [sums[folds] for folds in by_repeat(repeats).values()]
        if pooling == "folds":
            return np.mean([self.value(folds).mean(axis=0) for folds in each], axis=0)
        return np.mean([self.value(self.add(folds)) for folds in each], axis=0)


class PerFold(Metric):
    """A metric of a whole fold. Pooling its rows would mix the scales of different models."""

    combined = "mean of folds, weighted by size"
    per_fold = True

    @abstractmethod
    def score(self, truth: Truth, predicted: Array) -> float:
        """The value for one candidate."""

    def sums(self, truth: Truth, predicted: Array) -> Array:
        check_rows(predicted.shape[1:], len(truth.weights))
        return fold_sums([self.score(truth, one) for one in predicted], truth)


def by_repeat(repeats: Array) -> dict[int, list[int]]:
    """The positions of each repeat's folds."""
    folds: dict[int, list[int]] = {}
    for position, repeat in enumerate(repeats.tolist()):
        folds.setdefault(repeat, []).append(position)
    return folds


def fold_sums(scores: list[float], truth: Truth) -> Array:
    return np.column_stack([scores, np.ones(len(scores))]) * truth.weights.sum()


def weighted_sum(values: Array, weights: Array) -> Array:
    """Over the rows, axis 1. Not a BLAS product, whose last bit depends on the other candidates."""
    values = np.moveaxis(values, 1, -1)
    if not weights.all():
        values, weights = values[..., weights > 0], weights[weights > 0]
    return np.multiply(values, weights, order="C").sum(axis=-1)


def ratio(top: Array, bottom: Array, otherwise: float = 0.0) -> Array:
    out = np.full(np.broadcast(top, bottom).shape, otherwise)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def as_numbers(truth: Truth, predicted: Array) -> Array:
    """Shape (candidates, rows, targets), never broadcast against y by accident."""
    check_shape(truth, predicted)
    return predicted.astype(float, copy=False).reshape(len(predicted), *truth.numbers.shape)


def check_predicted_labels(truth: Truth, predicted: Array) -> None:
    check_shape(truth, predicted)
    check_labels(predicted, truth.values)


def check_shape(truth: Truth, predicted: Array) -> None:
    if predicted.shape[1:] != truth.values.shape:
        raise ValueError(
            f"The predictions have shape {predicted.shape[1:]}, but y has {truth.values.shape}."
        )
