"""A plan's graph, repeated for permutations of y. What never reads y is there only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from dnest.graph.keys import Graph, Key, ReadGraph, kind_of
from dnest.graph.nodes.branches import enter_branch, join_branches
from dnest.graph.nodes.fitting import drop_names, fit_step, select_rows, transform
from dnest.graph.nodes.node_results import Context
from dnest.graph.nodes.outer import evaluate, refit
from dnest.graph.nodes.sweeping import pick_step, score_sweep, sweep, sweep_step
from dnest.graph.optimize.fit_plan import Layout, Sweeping, Unit
from dnest.graph.optimize.fused import Fused, fused_in, with_ancestors
from dnest.graph.permutation.copies import Copies
from dnest.procedure.estimators.traits import ignores_y
from dnest.procedure.permutations.permuter import Permuter

_PASS_ROWS_ON = (select_rows, drop_names, enter_branch, transform)
_FIT_STEPS = (fit_step, pick_step, join_branches, sweep_step)


def widest_shared_sweep(layout: Layout) -> int:
    """The most candidates in a sweep that can fit many permutations at once; 0 if there is none."""
    return max((len(u.members.candidates) for u in layout.units if _takes_many(u)), default=0)


def for_many_targets(layout: Layout) -> Layout:
    """Such sweeps read their training sets whole, which then costs once for all permutations."""
    units = [replace(u, parts=None) if _takes_many(u) else u for u in layout.units]
    return replace(layout, units=units)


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
    evaluations: Sequence[Key],
    blocks: Sequence[range],
    permuter: Permuter,
    context: Context,
    together: bool,
) -> Iterator[Graph]:
    """For each block of permutations, a task for each outer split, whose outputs are `null (k, p)`.

    With `together`, a sweep that can do so fits all the permutations of a block at once.
    """
    nodes: Graph = {}
    for key, node in graph.items():
        if kind_of(key) == "data":
            data = key
        else:
            nodes |= fused.nodes if (fused := fused_in(node)) else {key: node}
    branches = [with_ancestors([key], nodes) for key in evaluations]
    blind = [_blind_nodes(branch) for branch in branches]
    joint = [
        _joint_nodes(*pair) if together else set() for pair in zip(branches, blind, strict=True)
    ]
    for block in blocks:
        tasks: Graph = {}
        for k, branch in enumerate(branches):
            copies = Copies(branch, blind[k], joint[k] if len(block) > 1 else set(), data, permuter)
            outputs = copies.add(block)
            key = copies.key("permutations", k, block.start)
            tasks[key] = Fused(copies.nodes, [data], outputs, context.environment).task(key)
        yield tasks


def _blind_nodes(branch: Graph) -> set[Key]:
    blind: set[Key] = set()
    for key, node in branch.items():
        given = node.args[1] if node.func in _FIT_STEPS else None
        learns_blindly = given is not None and _is_blind(getattr(given, "shared", given))
        if (node.func in _PASS_ROWS_ON or learns_blindly) and all(
            dep in blind for dep in node.dependencies if dep in branch
        ):
            blind.add(key)
    return blind


def _joint_nodes(branch: Graph, blind: set[Key]) -> set[Key]:
    """Sweeps that fit many targets, their scorings, and the refit if every candidate is in one."""
    joint: set[Key] = set()
    for key, node in branch.items():
        if node.func is sweep:
            joins = node.args[1].sweep.fits_targets_apart and node.args[0].key in blind
        elif node.func is refit:
            scores = branch[node.args[1].key].dependencies
            joins = joint.issuperset(scores)
        else:
            joins = node.func in (score_sweep, evaluate) and node.args[0].key in joint
        if joins:
            joint.add(key)
    return joint
