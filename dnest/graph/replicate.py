"""A plan's graph, repeated for permutations of y. What never reads y is there only once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeGuard

from dask.task_spec import Task, TaskRef

from dnest.graph.branches import enter_branch, join_branches
from dnest.graph.fitting import drop_names, fit_step, select_rows, transform
from dnest.graph.fused import Fused, fused_in, with_ancestors
from dnest.graph.keys import Graph, Key, ReadGraph, kind_of, token_of
from dnest.graph.layout import Layout, Sweeping, Unit
from dnest.graph.permuting import permute, permute_many, pick, retarget, score_targets, tally
from dnest.graph.sweeping import pick_step, score_sweep, sweep, sweep_step
from dnest.graph.values import Context
from dnest.procedure.estimators import ignores_y
from dnest.procedure.permutations import Permuter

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
    return not recipe.template.wiring.keywords and ignores_y(recipe.template.estimator)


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
            data = TaskRef(key)
        else:
            nodes |= fused.nodes if (fused := fused_in(node)) else {key: node}
    branches = [with_ancestors([key], nodes) for key in evaluations]
    blind = [_blind_nodes(branch) for branch in branches]
    for block in blocks:
        tasks: Graph = {}
        for k, branch in enumerate(branches):
            copies = _Copies(branch, blind[k], data, permuter, block, together)
            outputs = [copies.add_permutation(p) for p in block]
            fused = Fused(copies.nodes, [data.key], outputs, context.environment)
            key = copies.key("permutations", k, block.start)
            tasks[key] = fused.task(key)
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


class _Copies:
    """The nodes of one task. A copy's key is its original's, followed by its permutation."""

    def __init__(
        self,
        branch: Graph,
        blind: set[Key],
        data: TaskRef,
        permuter: Permuter,
        block: range,
        together: bool,
    ) -> None:
        self.branch, self.blind, self.block = branch, blind, block
        self.data, self.permuter = data, permuter
        self.token = token_of(data.key)
        self.nodes: Graph = {}
        self.numbers = {key: n for n, key in enumerate(branch)}
        self.joint = {key for key in branch if together and len(block) > 1 and self._is_joint(key)}

    def key(self, kind: str, *indices: int) -> Key:
        return (f"{kind}-{self.token}", *indices)

    def _is_joint(self, key: Key) -> bool:
        node = self.branch[key]
        if node.func is score_sweep:
            return self._is_joint(node.args[0].key)
        fits_many = node.func is sweep and node.args[1].sweep.fits_targets_apart
        return bool(fits_many and node.args[0].key in self.blind)

    def add_permutation(self, p: int) -> Key:
        """Shared nodes come with the first permutation, so rows are held no longer than needed."""
        first = p == self.block.start
        permuted = self._add(self.key("permuted", p), permute, self.data, self.permuter, p)
        copies: dict[Key, TaskRef] = {}
        *before, last = self.branch
        for key in before:
            node = self.branch[key]
            if key in self.blind:
                if first:
                    self.nodes[key] = node
            elif key not in self.joint:
                copies[key] = self._add((*key, p), node.func, *self._args(node, copies, permuted))
            else:
                if first:
                    self._add_joint(key, node)
                if node.func is score_sweep:
                    place = self.key("pick", self.numbers[key], p)
                    copies[key] = self._add(place, pick, TaskRef(key), p - self.block.start)
        given = self._args(self.branch[last], copies, permuted)
        return self._add(self.key("null", last[1], p), tally, *given, p).key

    def _add_joint(self, key: Key, node: Task) -> None:
        span = self.block.start, self.block.stop
        permuted = self._add(
            self.key("permuted", *span), permute_many, self.data, self.permuter, *span
        )
        function = sweep if node.func is sweep else score_targets
        self._add(key, function, *self._args(node, {}, permuted))

    def _args(self, node: Task, copies: dict[Key, TaskRef], permuted: TaskRef) -> list[Any]:
        return [
            self._input(given, copies, permuted) if type(given) is TaskRef else given
            for given in node.args
        ]

    def _input(self, given: TaskRef, copies: dict[Key, TaskRef], permuted: TaskRef) -> TaskRef:
        key = given.key
        if key in self.blind and key not in copies:
            source: Key = permuted.key
            place = self.key("targets", self.numbers[key], *source[1:])
            copies[key] = self._add(place, retarget, given, permuted)
        return copies.get(key, given)

    def _add(self, key: Key, function: Any, *args: Any) -> TaskRef:
        self.nodes[key] = Task(key, function, *args)
        return TaskRef(key)
