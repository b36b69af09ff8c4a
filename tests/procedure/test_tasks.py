"""A study's task, and its names in presets, the command and saved runs."""

from typing import get_args

import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.dummy import DummyClassifier, DummyRegressor

import dnest
from dnest.api.presets import NAMES
from dnest.cli.study.schema import TaskName
from dnest.procedure.metrics.catalogue import resolve
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.classification import Classification
from dnest.procedure.tasks.registry import TASKS, recorded_task
from dnest.procedure.tasks.regression import Regression
from dnest.procedure.tasks.target import Truth
from dnest.views.plots import KINDS

ROWS = np.arange(18)


@pytest.mark.parametrize(
    ("model", "y", "name", "task"),
    [
        (DummyRegressor(), ROWS % 2, "regression", Regression),
        (DummyClassifier(), np.array(["b", "a"])[ROWS % 2], "binary", Classification),
        (DummyClassifier(), ROWS % 3, "multiclass", Classification),
        (DummyClassifier(), np.c_[ROWS % 2, ROWS // 9], "other", Task),
        (KMeans(2, n_init=1), None, "other", Task),
    ],
)
def test_the_task_of_a_run_is_recovered_from_its_name(model, y, name, task):
    cv = dnest.NestedCV(model, [{}], outer=2, inner=2)
    about = cv.run(ROWS[:, None] * 1.0, y, scheduler="sync").about
    assert about["task"] == name
    recovered = recorded_task(name, about["classes"])
    assert (type(recovered), recovered.recorded_name) == (task, name)
    assert (about["baseline"] is None) == (task is Task)


@pytest.mark.parametrize("task", TASKS.values())
def test_a_task_names_only_what_exists(task):
    assert task.name in get_args(TaskName)
    assert task.default_preset in NAMES
    assert set(task.plots) <= set(KINDS)
    y = ROWS % 2 + 1
    for metric in task.default_metrics:
        resolve(metric, metric, Truth(y, np.ones(len(y)), False, task.of(y)))
