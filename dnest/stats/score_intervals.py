"""Score intervals (Wilson, Newcombe), as a minimum width where a class has few rows.

A variance that is estimated from a handful of rows can be far too small, and is zero when they are
all right or all wrong. A score interval takes its variance from each value that it tries instead.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from dnest.data.rows import Array
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.counts import Counts, precision
from dnest.procedure.metrics.ranking import Auc
from dnest.procedure.tasks.target import Truth

_SCARCE = 30  # rows of a class


def least_interval(
    metric: Metric,
    estimate: float,
    truths: Sequence[Truth],
    repeats: int,
    variance: float,
    level: float,
) -> tuple[float, float] | None:
    """None where the estimated variance can be trusted, or the metric has no score interval."""
    if not isinstance(metric, Auc | Counts) or not truths or truths[0].classes is None:
        return None
    if isinstance(metric, Counts) and metric.formula is precision:
        return None  # it rests on the number of predictions, which the labels do not show
    codes = np.concatenate([truth.codes for truth in truths])
    weights = np.concatenate([truth.weights for truth in truths])
    counts = np.bincount(codes, weights > 0) / repeats
    classes = np.flatnonzero(counts)
    if isinstance(metric, Counts) and isinstance(metric.average, int):
        classes = classes[classes == metric.average]
    if not len(classes) or math.isnan(estimate):
        return None
    if counts[classes].min() > _SCARCE and variance > 1e-24:
        return None
    if isinstance(metric, Auc):
        classes = classes[:1] if len(classes) == 2 else classes  # two classes have one curve
        by_prevalence = metric.by_prevalence
    else:
        by_prevalence = metric.average in ("micro", "weighted")
    shares = np.bincount(codes, weights)[classes] if by_prevalence else np.ones(len(classes))
    shares, z = shares / shares.sum(), float(ndtri((1 + level) / 2))
    sizes = np.array([effective_size(weights[codes == k]) for k in classes]) / repeats
    if isinstance(metric, Auc):
        others = np.array([effective_size(weights[codes != k]) for k in classes]) / repeats
        return _newcombe(estimate, sizes, others, shares, z)
    # As for a mean of the classes' recalls, on the metric's own range.
    bottom, span = metric.bounds[0], metric.bounds[1] - metric.bounds[0]
    low, high = wilson((estimate - bottom) / span, 1 / (shares**2 / sizes).sum(), z)
    return bottom + span * low, bottom + span * high


def effective_size(weights: Array) -> float:
    """Kish's: the number of equal weights whose mean would be as precise."""
    if not weights.any():
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights**2).sum())


def wilson(share: float, size: float, t: float) -> tuple[float, float]:
    spread = max(share * (1 - share), 0)
    centre = (share + t**2 / (2 * size)) / (1 + t**2 / size)
    half = t * math.sqrt(spread / size + t**2 / (4 * size**2)) / (1 + t**2 / size)
    return min(centre - half, share), max(centre + half, share)


def _newcombe(area: float, m: Array, n: Array, shares: Array, z: float) -> tuple[float, float]:
    """The areas within z of their own standard errors of `area` (Newcombe 2006)."""

    def is_within(a: float) -> bool:
        pairs = 1 + ((m + n) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
        return bool((a - area) ** 2 <= z**2 * a * (1 - a) * (shares**2 * pairs / (m * n)).sum())

    def towards(outside: float) -> float:
        inside = area
        for _ in range(40):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if is_within(middle) else (inside, middle)
        return inside

    return towards(0.0), towards(1.0)
