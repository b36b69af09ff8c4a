"""A walk along the graph's real edges, back to declared rows, that holds each node to the rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from dask.task_spec import GraphNode, Task, TaskRef

from dnest.data.rows import Array, Rows
from dnest.errors import LeakageError
from dnest.graph import kinds
from dnest.graph.audit.literals import undeclared_literal
from dnest.graph.keys import Key, ReadGraph, describe, place_of
from dnest.graph.kinds import Kind, Role, kind_of
from dnest.graph.nodes.fitting import fit, select_rows
from dnest.graph.nodes.node_results import Context
from dnest.graph.nodes.permuted import permute, permute_many, retarget
from dnest.graph.nodes.scoring import score
from dnest.graph.optimize.fused import Fused, fused_in
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.splits.design import Branch, Design

Reach = frozenset[Rows]

_USUAL_ARGUMENTS = {fit: (TaskRef, Recipe, Context), score: (TaskRef, TaskRef, Context, int, int)}


@dataclass(eq=False, slots=True)
class Seen:
    """The declared rows that can reach a node, and the nodes that they come through."""

    key: Key
    reach: Reach
    sources: tuple["Seen", ...] = ()
    first: "Seen | None" = None  # the source that is its first argument
    rows: Rows | None = None  # of a row-selecting node
    literal: bool = False
    outputs: dict[Key, "Seen"] | None = None  # of a fused task
    # A proposal or a shortlist hands on settings alone. What it has read steers the fits that take
    # it: inner validation rows may do that, as they do the selection, but outer held-out rows not.
    steers: bool = False
    steering: Reach = frozenset()

    def beside(self, inner_fold: int | None) -> Reach:
        """What must be kept apart from the held-out rows of an inner fold, or else an outer one."""
        return self.reach | self.steering if inner_fold is None and self.steering else self.reach


class Walk:
    def __init__(self, graph: ReadGraph, design: Design, thorough: bool = False) -> None:
        """A thorough walk lists leaks instead of raising the first, and keeps fused nodes."""
        self.graph, self.design, self.thorough = graph, design, thorough
        self.leaks: list[LeakageError] = []
        self.inside: dict[Key, Seen] = {}
        self.everything = frozenset({Rows(np.arange(design.separation.n_rows))})
        self.outer: dict[tuple[Kind, int], Seen] = {}
        self._seen: dict[Key, Seen] = {}
        self._alike: dict[Key, tuple[Any, Seen]] = {}
        self._unknown: list[Key] = []
        self._cleared: set[tuple[Reach, Rows]] = set()
        self._branches = design.all_branches

    def visit_all(self) -> None:
        try:
            for key in self.graph:
                self.seen(key)
        except RecursionError:
            raise LeakageError(
                f"{describe(key)} lies on or after a cycle of nodes.", [key]
            ) from None
        except LeakageError:
            raise
        except (TypeError, ValueError, LookupError) as error:
            raise LeakageError(
                f"{describe(key)} cannot be audited: its key, or that of a node before it, does "
                "not name the folds as dnest's keys do.",
                [key],
            ) from error
        finally:
            if self.thorough:
                self.inside |= self._seen
        for k, kind in product(range(len(self.design.outer)), (kinds.SELECT, kinds.REFIT)):
            if (kind, k) not in self.outer:
                self._refuse(f"The graph has no node {kind.name} {k}, so it cannot be audited.", [])
        # Last, because a leak through such a node is the more useful thing to be told.
        if self._unknown and not self.leaks:
            key = self._unknown[0]
            self._refuse(
                f"{describe(key)} cannot be audited: dnest has no node of that kind, and cannot "
                "tell which rows it may see. Change what an existing node does instead.",
                [key],
            )

    def _refuse(self, message: str, path: list[Key]) -> None:
        if not self.thorough:
            raise LeakageError(message, path)
        self.leaks.append(LeakageError(message, path))

    def seen(self, key: Key) -> Seen:
        if (found := self._seen.get(key)) is None:
            if (node := self.graph.get(key)) is None:
                raise LeakageError(f"The graph needs {describe(key)} but lacks it.")
            found = self._seen[key] = self._like_the_last(key, node, self._seen) or self._any(
                key, node
            )
        return found

    def _any(self, key: Key, node: Any) -> Seen:
        if _is_literal(node):
            return Seen(key, self.everything, literal=True)
        if fused := fused_in(node):
            return self._fused(key, node, fused)
        return self._node(key, node, {dep: self.seen(dep) for dep in node.dependencies})

    def _like_the_last(self, key: Key, node: Any, known: dict[Key, Seen]) -> Seen | None:
        """Nearly every node is a fit or a score that sees what the previous candidate's did."""
        if type(node) is not Task or node.kwargs:
            return None
        arguments, function = node.args, node.func
        if tuple(map(type, arguments)) != _USUAL_ARGUMENTS.get(function):
            return None
        first = known.get(arguments[0].key)
        scored = known.get(arguments[1].key) if function is score else first
        if first is None or scored is None:
            return None
        sources = (first,) if function is fit else (first, scored)
        # The last index must be the candidate, and the arguments all that the node depends on.
        if len(place_of(key)[1]) != 2 or len(sources) != len(node.dependencies):
            return None
        # The first source is judged by its reach alone, the scored rows by their whole history.
        place, likeness = (
            key[:-1],
            (function, first.reach, first.steering, first.steers, first.literal, sources[1:]),
        )
        last = self._alike.get(place)
        if last is None or last[0] != likeness:
            checked = self._node(key, node, {dep: known[dep] for dep in node.dependencies})
            self._alike[place] = likeness, checked
            return checked
        return Seen(key, last[1].reach, sources, first, steering=last[1].steering)

    def _fused(self, key: Key, task: Any, fused: Fused) -> Seen:
        references = [argument.key for argument in task.args if isinstance(argument, TaskRef)]
        if task.kwargs or not len(references) == len(task.args) == len(fused.inputs):
            raise LeakageError(f"{describe(key)} takes more or less than its declared inputs.")
        scope: dict[Key, Seen] = {}
        for name, given in zip(fused.inputs, map(self.seen, references), strict=True):
            scope |= given.outputs or {name: given}
        for inner, node in fused.nodes.items():
            if alike := self._like_the_last(inner, node, scope):
                scope[inner] = alike
                continue
            if _is_literal(node):
                raise LeakageError(f"{describe(inner)} carries data that no node has declared.")
            if unknown := node.dependencies.difference(scope):
                raise LeakageError(
                    f"{describe(inner)} reads {describe(min(unknown))} from outside its fused task."
                )
            scope[inner] = self._node(inner, node, scope)
        if self.thorough:
            self.inside |= scope
        if not fused.outputs:
            # Its value is that of its last node, whatever that node is called.
            last = next(reversed(fused.nodes))
            return scope[last] if last == key else self._node(key, fused.nodes[last], scope)
        outputs = {name: scope[name] for name in fused.outputs}
        return replace(_join(key, tuple(outputs.values())), outputs=outputs)

    def _node(self, key: Key, node: Any, scope: dict[Key, Seen]) -> Seen:
        sources = tuple([scope[dep] for dep in node.dependencies])
        declared, function = _declared(node), getattr(node, "func", None)
        # Permuted targets count as data, which `retarget` reads for its own rows alone.
        if function in (permute, permute_many) and all(source.literal for source in sources):
            return Seen(key, self.everything, literal=True)
        if function is retarget and len(sources) == 2 and scope[node.args[1].key].literal:
            sources = (scope[node.args[0].key],)
        if declared is not None and self._supplies(sources[0], declared):
            return self._checked(node, Seen(key, declared, rows=node.args[1]), scope)
        for source in sources:
            if source.literal:
                self._refuse(
                    f"{describe(key)} takes {describe(source.key)} directly. Only nodes that "
                    "declare their rows may touch the data.",
                    [source.key, key],
                )
        if isinstance(node, Task) and (held := undeclared_literal(node)) is not None:
            self._refuse(
                f"{describe(key)} carries a {type(held).__name__}, which might be data that no "
                "node has declared. Rows must come from the nodes that select them.",
                [key],
            )
        if declared is not None:
            sources = (*sources, Seen(key, declared))
        seen = _join(key, sources)
        seen.first, kind = _argument(node, 0, scope), kind_of(key)
        seen.steers = kind.steers and function is kind.function
        return self._checked(node, seen, scope)

    def _supplies(self, source: Seen, declared: Reach) -> bool:
        """Selecting rows of anything computed does not undo what the computation saw."""
        if source.literal:
            return kind_of(source.key) is kinds.DATA
        return source.rows is not None and not (self.mask(declared) > self.mask(source.reach)).any()

    def _checked(self, node: Any, seen: Seen, scope: dict[Key, Seen]) -> Seen:
        key, kind = seen.key, kind_of(seen.key)
        if kind.role in (Role.LEARNS, Role.SCORES):
            k, (j, *_) = place_of(key)
            branch = self._branch(k)
            if kind.role is Role.LEARNS:
                self._forbid(seen, branch.inner[j].test, key, branch, j)
            else:
                self._check_scoring(seen, _argument(node, 1, scope), branch, j)
            self._forbid(seen, branch.test, key, branch)
        elif kind.role in (Role.CHOOSES, Role.ASSESSES):
            k = place_of(key)[0]
            if k is not None and kind.role is Role.ASSESSES:
                self._check_scoring(seen, _argument(node, 1, scope), self._branch(k), None)
            elif k is not None:
                self._forbid(seen, self._branch(k).test, key, self._branch(k))
                self.outer[kind, k] = seen
        elif kind.role is Role.POOLS:
            for source in seen.sources:
                if kind_of(source.key) is not kinds.EVALUATE or place_of(source.key)[0] is None:
                    fault = f"takes {describe(source.key)}, which is no outer fold's evaluation"
                    self._refuse(f"{describe(key)} {fault}.", [source.key, key])
        elif kind is kinds.UNKNOWN and seen.rows is None:  # any node may declare its rows
            self._unknown.append(key)
        return seen

    def _check_scoring(
        self, seen: Seen, scored: Seen | None, branch: Branch, j: int | None
    ) -> None:
        """The scored rows may come one way only; all that joins them on it must be blind to them.

        That way is the second argument, and from there each transformation's first.
        """
        learned = [source for source in seen.sources if source is not scored]
        if scored is seen.first:
            learned = list(seen.sources)
        while scored is not None and scored.rows is None:
            learned += [source for source in scored.sources if source is not scored.first]
            scored = scored.first
        planned = branch.test if j is None else branch.inner[j].test
        for source in learned:
            self._forbid(source, planned, seen.key, branch, j)
            if scored is not None and scored.rows is not planned:
                self._forbid(source, scored.rows, seen.key, branch, j)

    def _branch(self, k: int | None) -> Branch:
        return self._branches[-1 if k is None else k]

    def _forbid(
        self, seen: Seen, held_out: Rows | None, key: Key, branch: Branch, j: int | None = None
    ) -> None:
        reach = seen.beside(j)
        if held_out is None or (reach, held_out) in self._cleared:
            return
        if breach := self.design.separation.breach(self.mask(reach), held_out):
            path = [*self._trail(seen, held_out, j)][::-1]
            told = " → ".join(map(describe, path))
            where = branch.name if j is None else f"inner fold {j} of {branch.name}"
            path += [key] * (path[-1] != key)
            self._refuse(f"In {where}, {describe(key)} depends on {breach}: {told}.", path)
        else:
            self._cleared.add((reach, held_out))

    def _trail(self, seen: Seen, held_out: Rows, j: int | None) -> Iterator[Key]:
        yield seen.key
        for source in seen.sources:
            counts = j is None or not source.steers
            if counts and self.design.separation.breach(self.mask(source.beside(j)), held_out):
                yield from self._trail(source, held_out, j)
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


def _join(key: Key, sources: tuple[Seen, ...]) -> Seen:
    if len(sources) == 1 and not sources[0].steers:
        return Seen(key, sources[0].reach, sources, steering=sources[0].steering)
    reach = frozenset[Rows]().union(*[source.reach for source in sources if not source.steers])
    steering = [source.beside(None) if source.steers else source.steering for source in sources]
    return Seen(key, reach, sources, steering=frozenset[Rows]().union(*steering))


def _argument(node: Any, position: int, scope: dict[Key, Seen]) -> Seen | None:
    arguments = getattr(node, "args", ())
    if position < len(arguments) and isinstance(arguments[position], TaskRef):
        return scope[arguments[position].key]
    return None


def _is_literal(node: Any) -> bool:
    """A value, or a task that makes one from nothing, might hold any row."""
    return not isinstance(node, GraphNode) or not node.dependencies
