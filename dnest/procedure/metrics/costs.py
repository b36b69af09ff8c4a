"""A cost for each kind of mistake, as a metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import InputError, some
from dnest.procedure.metrics.base import Metric, check_predicted_labels
from dnest.procedure.metrics.per_row import PerRow
from dnest.procedure.tasks.target import Truth, encode


@dataclass(frozen=True, eq=False)
class Costs:
    """What each prediction costs, for `scoring` or `threshold`. The metric is the mean cost.

    Parameters
    ----------
    matrix : dict of dicts, DataFrame or nested lists
        ``matrix[actual][predicted]``. A dict goes by label, and what it leaves out costs nothing.
        A frame has the actual classes as its index. Lists follow the sorted classes.

    Examples
    --------
    >>> missing_is_worse = Costs({"ill": {"well": 10}, "well": {"ill": 1}})
    """

    matrix: Any

    def metric(self, name: str, truth: Truth) -> Metric:
        costs = self.by_class(truth.labels.tolist())
        return PerRow(
            name=name,
            losses=partial(_cost, costs),
            greater_is_better=False,
            bounds=(costs.min(), costs.max()),
            interval="log" if costs.min() >= 0 else "symmetric",
        )

    def by_class(self, classes: list[Any]) -> Array:
        given = self.matrix
        if isinstance(given, pd.DataFrame):
            given = given.to_dict("index")
        if isinstance(given, Mapping) and all(isinstance(row, Mapping) for row in given.values()):
            named = dict.fromkeys([*given, *(label for row in given.values() for label in row)])
            if unknown := [label for label in named if label not in classes]:
                raise InputError(
                    f"Costs names {some(unknown)}, but the classes are {some(classes)}."
                )
            given = [[given.get(actual, {}).get(said, 0) for said in classes] for actual in classes]
        try:
            costs = np.array(given, dtype=float)
        except (TypeError, ValueError):
            costs = np.empty(0)
        if costs.shape != (len(classes),) * 2 or not np.isfinite(costs).all():
            raise InputError(
                "Costs needs a finite number for each actual class (rows) and predicted class "
                f"(columns) of {some(classes)}; received {self.matrix!r:.60}."
            )
        return costs


def _cost(costs: Array, truth: Truth, predicted: Array) -> Array:
    check_predicted_labels(truth, predicted)
    return costs[truth.codes, encode(predicted, truth.labels)]
