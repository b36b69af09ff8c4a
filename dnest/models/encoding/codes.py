"""Finding whole numbers whose effect is plainly no straight line, such as hours or regions."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, logit

from dnest.data.rows import Array

_MOST_COLUMNS, _MOST_CLASSES = 100, 10
_LONGEST_RANGE = 31
_FEWEST_ROWS = 5  # with one value, for its mean to count
_SIGNIFICANT = 0.005


def find_codes(numbers: Array, low: Array, high: Array, link: str, y: Any) -> list[int]:
    """The positions of such columns. Allele dosages are left alone."""
    y, span = np.asarray(y), high - low
    if numbers.shape[1] > _MOST_COLUMNS or y.size != len(numbers):
        return []
    at = np.flatnonzero((span >= 2) & (span <= _LONGEST_RANGE) & ~((low == 0) & (high == 2)))
    at = at[~(numbers[:100, at] % 1 > 0).any(axis=0) & (low[at] % 1 == 0)]
    targets = _targets(y.ravel(), link) if at.size else []
    found = []
    for j in at.tolist():
        steps = numbers[:, j] - low[j]
        known: Any = ~np.isnan(steps) if np.isnan(steps.sum()) else slice(None)
        codes = steps[known].astype(np.intp)
        chances = (_chance_if_straight(codes, one[known], link) for one in targets)
        if (codes == steps[known]).all() and any(p < _SIGNIFICANT / len(targets) for p in chances):
            found.append(j)
    return found


def _targets(y: Array, link: str) -> list[Array]:
    if link != "logit":
        return [y.astype(float)] if y.dtype.kind in "fiub" else []
    codes, classes = pd.factorize(y, sort=True)
    tested = range(1 if len(classes) == 2 else min(len(classes), _MOST_CLASSES))
    return [(codes == k).astype(float) for k in tested]


def _chance_if_straight(codes: Array, y: Array, link: str) -> float:
    """The p-value of a test for lack of fit: the mean at each value against a line on the link."""
    sizes, sums = np.bincount(codes), np.bincount(codes, y)
    values = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if len(values) < 3 or not np.ptp(y) or (link == "log" and y.min() < 0):
        return 1.0
    n, means = sizes[values], sums[values] / sizes[values]
    if link == "logit":
        risks = (sums[values] + 0.5) / (n + 1)
        levels, variances = logit(risks), 1 / (risks * (1 - risks))
    else:
        deviations = y - (sums / sizes.clip(min=1))[codes]
        variances = np.bincount(codes, deviations**2)[values] / (n - 1)
        # A value's own variance is unreliable in few rows, so it may only widen the common one.
        common = max(np.average(variances, weights=n), 1e-12 * np.ptp(y) ** 2)
        levels, variances = means, np.maximum(variances, common)
        if link == "log":
            means = means + y.mean() / n  # one average row more, for values without any event
            levels, variances = np.log(means), variances / means**2
    weights = np.sqrt(n / variances)
    line = np.polyval(np.polyfit(values, levels, 1, w=weights), values)
    return float(chdtrc(len(values) - 2, ((weights * (levels - line)) ** 2).sum()))
