"""Held-out predictions of numbers or classes, with weighted ROC and calibration curves."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype

from dnest.data.rows import Array
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.classification import Classification
from dnest.procedure.tasks.registry import recorded_task
from dnest.procedure.tasks.regression import Regression
from dnest.results.finished import Predicted

STEPS = np.linspace(0, 1, 201)


def rows_with_weight(result: Predicted) -> tuple[pd.DataFrame, Array]:
    """The predictions that have any weight, and their weights."""
    rows = result.predictions
    if "weight" not in rows:
        return rows, np.ones(len(rows))
    rows = rows if (rows.weight > 0).all() else rows[rows.weight > 0]
    return rows, rows.weight.to_numpy(float)


def task_of(result: Predicted) -> Task:
    return recorded_task(result.record.task)


def has_classes(result: Predicted) -> bool:
    return isinstance(task_of(result), Classification) and "y_pred" in result.predictions


def numeric_targets(result: Predicted) -> list[str]:
    """What follows "y_true" and "y_pred" in the columns of each target that is a quantity."""
    rows = result.predictions
    if has_classes(result):
        return []
    fits = is_numeric_dtype if isinstance(task_of(result), Regression) else is_float_dtype
    endings = [name.removeprefix("y_true") for name in rows if name.startswith("y_true")]
    return [
        ending
        for ending in endings
        if f"y_pred{ending}" in rows
        and is_numeric_dtype(rows[f"y_true{ending}"])
        and fits(rows[f"y_pred{ending}"])
    ]


@dataclass(frozen=True, eq=False)
class ClassPredictions:
    rows: pd.DataFrame
    weights: Array
    labels: list[Any]
    codes: Array  # of each row's true class

    @classmethod
    def of(cls, result: Predicted) -> "ClassPredictions":
        rows, weights = rows_with_weight(result)
        codes, labels = pd.factorize(rows.y_true, sort=True)
        return cls(rows, weights, labels.tolist(), codes)

    @property
    def repeats(self) -> int:
        return self.rows["repeat"].nunique() if "repeat" in self.rows else 1

    def by_size(self) -> list[int]:
        return np.argsort(-np.bincount(self.codes, self.weights), kind="stable").tolist()

    def shown(self, positive: Any) -> int:
        """Of two classes, the one that gets a curve: the positive one, or else the rarer."""
        return self.labels.index(positive) if positive in self.labels else self.by_size()[-1]

    def probability(self, code: int) -> Array | None:
        column = self.rows.get(f"proba_{self.labels[code]}")
        return None if column is None else column.to_numpy(float)

    def ranking(self, code: int) -> Array | None:
        """Higher where the model leans to this class."""
        if (probability := self.probability(code)) is not None:
            return probability
        if "decision" in self.rows and len(self.labels) == 2:
            # The sign favours the later label by value, whatever a categorical's own order.
            later = self.labels[code] == max(self.labels)
            return self.rows.decision.to_numpy(float) * (1 if later else -1)
        column = self.rows.get(f"decision_{self.labels[code]}")
        return None if column is None else column.to_numpy(float)


def _cumulative_positives(hit: Array, score: Array, weights: Array) -> tuple[Array, Array]:
    """The weight of true and of false positives, as the threshold falls past each score."""
    order = np.argsort(-score)
    hit, score, weights = hit[order], score[order], weights[order]
    last = np.append(score[1:] != score[:-1], True)
    return np.cumsum(weights * hit)[last], np.cumsum(weights * ~hit)[last]


def roc_curve(hit: Array, score: Array, weights: Array) -> Array:
    """The true positive rate at each false positive rate in `STEPS`."""
    true, false = _cumulative_positives(hit, score, weights)
    return np.interp(STEPS, np.append(0, false / false[-1]), np.append(0, true / true[-1]))


def precision_curve(hit: Array, score: Array, weights: Array) -> Array:
    """The precision on first reaching each recall in `STEPS`."""
    true, false = _cumulative_positives(hit, score, weights)
    reached = np.searchsorted(true / true[-1], np.maximum(STEPS - 1e-12, 1e-300))
    return (true / (true + false))[reached]


def binned_means(
    x: Array, y: Array, weights: Array, n_bins: int, mass: Array | None = None
) -> tuple[Array, Array]:
    """The means of x and y in bins of x of about equal `mass`, or weight. Ties stay together."""
    order = np.argsort(x)
    total = np.cumsum((weights if mass is None else mass)[order])
    cuts = x[order[np.searchsorted(total, total[-1] * np.arange(1, n_bins) / n_bins)]]
    bins = np.searchsorted(np.unique(cuts), x)
    sizes = np.bincount(bins, weights)
    x_sums, y_sums = (np.bincount(bins, weights * values)[sizes > 0] for values in (x, y))
    return x_sums / sizes[sizes > 0], y_sums / sizes[sizes > 0]
