"""The proof that nothing leaks, and what it shows of each fold and each node."""

from collections.abc import Callable, Iterator
from operator import attrgetter, is_
from typing import Any

import pandas as pd
from dask.task_spec import DataNode, Task

from dnest.errors import LeakageError
from dnest.graph import kinds
from dnest.graph.audit.reachability import Reach, Seen, Walk
from dnest.graph.build import collector_paused
from dnest.graph.keys import Key, ReadGraph
from dnest.graph.kinds import setting_of
from dnest.graph.nodes.node_results import Tuning
from dnest.graph.nodes.selection import select
from dnest.procedure.estimators.traits import parts
from dnest.procedure.searches.candidates import Candidates
from dnest.procedure.splits.design import Design

_NOTHING = Seen(None, frozenset())


@collector_paused()
def audit(graph: ReadGraph, design: Design) -> pd.DataFrame:
    """Raise LeakageError, or count the rows that can reach each outer fold's nodes."""
    walk = Walk(graph, design)
    walk.visit_all()
    counts = []
    for k, split in enumerate(design.outer):
        select, refit = (
            walk.mask(walk.outer[kind, k].beside(None)) for kind in (kinds.SELECT, kinds.REFIT)
        )
        held_out = split.test.mask(design.separation.n_rows)
        leaked = int((held_out & (select | refit)).sum())
        sizes = int(select.sum()), int(refit.sum())
        counts.append((split.repeat, split.fold, len(split.test), *sizes, leaked))
    columns = ["repeat", "fold", "held_out", "select_sees", "refit_sees", "held_out_seen"]
    return pd.DataFrame(counts, columns=columns)


class Inspection:
    """What the audit sees at every node, those inside fused tasks too. It goes on past a leak."""

    @collector_paused()
    def __init__(self, graph: ReadGraph, design: Design) -> None:
        self._walk = Walk(graph, design, thorough=True)
        try:
            self._walk.visit_all()
        except LeakageError as error:
            self._walk.leaks.append(error)
        self.leaks = self._walk.leaks

    def reach(self, key: Key) -> Reach:
        """The declared rows that can reach the node. Empty if the walk could not get to it."""
        return self._walk.inside.get(key, _NOTHING).reach

    def steering(self, key: Key) -> Reach:
        """The rows whose scores in earlier rounds of a search chose the node's candidate."""
        return self._walk.inside.get(key, _NOTHING).steering


def contents(graph: ReadGraph) -> list[list[Any]]:
    """All that decides what a graph without fused tasks does, for `is_unchanged`."""
    tasks = [node for node in graph.values() if type(node) is Task and not node.kwargs]
    fields = [list(map(attrgetter(name), tasks)) for name in ("func", "args", "dependencies")]
    values = [node.value for node in graph.values() if type(node) is DataNode]
    tuning = next((setting_of(task, Tuning) for task in tasks if task.func is select), None)
    settings = list(_settings(tuning.candidates)) if tuning else []
    return [list(graph), list(graph.values()), values, *fields, settings]


def _settings(candidates: Candidates) -> Iterator[Any]:
    """The values inside the recipes that the fits hold, which can be changed in place."""
    for recipe in candidates.recipes:
        yield from recipe.params.values()
    for template in candidates.templates:
        for _, part in parts(template.estimator):
            yield from getattr(part, "__dict__", {}).values()


def is_unchanged(graph: ReadGraph, before: list[list[Any]]) -> bool:
    (*nodes, settings), (*nodes_before, settings_before) = contents(graph), before
    pairs = zip(nodes, nodes_before, strict=True)
    return all(_all(is_, *pair) for pair in pairs) and _all(_is_same, settings, settings_before)


def _all(same: Callable[[Any, Any], bool], now: list[Any], then: list[Any]) -> bool:
    return len(now) == len(then) and all(map(same, now, then))


def _is_same(now: Any, then: Any) -> bool:
    """Numbers lose their identity when Dask pickles a plan."""
    return now is then or (type(now) in (int, float) and repr(now) == repr(then))
