"""The tasks by name, which of them suits a study, and which a saved run had."""

from collections.abc import Collection
from typing import Any

from dnest.data.rows import Array
from dnest.errors import InputError, suggest
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.classification import Classification
from dnest.procedure.tasks.regression import (
    CountRegression,
    GammaRegression,
    Regression,
    TweedieRegression,
)

TASKS: dict[str, type[Task]] = {
    task.name: task
    for task in (Regression, Classification, CountRegression, TweedieRegression, GammaRegression)
}


def task_named(name: Any) -> type[Task]:
    if not isinstance(name, str) or name not in TASKS:
        raise InputError(f"task={name!r:.40} is not known. {suggest(name, TASKS)}")
    return TASKS[name]


def find_task(y: Array | None, kinds: Collection[str | None], for_classes: bool) -> Task:
    """`kinds` are the candidates' estimator types; `for_classes`, whether a metric needs labels."""
    if "classifier" in kinds or for_classes:
        return Classification.of(y) or Task()
    return (Regression.of(y) if set(kinds) == {"regressor"} else None) or Task()


def recorded_task(name: str, classes: Array | None = None, positive: Any = None) -> Task:
    """The task of a saved run, from the task's name, classes and positive label in its record."""
    kind = next((task for task in TASKS.values() if name in task.recorded_names), Task)
    if classes is None or positive is None:
        return kind(classes)
    return kind(classes, classes.tolist().index(positive))
