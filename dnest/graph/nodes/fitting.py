"""Nodes that select rows, and nodes that fit pipeline steps and candidates on them."""

from dataclasses import replace
from time import perf_counter
from typing import Any

import pandas as pd

from dnest.data.dataset import Dataset
from dnest.data.rows import Rows
from dnest.graph.nodes.node_results import Context, Fit, Proposal, Stage, Tuning
from dnest.procedure.estimators.recipe import Recipe
from dnest.sweeps.inputs import frame_values


def select_rows(data: Dataset, rows: Rows, columns: Rows | None = None) -> Dataset:
    """The only function that may touch the data. The audit reads its arguments."""
    return data.select(rows, columns)


def as_stage(rows: Dataset | Stage) -> Stage:
    return rows if isinstance(rows, Stage) else Stage(rows)


def fit(train: Dataset | Stage, recipe: Recipe, context: Context) -> Fit:
    """One candidate, or its last step if `train` has been through the others."""
    stage = as_stage(train)
    fitted, _ = _call(stage, recipe, context, "fit")
    fitted.seconds += stage.seconds
    return fitted


def fit_slot(
    train: Dataset | Stage,
    proposal: Proposal,
    tuning: Tuning,
    slot: int,
    context: Context,
    last: int,
) -> Fit:
    """The candidate that a search has put into a slot; if `last`, its last step alone."""
    if proposal.points[slot] is None:
        return Fit(tuning.candidates.recipes[0], None, 0.0, ())
    _, recipe = tuning.candidates.in_slot(slot, proposal.points)
    return fit(train, recipe.last_step() if last else recipe, context)


def fit_step(
    train: Dataset | Stage, recipe: Recipe, context: Context, sharers: int, estimator: Any = None
) -> Stage:
    """One transformer, called as `Pipeline.fit` calls it, for `sharers` candidates."""
    stage = as_stage(train)
    both = hasattr(recipe.template.estimator, "fit_transform")
    fitted, X = _call(stage, recipe, context, "fit_transform" if both else "fit", estimator)
    seconds = stage.seconds + fitted.seconds / sharers
    data = stage.data.with_features(X if both else stage.data.X)
    after = Stage(data, (*stage.fits, fitted), seconds, fitted.warnings, fitted.failure)
    return after if both else replace(after, **_transformed(after, after, context))


def _call(
    stage: Stage, recipe: Recipe, context: Context, method: str, estimator: Any = None
) -> tuple[Fit, Any]:
    if stage.failure:
        return Fit(recipe, None, 0.0, stage.warnings, stage.failure), None
    start = perf_counter()
    outcome = context.environment.call(recipe.fit, stage.data, method, estimator)
    model, output = outcome.value or (None, None)
    warnings = stage.warnings + outcome.warnings
    return Fit(recipe, model, perf_counter() - start, warnings, outcome.failure), output


def transform(held_out: Dataset | Stage, trained: Stage, context: Context) -> Stage:
    """Held-out rows through the latest step of `trained`."""
    stage = as_stage(held_out)
    if failure := trained.failure or stage.failure:
        return Stage(stage.data, failure=failure)
    return replace(stage, **_transformed(stage, trained, context))


def _transformed(stage: Stage, trained: Stage, context: Context) -> dict[str, Any]:
    if trained.failure:
        return {}
    step = trained.fits[-1]
    outcome = context.environment.call(apply, step, "transform", stage.data)
    if outcome.error is not None:
        return {"failure": outcome.failure}
    return {
        "data": stage.data.with_features(outcome.value),
        "warnings": stage.warnings + outcome.warnings,
    }


def apply(fitted: Fit, method: str, data: Dataset) -> Any:
    """Call a method of a fitted model on these rows, with the per-row values that it takes."""
    data = fitted.recipe.guard(data)
    return getattr(fitted.recipe.bound(fitted.model, data), method)(data.X)


def drop_names(rows: Dataset | Stage) -> Dataset | Stage:
    """A frame of numbers as an array, for steps that would check every name in every call."""
    data = as_stage(rows).data
    if (values := frame_values(data.X) if isinstance(data.X, pd.DataFrame) else None) is None:
        return rows
    data = data.with_features(values)
    return replace(rows, data=data) if isinstance(rows, Stage) else data
