"""The metrics of a study: which suit its estimators and its target."""

from collections.abc import Sequence
from typing import Any

from dnest.data.checks import CheckedData
from dnest.errors import InputError
from dnest.procedure import estimators
from dnest.procedure.candidates import Candidates
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import own_score
from dnest.procedure.target import Truth, as_target, find_classes, is_numeric


def resolve_scoring(
    scoring: Any, models: list[Any], data: CheckedData
) -> tuple[Truth, tuple[Metric, ...]]:
    kinds = {estimators.kind(model) for model in models}
    if kinds >= {"classifier", "regressor"}:
        raise InputError("param_grid mixes classifiers and regressors. Tune one kind at a time.")
    y = as_target(data.dataset.y)
    if y is None and kinds & {"classifier", "regressor"}:
        raise InputError("y is None, but a classifier or regressor needs a target. Give y.")
    entries = catalogue.listed(scoring)
    for_classes = [name for name, entry in entries if catalogue.is_for_classes(entry)]
    if for_classes and kinds == {"regressor"}:
        raise InputError(
            f"scoring {for_classes[0]!r} is for classifiers, but the estimator is a regressor. "
            "Use a classifier, or a metric such as 'mse'."
        )
    classifies = "classifier" in kinds or bool(for_classes)
    truth = Truth.of(data.dataset, find_classes(y) if classifies else None)
    replay = truth.classes is not None or (kinds == {"regressor"} and is_numeric(y))
    return truth, tuple(catalogue.resolve(*entry, truth, replay=replay) for entry in entries)


def default_scoring(models: list[Any], data: CheckedData) -> Any:
    kinds, y = {estimators.kind(model) for model in models}, as_target(data.dataset.y)
    if "classifier" in kinds:
        return "accuracy"
    predicts = y is not None and not y.dtype.names and all(hasattr(m, "predict") for m in models)
    if predicts and kinds <= {"regressor", None}:
        return "mse" if "regressor" in kinds or is_numeric(y) else "accuracy"
    if not all(hasattr(model, "score") for model in models):
        raise InputError(
            "scoring is needed: neither 'mse' nor 'accuracy' suits this estimator and y, and the "
            "estimator has no score method."
        )
    return {"score": own_score}


def check_methods(metrics: Sequence[Metric], candidates: Candidates) -> None:
    """Refuse a metric that no candidate could supply; single ones that cannot simply fail."""
    last = list(estimators.steps(candidates.templates[0].estimator))[-1][1]
    if getattr(last, "final_estimator", last) is None:
        return  # a stack shows its methods only once it has fitted its default final estimator
    for metric in metrics:
        models = (recipe.build() for recipe in candidates.recipes)
        if metric.methods and not any(hasattr(m, name) for m in models for name in metric.methods):
            raise InputError(
                f"scoring {metric.name!r} needs {' or '.join(metric.methods)}, which "
                f"{type(last).__name__} does not offer with these settings. Choose another "
                "metric, or an estimator that has it."
            )
