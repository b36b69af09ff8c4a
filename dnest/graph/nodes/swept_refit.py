"""The refit of the optimized graph, in which a sweep may fit the last steps."""

from typing import Any

from sklearn.pipeline import Pipeline

from dnest.data.dataset import Dataset
from dnest.graph.nodes.node_results import Adjustment, Context, Fit, Selection
from dnest.graph.nodes.outer import fit_plainly, refit_with
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.estimators.traits import steps, without_second_copy
from dnest.sweeps.refitting import exact_sweep, fit_by_sweep


def refit_by_sweep(
    train: Dataset, selection: Selection, context: Context, where: str, *adjusted: Adjustment
) -> Fit:
    return refit_with(fit_last_steps, train, selection, context, where, adjusted)


def fit_last_steps(recipe: Recipe, train: Dataset) -> Any:
    model, template = recipe.build(), recipe.template
    *before, (prefix, last) = steps(model)
    if not (_is_simple(recipe, model) and (sweep := exact_sweep(last))):
        return fit_plainly(recipe, train)
    is_given_nothing = before and template.wiring.below(before[-1][0]).passes_nothing
    longer: Any = sweep.after(before[-1][1], last) if is_given_nothing else None
    taken_over = [before.pop()] if longer else []

    def through(transformers: list[tuple[str, Any]], data: Dataset) -> Dataset:
        for name, step in transformers:
            _, X = Recipe(template.part(name, step), {}).fit(data, "fit_transform", step)
            data = data.with_features(X)
        return data

    data, final = through(before, train), Recipe(template.part(prefix, last), {})
    weights = data.weights if final.template.wiring.keywords else None
    scaler = taken_over[0][1] if taken_over else None
    if not fit_by_sweep(longer or sweep, scaler, last, data.X, data.y, weights):
        with without_second_copy(model):
            final.fit(through(taken_over, data), "fit", last)
    return model


def _is_simple(recipe: Recipe, model: Any) -> bool:
    """Whether fitting it is no more than fitting each of its steps in turn."""
    wiring = recipe.template.wiring
    *before, (prefix, _) = steps(model)
    if wiring.routed or wiring.wrapped or not wiring.below(prefix).passes_only_weights:
        return False
    return not prefix or (
        type(model) is Pipeline
        and not (model.memory or model.verbose or model.transform_input)
        and not any(isinstance(step, Pipeline) for _, step in model.steps)
        and all(hasattr(step, "fit_transform") for _, step in before)
        and not (wiring.group_splitters or recipe.template.needs_codes)
    )
