"""Approximate 95% intervals for a cross-validated estimate. docs/method.md has the formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dnest.data.rows import Array
from dnest.procedure.design import Design
from dnest.procedure.metrics.base import Metric

LEVEL = 0.95


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    method: str


def interval(
    metric: Metric,
    estimate: float,
    fold_scores: Array,
    influence: Sequence[Array] | None,
    weights: Sequence[Array],
    design: Design,
) -> Interval:
    """`influence` and `weights` have an array for each outer fold, over its held-out rows."""
    if influence is None or not design.partitions or design.time_ordered:
        half, method = _corrected_t(fold_scores, design), "corrected t over folds"
        low, high = estimate - half, estimate + half
    else:
        variance, units = _variance(influence, weights, design)
        rows = sum(map(np.count_nonzero, weights)) // design.repeats
        low, high = _about(estimate, variance, units, int(rows), metric, design)
        method = f"per-{'row' if design.separation.groups is None else 'group'} variance"
    low, high = np.clip([low, high], *metric.bounds).tolist()
    return Interval(low, high, method)


def _quantile(n: int) -> float:
    return float(stdtrit(n - 1, (1 + LEVEL) / 2))


def _corrected_t(scores: Array, design: Design) -> float:
    """The half-width of Nadeau and Bengio (2003). One split has no spread to go by."""
    if len(scores) < 2:
        return math.nan
    overlap = sum(len(s.test) for s in design.outer) / sum(len(s.train) for s in design.outer)
    return _quantile(len(scores)) * scores.std(ddof=1) * math.sqrt(1 / len(scores) + overlap)


def _variance(
    influence: Sequence[Array], weights: Sequence[Array], design: Design
) -> tuple[float, int]:
    """The variance of one repeat's estimate, and the number of independent units behind it."""
    groups = design.separation.groups
    squares, units = 0.0, 0
    for split, values, weight in zip(design.outer, influence, weights, strict=True):
        if groups is not None:
            codes = groups[split.test.positions]
            values, weight = np.bincount(codes, values), np.bincount(codes, weight)
        squares += float((values**2).sum())
        units += int(np.count_nonzero(weight))
    units //= design.repeats
    return squares / design.repeats * units / max(units - 1, 1), units


def _about(
    estimate: float, variance: float, units: int, rows: int, metric: Metric, design: Design
) -> tuple[float, float]:
    n_folds = len(design.outer) / design.repeats
    inflation = 1 / design.repeats + n_folds / (n_folds - 1)
    t = _quantile(units)
    half = t * math.sqrt(inflation * variance)
    if metric.interval == "wilson":
        spread = max(estimate * (1 - estimate), 0)
        # With Bessel's factor in both variances, plain rows count as exactly their number.
        bessel = rows / max(rows - 1, 1)
        varies = spread > 1e-12 and variance > 1e-24
        size = (bessel * spread / variance if varies else units) / inflation
        centre = (estimate + t**2 / (2 * size)) / (1 + t**2 / size)
        half = t * math.sqrt(spread / size + t**2 / (4 * size**2)) / (1 + t**2 / size)
        return min(centre - half, estimate), max(centre + half, estimate)
    if metric.interval == "log" and estimate != 0:
        return estimate * math.exp(-half / estimate), estimate * math.exp(half / estimate)
    return estimate - half, estimate + half
