"""The threshold and calibration arguments, checked against the study."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dnest.errors import InputError
from dnest.procedure.candidates import Candidates
from dnest.procedure.design import Design
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.costs import Costs
from dnest.procedure.target import Truth

_CALIBRATIONS = ("sigmoid", "isotonic", "temperature")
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


def check_adjusting(
    calibration: Any, threshold: Any, truth: Truth, first: Metric
) -> Adjusting | None:
    if threshold is False:
        threshold = None
    if calibration is None and threshold is None:
        return None
    if not (calibration is None or (isinstance(calibration, str) and calibration in _CALIBRATIONS)):
        raise InputError(
            "calibration must be 'sigmoid', 'isotonic', 'temperature' or None; received "
            f"{calibration!r:.60}."
        )
    if truth.classes is None:
        name = "threshold" if calibration is None else "calibration"
        raise InputError(f"{name} is for a classifier with one column of labels. Leave it out.")
    return Adjusting(calibration, None if threshold is None else _metric(threshold, truth, first))


def _metric(threshold: Any, truth: Truth, first: Metric) -> Metric:
    if len(truth.labels) != 2:
        raise InputError(f"threshold is for two classes, but y has {len(truth.labels)}.")
    if isinstance(threshold, float | int) and threshold is not True:
        raise InputError(
            f"threshold names the metric to tune it for, such as 'f1'; received {threshold!r}. For "
            "a threshold fixed in advance, wrap the estimator in FixedThresholdClassifier."
        )
    if isinstance(threshold, list | tuple | dict | np.ndarray) or hasattr(threshold, "iloc"):
        threshold = Costs(threshold)
    metric = first
    if threshold is not True:
        ((name, entry),) = catalogue.listed(threshold)
        metric = catalogue.resolve(name, entry, truth, replay=True)
    if metric.methods != ("predict",):
        raise InputError(
            f"threshold cannot be tuned for {metric.name!r}, which is no function of the predicted "
            "classes alone. Name a metric such as 'f1' or 'balanced_accuracy', or give dnest.Costs."
        )
    return metric


def check_feasible(
    adjusting: Adjusting, candidates: Candidates, design: Design, truth: Truth
) -> None:
    name = "calibration" if adjusting.calibration else "threshold"
    models = (recipe.build() for recipe in candidates.recipes)
    if not any(hasattr(model, method) for model in models for method in adjusting.methods):
        raise InputError(
            f"{name} needs predict_proba or decision_function, and the estimator has neither."
        )
    n_classes, held_out = len(truth.labels), 0
    for branch in design.all_branches:
        validated = np.concatenate([split.test.positions for split in branch.inner])
        sets: Sequence[Any] = [validated, *(split.train.positions for split in branch.inner)]
        if not all(np.bincount(truth.codes[at], truth.weights[at], n_classes).all() for at in sets):
            raise InputError(
                f"{name} needs every class in each inner training set and among the validation "
                f"rows, but one is missing in {branch.name}. Merge rare classes, or stratify."
            )
        held_out += len(validated)
    if (kept := held_out * candidates.n_slots * n_classes) > _MOST_KEPT:
        raise InputError(
            f"{name} keeps every candidate's inner predictions until the winner is known: "
            f"{kept:,} numbers here, over the limit of {_MOST_KEPT:,}. Use fewer candidates."
        )
