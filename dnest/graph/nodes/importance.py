"""The node that shuffles features of the held-out rows, and sees how much worse the refit does."""

import copy
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset
from dnest.data.features import features_of
from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Context, Fit
from dnest.graph.nodes.scoring import measure, method_for, respond
from dnest.graph.user_code.required import must_succeed
from dnest.procedure.estimators.traits import is_known_thread_safe
from dnest.procedure.importance import Shuffles
from dnest.procedure.tasks.target import Truth

_STACKED_CELLS = 2**23


def importance(
    fitted: Fit, test: Dataset, context: Context, shuffles: Shuffles, block: int, where: str
) -> Array:
    """By how much the first metric worsens, of shape (the block's columns, shuffles)."""
    job = _worsening, fitted, test, context, shuffles, shuffles.blocks[block]
    return must_succeed(f"Shuffling the features of {where}", context, *job).value


def _worsening(
    fitted: Fit, test: Dataset, context: Context, shuffles: Shuffles, columns: range
) -> Array:
    metric, truth, X = context.metrics[0], Truth.of(test, context.task), features_of(test.X)
    n = X.shape[0]
    rng = np.random.default_rng(shuffles.seed)
    orders = [rng.permutation(n) for _ in range(shuffles.count)]
    # A call costs more than its rows, and known estimators predict each row on its own.
    by_row = metric.methods and is_known_thread_safe(fitted.recipe.template.estimator)
    copies = len(orders) if by_row and X.n_cells * len(orders) <= _STACKED_CELLS else 1
    stack = test.at(np.tile(np.arange(n), copies))
    stack = stack.with_features(copy.deepcopy(stack.X))
    if copies > 1 and isinstance(stack.X, pd.DataFrame):
        stack.X.index = pd.RangeIndex(len(stack.X))  # steps that join frames need unique labels

    def values_with(column: int, order: Array) -> Array:
        shuffled = stack.with_features(X.copy_column(column, order, stack.X))
        if copies == 1:
            return metric.value(measure(metric, fitted, shuffled, truth, {})[1][None])
        said = respond(fitted, method_for(metric, fitted.model), shuffled, truth)
        return metric.value(metric.sums(truth, said.reshape(copies, n, *said.shape[1:])))

    in_place = np.tile(np.arange(n), copies)
    intact, values = values_with(columns[0], in_place).mean(), []
    for column in columns:
        if _is_constant(X.column(column)):
            values.append(np.full(len(orders), np.nan))  # it may matter, but no shuffle shows that
            continue
        calls = [np.concatenate(orders)] if copies > 1 else orders
        values.append(np.concatenate([values_with(column, order) for order in calls]))
        X.copy_column(column, in_place, stack.X)
    change = np.array(values) - intact
    return -change if metric.greater_is_better else change


def _is_constant(column: Any) -> bool:
    try:
        return len(pd.unique(column)) == 1
    except TypeError:  # cells that cannot be hashed
        return False
