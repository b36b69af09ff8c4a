"""The nodes of one outer fold, copied for each permutation of a block."""

from collections.abc import Set
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.graph import kinds
from dnest.graph.keys import Graph, Key, token_of
from dnest.graph.kinds import Kind, inputs_of, kind_of
from dnest.graph.nodes.permuted import permute_many, refit_many, score_targets, tally, tally_many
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

    def add(self, block: range) -> list[Key]:
        """Returns the node `null (k, p)` of each permutation."""
        *_, last = self.branch
        each = [self._add_permutation(p, block) for p in block]
        if last in self.joint:
            refit, permuted = inputs_of(self.branch[last])[0], self._columns(block)
            train, chosen, *rest = self._args(self.branch[refit], {}, permuted)
            self._add(refit, refit_many, train, *rest, *(copies[chosen.key] for copies in each))
            self._add(last, tally_many, *self._args(self.branch[last], {}, permuted))
            for i, p in enumerate(block):
                self._new(kinds.NULL, (last[1], p), TaskRef(last), i)
        return [self._key(kinds.NULL, last[1], p) for p in block]

    def _add_permutation(self, p: int, block: range) -> dict[Key, TaskRef]:
        """Shared nodes come with the first permutation, so rows are held no longer than needed."""
        permuted = self._new(kinds.PERMUTED, (p,), TaskRef(self.data), self.permuter, p)
        copies: dict[Key, TaskRef] = {}
        for key, node in self.branch.items():
            kind = kind_of(key)
            if key in self.blind:
                self.nodes[key] = node
            elif key not in self.joint:
                function = tally if kind is kinds.EVALUATE else node.func
                copies[key] = self._add((*key, p), function, *self._args(node, copies, permuted))
                if kind is kinds.EVALUATE:
                    self._new(kinds.NULL, (key[1], p), copies[key], 0)
            elif kind in (kinds.SWEEP, kinds.SWEEP_SCORES) and key not in self.nodes:
                function = node.func if kind is kinds.SWEEP else score_targets
                self._add(key, function, *self._args(node, {}, self._columns(block)))
            if key in self.joint and kind is kinds.SWEEP_SCORES:
                place = self.numbers[key], p
                copies[key] = self._new(kinds.PICK, place, TaskRef(key), p - block.start)
        if not any(permuted.key in self.nodes[ref.key].dependencies for ref in copies.values()):
            del self.nodes[permuted.key]
        return copies

    def _columns(self, block: range) -> TaskRef:
        span, source = (block.start, block.stop), (TaskRef(self.data), self.permuter)
        return self._add(self._key(kinds.PERMUTED, *span), permute_many, *source, *span)

    def _args(self, node: Task, copies: dict[Key, TaskRef], permuted: TaskRef) -> list[Any]:
        return [
            self._input(given, copies, permuted) if type(given) is TaskRef else given
            for given in node.args
        ]

    def _input(self, given: TaskRef, copies: dict[Key, TaskRef], permuted: TaskRef) -> TaskRef:
        key: Key = given.key
        if key in self.blind and key not in copies:
            place = self.numbers[key], *permuted.key[1:]  # type: ignore[index]
            copies[key] = self._new(kinds.TARGETS, place, given, permuted)
        return copies.get(key, given)

    def _key(self, kind: Kind, *indices: int) -> Key:
        return (f"{kind.name}-{token_of(self.data)}", *indices)

    def _new(self, kind: Kind, indices: tuple[Any, ...], *args: Any) -> TaskRef:
        return self._add(self._key(kind, *indices), kind.function, *args)

    def _add(self, key: Key, function: Any, *args: Any) -> TaskRef:
        self.nodes[key] = Task(key, function, *args)
        return TaskRef(key)
