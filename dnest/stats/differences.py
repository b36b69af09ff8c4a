"""The paired difference between two procedures that were scored on the same outer folds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics.per_row import PerRow, squared_error
from dnest.procedure.splits.design import Design
from dnest.stats.intervals import LEVEL, count_units, interval

# All that an interval needs to know of a difference: it is symmetric and has no bounds.
_UNBOUNDED = PerRow(losses=squared_error, interval="symmetric")


class Difference(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float


def paired(first: Pooled, second: Pooled, weights: Sequence[Array], design: Design) -> Difference:
    """First minus second."""
    difference, by_fold = first.estimate - second.estimate, first.fold_scores - second.fold_scores
    if not math.isfinite(difference):
        return Difference(difference, math.nan, math.nan, math.nan)
    influence = None
    if first.influence is not None and second.influence is not None:
        influence = [a - b for a, b in zip(first.influence, second.influence, strict=True)]
    bounds = interval(_UNBOUNDED, difference, by_fold, influence, weights, design)
    # The same model by another route differs by rounding, which may be ever so consistent.
    if abs(difference) <= 1e-12 * abs(first.estimate):
        return Difference(difference, min(bounds.low, 0.0), max(bounds.high, 0.0), 1.0)
    return tested(difference, bounds.low, bounds.high, influence is not None, weights, design)


def tested(
    difference: float,
    low: float,
    high: float,
    has_influence: bool,
    weights: Sequence[Array],
    design: Design,
) -> Difference:
    """Adds the p-value that goes with a t interval: below 0.05 exactly if that leaves out 0."""
    by_rows = has_influence and design.partitions and not design.time_ordered
    freedom = (count_units(weights, design) if by_rows else len(design.outer)) - 1
    reach = difference - low if difference > 0 else high - difference
    if not reach:  # every unit differs alike, which is as likely as so many equal signs
        return Difference(difference, low, high, 0.5**freedom if difference else 1.0)
    t = abs(difference) / reach * stdtrit(freedom, (1 + LEVEL) / 2)
    return Difference(difference, low, high, float(2 * stdtr(freedom, -t)))


def holm(p_values: Array) -> Array:
    """Adjusted so that the chance of any false finding is at most the level. NaN stays."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)
