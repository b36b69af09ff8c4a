"""What the encoder learns about a table's numbers: logarithms, limits and the values for gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.models.encoding.skew import find_fences, find_skewed, skewed_for_least_squares

_MOST_FLAGGED = 200  # columns; an assay with scattered gaps would otherwise double in width
_REACH = 0.25  # of a column's range, by which new values may pass either end
_REACH_OF_WHOLE_NUMBERS = 2  # so that a trend goes on into the next years


@dataclass(frozen=True, eq=False)
class Taming:
    """Keeps each column between `lower` and `upper`, then takes log(x + shift) of some."""

    lower: Array
    upper: Array
    logged: Array  # positions
    shifts: Array

    @classmethod
    def learn(
        cls, numbers: Array, low: Array, mean: Array, high: Array, link: str, y: Any
    ) -> "Taming":
        if link == "identity":  # here a skewed cause often does have a linear effect
            logged, shifts = skewed_for_least_squares(numbers, low, mean, high, y)
        else:
            logged, shifts = find_skewed(numbers, low, mean, high, tail_ratio=3)
        reach = np.full(len(low), np.inf)
        if link == "log":  # the exponential of a straight line is absurd far from the data
            is_whole = (numbers[:100] % 1 > 0).sum(axis=0) == 0
            reach = np.maximum(_REACH * (high - low), _REACH_OF_WHOLE_NUMBERS * is_whole)
            reach[is_whole & (low == 0) & (high == 1)] = 0
        fences = find_fences(numbers)
        lower, upper = np.maximum(low - reach, fences[0]), np.minimum(high + reach, fences[1])
        lower[logged], upper[logged] = low[logged], (high + reach)[logged]
        return cls(lower, upper, logged, shifts)

    def limited(self, numbers: Array) -> Array:
        """A copy only if a value lies outside, so that small integers stay small."""
        if not (np.isfinite(self.lower) | np.isfinite(self.upper)).any():
            return numbers
        outside = (np.fmin.reduce(numbers) < self.lower) | (np.fmax.reduce(numbers) > self.upper)
        return numbers.clip(self.lower, self.upper) if outside.any() else numbers

    def with_logs(self, numbers: Array) -> Array:
        if not self.logged.size:
            return numbers
        numbers = numbers.astype(float)
        numbers[:, self.logged] = np.log(numbers[:, self.logged] + self.shifts)
        return numbers


def column_means(numbers: Array) -> Array:
    """Of the values that are there. Every column has some."""
    means = numbers.mean(axis=0, dtype=float)
    if (gaps := np.flatnonzero(np.isnan(means))).size:
        means[gaps] = np.nanmean(numbers[:, gaps], axis=0)
    return means


def columns_to_flag(numbers: Array) -> Array:
    """The positions of those that get a missing-value indicator: the ones with most gaps."""
    if numbers.dtype.kind != "f":
        return np.empty(0, int)
    gaps = np.isnan(numbers).sum(axis=0)
    at = np.flatnonzero((gaps > 1) & (gaps < len(numbers)))
    return np.sort(at[np.argsort(-gaps[at], kind="stable")[:_MOST_FLAGGED]])
