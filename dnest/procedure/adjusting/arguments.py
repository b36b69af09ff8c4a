"""The threshold and calibration arguments, checked against the study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.errors import Arg, InputError, Message
from dnest.procedure.estimators.estimator_types import decides_by_pairs, offers
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.costs import Costs
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.responses import BY_PAIRS
from dnest.procedure.tasks.target import Truth

_CALIBRATIONS = ("logistic", "sigmoid", "isotonic", "temperature")
_MOST_KEPT = 500_000_000  # predictions, since any candidate may turn out to be the winner


@dataclass(frozen=True, eq=False)
class Adjusting:
    """What is learned from the winner's predictions for the inner validation rows."""

    calibration: str | None
    threshold: Metric | None

    @property
    def methods(self) -> tuple[str, ...]:
        """What it is learned from, best first, as scikit-learn chooses."""
        methods = ("decision_function", "predict_proba")
        return methods if self.calibration else methods[::-1]


@dataclass(frozen=True, eq=False, slots=True)
class Labels:
    """The truth of some rows, small enough to travel with every candidate's scores."""

    codes: Array
    weights: Array | None

    @classmethod
    def of(cls, truth: Truth) -> "Labels":
        codes = truth.codes.astype(np.min_scalar_type(len(truth.labels)))
        return cls(codes, truth.weights if truth.weighted else None)


def joined(parts: Sequence[Labels], task: Task) -> Truth:
    y = np.asarray(task.classes)[np.concatenate([part.codes for part in parts])]
    weights = [part.weights for part in parts if part.weights is not None]
    return Truth(y, np.concatenate(weights or [np.ones(len(y))]), bool(weights), task)


def threshold_entry(threshold: Any) -> Any:
    """As an entry of `scoring`; True, for its first; or None."""
    if threshold is None or isinstance(threshold, bool):
        return threshold or None
    if isinstance(threshold, float | int):
        raise InputError(
            f"threshold names the metric to tune it for, such as 'f1'; received {threshold!r}. For "
            "a threshold fixed in advance, wrap the estimator in FixedThresholdClassifier."
        )
    is_matrix = isinstance(threshold, list | tuple | dict | np.ndarray) or hasattr(
        threshold, "iloc"
    )
    return Costs(threshold) if is_matrix else threshold


def check_adjusting(
    calibration: Any, threshold: Any, truth: Truth, metrics: Sequence[Metric], scoring: Any
) -> Adjusting | None:
    """`threshold` is as `threshold_entry` gives it."""
    calibration = None if calibration is False else calibration
    if calibration is None and threshold is None:
        return None
    if not (calibration is None or (isinstance(calibration, str) and calibration in _CALIBRATIONS)):
        raise InputError(
            "calibration must be 'logistic', 'sigmoid', 'isotonic', 'temperature', False or None; "
            f"received {calibration!r:.60}."
        )
    if truth.classes is None:
        name = "threshold" if calibration is None else "calibration"
        raise InputError(Arg(name), " is for a classifier with one column of labels. Leave it out.")
    for metric in metrics:
        if calibration and metric.methods == ("decision_function",):
            raise InputError(
                Arg("calibration"),
                " leaves a model with probabilities only, but ",
                Arg("scoring"),
                f" {metric.name!r} needs its decision function. Leave one of the two out.",
            )
    tuned_for = None if threshold is None else _metric(threshold, truth, metrics, scoring)
    return Adjusting(calibration, tuned_for)


def _metric(threshold: Any, truth: Truth, metrics: Sequence[Metric], scoring: Any) -> Metric:
    """One of `metrics`, or a further one under a name of its own."""
    if len(truth.labels) != 2:
        raise InputError(
            Arg("threshold"), " is for two classes, but ", Arg("y"), f" has {len(truth.labels)}."
        )
    metric = metrics[0]
    if threshold is not True:
        ((name, entry),) = catalogue.listed(threshold)
        given = dict(catalogue.listed(scoring))
        same = (metric for metric in metrics if given.get(metric.name) == entry)
        name = f"{name}_of_threshold" if name in given else name
        try:
            metric = next(same, None) or catalogue.resolve(name, entry, truth)
        except InputError as error:
            raise InputError(Message(error).naming("scoring", Arg("threshold"))) from None
    if metric.methods != ("predict",):
        raise InputError(
            Arg("threshold"),
            f" cannot be tuned for {metric.name!r}, which is no function of the predicted "
            "classes alone. Name a metric such as 'f1' or 'balanced_accuracy', or give ",
            Arg("dnest.Costs"),
            ".",
        )
    return metric


def check_feasible(
    adjusting: Adjusting, candidates: Candidates, design: Design, truth: Truth
) -> None:
    name = "calibration" if adjusting.calibration else "threshold"
    models = (recipe.build() for recipe in candidates.recipes)
    if not any(offers(model, method) for model in models for method in adjusting.methods):
        raise InputError(
            Arg(name), " needs predict_proba or decision_function, and the estimator has neither."
        )
    if any(decides_by_pairs(t.estimator, truth.classes) for t in candidates.templates):
        raise InputError(Arg(name), f" cannot be learned from this estimator. {BY_PAIRS}")
    n_classes, held_out = len(truth.labels), 0
    for branch in design.all_branches:
        validated = np.concatenate([split.test.positions for split in branch.inner])
        sets: Sequence[Any] = [validated, *(split.train.positions for split in branch.inner)]
        if not all(np.bincount(truth.codes[at], truth.weights[at], n_classes).all() for at in sets):
            raise InputError(
                Arg(name),
                " needs every class in each inner training set and among the validation rows, "
                f"but one is missing in {branch.name}. Merge rare classes, or stratify.",
            )
        held_out += len(validated)
    if (kept := held_out * candidates.n_slots * n_classes) > _MOST_KEPT:
        raise InputError(
            Arg(name),
            f" keeps every candidate's inner predictions until the winner is known: {kept:,} "
            f"numbers here, over the limit of {_MOST_KEPT:,}. Use fewer candidates.",
        )
