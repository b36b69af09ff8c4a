"""The tails of columns: a logarithm for a long right one, and fences beyond ordinary ones."""

from typing import Any

import numpy as np

from dnest.data.rows import Array

_FEWEST_VALUES = 6
_SAMPLED_CELLS, _FEWEST_ROWS, _MOST_ROWS = 2_000_000, 200, 1000
_MOST_COMPARED_COLUMNS = 100
_CLEAR_GAIN = 6  # in twice the log likelihood


def find_skewed(
    numbers: Array, low: Array, mean: Array, high: Array, tail_ratio: float
) -> tuple[Array, Array]:
    """Their positions, and for each the shift that makes log(x + shift) about symmetric.

    A column is skewed if its upper tail is over `tail_ratio` times as long as its lower one.
    """
    is_flag_or_dosage = (low == 0) & np.isin(high, (1, 2))
    at = np.flatnonzero((high - mean > tail_ratio * (mean - low) / 1.5) & ~is_flag_or_dosage)
    if not at.size:
        return at, np.empty(0)
    n_rows = int(np.clip(_SAMPLED_CELLS // len(at), _FEWEST_ROWS, _MOST_ROWS))
    n_values, (lower, middle, upper) = _distinct_quantiles(_sample(numbers, n_rows)[:, at])
    below, above = middle - lower, upper - middle
    skewed = (n_values >= _FEWEST_VALUES) & (above > tail_ratio * below)
    at, lower, below, above = at[skewed], lower[skewed], below[skewed], above[skewed]
    # The logarithms of the three quantiles are evenly spaced if measured from here.
    origin = lower - below**2 / (above - below)
    return at, -np.minimum(origin, low[at] - (lower - low[at]) / 2)


def find_fences(numbers: Array) -> tuple[Array, Array]:
    """Lower and upper limits that only an error would pass. Infinite where a tail is long."""
    if not 0 < numbers.shape[1] <= _MOST_COMPARED_COLUMNS:
        return np.full(numbers.shape[1], -np.inf), np.full(numbers.shape[1], np.inf)
    sample = _sample(numbers, _MOST_ROWS)
    n_values, (lower, middle, upper) = _distinct_quantiles(sample)
    below, above = middle - lower, upper - middle
    far_out = (sample > upper + 1.5 * above) | (sample < lower - 1.5 * below)
    is_ordinary = (n_values >= 20) & (far_out.sum(axis=0) <= 2)
    return (
        np.where(is_ordinary & (below <= 3 * above), lower - 4 * below, -np.inf),
        np.where(is_ordinary & (above <= 3 * below), upper + 4 * above, np.inf),
    )


def _sample(rows: Array, most: int) -> Array:
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def _distinct_quantiles(sample: Array) -> tuple[Array, Array]:
    """Each column's number of distinct values, and the 5%, 50% and 95% points among those.

    Counting each value once keeps a mass of zeros from hiding the shape of the rest.
    """
    ordered = np.array(sample.T, dtype=float, order="C")
    ordered.sort()  # missing values come last
    is_new = np.ones(ordered.shape, bool)
    np.greater(ordered[:, 1:], ordered[:, :-1], out=is_new[:, 1:])
    counts = is_new.sum(axis=1)
    ranks = np.rint(np.outer([0.05, 0.5, 0.95], counts - 1)).astype(int)
    return counts, ordered[is_new][np.cumsum(counts) - counts + ranks]


def skewed_for_least_squares(
    numbers: Array, low: Array, mean: Array, high: Array, y: Any
) -> tuple[Array, Array]:
    """As `find_skewed`, but none unless the logarithms clearly lower the leave-one-out error."""
    y, none = np.asarray(y), (np.empty(0, int), np.empty(0))
    is_narrow = numbers.shape[1] <= min(_MOST_COMPARED_COLUMNS, len(numbers) / 3)
    if not (is_narrow and y.size == len(numbers) and y.dtype.kind in "fiub"):
        return none
    at, shifts = find_skewed(numbers, low, mean, high, tail_ratio=1.5)
    if not at.size:
        return none
    plain, y = (_sample(one, _MOST_ROWS).astype(float) for one in (numbers, y.ravel()))
    logged = plain.copy()
    logged[:, at] = np.log(plain[:, at] + shifts)
    bar = _leave_one_out_error(plain, y) * np.exp(-_CLEAR_GAIN / len(y))
    return (at, shifts) if _leave_one_out_error(logged, y) < bar else none


def _leave_one_out_error(X: Array, y: Array) -> float:
    known = ~np.isnan(X)
    means = X.sum(axis=0, where=known) / known.sum(axis=0).clip(min=1)
    X, y = np.where(known, X - means, 0), y - y.mean()
    X /= np.linalg.norm(X, axis=0).clip(min=np.finfo(float).tiny)
    # A slight ridge allows collinear columns.
    weights = X @ np.linalg.inv(X.T @ X + 1e-6 * np.eye(X.shape[1]))
    leverages = np.einsum("ij,ij->i", weights, X) + 1 / (len(y) + 1)
    return float((((y - weights @ (X.T @ y)) / (1 - leverages)) ** 2).sum())
