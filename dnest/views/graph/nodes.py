"""A graph as columns: its nodes, those inside fused tasks too, their edges and their places."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from dnest.data.rows import Array
from dnest.graph.keys import FINAL, Key, ReadGraph, describe
from dnest.graph.kinds import KINDS, UNKNOWN, Level
from dnest.graph.optimize.fused import fused_in
from dnest.views.graph import style

NONE = -1


@dataclass(frozen=True, eq=False)
class NodeFamily:
    """Consecutive nodes whose keys differ in their indices alone."""

    name: str
    start: int
    indices: Array  # a row for each node

    @property
    def kind(self) -> str:
        return self.name.removeprefix(FINAL)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + len(self.indices))


class Nodes:
    """Edge e leads from node `source[e]` to node `target[e]`.

    `lane` is a node's outer split, or `n_outer` for the final model; `fold` is its inner fold,
    `round` its round of a search and `item` its candidate; `task` is its position in `tasks`. Each
    is NONE where it does not apply.
    """

    def __init__(self, graph: ReadGraph, n_outer: int) -> None:
        self.n_outer = n_outer
        nodes, needs, task_of, self.tasks = _flattened(graph)
        self.keys: list[Key] = []
        self.families: list[NodeFamily] = []
        for name, keys, indices in _sorted_families(nodes):
            self.families.append(NodeFamily(name, len(self.keys), indices))
            self.keys += keys
        self.number = number = dict(zip(self.keys, range(len(self.keys)), strict=True))
        self.values = list(map(nodes.get, self.keys))
        self.task = np.array([task_of.get(key, NONE) for key in self.keys] if task_of else [], int)
        wanted = [getattr(node, "dependencies", ()) for node in self.values]
        for key, dependencies in needs.items():
            wanted[number[key]] = dependencies
        source = np.array([number.get(key, NONE) for key in chain.from_iterable(wanted)], int)
        target = np.repeat(np.arange(len(self)), list(map(len, wanted)))
        self.source, self.target = source[source != NONE], target[source != NONE]
        self.lane, self.fold, self.round, self.item = np.full((4, len(self)), NONE)
        for family in sorted(self.families, key=lambda family: family.kind not in KINDS):
            self._place(family)
        if self.round.max(initial=NONE) > 0:
            self._spread_rounds()

    def __len__(self) -> int:
        return len(self.keys)

    def of_kind(self, *wanted: str) -> Array:
        spans = [family.span for family in self.families if family.kind in wanted]
        return np.r_[(slice(0, 0), *spans)]

    def _place(self, family: NodeFamily) -> None:
        span, indices, kind = family.span, family.indices, KINDS.get(family.kind, UNKNOWN)
        if family.name.startswith(FINAL):
            self.lane[span] = self.n_outer
        elif indices.size and indices[:, 0].max() < self.n_outer:
            self.lane[span], indices = indices[:, 0], indices[:, 1:]
            # The first index of an unknown kind is its outer fold unless the edges say otherwise.
            if kind is UNKNOWN and self._crosses_lanes(span):
                self.lane[span] = NONE
                return
        else:
            return
        if indices.size and kind.level >= Level.INNER_FOLD:
            self.fold[span] = indices[:, 0]
            if kind.level is Level.CANDIDATE and indices.shape[1] > 1:
                self.item[span] = indices[:, -1]
            elif family.kind in style.SELECTING and indices.shape[1] > 1:
                self.round[span] = indices[:, 1]

    def _spread_rounds(self) -> None:
        """Each round of a search selects its own rows, and what stems from those is part of it."""
        inner = self.fold != NONE
        self.round[inner] = np.maximum(self.round[inner], 0)
        within = inner[self.source] & inner[self.target]
        source, target = self.source[within], self.target[within]
        while (later := self.round[source] > self.round[target]).any():
            self.round[target[later]] = self.round[source[later]]

    def _crosses_lanes(self, span: slice) -> bool:
        into = (span.start <= self.target) & (self.target < span.stop)
        before, after = self.lane[self.source[into]], self.lane[self.target[into]]
        return bool(((before != NONE) & (before != after)).any())


def _flattened(
    graph: ReadGraph,
) -> tuple[dict[Key, Any], dict[Key, Any], dict[Key, int], list[Key]]:
    """The nodes, the dependencies that a node does not itself state, and the fused tasks."""
    fused = {key: inside for key, node in graph.items() if (inside := fused_in(node))}
    if not fused:
        return dict(graph), {}, {}, []
    nodes = {key: node for key, node in graph.items() if key not in fused}
    needs: dict[Key, Any] = {}
    task_of: dict[Key, int] = {}
    read_whole = {dep for node in nodes.values() for dep in getattr(node, "dependencies", ())}
    for position, (key, inside) in enumerate(fused.items()):
        # Several tasks select the same rows. Should their copies differ, every edge is drawn.
        for twice in [name for name in inside.nodes if name in nodes]:
            both = nodes[twice], inside.nodes[twice]
            stated = (getattr(node, "dependencies", ()) for node in both)
            needs[twice] = set(needs.get(twice, ())).union(*stated)
        nodes |= inside.nodes
        task_of |= dict.fromkeys(inside.nodes, position)
        if key not in nodes and (key in read_whole or not inside.outputs):
            nodes[key], needs[key] = None, inside.outputs or list(inside.nodes)[-1:]
    return nodes, needs, task_of, list(fused)


def _sorted_families(nodes: ReadGraph) -> Iterator[tuple[str, list[Key], Array]]:
    """Sorted nodes have regular columns, which is what keeps a page small."""
    alike: dict[Any, list[Key]] = defaultdict(list)
    for key in nodes:
        alike[(key[0], len(key)) if type(key) is tuple and key else (key, 0)].append(key)
    for (_, length), keys in alike.items():
        if length and set(map(type, chain.from_iterable(key[1:] for key in keys))) <= {int}:
            indices = np.array([key[1:] for key in keys])
            if length == 1 or (indices.min() >= 0 and indices.max() < 2**31):
                order = np.lexsort(indices.T[::-1]) if length > 1 else np.zeros(1, int)
                sorted_keys = [keys[i] for i in order.tolist()]
                yield describe(keys[0][:1]), sorted_keys, indices[order].astype(int)
                continue
        yield from ((describe(key), [key], np.zeros((1, 0), int)) for key in keys)
