"""Approximate 95% intervals for a cross-validated estimate. Formulas: docs/intervals.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from dnest.data.rows import Array
from dnest.procedure.metrics.base import Metric
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.target import Truth
from dnest.stats.score_intervals import effective_size, least_interval, wilson

LEVEL = 0.95
_FEW_GROUPS = 5  # in a fold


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
    truths: Sequence[Truth] = (),
    refitted: bool = True,
) -> Interval:
    """`influence` and `weights` have an array for each outer fold, over its held-out rows.

    `truths` are the labels of the rows that were scored. Without them a scarce class goes unseen.
    `refitted` is False for one fixed model, whose errors in different rows are independent.
    """
    if influence is None or not design.partitions or design.time_ordered:
        half, method = _corrected_t(fold_scores, design), "corrected t over folds"
        low, high = estimate - half, estimate + half
    else:
        rows, method = sum(map(np.count_nonzero, weights)) // design.repeats, "per-row variance"
        if design.separation.groups is not None:
            influence, weights = _by_group(influence, design), _by_group(weights, design)
            method = "per-group variance"
            if metric.is_mean:
                influence = _between_folds(influence, weights, fold_scores - estimate, design)
        variance, units = _variance(influence, weights, design)
        inflation = _inflation(design) if refitted else 1
        low, high = _about(estimate, variance, units, int(rows), metric, inflation)
        least = least_interval(metric, estimate, truths, design.repeats, variance, LEVEL)
        if least is not None and (least[0] < low or least[1] > high):
            low, high = min(low, least[0]), max(high, least[1])
            method = f"class sizes and the {method}"
    low, high = np.clip([low, high], *metric.bounds).tolist()
    return Interval(low, high, method)


def _quantile(n: float) -> float:
    return float(stdtrit(n - 1, (1 + LEVEL) / 2))


def _corrected_t(scores: Array, design: Design) -> float:
    """The half-width of Nadeau and Bengio (2003). One split has no spread to go by."""
    if len(scores) < 2:
        return math.nan
    overlap = sum(len(s.test) for s in design.outer) / sum(len(s.train) for s in design.outer)
    return _quantile(len(scores)) * scores.std(ddof=1) * math.sqrt(1 / len(scores) + overlap)


def _by_group(values: Sequence[Array], design: Design) -> list[Array]:
    groups = design.separation.groups
    assert groups is not None
    return [
        np.bincount(np.unique(groups[split.test.positions], return_inverse=True)[1], fold)
        for split, fold in zip(design.outer, values, strict=True)
    ]


def _between_folds(
    influence: Sequence[Array], weights: Sequence[Array], deviations: Array, design: Design
) -> Sequence[Array]:
    """Share each fold's deviation from the estimate among its groups, where they are few.

    The influence on an AUC, or on a difference of AUCs, adds up to zero within a fold. That hides
    1/m of the variance of m groups, and all of it when one group is left out at a time.
    """
    scored = np.flatnonzero([weight.any() for weight in weights])
    if sum(map(np.count_nonzero, weights)) >= _FEW_GROUPS * len(scored):
        return influence
    if len(deviations) == len(weights):  # a subgroup has scores only for the folds that it is in
        deviations = deviations[scored]
    total, whole = sum(map(np.sum, weights)) / design.repeats, list(influence)
    for k, deviation in zip(scored.tolist(), deviations, strict=True):
        share = weights[k] / total
        if abs(whole[k].sum()) <= 1e-9 * abs(deviation) * share.sum():
            whole[k] = whole[k] + share * deviation
    return whole


def _variance(
    influence: Sequence[Array], weights: Sequence[Array], design: Design
) -> tuple[float, float]:
    """The variance of one repeat's estimate, and the number of independent units behind it."""
    moves, sizes = np.concatenate(influence), np.concatenate(weights)
    units = int(np.count_nonzero(sizes)) // design.repeats
    if (effective := _if_dominated(sizes, design)) is None:
        return float((moves**2).sum()) / design.repeats * units / max(units - 1, 1), units
    # A heavy unit pulls the estimate to itself, and so hides its own deviation. The jackknife
    # undoes that; for units of equal weight it is the formula above.
    rest = (1 - sizes / sizes.sum() * design.repeats).clip(min=1e-12)
    squares = float(((moves / rest) ** 2).sum()) / design.repeats
    return squares * (units - 1) / units, effective


def count_units(weights: Sequence[Array], design: Design) -> float:
    """The independent rows or groups behind an interval, which sets its degrees of freedom."""
    sizes = np.concatenate(
        weights if design.separation.groups is None else _by_group(weights, design)
    )
    return _if_dominated(sizes, design) or int(np.count_nonzero(sizes)) // design.repeats


def _if_dominated(sizes: Array, design: Design) -> float | None:
    """The effective number of units, if a few of them hold most of the weight."""
    units = int(np.count_nonzero(sizes)) // design.repeats
    effective = effective_size(sizes) / design.repeats
    dominated = units >= 2 and effective < max(min(10, 0.75 * units), min(20, 0.25 * units))
    return max(effective, 2) if dominated else None


def _inflation(design: Design) -> float:
    """Of the variance, since each fold's rows train the other folds' models."""
    n_folds = len(design.outer) / design.repeats
    return 1 / design.repeats + n_folds / (n_folds - 1)


def _about(
    estimate: float, variance: float, units: float, rows: int, metric: Metric, inflation: float
) -> tuple[float, float]:
    t = _quantile(units)
    half = t * math.sqrt(inflation * variance)
    if metric.interval == "wilson":
        spread = max(estimate * (1 - estimate), 0)
        # With Bessel's factor in both variances, plain rows count as exactly their number.
        bessel = rows / max(rows - 1, 1)
        varies = spread > 1e-12 and variance > 1e-24
        size = (bessel * spread / variance if varies else units) / inflation
        return wilson(estimate, size, t)
    if metric.interval == "log" and estimate != 0:
        with np.errstate(over="ignore"):
            low, high = estimate * np.exp(np.array([-half, half]) / estimate)
        return low, high
    return estimate - half, estimate + half
