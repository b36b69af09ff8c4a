"""The proof that nothing leaks: a walk along the graph's real edges, back to declared rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from dask.task_spec import DataNode, GraphNode, TaskRef

from dnest.data.dataset import Dataset
from dnest.data.rows import Array, Rows
from dnest.errors import LeakageError
from dnest.graph.build import collector_paused
from dnest.graph.fitting import select_rows
from dnest.graph.fused import Fused, fused_in
from dnest.graph.keys import FINAL, Key, ReadGraph, describe, kind_of, place_of
from dnest.procedure.design import Branch, Design

Reach = frozenset[Rows]

# Nodes that learn from rows for one inner fold, and nodes that score a first argument so learned.
_LEARNING = frozenset({"inner_train", "fit", "step", "sweep"})
_SCORING = frozenset({"score", "scores"})


@dataclass(eq=False, slots=True)
class _Seen:
    """The declared rows that can reach a node, and the nodes that they come through."""

    key: Key
    reach: Reach
    sources: tuple["_Seen", ...] = ()
    outputs: dict[Key, "_Seen"] | None = None  # of a fused task


@collector_paused()
def audit(graph: ReadGraph, design: Design) -> pd.DataFrame:
    """Raise LeakageError, or count the rows that can reach each outer fold's nodes."""
    walk = _Walk(graph, design)
    for key in graph:
        walk.seen(key)
    counts = []
    for k, split in enumerate(design.outer):
        if missing := [kind for kind in ("select", "refit") if (kind, k) not in walk.outer]:
            raise LeakageError(f"The graph has no node {missing[0]} {k}, so it cannot be audited.")
        seen = {kind: walk.mask(walk.outer[kind, k].reach) for kind in ("select", "refit")}
        held_out = split.test.mask(design.separation.n_rows)
        leaked = int((held_out & (seen["select"] | seen["refit"])).sum())
        sizes = int(seen["select"].sum()), int(seen["refit"].sum())
        counts.append((split.repeat, split.fold, len(split.test), *sizes, leaked))
    columns = ["repeat", "fold", "held_out", "select_sees", "refit_sees", "held_out_seen"]
    return pd.DataFrame(counts, columns=columns)


