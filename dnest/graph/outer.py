"""The nodes of the outer loop: refit, evaluate and pool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.graph.features import read_features
from dnest.graph.required import must_succeed
from dnest.graph.scoring import measure, respond
from dnest.graph.values import Adjustment, Context, Evaluation, Fit, Pooled, Selection
from dnest.models.adjusted import AdjustedClassifier
from dnest.procedure.estimators import sparing_a_copy
from dnest.procedure.metrics.base import Metric
from dnest.procedure.recipe import Recipe
from dnest.procedure.stopping import rounds_of
from dnest.procedure.target import Truth


def refit(
    train: Dataset, selection: Selection, context: Context, where: str, *adjusted: Adjustment
) -> Fit:
    """Always the user's own estimator's `fit`, on the data as it came."""
    recipe = selection.recipe
    outcome = must_succeed(f"Refitting {recipe} in {where}", context, _refit, recipe, train)
    model = outcome.value
    for how in adjusted:
        model = AdjustedClassifier(model, how.method, how.calibrator, how.threshold)
    return Fit(recipe, model, 0.0, outcome.warnings)


def _refit(recipe: Recipe, train: Dataset) -> Any:
    with sparing_a_copy(model := recipe.build()):
        return recipe.fit(train, estimator=model)[0]


def evaluate(fitted: Fit, test: Dataset, context: Context, where: str) -> Evaluation:
    outcome = must_succeed(f"Evaluating {where}", context, _evaluate, fitted, test, context)
    evaluation: Evaluation = outcome.value
    return replace(evaluation, warnings=fitted.warnings + outcome.warnings)


def _evaluate(fitted: Fit, test: Dataset, context: Context) -> Evaluation:
    truth, model = Truth.of(test, context.classes), fitted.model
    responses: dict[str, Any] = {}
    measured = [measure(metric, fitted, test, truth, responses) for metric in context.metrics]
    if np.isnan(measured[0][1]).any():
        raise ValueError(f"{context.metrics[0].name} is NaN, and no fold may be dropped")
    reported = ["predict"]
    if truth.classes is not None:
        reported.append("predict_proba" if hasattr(model, "predict_proba") else "decision_function")
    for method in reported:
        if method not in responses and hasattr(model, method):
            responses[method] = respond(fitted, method, test, truth)
    methods, sums = zip(*measured, strict=True)
    assert test.rows is not None
    own, threshold = (model.estimator, model.threshold) if context.adjusting else (model, None)
    learned = read_features(own, test.X), threshold, rounds_of(own, fitted.recipe.template.stopping)
    return Evaluation(test.rows, truth, responses, methods, sums, (), *learned)


def pool(context: Context, repeats: Array, *folds: Evaluation) -> list[Pooled]:
    pooled = []
    for m, metric in enumerate(context.metrics):
        sums = np.array([fold.sums[m] for fold in folds])
        estimate = float(metric.pool(sums, repeats, context.pooling))
        influence = None
        if metric.interval != "corrected t" and (context.pooling == "rows" or metric.is_mean):
            with np.errstate(invalid="ignore"):
                influence = _influence(metric, m, folds, sums, repeats, context)
        pooled.append(Pooled(estimate, metric.value(sums), influence))
    return pooled


def _influence(
    metric: Metric,
    m: int,
    folds: Sequence[Evaluation],
    sums: Array,
    repeats: Array,
    context: Context,
) -> list[Array]:
    # A plain mean of folds is the pooled mean in which each fold's weights add up to 1.
    sizes = sums[:, -1] if context.pooling == "folds" else np.ones(len(folds))
    totals = {r: metric.add((sums / sizes[:, None])[repeats == r]) for r in np.unique(repeats)}
    return [
        metric.influence(
            replace(fold.truth, weights=fold.truth.weights / size),
            fold.responses[str(fold.methods[m])],
            totals[repeat],
        )
        for fold, size, repeat in zip(folds, sizes, repeats, strict=True)
    ]
