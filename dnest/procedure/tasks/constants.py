"""Finding, by trial, the constant prediction that scores best on a training set."""

from collections.abc import Callable

import numpy as np

from dnest.data.rows import Array
from dnest.procedure.metrics import per_row
from dnest.procedure.metrics.base import Metric
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.target import Truth

# From a weight for every row, which is 0 outside the training set, to one row of predictions.
Learner = Callable[[Array], Array]

_MOST_ROWS_TRIED = 2_000


def is_users_loss(metric: Metric) -> bool:
    return isinstance(getattr(getattr(metric, "losses", None), "__self__", None), per_row.Loss)


def in_each_fold(learn: Learner, design: Design, weights: Array) -> list[Array]:
    return [learn(weights * split.train.mask(len(weights))) for split in design.outer]


def sample_of(truth: Truth, weights: Array) -> Truth:
    """Evenly spaced rows among those that have weight."""
    rows = np.flatnonzero(weights)
    return truth.take(rows[:: -(-len(rows) // _MOST_ROWS_TRIED)])


def best_of(metric: Metric, truth: Truth, tried: Array) -> int:
    predicted = np.repeat(tried[:, None], len(truth.weights), axis=1)
    values = metric.value(metric.sums(truth, predicted))
    values = values if metric.greater_is_better else -values
    return int(np.where(np.isnan(values), -np.inf, values.round(12)).argmax())
