"""The work on one training set after merging and sweeping. It is fixed in the plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dnest.graph.merge import Leaf, Merger, Step, frozen
from dnest.graph.scoring import Members, method_for
from dnest.procedure.metrics.base import Metric
from dnest.procedure.recipe import Recipe
from dnest.procedure.study import Study
from dnest.sweeps.interface import Sweep
from dnest.sweeps.registry import sweep_for
from dnest.sweeps.settings import unknown_setting


@dataclass(frozen=True, eq=False, slots=True)
class Plain:
    source: Step | None
    candidate: int
    recipe: Recipe
    reason: str  # why no sweep serves it


@dataclass(frozen=True, eq=False, slots=True)
class Sweeping:
    source: Step | None
    members: Members


Unit = Plain | Sweeping


@dataclass(frozen=True, eq=False)
class Layout:
    recipes: Sequence[Recipe]
    steps: Sequence[Step]
    units: Sequence[Unit]


def lay_out(study: Study) -> Layout:
    recipes, metric = study.candidates.recipes, study.metrics[0]
    if not metric.methods:
        reason = f"the scorer {metric.name!r} needs the fitted model itself"
        return Layout(recipes, [], [Plain(None, c, r, reason) for c, r in enumerate(recipes)])
    merger = Merger(study.candidates)
    sweeps: dict[Hashable, Sweep | None] = {}
    groups: dict[Hashable, dict[int, Leaf]] = defaultdict(dict)
    for c, recipe in enumerate(recipes):
        leaf = merger.leaf(recipe)
        if leaf.identity not in sweeps:
            sweeps[leaf.identity] = sweep_for(leaf.recipe.template.estimator)
        sweep = sweeps[leaf.identity]
        fixed = frozen(_fixed(leaf, sweep)) if sweep else None
        groups[leaf.source, leaf.identity, fixed][c] = leaf
    units = [unit for group in groups.values() for unit in _units(group, sweeps, metric)]
    return Layout(recipes, list(merger.steps.values()), units)


def _fixed(leaf: Leaf, sweep: Sweep) -> dict[str, Any]:
    return {name: value for name, value in leaf.recipe.params.items() if name not in sweep.varies}


def _units(
    group: dict[int, Leaf], sweeps: dict[Hashable, Sweep | None], metric: Metric
) -> Iterator[Unit]:
    """Candidates that differ only in what their sweep varies, as one sweep where it agrees."""
    first = next(iter(group.values()))
    sweep, name = sweeps[first.identity], type(first.recipe.template.estimator).__name__
    if sweep is None:
        reason = f"there is no sweep for {name}"
        yield from (Plain(leaf.source, c, leaf.recipe, reason) for c, leaf in group.items())
        return
    shared = Recipe(first.recipe.template, _fixed(first, sweep))
    estimator = shared.build()
    params = estimator.get_params(deep=False)
    defaults = {name: params.pop(name) for name in sweep.varies}
    method, wiring = method_for(metric, estimator), shared.template.wiring
    refusal = unknown_setting(sweep, estimator, params)
    if any(pair != ("sample_weight", "sample_weight") for pair in wiring.keywords.items()):
        refusal = "it takes per-row arguments other than weights"
    elif not hasattr(estimator, method):
        refusal = f"it has no {method}"
    settings, reasons = {}, {}
    for c, leaf in group.items():
        setting = {name: leaf.recipe.params.get(name, value) for name, value in defaults.items()}
        why = (
            refusal
            or unknown_setting(sweep, estimator, setting)
            or sweep.declines(estimator, setting)
        )
        if why:
            reasons[c] = why
        else:
            settings[c] = setting
    if len(settings) == 1:
        reasons[settings.popitem()[0]] = (
            f"no other candidate differs only in {', '.join(sweep.varies)}"
        )
    if settings:
        recipes = [group[c].recipe for c in settings]
        members = Members(sweep, shared, method, list(settings.values()), list(settings), recipes)
        yield Sweeping(first.source, members)
    yield from (
        Plain(first.source, c, group[c].recipe, f"{name}: {why}") for c, why in reasons.items()
    )
