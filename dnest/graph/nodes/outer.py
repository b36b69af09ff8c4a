"""The nodes of the outer loop: refit, evaluate and pool."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.errors import DnestWarning, FitError, some
from dnest.graph.nodes.node_results import Adjustment, Context, Evaluation, Fit, Pooled, Selection
from dnest.graph.nodes.scoring import measure, method_for, respond
from dnest.graph.user_code.environment import Failure
from dnest.graph.user_code.required import must_succeed
from dnest.inspection.coefficients import read_features
from dnest.models.adjusted import AdjustedClassifier
from dnest.procedure.estimators.early_stopping import rounds_of
from dnest.procedure.estimators.estimator_types import decides_by_pairs
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.estimators.traits import without_second_copy
from dnest.procedure.metrics.base import Metric, by_repeat
from dnest.procedure.tasks.responses import BY_PAIRS, check_rows
from dnest.procedure.tasks.target import Truth


def refit(
    train: Dataset, selection: Selection, context: Context, where: str, *adjusted: Adjustment
) -> Fit:
    """The user's own estimator's `fit`, on the data as it came."""
    return refit_with(fit_plainly, train, selection, context, where, adjusted)


def refit_with(
    fit: Callable[[Recipe, Dataset], Any],
    train: Dataset,
    selection: Selection,
    context: Context,
    where: str,
    adjusted: Sequence[Adjustment],
) -> Fit:
    recipe = selection.recipe
    outcome = must_succeed(f"Refitting {recipe} in {where}", context, fit, recipe, train)
    model = outcome.value
    learned = getattr(model, "classes_", ()) if adjusted else ()
    if adjusted and not np.array_equal(learned, np.asarray(context.task.classes)):
        raise FitError(
            "A threshold or a calibration needs the model's classes_ in sorted order; in "
            f"{where} they are {some(learned) or 'missing'}. Set them with numpy.unique(y)."
        )
    for how in adjusted:
        positive = context.task.threshold_class
        model = AdjustedClassifier(model, how.method, how.calibrator, how.threshold, positive)
    return Fit(recipe, model, 0.0, outcome.warnings)


def fit_plainly(recipe: Recipe, train: Dataset) -> Any:
    with without_second_copy(model := recipe.build()):
        return recipe.fit(train, estimator=model)[0]


def evaluate(fitted: Fit, test: Dataset, context: Context, where: str) -> Evaluation:
    """Only the first metric must succeed. Whatever else fails is left out, with its cause."""
    with context.environment.applied():  # once, for all the calls
        return _evaluate(fitted, test, context, where)


def _evaluate(fitted: Fit, test: Dataset, context: Context, where: str) -> Evaluation:
    truth, model = Truth.of(test, context.task), fitted.model
    responses: dict[str, Any] = {}
    given = fitted, test, truth, responses
    first = must_succeed(f"Evaluating {where}", context, _measure, context.metrics[0], *given)
    measured, causes, warned = [first.value], {}, [*fitted.warnings, *first.warnings]
    for m, metric in enumerate(context.metrics[1:], 1):
        outcome = context.environment.call(_further, metric, context, truth, *given)
        measured.append(outcome.value or (None, None))
        warned += outcome.warnings
        if failure := outcome.failure:
            causes[m] = f"In {where}: {failure.error}"
    reported = ["predict"]
    if truth.classes is not None:
        reported.append("predict_proba" if hasattr(model, "predict_proba") else "decision_function")
    for method in reported:
        if method not in responses and hasattr(model, method):
            outcome = context.environment.call(_keep, method, *given)
            warned += outcome.warnings
            if failure := outcome.failure:
                warned.append((DnestWarning, f"{method} was not stored. {failure.error}"))
    methods, sums = zip(*measured, strict=True)
    assert test.rows is not None
    own, threshold = (model.estimator, model.threshold) if context.adjusting else (model, None)
    features = context.environment.call(read_features, own, test.X).value
    rounds = context.environment.call(rounds_of, own, fitted.recipe.template.stopping).value
    learned = features, threshold, rounds
    return Evaluation(test.rows, truth, responses, methods, sums, tuple(warned), *learned, causes)


def _further(
    metric: Metric, context: Context, truth: Truth, *given: Any
) -> tuple[str | None, Array]:
    if (metric.per_fold or context.pooling == "folds") and (reason := metric.undefined_on(truth)):
        raise ValueError(f"The fold holds {reason}, so {metric.name} is undefined.")
    return _measure(metric, *given)


def _measure(
    metric: Metric, fitted: Fit, test: Dataset, truth: Truth, responses: dict[str, Any]
) -> tuple[str | None, Array]:
    if metric.methods and (method := method_for(metric, fitted.model)) not in responses:
        _keep(method, fitted, test, truth, responses)
    used, sums = measure(metric, fitted, test, truth, responses)
    if np.isnan(sums).any():
        raise ValueError(
            f"{metric.name} is NaN{_about(responses.get(str(used)))}. No fold may be dropped."
        )
    return used, sums


def _about(predictions: Any) -> str:
    """What most often explains a NaN, such as a deviance of predictions below zero."""
    if not isinstance(predictions, np.ndarray) or predictions.dtype.kind != "f":
        return ""
    if missing := np.count_nonzero(np.isnan(predictions)):
        return f", as are {missing:,} of the predictions"
    return f" for these predictions, which run from {predictions.min():g} to {predictions.max():g}"


def _keep(method: str, fitted: Fit, test: Dataset, truth: Truth, responses: dict[str, Any]) -> None:
    """What is kept goes into the table of predictions, so it needs a row for each row."""
    if method == "decision_function" and decides_by_pairs(fitted.model, truth.classes):
        raise ValueError(BY_PAIRS)
    response = respond(fitted, method, test, truth)
    check_rows(np.shape(response), len(truth.weights))
    responses[method] = response


def pool(context: Context, *folds: Evaluation) -> list[Pooled]:
    return [_pool(m, context, folds) for m in range(len(context.metrics))]


def _pool(m: int, context: Context, folds: Sequence[Evaluation]) -> Pooled:
    metric, repeats = context.metrics[m], context.repeats
    if causes := [fold.causes[m] for fold in folds if fold.sums[m] is None]:
        scores = [np.nan if (one := fold.sums[m]) is None else metric.value(one) for fold in folds]
        return Pooled(np.nan, np.array(scores), None, causes[0])
    sums = np.array([fold.sums[m] for fold in folds])
    pooled = Pooled(float(metric.pool(sums, repeats, context.pooling)), metric.value(sums), None)
    if metric.interval == "corrected t" or not (context.pooling == "rows" or metric.is_mean):
        return pooled
    try:
        with np.errstate(invalid="ignore"):
            return replace(pooled, influence=_influence(metric, m, folds, sums, context))
    except Exception as error:  # a Loss is called again here
        return replace(pooled, cause=Failure.of(error).error)


def _influence(
    metric: Metric, m: int, folds: Sequence[Evaluation], sums: Array, context: Context
) -> list[Array]:
    # A plain mean of folds is the pooled mean in which each fold's weights add up to 1.
    sizes = sums[:, -1] if context.pooling == "folds" else np.ones(len(folds))
    scaled, repeats = sums / sizes[:, None], context.repeats
    totals = {repeat: metric.add(scaled[at]) for repeat, at in by_repeat(repeats).items()}
    return [
        metric.influence(
            replace(fold.truth, weights=fold.truth.weights / size),
            fold.responses[str(fold.methods[m])],
            totals[repeat],
        )
        for fold, size, repeat in zip(folds, sizes, repeats, strict=True)
    ]