class _Walk:
    def __init__(self, graph: ReadGraph, design: Design) -> None:
        self.graph, self.design = graph, design
        self.everything = frozenset({Rows(np.arange(design.separation.n_rows))})
        self.outer: dict[tuple[str, int], _Seen] = {}
        self._seen: dict[Key, _Seen] = {}
        self._kinds: dict[Any, str] = {}
        self._cleared: set[tuple[Reach, Rows]] = set()

    def seen(self, key: Key) -> _Seen:
        if (found := self._seen.get(key)) is None:
            if key not in self.graph:
                raise LeakageError(f"The graph needs {describe(key)} but lacks it.")
            node = self.graph[key]
            if isinstance(node, DataNode) or not isinstance(node, GraphNode):
                found = _Seen(key, self.everything)  # a literal might hold any row
            elif fused := fused_in(node):
                found = self._fused(key, node, fused)
            else:
                found = self._node(key, node, {dep: self.seen(dep) for dep in node.dependencies})
            self._seen[key] = found
        return found

    def _fused(self, key: Key, task: Any, fused: Fused) -> _Seen:
        scope: dict[Key, _Seen] = {}
        for name, argument in zip(fused.inputs, task.args, strict=True):
            given = _Seen(name, self.everything)
            if isinstance(argument, TaskRef):
                given = self.seen(argument.key)
            scope |= given.outputs or {name: given}
        for inner, node in fused.nodes.items():
            if not isinstance(node, GraphNode) or isinstance(node, DataNode):
                scope[inner] = _Seen(inner, self.everything)
            elif unknown := node.dependencies.difference(scope):
                raise LeakageError(
                    f"{describe(inner)} reads {describe(min(unknown))} from outside its fused task."
                )
            else:
                scope[inner] = self._node(inner, node, scope)
        if not fused.outputs:
            return self._checked(key, task, _join(key, (scope[next(reversed(fused.nodes))],)), {})
        outputs = {name: scope[name] for name in fused.outputs}
        whole = _join(key, tuple(outputs.values()))
        return _Seen(key, whole.reach, whole.sources, outputs)

    def _node(self, key: Key, node: Any, scope: dict[Key, _Seen]) -> _Seen:
        sources = tuple([scope[dep] for dep in node.dependencies])
        if (declared := _declared(node)) is not None and self._supplies(sources[0], declared):
            return self._checked(key, node, _Seen(key, declared), scope)
        for source in sources:
            if source.reach is self.everything and not source.sources:
                raise LeakageError(
                    f"{describe(key)} takes {describe(source.key)} directly. Only nodes that "
                    "declare their rows may touch the data."
                )
        if any(isinstance(a, Dataset | DataNode) for a in getattr(node, "args", ())[:4]):
            raise LeakageError(f"{describe(key)} carries data that no node has declared.")
        return self._checked(key, node, _join(key, sources), scope)

    def _supplies(self, source: _Seen, declared: Reach) -> bool:
        """Selecting rows of anything computed does not undo what the computation saw."""
        if source.reach is self.everything:
            return not source.sources and kind_of(source.key) == "data"
        return not source.sources and not (self.mask(declared) & ~self.mask(source.reach)).any()

    def _checked(self, key: Key, node: Any, seen: _Seen, scope: dict[Key, _Seen]) -> _Seen:
        if (kind := self._kinds.get(key[0])) is None:
            kind = self._kinds[key[0]] = kind_of(key).removeprefix(FINAL)
        if kind in _LEARNING or kind in _SCORING:
            k, (j, *_) = place_of(key)
            branch = self._branch(k)
            learned = seen if kind in _LEARNING else _first_argument(node, scope, seen)
            self._forbid(learned, branch.inner[j].test, key, branch, j)
            self._forbid(seen, branch.test, key, branch)
        elif kind in ("select", "refit", "evaluate") and (k := place_of(key)[0]) is not None:
            branch = self._branch(k)
            if kind != "evaluate":
                self._forbid(seen, branch.test, key, branch)
                self.outer[kind, k] = seen
            elif not fused_in(node):
                self._forbid(_first_argument(node, scope, seen), branch.test, key, branch)
        return seen

    def _branch(self, k: int | None) -> Branch:
        return self.design.all_branches[-1 if k is None else k]

    def _forbid(
        self, seen: _Seen, held_out: Rows | None, key: Key, branch: Branch, j: int | None = None
    ) -> None:
        if held_out is None or (seen.reach, held_out) in self._cleared:
            return
        if breach := self.design.separation.breach(self.mask(seen.reach), held_out):
            path = " → ".join(map(describe, reversed([*self._trail(seen, held_out)])))
            where = branch.name if j is None else f"inner fold {j} of {branch.name}"
            raise LeakageError(f"In {where}, {describe(key)} depends on {breach}: {path}.")
        self._cleared.add((seen.reach, held_out))

    def _trail(self, seen: _Seen, held_out: Rows) -> Iterator[Key]:
        yield seen.key
        for source in seen.sources:
            if self.design.separation.breach(self.mask(source.reach), held_out):
                yield from self._trail(source, held_out)
                return

    def mask(self, reach: Reach) -> Array:
        n_rows = self.design.separation.n_rows
        mask = np.zeros(n_rows, dtype=bool)
        for rows in reach:
            mask |= rows.mask(n_rows)
        return mask


def _declared(node: Any) -> Reach | None:
    """The rows of a row-selecting node, including those that name a kernel's columns."""
    if getattr(node, "func", None) is not select_rows or len(node.dependencies) != 1 or node.kwargs:
        return None
    source, *rows = node.args
    if not isinstance(source, TaskRef) or not all(isinstance(r, Rows | None) for r in rows):
        return None
    return frozenset(rows) - {None}


def _join(key: Key, sources: tuple[_Seen, ...]) -> _Seen:
    if len(sources) == 1:
        return _Seen(key, sources[0].reach, sources)
    return _Seen(key, frozenset().union(*[source.reach for source in sources]), sources)


def _first_argument(node: Any, scope: dict[Key, _Seen], whole: _Seen) -> _Seen:
    first = next(iter(getattr(node, "args", ())), None)
    return scope[first.key] if isinstance(first, TaskRef) else whole
