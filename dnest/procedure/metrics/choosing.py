"""The metrics of a study: which suit its estimators and its target."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dnest.data.checks import CheckedData
from dnest.errors import Arg, InputError, some
from dnest.procedure.estimators import traits
from dnest.procedure.estimators.estimator_types import decides_by_pairs, delegates, kind, offers
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.positive_metrics import with_positive
from dnest.procedure.metrics.scorers import accepts, own_score
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.tasks.base import Task
from dnest.procedure.tasks.classification import Classification
from dnest.procedure.tasks.registry import find_task, task_named
from dnest.procedure.tasks.regression import Regression
from dnest.procedure.tasks.responses import BY_PAIRS
from dnest.procedure.tasks.target import Truth, as_target, is_numeric


def resolve_scoring(
    scoring: Any, models: list[Any], data: CheckedData, positive: Any, threshold: Any
) -> tuple[Truth, tuple[Metric, ...]]:
    kinds = {kind(model) for model in models}
    if kinds >= {"classifier", "regressor"}:
        raise InputError(
            Arg("param_grid"), " mixes classifiers and regressors. Tune one kind at a time."
        )
    y = as_target(data.dataset.y)
    if y is None and kinds & {"classifier", "regressor"}:
        raise InputError("y is None, but a classifier or regressor needs a target. Give y.")
    entries = catalogue.listed(scoring)
    for_classes = [name for name, entry in entries if catalogue.is_for_classes(entry)]
    if for_classes and kinds == {"regressor"}:
        raise InputError(
            Arg("scoring"),
            f" {for_classes[0]!r} is for classifiers, but the estimator is a regressor. Use a "
            "classifier, or a metric such as 'mse'.",
        )
    task = find_task(y, kinds, bool(for_classes))
    task = with_positive(task, positive, [*(entry for _, entry in entries), threshold])
    truth = Truth.of(data.dataset, task)
    metrics = tuple(catalogue.resolve(*entry, truth) for entry in entries)
    for metric in metrics:
        if metric.name in for_classes and metric.methods == ("predict",):
            _check_predicts_classes(metric.name, kinds, truth)
    by_pairs = any(decides_by_pairs(model, truth.classes) for model in models)
    if by_pairs and metrics[0].methods[:1] == ("decision_function",):
        raise InputError(
            Arg("scoring"), f" {metrics[0].name!r} cannot read this estimator. {BY_PAIRS}"
        )
    if not truth.task.replays_scorers and kinds <= {"regressor", None}:
        # An estimator that does not declare its type is a regressor if it is scored as one.
        scored_as_one = metrics[0].methods == ("predict",) and Regression.of(y)
        truth = replace(truth, task=scored_as_one or truth.task)
    return truth, metrics


def _check_predicts_classes(name: str, kinds: set[str | None], truth: Truth) -> None:
    if "clusterer" in kinds:
        raise InputError(
            Arg("scoring"),
            f" {name!r} would take a clusterer's arbitrary numbers for classes. Use "
            "'adjusted_rand_score', or make_scorer(...) if its numbers do follow the classes.",
        )
    if "outlier_detector" in kinds and truth.labels.tolist() != [-1, 1]:
        raise InputError(
            "An outlier detector predicts -1 for outliers and 1 for the rest, but ",
            Arg("y"),
            f" holds {some(truth.labels)}, so ",
            Arg("scoring"),
            f" {name!r} cannot compare them. Code y the same way.",
        )


def default_scoring(models: list[Any], data: CheckedData) -> Any:
    kinds, y = {kind(model) for model in models}, as_target(data.dataset.y)
    encoders = [traits.preset_encoder(model) for model in models]
    if all(encoder is not None for encoder in encoders):
        return preset_metrics(task_named(encoders[0].task), models)[0]
    if "classifier" in kinds:
        return "accuracy"
    plain_y = y is not None and not y.dtype.names
    if plain_y and "regressor" in kinds and kinds <= {"regressor", None}:
        return Regression.default_metrics[0]
    if all(hasattr(model, "score") for model in models):
        _check_own_scores(models, weighted=data.dataset.weights is not None)
        return {"score": own_score}
    if y is not None and plain_y and kinds == {None} and all(offers(m, "predict") for m in models):
        if not is_numeric(y):
            return "accuracy"
        if (np.mod(y.astype(float), 1) != 0).any():
            return Regression.default_metrics[0]  # whole numbers could be classes as well
    raise InputError(
        Arg("scoring"),
        " is needed: the estimator has no score method, and neither it nor y shows whether 'mse' "
        "or 'accuracy' suits. Name the metric, or give the estimator's class scikit-learn's "
        "ClassifierMixin or RegressorMixin.",
    )


def preset_metrics(task: type[Task], models: Sequence[Any]) -> tuple[str, ...]:
    """The task's default metrics, without log loss if a model has no probabilities."""
    lacks_risks = task is Classification and not all(offers(m, "predict_proba") for m in models)
    return task.default_metrics[1:] if lacks_risks else task.default_metrics


def _check_own_scores(models: list[Any], *, weighted: bool) -> None:
    lasts = [type([*delegates(model)][-1]) for model in models]
    if len(owners := {getattr(last, "score", None): last.__name__ for last in lasts}) > 1:
        raise InputError(
            Arg("scoring"),
            f" is needed: {' and '.join(owners.values())} each have a score method of their own, "
            "and those may measure different things. Give one scorer for all.",
        )
    for score, owner in owners.items():
        if weighted and score and not accepts(score, sample_weight=None):
            raise InputError(
                Arg("scoring"),
                f" is needed: sample_weight was given, but {owner}.score takes none. Name a "
                "metric, or give a scorer that takes sample_weight.",
            )


def check_methods(metrics: Sequence[Metric], candidates: Candidates) -> None:
    """Refuse a metric that no candidate could supply; single ones that cannot simply fail."""
    last = traits.last_step(candidates.templates[0].estimator)
    for metric in metrics:
        models = (recipe.build() for recipe in candidates.recipes)
        if metric.methods and not any(offers(m, name) for m in models for name in metric.methods):
            raise InputError(
                Arg("scoring"),
                f" {metric.name!r} needs {' or '.join(metric.methods)}, which "
                f"{type(last).__name__} does not offer with these settings. Choose another "
                "metric, or an estimator that has it.",
            )
