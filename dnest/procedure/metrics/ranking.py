"""Metrics of how predictions order the rows of one fold: AUC, average precision, Pearson's r."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import average_precision_score

from dnest.data.rows import Array
from dnest.procedure.metrics.base import PerFold, as_numbers, ratio
from dnest.procedure.tasks.target import Truth

_FEW_ROWS = 4  # of a class, in a fold


@dataclass(frozen=True, eq=False, kw_only=True)
class Auc(PerFold):
    """Area under the ROC curve. With more classes: each class of the fold against the rest."""

    by_prevalence: bool = False

    def score(self, truth: Truth, predicted: Array) -> float:
        return self._measure(truth, predicted)[0]

    def influence(self, truth: Truth, predicted: Array, total: Array) -> Array:
        area, moves = self._measure(truth, predicted)
        # Measured from their own fold's area, m rows of a class hide 1/m of their variance, and a
        # single row all of it. So a few rows also carry the fold's distance from the estimate.
        counts = np.bincount(truth.codes, truth.weights > 0)
        scarce = truth.weights * (counts[truth.codes] < _FEW_ROWS)
        if scarce.any():
            moves = moves + (area - self.value(total)) * scarce / scarce.sum()
        return moves * truth.weights.sum() / total[-1]

    def _measure(self, truth: Truth, predicted: Array) -> tuple[float, Array]:
        if len(truth.labels) == 2:
            scores = predicted if predicted.ndim == 1 else predicted[:, 1]
            return _auc(truth.codes == 1, scores, truth.weights)
        support = np.bincount(truth.codes, truth.weights)
        present = np.flatnonzero(support)
        areas, influences = zip(
            *(_auc(truth.codes == k, predicted[:, k], truth.weights) for k in present), strict=True
        )
        shares = support[present] if self.by_prevalence else None
        return np.average(areas, weights=shares), np.average(influences, axis=0, weights=shares)

    def undefined_on(self, truth: Truth) -> str | None:
        return lacks_classes(truth, 2)


def _auc(positive: Array, scores: Array, weights: Array) -> tuple[float, Array]:
    """The area, and each row's influence on it (LeDell et al. 2015). Ties count half."""
    if np.isnan(scores).any():
        return np.nan, np.full(len(scores), np.nan)
    level = np.unique(scores, return_inverse=True)[1]
    share = weights / np.where(positive, weights[positive].sum(), weights[~positive].sum())
    positives, negatives = (
        np.bincount(level, share * positive),
        np.bincount(level, share * ~positive),
    )
    beats = np.cumsum(negatives) - negatives / 2
    beaten_by = 1 - np.cumsum(positives) + positives / 2
    area = min(float((positives * beats).sum()), 1.0)
    return area, share * (np.where(positive, beats[level], beaten_by[level]) - area)


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragePrecision(PerFold):
    """Of the class at position `positive`, against all the others."""

    positive: int

    def score(self, truth: Truth, predicted: Array) -> float:
        if predicted.ndim == 1:  # a binary decision function speaks for the second class
            predicted = np.column_stack([-predicted, predicted])
        actual, ranks = truth.codes == self.positive, predicted[:, self.positive]
        return float(average_precision_score(actual, ranks, sample_weight=truth.weights))

    def undefined_on(self, truth: Truth) -> str | None:
        if not truth.weights[truth.codes == self.positive].any():
            return f"no row of class {truth.labels.tolist()[self.positive]!r}"
        return lacks_classes(truth, 2)


def lacks_classes(truth: Truth, needed: int) -> str | None:
    found = np.count_nonzero(np.bincount(truth.codes, truth.weights))
    return f"only {found} of the {len(truth.labels)} classes" if found < needed else None


class Pearson(PerFold):
    """Weighted correlation, averaged over targets. Constant predictions have none: NaN."""

    def score(self, truth: Truth, predicted: Array) -> float:
        weights = truth.weights
        y, said = (
            _centred(v, weights) for v in (truth.numbers, as_numbers(truth, predicted[None])[0])
        )
        spreads = np.sqrt((weights @ y**2) * (weights @ said**2))
        return float(ratio(weights @ (y * said), spreads, np.nan).mean())

    def undefined_on(self, truth: Truth) -> str | None:
        counted = truth.numbers[truth.weights > 0]
        if len(counted) < 2:
            return "a single row"
        return "a constant target" if (counted == counted[0]).all(axis=0).any() else None


def _centred(values: Array, weights: Array) -> Array:
    values = values - values[weights.argmax()]  # so that a constant becomes exactly zero
    return values - weights @ values / weights.sum()
