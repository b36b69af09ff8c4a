"""The finished work of a run, node by node, whichever task did it."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, takewhile
from typing import Any

from dask.task_spec import DataNode

from dnest.graph import kinds
from dnest.graph.keys import Graph, Key, label_of, make_key, place_of, token_of
from dnest.graph.kinds import is_stored, kind_of
from dnest.graph.nodes.node_results import Scores
from dnest.graph.optimize.fit_plan import FitPlan, Sweeping
from dnest.graph.optimize.fused import Bundle, fused_in, without_finished
from dnest.runtime.events import Address, Listener, NodeFinished

_OF_SWEEPS = kinds.SWEEP_SCORES, kinds.MARKERS


class Ledger:
    """Knows what is stored and what has arrived, and tells the listener of each node once."""

    def __init__(
        self,
        fit_plan: FitPlan,
        stored: Mapping[Address, Any],
        listener: Listener,
        fits_in_a_branch: int,
    ) -> None:
        self._candidates, self._stored, self._listener = fit_plan.candidates, stored, listener
        swept = (unit.members.candidates for unit in fit_plan.units if isinstance(unit, Sweeping))
        self._members = {candidates[0]: candidates for candidates in swept}
        self._fits = {"none": 0, "one": 1, "a whole branch's": fits_in_a_branch}
        self._arrived: dict[Key, Any] = {}
        self._lock = threading.Lock()

    def record(self, key: Key, value: Any) -> None:
        """Take note of any node's or task's value. Kinds that are not stored are ignored."""
        if isinstance(value, Bundle):
            for inner, output in value.items():
                self.record(inner, output)
        elif value is not None and is_stored(key):
            with self._lock:
                if key not in self._arrived:
                    # The winner's recipe is looked up afresh, so that its classes are today's.
                    kept = replace(value, recipe=None) if kind_of(key) is kinds.SELECT else value
                    self._listener(NodeFinished(_address(key), kept, self._fits_of(key)))
                    self._arrived[key] = value
                    if kind_of(key) is kinds.SWEEP_SCORES:
                        self._forget_blocks(key)

    def _forget_blocks(self, scores: Key) -> None:
        """Blocks of markers are large, and of no more use once their sweep has been scored."""
        k, (j, c) = place_of(scores)
        keys = (make_key(kinds.MARKERS.name, token_of(scores), k, j, b, c) for b in count())
        for key in takewhile(self._arrived.__contains__, keys):
            self._arrived[key] = None

    def fits_in(self, graph: Graph) -> int:
        """How many fits and refits of the explicit graph are still to be done in this one."""
        total = 0
        for key, node in graph.items():
            fused = fused_in(node)
            nodes = {k: fused.nodes[k] for k in fused.outputs} if fused and fused.outputs else None
            for name, one in (nodes or {key: node}).items():
                if is_stored(name) and not isinstance(one, DataNode):
                    total += self._fits_of(name)
        return total

    def _fits_of(self, key: Key) -> int:
        fits = kind_of(key).fits
        return len(self._members[key[-1]]) if fits == "its sweep's" else self._fits[fits]

    def remaining(self, graph: Graph, keys: Sequence[Key]) -> Graph:
        """The graph with finished values in place of the work that made them."""
        if not (self._stored or self._arrived):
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
        outputs = fused.outputs if (fused := fused_in(task)) else ()
        done = {k: value for k in outputs or [key] if (value := self.value_of(k)) is not None}
        return without_finished(key, task, done)

    def value_of(self, key: Key) -> Any:
        """None unless the node has finished, in this run or an earlier one."""
        if key in self._arrived or not is_stored(key):
            return self._arrived.get(key)
        kind, value = kind_of(key), self._stored.get(_address(key))
        if value is None and kind is kinds.SWEEP_SCORES:
            value = self._from_plain_fits(key)
        if value is None:
            return None
        if kind is kinds.SELECT:
            _, recipe = self._candidates.in_slot(value.winner, value.points)
            value = replace(value, recipe=recipe)
        elif kind in _OF_SWEEPS and list(value.candidates) != self._members[key[-1]]:
            return None  # another version of the sweep served other candidates
        elif kind in (kinds.REFIT, kinds.REFIT_MARKERS) or kind.role is kinds.Role.ASSESSES:
            # A refit counts only together with the choice that it followed.
            selection = make_key(kinds.SELECT.name, "", place_of(key)[0])
            if _address(selection) not in self._stored:
                return None
        self._arrived[key] = value
        return value

    def _from_plain_fits(self, key: Key) -> Scores | None:
        """A sweep is never cut: unless all its members are stored, all are computed again."""
        k, (j, first) = place_of(key)
        keys = (make_key(kinds.SCORE.name, "", k, j, c) for c in self._members[first])
        plain = [self._stored.get(_address(one)) for one in keys]
        if None in plain:
            return None
        scores = Scores(j, self._members[first], 0.0, [None] * len(plain), [0.0] * len(plain))
        for i, one in enumerate(plain):
            scores.put(i, one)  # type: ignore[arg-type]
        return scores


def _address(key: Key) -> Address:
    return label_of(key), key[1:]
