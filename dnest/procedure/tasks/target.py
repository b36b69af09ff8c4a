"""The target as metrics see it, and predictions brought into line with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.dataset import Dataset, n_rows
from dnest.data.features import as_array
from dnest.data.rows import Array
from dnest.errors import Arg, InputError, some
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.responses import check_columns, check_labels, value_type


@dataclass(frozen=True, eq=False)
class Truth:
    """The targets and weights of some rows. The task is that of the whole study."""

    y: Array | None
    weights: Array
    weighted: bool
    task: Task

    @classmethod
    def of(cls, data: Dataset, task: Task) -> "Truth":
        weights = np.ones(n_rows(data.X)) if data.weights is None else data.weights
        return cls(as_target(data.y), weights, data.weights is not None, task)

    def take(self, at: Array) -> "Truth":
        y = None if self.y is None else self.y[at]
        return Truth(y, self.weights[at], self.weighted, self.task)

    @property
    def classes(self) -> Array | None:
        return self.task.classes

    @property
    def values(self) -> Array:
        if self.y is None:
            raise InputError("y is None, but the metric compares predictions with y. Give y.")
        return self.y

    @property
    def labels(self) -> Array:
        if self.classes is None:
            raise InputError("The metric needs one column of class labels as ", Arg("y"), ".")
        return self.classes

    @cached_property
    def numbers(self) -> Array:
        """Shape (rows, targets)."""
        return self.values.astype(float, copy=False).reshape(len(self.weights), -1)

    @cached_property
    def strata(self) -> Array:
        """A number for each row; all 0 if the task is not stratified."""
        if not self.task.stratified:
            return np.zeros(len(self.weights), int)
        return pd.factorize(self.task.strata(self.y), sort=True)[0]

    @cached_property
    def codes(self) -> Array:
        if self.values.dtype.kind not in "OU":
            return encode(self.values, self.labels)
        codes, found = pd.factorize(self.values)  # hashing text is much faster than searching it
        return encode(found, self.labels)[codes]


def as_target(y: Any) -> Array | None:
    """An array, which is flat if it holds one target."""
    if y is None:
        return None
    values = as_array(y)
    return values[:, 0] if values.shape[1:] == (1,) else values


def is_numeric(y: Array | None) -> bool:
    if y is None or y.dtype != object:
        return y is not None and y.dtype.kind in "fiub"
    return value_type(y) == "number"


def encode(labels: Array, classes: Array) -> Array:
    """Each label's position among the sorted classes."""
    codes = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    if (unknown := classes[codes] != labels).any():
        raise ValueError(f"The model gave {some(labels[unknown][:3])}, which y does not hold.")
    return codes


def align(response: Any, method: str, learned: Array | None, classes: Array | None) -> Any:
    """A model's output as an array, whose columns are checked and follow the study's `classes`.

    `learned` are the model's own classes, which may be fewer or in another order. A decision
    function for two classes is flat, and speaks for the second. Metrics check the number of rows.
    """
    if isinstance(response, list) and method != "predict" and classes is None:
        return response  # one block of columns for each target
    response = as_array(response)
    if method != "predict_proba" and response.shape[1:] == (1,):
        response = response[:, 0]
    if method == "predict" or classes is None:
        return response
    check_columns(response, method, learned, len(classes))
    if response.dtype.kind != "f":
        response = response.astype(float)
    if learned is None or np.array_equal(learned, classes):
        return response
    check_labels(np.asarray(learned), classes)
    columns = encode(np.asarray(learned), classes)
    if len(set(columns)) < len(columns):
        raise ValueError(f"The model's classes_ name a class twice: {some(learned)}.")
    if response.ndim == 1:
        if len(classes) == 2:
            return response if columns[1] == 1 else -response
        response = np.column_stack([-response, response])
    never = 0 if method == "predict_proba" else np.finfo(response.dtype).min
    aligned = np.full((len(response), len(classes)), never, dtype=response.dtype)
    aligned[:, columns] = response
    return aligned
