"""The work on one training set after merging and sweeping. It is fixed in the plan."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.features import features_of
from dnest.graph.nodes.scoring import method_for
from dnest.graph.nodes.sweeping import Members, Variants
from dnest.graph.optimize.merge import Leaf, Merger, Step, frozen
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.estimators.traits import ignores_column_names, makes_sparse
from dnest.procedure.estimators.traits import steps as pipeline_steps
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.splits.design import Design
from dnest.procedure.study import Study
from dnest.sweeps.blocks import BlockSweep
from dnest.sweeps.interface import Family, InParts, Setting, StepSweep, Sweep
from dnest.sweeps.registry import sweep_for
from dnest.sweeps.settings import unknown_setting

_WIDE = 100
_MOST_PARTS = 20  # the edges between parts and training sets grow with the square of this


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
    parts: InParts | None = None
    n_blocks: int = 0  # of markers, if it is a BlockSweep


@dataclass(frozen=True, eq=False, slots=True)
class Slot:
    """A place for a candidate of a later round, which is not known before the run."""

    source: Step | None
    candidate: int


Unit = Plain | Sweeping


@dataclass(frozen=True, eq=False)
class FitPlan:
    candidates: Candidates
    steps: Sequence[Step]
    units: Sequence[Unit]
    # For each step that a sweep serves: that sweep's settings, and its position among them.
    swept_steps: Mapping[Step, tuple[Variants, int]]
    # The end of the steps that every candidate of a later round will have in common.
    before_slots: Step | None = None
    # Whether the outer folds' refits, which nobody gets to see, can do without column names.
    nameless_refits: bool = False

    @property
    def n_blocks(self) -> int:
        """Of markers, in which a refit may be shared out."""
        return max((u.n_blocks for u in self.units if isinstance(u, Sweeping)), default=0)


def plan_fits(study: Study, X: Any) -> FitPlan:
    """Only the type and shape of X are read, so no row has a say in how another is treated."""
    recipes, metric = study.candidates.recipes, study.metrics[0]
    if not metric.methods:
        reason = f"the scorer {metric.name!r} needs the fitted model itself"
        plain = [Plain(None, c, recipe, reason) for c, recipe in enumerate(recipes)]
        return FitPlan(study.candidates, [], plain, {})
    merger = Merger(study.candidates)
    leaves = {c: merger.leaf(recipe) for c, recipe in enumerate(recipes)}
    shape = _shape_of_parts(study, X)
    units = [unit for group in _groups(leaves, Sweep) for unit in _units(group, study, shape, X)]
    steps = _needed(units, list(merger.steps.values()))
    common = leaves[0].source if _only_the_last_step_varies(study.candidates, leaves[0]) else None
    swept = dict(_swept_steps(steps))
    return FitPlan(study.candidates, steps, units, swept, common, _can_drop_names(study, X))


def _can_drop_names(study: Study, X: Any) -> bool:
    """On a wide frame, scikit-learn takes longer to check the columns than to fit most models."""
    wide = isinstance(X, pd.DataFrame) and X.shape[1] >= max(_WIDE, len(X) // _WIDE)
    models = (template.estimator for template in study.candidates.templates)
    return wide and all(m.methods for m in study.metrics) and all(map(ignores_column_names, models))


def _only_the_last_step_varies(candidates: Candidates, leaf: Leaf) -> bool:
    *_, (prefix, last) = pipeline_steps(candidates.recipes[0].template.estimator)
    rounds, opened = candidates.rounds, leaf.recipe.template.estimator is last
    return bool(rounds and opened and all(name.startswith(prefix) for name in rounds.space.names))


@dataclass(frozen=True)
class _Group:
    """Work on the same input that differs only in what `sweep` varies."""

    sweep: Any
    leaves: dict[int, Leaf]

    @property
    def first(self) -> Leaf:
        return next(iter(self.leaves.values()))

    @property
    def shared(self) -> Recipe:
        return Recipe(self.first.recipe.template, _fixed(self.first, self.sweep))

    def vet(self, estimator: Any, refusal: str | None) -> tuple[dict[int, Setting], dict[int, str]]:
        """The settings that the sweep serves, and its reasons for declining the others."""
        sweep, params = self.sweep, estimator.get_params(deep=False)
        defaults = {name: params.pop(name) for name in sweep.varies}
        refusal = refusal or unknown_setting(sweep, estimator, params)
        settings: dict[int, Setting] = {}
        reasons = {}
        for i, leaf in self.leaves.items():
            setting = {
                name: leaf.recipe.params.get(name, value) for name, value in defaults.items()
            }
            why = refusal or unknown_setting(sweep, estimator, setting)
            if why := why or sweep.declines(estimator, setting):
                reasons[i] = why
            else:
                settings[i] = setting
        if len(settings) == 1:
            alone = settings.popitem()[0]
            reasons[alone] = f"no other candidate differs only in {', '.join(sweep.varies)}"
        return settings, reasons


def _groups(leaves: Mapping[int, Leaf], kind: type) -> list[_Group]:
    sweeps: dict[Hashable, Family | None] = {}
    groups: dict[tuple[Hashable, ...], dict[int, Leaf]] = defaultdict(dict)
    for i, leaf in leaves.items():
        if leaf.identity not in sweeps:
            sweeps[leaf.identity] = sweep_for(leaf.recipe.template.estimator, kind)
        sweep = sweeps[leaf.identity]
        groups[leaf.identity, leaf.source, sweep and frozen(_fixed(leaf, sweep))][i] = leaf
    return [_Group(sweeps[key[0]], group) for key, group in groups.items()]


def _fixed(leaf: Leaf, sweep: Family) -> dict[str, Any]:
    return {name: value for name, value in leaf.recipe.params.items() if name not in sweep.varies}


def _units(group: _Group, study: Study, shape: tuple[int, int] | None, X: Any) -> Iterator[Unit]:
    is_sparse = features_of(X).is_sparse
    source, name = group.first.source, type(group.first.recipe.template.estimator).__name__
    if group.sweep is None:
        reasons = dict.fromkeys(group.leaves, "there is no sweep for this class")
    else:
        shared, refusal = group.shared, None
        estimator = shared.build()
        method = method_for(study.metrics[0], estimator)
        kept = method_for(study.adjusting, estimator) if study.adjusting else None
        wiring, in_blocks = shared.template.wiring, isinstance(group.sweep, BlockSweep)
        n_blocks = group.sweep.n_blocks(X) if in_blocks and source is None else 0
        if shared.template.stopping:
            refusal = "it stops early"
        elif in_blocks and not (n_blocks and wiring.passes_only_groups):
            refusal = "it is not given the genotypes and groups alone"
        elif not (in_blocks or wiring.passes_only_weights):
            refusal = "it is given arguments other than weights"
        elif group.sweep.iterative and study.candidates.rounds:
            refusal = "a search in rounds needs the scores of plain fits"
        elif is_sparse and source is None and not group.sweep.takes_sparse:
            refusal = "X is sparse"
        elif lacking := [m for m in (method, kept) if m and not hasattr(estimator, m)]:
            refusal = f"it has no {lacking[0]}"
        settings, reasons = group.vet(estimator, refusal)
        if settings:
            recipes, sweep = [group.leaves[c].recipe for c in settings], group.sweep
            if (is_sparse or _may_be_sparse(source)) and not study.candidates.rounds:
                sweep = sweep.on_sparse()
            members = Members(
                sweep, shared, method, [*settings.values()], [*settings], recipes, kept
            )
            yield _shortened(Sweeping(source, members, n_blocks=n_blocks), estimator, shape)
    yield from (
        Plain(source, c, group.leaves[c].recipe, f"{name}: {why}") for c, why in reasons.items()
    )


def _may_be_sparse(step: Step | None) -> bool:
    """Whether this step, or one before it, makes sparse matrices."""
    if step is None:
        return False
    makes = step.recipe is not None and makes_sparse(step.recipe.build())
    return makes or _may_be_sparse(step.source)


def _shortened(unit: Sweeping, estimator: Any, shape: tuple[int, int] | None) -> Sweeping:
    """Let the sweep take over the step before it, and work from parts if it then reads raw rows."""
    step, members = unit.source, unit.members
    if step and step.recipe and step.recipe.template.wiring.passes_nothing:
        longer = members.sweep.after(step.recipe.build(), estimator)
        if longer is not None:
            unit = Sweeping(step.source, replace(members, sweep=longer, absorbed=step.recipe))
    if unit.source is None and shape:
        return replace(unit, parts=unit.members.sweep.in_parts(*shape))
    return unit


def _shape_of_parts(study: Study, X: Any) -> tuple[int, int] | None:
    """The shape of an inner training set, if X is dense and every such set is made of parts."""
    dense = features_of(X).is_dense_table
    whole = all(by_round[0] == rows for rows, by_round in study.rounds_train_on.items())
    if dense and whole and not study.pairwise and _inner_folds_tile(study.design):
        return len(study.design.branches[0].inner[0].train), X.shape[1]
    return None


def _inner_folds_tile(design: Design) -> bool:
    """Whether each inner training set is exactly the other validation sets of its branch."""
    n_rows = design.separation.n_rows
    for branch in design.all_branches:
        if not 3 <= len(branch.inner) <= _MOST_PARTS:
            return False
        held = [split.test.mask(n_rows) for split in branch.inner]
        covered = np.logical_or.reduce(held)
        size = np.count_nonzero(covered)
        if size != sum(len(split.test) for split in branch.inner):
            return False
        for split, mask in zip(branch.inner, held, strict=True):
            same = np.array_equal(split.train.mask(n_rows), covered & ~mask)
            if not same or len(split.train) + len(split.test) != size:
                return False
    return True


def _needed(units: Sequence[Unit], steps: Sequence[Step]) -> list[Step]:
    """Without the steps whose work sweeps have taken over. A step comes after its inputs."""
    needed = {unit.source for unit in units}
    for step in reversed(steps):
        if step in needed:
            needed.update([step.source, *step.branches.values()])
    return [step for step in steps if step in needed]


def _swept_steps(steps: Sequence[Step]) -> Iterator[tuple[Step, tuple[Variants, int]]]:
    leaves = {
        i: Leaf(step.source, step.recipe, step.identity)
        for i, step in enumerate(steps)
        if step.recipe and step.recipe.template.wiring.passes_nothing
    }
    for group in _groups(leaves, StepSweep):
        if group.sweep is not None:
            settings, _ = group.vet(group.shared.build(), None)
            variants = Variants(group.sweep, group.shared, list(settings.values()))
            yield from ((steps[i], (variants, position)) for position, i in enumerate(settings))
