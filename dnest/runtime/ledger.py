"""The finished work of a run, by node of the explicit graph, whichever task did it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from dask.task_spec import DataNode

from dnest.graph.keys import FINAL, Graph, Key, kind_of, place_of
from dnest.graph.nodes.node_results import Scores
from dnest.graph.optimize.fit_plan import Layout, Sweeping
from dnest.graph.optimize.fused import Bundle, fused_in, with_ancestors

# A kind (see `_record_kind`), an outer split (None for the final model), and a value.
Record = tuple[str, int | None, Any]

_RECORDED = {"score": "score", "scores": "score", "select": "select", "evaluate": "outer"}
_NUMBERED = ("propose", "importance", "null", "rescores")  # an outer split has several of each


def _record_kind(key: Key) -> str | None:
    kind = kind_of(key)
    if (plain := kind.removeprefix(FINAL)) in _NUMBERED:
        return " ".join(map(str, (plain, *place_of(key)[1])))
    return "outer" if kind == f"{FINAL}refit" else _RECORDED.get(kind.removeprefix(FINAL))


class Ledger:
    """`keep` is given each record once, as soon as it arrives."""

    def __init__(
        self, layout: Layout, stored: Iterable[Record], keep: Callable[[Record], None] | None
    ) -> None:
        self._layout, self._keep = layout, keep
        swept = (unit.members.candidates for unit in layout.units if isinstance(unit, Sweeping))
        self._members = {candidates[0]: candidates for candidates in swept}
        self._scores: dict[tuple[int | None, int, int], tuple[Scores, int]] = {}
        self._outer: dict[tuple[str, int | None], Any] = {}
        self._arrived: dict[Key, Any] = {}
        self._lock = threading.Lock()
        self.on_fits: Callable[[int], None] = lambda n: None
        self.fits_in_a_null = 1  # a node that stands for a whole outer fold of one permutation
        for kind, k, value in stored:
            if kind == "score":
                self._scores |= {
                    (k, value.fold, c): (value, i) for i, c in enumerate(value.candidates)
                }
            else:
                self._outer[kind, k] = value

    def record(self, key: Key, value: Any) -> None:
        """Take note of any node's or task's value; those that are no finished work are ignored."""
        if isinstance(value, Bundle):
            for inner, output in value.items():
                self.record(inner, output)
        elif value is not None and (kind := _record_kind(key)):
            with self._lock:
                if key not in self._arrived:
                    # The winner's recipe is looked up afresh, so that its classes are today's.
                    kept = replace(value, recipe=None) if kind == "select" else value
                    if self._keep:
                        self._keep((kind, place_of(key)[0], kept))
                    self._arrived[key] = value
                    self.on_fits(self._fits(key))

    def fits_in(self, graph: Graph) -> int:
        """How many fits and refits of the explicit graph are still to be done in this one."""
        total = 0
        for key, node in graph.items():
            fused = fused_in(node)
            nodes = (
                {k: fused.nodes[k] for k in fused.outputs}
                if fused and fused.outputs
                else {key: node}
            )
            total += sum(self._fits(k) for k, n in nodes.items() if not isinstance(n, DataNode))
        return total

    def _fits(self, key: Key) -> int:
        kind = (_record_kind(key) or "").partition(" ")[0]
        if kind == "score":
            return len(self._candidates(key))
        return self.fits_in_a_null if kind == "null" else int(kind in ("outer", "importance"))

    def _candidates(self, key: Key) -> Sequence[int]:
        return self._members[key[-1]] if kind_of(key).endswith("scores") else (key[-1],)

    def remaining(self, graph: Graph, keys: Sequence[Key]) -> Graph:
        """The graph with stored values in place of the work that made them."""
        if not (self._scores or self._outer):
            return graph
        rest: Graph = {}
        wanted = list(keys)
        while wanted:
            if (key := wanted.pop()) not in rest:
                rest[key] = self.rest_of(key, graph[key])
                wanted.extend(rest[key].dependencies)
        return rest

    def rest_of(self, key: Key, task: Any) -> Any:
        """One task without what is finished of it."""
        fused = fused_in(task)
        if not (fused and fused.outputs):
            return task if (value := self._finished(key)) is None else DataNode(key, value)
        done = {k: value for k in fused.outputs if (value := self._finished(k)) is not None}
        if len(done) == len(fused.outputs):
            return DataNode(key, Bundle(done))
        if not done:
            return task
        nodes = with_ancestors([k for k in fused.outputs if k not in done], fused.nodes)
        return replace(fused, nodes={k: DataNode(k, v) for k, v in done.items()} | nodes).task(key)

    def _finished(self, key: Key) -> Any:
        kind = _record_kind(key)
        if kind is None or key in self._arrived:
            return self._arrived.get(key)
        k, indices = place_of(key)
        if kind == "score":
            value = self._stored_scores(k, indices[0], self._candidates(key))
        elif kind not in ("select", "outer"):
            value = self._outer.get((kind, k))
        elif (chosen := self._outer.get(("select", k))) is None:
            value = None  # a refit counts only together with the choice that it followed
        elif kind == "select":
            _, recipe = self._layout.candidates.in_slot(chosen.winner, chosen.points)
            value = replace(chosen, recipe=recipe)
        else:
            value = self._outer.get((kind, k))
        if value is not None:
            self._arrived[key] = value
        return value

    def _stored_scores(self, k: int | None, fold: int, candidates: Sequence[int]) -> Scores | None:
        """A sweep is never cut: unless all its members are stored, all are computed again."""
        if not all((k, fold, c) in self._scores for c in candidates):
            return None
        first = self._scores[k, fold, candidates[0]][0]
        if list(first.candidates) == list(candidates):
            return first
        scores = Scores(fold, candidates, first.weight)
        for c in candidates:
            block, i = self._scores[k, fold, c]
            scores.sums.append(block.sums[i])
            scores.seconds.append(block.seconds[i])
            scores.failures |= {c: block.failures[c]} if c in block.failures else {}
            scores.warnings |= {c: block.warnings[c]} if c in block.warnings else {}
            scores.labels = scores.labels or block.labels
            scores.outputs |= {c: block.outputs[c]} if c in block.outputs else {}
        return scores
