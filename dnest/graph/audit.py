"""The proof that nothing leaks, and what it shows of each fold and each node."""

from operator import attrgetter, is_
from typing import Any

import pandas as pd
from dask.task_spec import Task

from dnest.errors import LeakageError
from dnest.graph.build import collector_paused
from dnest.graph.keys import Key, ReadGraph
from dnest.graph.walk import Reach, Seen, Walk
from dnest.procedure.design import Design

_NOTHING = Seen(None, frozenset())


@collector_paused()
def audit(graph: ReadGraph, design: Design) -> pd.DataFrame:
    """Raise LeakageError, or count the rows that can reach each outer fold's nodes."""
    walk = Walk(graph, design)
    walk.visit_all()
    counts = []
    for k, split in enumerate(design.outer):
        seen = {kind: walk.mask(walk.outer[kind, k].beside(None)) for kind in ("select", "refit")}
        held_out = split.test.mask(design.separation.n_rows)
        leaked = int((held_out & (seen["select"] | seen["refit"])).sum())
        sizes = int(seen["select"].sum()), int(seen["refit"].sum())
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
    """All that the audit reads of a graph without fused tasks, for `is_unchanged`."""
    tasks = [node for node in graph.values() if type(node) is Task and not node.kwargs]
    fields = [list(map(attrgetter(name), tasks)) for name in ("func", "args", "dependencies")]
    return [list(graph), list(graph.values()), *fields]


def is_unchanged(graph: ReadGraph, before: list[list[Any]]) -> bool:
    pairs = zip(contents(graph), before, strict=True)
    return all(len(now) == len(then) and all(map(is_, now, then)) for now, then in pairs)
