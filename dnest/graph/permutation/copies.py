"""The nodes of one outer fold, copied for each permutation of a block."""

from collections.abc import Set
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.graph.keys import Graph, Key, token_of
from dnest.graph.nodes.outer import evaluate, refit
from dnest.graph.nodes.sweeping import score_sweep, sweep
from dnest.graph.permutation import permuted_nodes
from dnest.procedure.permutations.permuter import Permuter


class Copies:
    """A copy's key is its original's, followed by its permutation.

    `blind` nodes never read y, and `joint` ones take a column of y for each permutation. There is
    only one of each of those. The last node of `branch` is its evaluation.
    """

    def __init__(
        self, branch: Graph, blind: Set[Key], joint: Set[Key], data: Key, permuter: Permuter
    ) -> None:
        self.branch, self.blind, self.joint = branch, blind, joint
        self.data, self.permuter = data, permuter
        self.numbers = {key: n for n, key in enumerate(branch)}
        self.nodes: Graph = {}

    def key(self, kind: str, *indices: int) -> Key:
        return (f"{kind}-{token_of(self.data)}", *indices)

    def add(self, block: range) -> list[Key]:
        """Returns the node `null (k, p)` of each permutation."""
        *_, last = self.branch
        each = [self._add_permutation(p, block) for p in block]
        if last in self.joint:
            fitted, *_ = self.branch[last].args
            node, permuted = self.branch[fitted.key], self._columns(block)
            train, chosen, *rest = self._args(node, {}, permuted)
            selections = [copies[chosen.key] for copies in each]
            self._add(fitted.key, permuted_nodes.refit_many, train, *rest, *selections)
            self._add(last, permuted_nodes.tally_many, *self._args(self.branch[last], {}, permuted))
            tallies = [(TaskRef(last), i) for i in range(len(block))]
            return [self._null(last, p, *tally) for p, tally in zip(block, tallies, strict=True)]
        return [self.key("null", last[1], p) for p in block]

    def _add_permutation(self, p: int, block: range) -> dict[Key, TaskRef]:
        """Shared nodes come with the first permutation, so rows are held no longer than needed."""
        source = TaskRef(self.data), self.permuter
        permuted = self._add(self.key("permuted", p), permuted_nodes.permute, *source, p)
        copies: dict[Key, TaskRef] = {}
        for key, node in self.branch.items():
            if key in self.blind:
                self.nodes[key] = node
            elif key not in self.joint:
                function = permuted_nodes.tally if node.func is evaluate else node.func
                copies[key] = self._add((*key, p), function, *self._args(node, copies, permuted))
                if node.func is evaluate:
                    self._null(key, p, copies[key], 0)
            elif node.func not in (refit, evaluate):
                if key not in self.nodes:
                    function = sweep if node.func is sweep else permuted_nodes.score_targets
                    self._add(key, function, *self._args(node, {}, self._columns(block)))
                if node.func is score_sweep:
                    place = self.key("pick", self.numbers[key], p)
                    copies[key] = self._add(
                        place, permuted_nodes.pick, TaskRef(key), p - block.start
                    )
        if not any(permuted.key in self.nodes[ref.key].dependencies for ref in copies.values()):
            del self.nodes[permuted.key]
        return copies

    def _columns(self, block: range) -> TaskRef:
        span, source = (block.start, block.stop), (TaskRef(self.data), self.permuter)
        return self._add(self.key("permuted", *span), permuted_nodes.permute_many, *source, *span)

    def _null(self, evaluation: Key, p: int, tallies: TaskRef, i: int) -> Key:
        return self._add(self.key("null", evaluation[1], p), permuted_nodes.pick, tallies, i).key

    def _args(self, node: Task, copies: dict[Key, TaskRef], permuted: TaskRef) -> list[Any]:
        return [
            self._input(given, copies, permuted) if type(given) is TaskRef else given
            for given in node.args
        ]

    def _input(self, given: TaskRef, copies: dict[Key, TaskRef], permuted: TaskRef) -> TaskRef:
        key: Key = given.key
        if key in self.blind and key not in copies:
            source: Key = permuted.key
            place = self.key("targets", self.numbers[key], *source[1:])
            copies[key] = self._add(place, permuted_nodes.retarget, given, permuted)
        return copies.get(key, given)

    def _add(self, key: Key, function: Any, *args: Any) -> TaskRef:
        self.nodes[key] = Task(key, function, *args)
        return TaskRef(key)
