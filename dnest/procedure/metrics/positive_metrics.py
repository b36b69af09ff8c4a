"""Metrics that depend on which class is positive, and the class that each of them gets."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from sklearn import metrics as sk

from dnest.errors import Arg, InputError, some
from dnest.procedure.metrics.sklearn_metrics import unpack_scorer
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.positive_class import evident_positive, given_positive, position_of

TAKE_A_LABEL = ("f1", "precision", "recall", "jaccard", "average_precision")
LIKELIHOOD_RATIOS = ("positive_likelihood_ratio", "neg_negative_likelihood_ratio")
_BINARY_FUNCTIONS = (
    sk.f1_score,
    sk.fbeta_score,
    sk.precision_score,
    sk.recall_score,
    sk.jaccard_score,
)


def with_positive(task: Task, given: Any, entries: Iterable[Any]) -> Task:
    """The user's choice; or else the evident class; or else the one class that metrics name."""
    classes = None if task.classes is None else task.classes.tolist()
    if given is not None:
        return replace(task, positive=given_positive(given, classes))
    if classes is None or len(classes) != 2:
        return task
    position, entries = evident_positive(classes), list(entries)
    # 'recall:a' beside 'precision' may be a specificity, so it does not settle the other's class.
    if position is None and not any(map(needs_positive, entries)):
        labels = (label for label in map(_named_label, entries) if label is not None)
        named = {position_of(label, classes) for label in labels}
        position = named.pop() if len(named) == 1 else None
    return replace(task, positive=position)


def needs_positive(entry: Any) -> bool:
    """Whether an entry of `scoring` is of one class, and does not say which."""
    if isinstance(entry, str):
        return entry in (*TAKE_A_LABEL, *LIKELIHOOD_RATIOS)
    if (parts := unpack_scorer(entry)) is None or "pos_label" in parts.keywords:
        return False
    return parts.function is sk.average_precision_score or (
        any(parts.function is function for function in _BINARY_FUNCTIONS)
        and parts.keywords.get("average", "binary") == "binary"
    )


def _named_label(entry: Any) -> Any:
    if isinstance(entry, str):
        return entry.partition(":")[2] or None
    return parts.keywords.get("pos_label") if (parts := unpack_scorer(entry)) else None


def class_for(name: str, label: str, task: Task) -> int:
    """The position of the class that the metric names, or else of the positive one."""
    assert task.classes is not None
    classes = task.classes.tolist()
    position = position_of(label, classes) if label else task.positive
    if position is not None:
        return position
    if label:
        raise InputError(
            Arg("scoring"), f" {name!r} names {label!r}, but the classes are {some(classes)}."
        )
    raise InputError(
        Arg("scoring"),
        f" {name!r} must know which of the classes {some(classes)} is positive. Name it with ",
        Arg("positive", f"NestedCV(positive={classes[-1]!r})", classes[-1]),
        " for the run",
        f", or as in '{name}:{classes[-1]}'." if name in TAKE_A_LABEL else ".",
    )


def scorer_of_positive(scorer: Any, name: str, task: Task) -> Any:
    """scikit-learn takes the label 1 where a scorer has no `pos_label`. This gives it one."""
    if task.classes is None or len(task.classes) != 2 or not needs_positive(scorer):
        return scorer
    label = task.classes.tolist()[class_for(name, "", task)]
    scorer = copy.copy(scorer)
    scorer._kwargs = scorer._kwargs | {"pos_label": label}  # there is no public way
    return scorer


def likelihood_ratio_scorer(name: str, task: Task) -> Any:
    """scikit-learn's own scorers of these names always take the second class as positive."""
    assert task.classes is not None
    labels = task.classes[:: 1 if class_for(name, "", task) else -1].tolist()
    which = LIKELIHOOD_RATIOS.index(name)
    return sk.make_scorer(_likelihood_ratio, greater_is_better=not which, which=which, order=labels)


def _likelihood_ratio(y_true: Any, y_pred: Any, which: int, order: list[Any]) -> float:
    ratios = sk.class_likelihood_ratios(y_true, y_pred, labels=order, replace_undefined_by=1.0)
    return float(ratios[which])
