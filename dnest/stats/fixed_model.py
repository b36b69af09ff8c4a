"""A metric and its interval for one fitted model, on rows that had no part in fitting it."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from dnest.data.rows import Array, Rows
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.calibration import ObservedOverExpected
from dnest.procedure.splits.design import Design, Separation, Split
from dnest.procedure.tasks.target import Truth
from dnest.stats.intervals import LEVEL, Interval, interval
from dnest.stats.score_intervals import effective_size, wilson

_FEWEST_RESAMPLES, _MOST_RESAMPLES, _MOST_RESAMPLED_ROWS = 200, 1_000, 2_000_000
_FEW_EVENTS = 10


class Sample:
    """The rows that a model is scored on. `groups` are codes from 0, or None."""

    def __init__(self, truth: Truth, groups: Array | None, seed: int) -> None:
        self.truth, self.groups, self.seed = truth, groups, seed

    def score(self, metric: Metric, predicted: Array) -> tuple[float, Interval]:
        truth = self.truth
        sums = metric.sums(truth, predicted[None])[0]
        estimate = float(metric.value(sums))
        if not math.isfinite(estimate):
            raise ValueError(f"It is {estimate} for these predictions.")
        if metric.interval == "corrected t":  # it has no influence for each row

            def value(at: Array, rows: Truth) -> Array:
                return metric.value(metric.sums(rows, predicted[at][None])[0])

            return estimate, self.bootstrap(metric, value)
        influence = metric.influence(truth, predicted, sums)
        given = np.array([estimate]), [influence], [truth.weights], self._design, [truth]
        bounds = interval(metric, estimate, *given, refitted=False)
        if isinstance(metric, ObservedOverExpected) and metric.event is not None:
            bounds = self._allowing_for_few_events(bounds, metric.event, predicted)
        return estimate, bounds

    def _allowing_for_few_events(self, bounds: Interval, event: int, risks: Array) -> Interval:
        """A handful of events shows too little of its own variance, and no event shows none."""
        hit, weights = self.truth.codes == event, self.truth.weights
        if np.count_nonzero(weights[hit]) >= _FEW_EVENTS:
            return bounds
        observed, expected = (np.average(one, weights=weights) for one in (hit, risks[:, event]))
        shares = wilson(observed, effective_size(weights), ndtri((1 + LEVEL) / 2))
        low, high = np.divide(shares, expected).tolist()
        method = f"class sizes and the {bounds.method}"
        return Interval(max(min(bounds.low, low), 0), max(bounds.high, high), method)

    @cached_property
    def _design(self) -> Design:
        n = len(self.truth.weights)
        everything = Split(Rows(np.arange(0)), Rows(np.arange(n)))
        return Design((everything,), (), None, Separation(n, self.groups), True, False, "", "")

    def bootstrap(self, metric: Metric, value: Callable[[Array, Truth], Array]) -> Interval:
        """Percentiles over resamples of rows or groups, moved outwards as t is from z."""
        n, rng = len(self.truth.weights), np.random.default_rng(abs(self.seed))
        units = np.arange(n) if self.groups is None else self.groups
        k, values = int(units.max()) + 1, []
        resamples = np.clip(_MOST_RESAMPLED_ROWS // n, _FEWEST_RESAMPLES, _MOST_RESAMPLES)
        for _ in range(resamples):
            drawn = np.bincount(rng.integers(k, size=k), minlength=k)
            rows = self.truth.take(at := np.repeat(np.arange(n), drawn[units]))
            with suppress(ValueError):  # a resample may lack what the metric needs
                if not metric.undefined_on(rows) and np.isfinite(one := value(at, rows)):
                    values.append(one)
        if len(values) < resamples / 2:
            return Interval(math.nan, math.nan, "none")
        tail = ndtr(math.sqrt(k / (k - 1)) * stdtrit(k - 1, (1 - LEVEL) / 2))
        low, high = np.quantile(values, [tail, 1 - tail]).tolist()
        return Interval(low, high, f"bootstrap of {'rows' if self.groups is None else 'groups'}")
