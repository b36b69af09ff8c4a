"""A plan's graph, repeated for permutations of y. What never reads y is there only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from dnest.graph import kinds
from dnest.graph.build import Blueprint
from dnest.graph.keys import Graph, Key, ReadGraph, make_key
from dnest.graph.kinds import inputs_of, kind_of, setting_of
from dnest.graph.nodes.sweeping import Members, Variants
from dnest.graph.optimize.fit_plan import FitPlan, Sweeping, Unit
from dnest.graph.optimize.fused import Fused, fused_in, with_ancestors
from dnest.graph.permutation.copies import Copies
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.estimators.traits import ignores_y
from dnest.procedure.permutations.permuter import Permuter


def widest_shared_sweep(fit_plan: FitPlan) -> int:
    """The most candidates in a sweep that can fit many permutations at once; 0 if there is none."""
    return max((len(u.members.candidates) for u in fit_plan.units if _takes_many(u)), default=0)


def for_many_targets(fit_plan: FitPlan) -> FitPlan:
    """Such sweeps read their training sets whole, which then costs once for all permutations."""
    units = [replace(u, parts=None) if _takes_many(u) else u for u in fit_plan.units]
    return replace(fit_plan, units=units)


def _takes_many(unit: Unit) -> TypeGuard[Sweeping]:
    if not (isinstance(unit, Sweeping) and unit.members.sweep.fits_targets_apart):
        return False
    step = unit.source
    while step is not None and step.recipe and _is_blind(step.recipe):
        step = step.source
    return step is None


def _is_blind(recipe: Any) -> bool:
    return recipe.template.wiring.passes_nothing and ignores_y(recipe.template.estimator)


def replicate(
    graph: ReadGraph,
    blueprint: Blueprint,
    blocks: Sequence[range],
    permuter: Permuter,
    together: bool,
) -> Iterator[Graph]:
    """For each block of permutations, a task for each outer split, whose outputs are `null (k, p)`.

    With `together`, a sweep that can do so fits all the permutations of a block at once.
    """
    data, environment, nodes = blueprint.data.key, blueprint.context.environment, Graph()
    for key, node in graph.items():
        nodes |= fused.nodes if (fused := fused_in(node)) else {key: node}
    del nodes[data]
    branches = [with_ancestors([one.key(kinds.EVALUATE)], nodes) for one in blueprint.outer]
    blind = [_blind_nodes(branch) for branch in branches]
    joint = [
        _joint_nodes(*pair) if together else set() for pair in zip(branches, blind, strict=True)
    ]
    for block in blocks:
        tasks: Graph = {}
        for k, branch in enumerate(branches):
            copies = Copies(branch, blind[k], joint[k] if len(block) > 1 else set(), data, permuter)
            outputs = copies.add(block)
            key = make_key("permutations", blueprint.token, k, block.start)
            tasks[key] = Fused(copies.nodes, [data], outputs, environment).task(key)
        yield tasks


def _blind_nodes(branch: Graph) -> set[Key]:
    blind: set[Key] = set()
    for key, node in branch.items():
        reads_y = kind_of(key).reads_y
        if reads_y == "by step":
            step = setting_of(node, (Recipe, Variants))
            reads_y = "never" if _is_blind(getattr(step, "shared", step)) else "always"
        if reads_y == "never" and all(dep in blind for dep in node.dependencies if dep in branch):
            blind.add(key)
    return blind


def _joint_nodes(branch: Graph, blind: set[Key]) -> set[Key]:
    """Sweeps that fit many targets, their scorings, and the refit if every candidate is in one."""
    joint: set[Key] = set()
    for key, node in branch.items():
        kind, (first, *others) = kind_of(key), inputs_of(node)
        if node.func is kinds.SWEEP.function:
            joins = setting_of(node, Members).sweep.fits_targets_apart and first in blind
        elif kind is kinds.REFIT:
            joins = joint.issuperset(branch[others[0]].dependencies)  # the selection's scores
        else:
            joins = kind in (kinds.SWEEP_SCORES, kinds.EVALUATE) and first in joint
        if joins:
            joint.add(key)
    return joint
