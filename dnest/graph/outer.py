"""The nodes of the outer loop: select, refit, evaluate and pool."""

import pickle
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.errors import FitError
from dnest.graph.environment import Caught, Failure, Outcome
from dnest.graph.features import read_features
from dnest.graph.scoring import measure, respond
from dnest.graph.values import Context, Evaluation, Fit, Menu, Pooled, Scores, Selection
from dnest.procedure.estimators import sparing_a_copy
from dnest.procedure.metrics.base import Metric
from dnest.procedure.recipe import Recipe
from dnest.procedure.rules import InnerScores
from dnest.procedure.target import Truth


def select(context: Context, menu: Menu, repeats: Array, where: str, *blocks: Scores) -> Selection:
    """Combine the inner scores and apply the rule. `repeats` has each inner fold's repeat."""
    metric, shape = context.metrics[0], (len(repeats), len(menu.recipes))
    width = next((len(s) for block in blocks for s in block.sums if s is not None), 0)
    sums, seconds = np.full((*shape, width), np.nan), np.zeros(shape)
    weights, missing = np.ones(len(repeats)), np.full(width, np.nan)
    failures: dict[tuple[int, int], Failure] = {}
    warnings: dict[tuple[int, int], tuple[Caught, ...]] = {}
    declined: Counter[str] = Counter()
    for block in blocks:
        if block.declined:
            declined.update(block.declined)
        j, candidates = block.fold, list(block.candidates)
        sums[j, candidates] = [missing if s is None else s for s in block.sums]
        seconds[j, candidates] = block.seconds
        weights[j] = block.weight if context.pooling == "rows" else 1
        failures |= {(j, c): failure for c, failure in block.failures.items()}
        warnings |= {(j, c): caught for c, caught in block.warnings.items()}
    failures = dict(sorted(failures.items(), key=lambda item: item[0][::-1]))
    unusable = ~np.isfinite(sums).all(axis=2)
    for j, c in np.argwhere(unusable).tolist():
        failures.setdefault((j, c), Failure(f"{metric.name} is NaN or infinite"))
    if not width:
        raise _none_left(failures, menu, where)
    with np.errstate(invalid="ignore"):
        scores = metric.pool(sums, repeats, context.pooling)
        fold_scores = np.where(unusable, np.nan, metric.value(sums))
    eligible = np.flatnonzero(~unusable.any(axis=0) & np.isfinite(scores))
    if not eligible.size:
        raise _none_left(failures, menu, where)
    inner = InnerScores(
        [dict(menu.params[c]) for c in eligible.tolist()],  # the rule may write into them
        scores[eligible],
        fold_scores.T[eligible],
        weights,
        metric.greater_is_better,
    )
    winner = int(eligible[_choice(menu, inner, context, where)])
    recipe = menu.recipes[winner]
    return Selection(
        winner, recipe, float(scores[winner]), fold_scores, seconds, failures, warnings, declined
    )


def _none_left(failures: dict[tuple[int, int], Failure], menu: Menu, where: str) -> FitError:
    if not failures:
        return FitError(f"No candidate can win in {where}: the combined score of each is NaN.")
    (j, c), failure = next(iter(failures.items()))
    error = FitError(
        f"No candidate can win in {where}: each failed or scored NaN in an inner fold. "
        f"The first cause, for {menu.params[c]} in inner fold {j}: {failure.error}"
    )
    if failure.trace:
        error.add_note(failure.trace)
    return error


def _choice(menu: Menu, inner: InnerScores, context: Context, where: str) -> int:
    choice = _must_succeed(f"The rule in {where}", context, menu.rule, inner).value
    if (
        not isinstance(choice, Integral)
        or isinstance(choice, bool)
        or not 0 <= int(choice) < len(inner)
    ):
        raise FitError(
            f"The rule returned {choice!r:.60} in {where}; it must return a position among the "
            f"candidates that it was given, from 0 to {len(inner) - 1}."
        )
    return int(choice)


def _must_succeed(what: str, context: Context, function: Callable[..., Any], *args: Any) -> Outcome:
    outcome = context.environment.call(function, *args)
    if outcome.error is None:
        return outcome
    failure = Failure.of(outcome.error)
    refusal = FitError(f"{what} failed. {failure.error}")
    if _survives_pickling(outcome.error):
        raise refusal from outcome.error
    refusal.add_note(failure.trace)
    raise refusal


def _survives_pickling(error: BaseException) -> bool:
    """A cluster sends an error with its causes, and loses its type if any of them does not."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return False
    return True


def refit(train: Dataset, selection: Selection, context: Context, where: str) -> Fit:
    """Always the user's own estimator's `fit`, on the data as it came."""
    recipe = selection.recipe
    outcome = _must_succeed(f"Refitting {recipe} in {where}", context, _refit, recipe, train)
    return Fit(recipe, outcome.value, 0.0, outcome.warnings)


def _refit(recipe: Recipe, train: Dataset) -> Any:
    with sparing_a_copy(model := recipe.build()):
        return recipe.fit(train, estimator=model)[0]


def evaluate(fitted: Fit, test: Dataset, context: Context, where: str) -> Evaluation:
    outcome = _must_succeed(f"Evaluating {where}", context, _evaluate, fitted, test, context)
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
    return Evaluation(test.rows, truth, responses, methods, sums, (), read_features(model, test.X))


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
