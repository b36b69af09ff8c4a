"""The optimized graph, derived from the explicit one: share, merge, sweep, then batch and fuse."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from dask.task_spec import Task, TaskRef

from dnest.graph.build import Outputs, collector_paused
from dnest.graph.keys import Graph, Key, ReadGraph, kind_of, renamed
from dnest.graph.nodes.fitting import drop_names
from dnest.graph.nodes.node_results import Context
from dnest.graph.nodes.selection import propose, select
from dnest.graph.nodes.shortlist import shortlist
from dnest.graph.optimize.batching import cut, cut_slots
from dnest.graph.optimize.emit import Emitter, nameless
from dnest.graph.optimize.fit_plan import Layout, Slot, Sweeping, Unit
from dnest.graph.optimize.fused import Fused, with_ancestors
from dnest.graph.optimize.share import Job, SlotJob, Use, find_jobs, from_data


@collector_paused()
def optimize(
    graph: ReadGraph, outputs: Outputs, layout: Layout, context: Context, workers: int
) -> Graph:
    """A graph with the same outputs. `graph` must be as `build` made it."""
    return _Rewrite(graph, layout, context).run(outputs, workers)


class _Rewrite:
    def __init__(self, graph: ReadGraph, layout: Layout, context: Context) -> None:
        self.explicit, self.layout, self.context = graph, layout, context
        self.graph: Graph = {}
        self.nameless = nameless(layout)
        # Batches depend on the number of workers, and a cluster trusts equal keys to be equal work.
        self.token = uuid.uuid4().hex[:12]
        self.producer: dict[Key, Key] = {}
        # The scoring nodes of each selection, by round.
        self.scores: dict[Key, dict[int, list[Key]]] = defaultdict(lambda: defaultdict(list))

    def run(self, outputs: Outputs, workers: int) -> Graph:
        selections = {
            key: self.explicit[key].args for key in outputs.selections + outputs.final[:1]
        }
        jobs, later = find_jobs(self.explicit, self.layout)
        summed = [u for u in self.layout.units if isinstance(u, Sweeping) and u.parts]
        others = [u for u in self.layout.units if not (isinstance(u, Sweeping) and u.parts)]
        branches: dict[Key, list[Use]] = defaultdict(list)
        for use in sorted((use for job in jobs for use in job.uses), key=lambda use: use.fold):
            branches[use.selection].append(use)
        if summed:
            self._batch_parts(branches, summed)
        if others:
            batches = cut(self.layout, others, len(jobs), workers)
            for job in jobs:
                self._batch(job, batches)
        for slot_job in sorted(later, key=lambda job: job.round):
            self._propose(slot_job)
            self._batch_slots(slot_job, cut_slots(slot_job.slots, len(jobs), workers))
        for key, args in selections.items():
            scores = [score for in_round in self.scores[key].values() for score in in_round]
            scores += self._recheck(key, branches[key], scores)
            proposal = [ref for ref in args[4:] if ref.key in self.graph]
            self._fuse(key, {key: Task(key, select, *args[:4], *proposal, *map(TaskRef, scores))})
        for key in outputs.evaluations:
            model, test, *_ = self.explicit[key].args
            nodes = self._without_names(self._refit(model.key))
            if outputs.importances:  # their tasks need the model too
                self._fuse(model.key, nodes)
                nodes = {}
            self._fuse(key, nodes | self._on_test_rows(key, test))
        for key in outputs.importances:
            self._fuse(key, self._on_test_rows(key, self.explicit[key].args[1]))
        for key in outputs.final[1:]:
            self._fuse(key, self._refit(key))
        self.graph[outputs.pool] = self.explicit[outputs.pool]
        for key in {dep for task in self.graph.values() for dep in task.dependencies} - set(
            self.graph
        ):
            self.graph[key] = self.explicit[key]
        return self.graph

    def _on_test_rows(self, key: Key, test: TaskRef) -> Graph:
        rows = from_data(self.explicit, test.key)
        return self._without_names({test.key: rows, key: self.explicit[key]})

    def _without_names(self, nodes: Graph) -> Graph:
        """The first node selects rows, and the last one reads them."""
        if not self.layout.nameless_refits:
            return nodes
        rows, *_, last = nodes
        values = renamed(rows, "values" if kind_of(rows) == "train" else "held_values")
        converted = {rows: nodes[rows], values: Task(values, drop_names, TaskRef(rows))}
        return converted | nodes | {last: nodes[last].substitute({rows: values})}

    def _refit(self, key: Key) -> Graph:
        train = self.explicit[key].args[0].key
        adjusting = [renamed(key, kind) for kind in ("calibrate", "threshold")]
        nodes = {k: self.explicit[k] for k in (*adjusting, key) if k in self.explicit}
        return {train: from_data(self.explicit, train)} | nodes

    def _propose(self, job: SlotJob) -> None:
        key, selection = job.proposal.key, job.use.selection
        if key in self.graph:
            return
        args = self.explicit[key].args
        proposal = [ref for ref in args[4:] if ref.key in self.graph]
        scores = map(TaskRef, self.scores[selection][job.round - 1])
        self._fuse(key, {key: Task(key, propose, *args[:4], *proposal, *scores)})

    def _recheck(self, selection: Key, uses: Sequence[Use], scores: Sequence[Key]) -> list[Key]:
        """Plain fits for what iterative sweeps leave open; returns their scoring nodes."""
        swept = (unit for unit in self.layout.units if isinstance(unit, Sweeping))
        if not (units := [unit for unit in swept if unit.members.sweep.iterative]):
            return []
        listed, choosing = renamed(selection, "shortlist"), self.explicit[selection].args[:3]
        self._fuse(listed, {listed: Task(listed, shortlist, *choosing, *map(TaskRef, scores))})
        rescores = []
        for use in uses:
            made = Emitter(self.layout, self.context, self.nameless)
            outputs = [made.score_shortlist(unit, use, TaskRef(listed)) for unit in units]
            name, *place = renamed(selection, "batch_of_rechecks", use.fold)
            nodes = with_ancestors(outputs, made.nodes)
            self._fuse((name + self.token, *place), nodes, outputs, only_if=listed)
            rescores += outputs
        return rescores

    def _batch_slots(self, job: SlotJob, batches: Sequence[range]) -> None:
        # What a slot will hold is unknown, and with it whether column names matter.
        made, source = Emitter(self.layout, self.context, set()), self.layout.before_slots
        name, *place = renamed(job.use.selection, "batch", job.use.fold, job.round)
        for i, slots in enumerate(batches):
            outputs = [made.score_slot(Slot(source, c), job) for c in slots]
            self.scores[job.use.selection][job.round] += outputs
            self._fuse((name + self.token, *place, i), with_ancestors(outputs, made.nodes), outputs)

    def _batch_parts(self, branches: dict[Key, list[Use]], units: Sequence[Sweeping]) -> None:
        """One task for each branch, since all its inner folds draw on the same summaries."""
        for selection, uses in branches.items():
            made = Emitter(self.layout, self.context, self.nameless)
            outputs = [key for unit in units for key in made.score_parts(unit, uses)]
            self.scores[selection][0] += outputs
            name, *place = renamed(selection, "batch_of_parts")
            self._fuse((name + self.token, *place), with_ancestors(outputs, made.nodes), outputs)

    def _batch(self, job: Job, batches: Sequence[Sequence[Unit]]) -> None:
        made = Emitter(self.layout, self.context, self.nameless)
        sinks: list[list[Key]] = []
        for units in batches:
            sinks.append([])
            for unit in units:
                for use, key in zip(job.uses, made.score_job(unit, job), strict=True):
                    self.scores[use.selection][0].append(key)
                    sinks[-1].append(key)
        rows: Key = job.train.key
        name, *place = renamed(rows, "shared_batch" if len(job.uses) > 1 else "batch", rows[-1])
        keys = ((f"{name}{self.token}", *place, i) for i in range(len(batches) + 1))
        nodes = self._without_shared_steps(made.nodes, sinks, keys)
        for outputs in sinks:
            self._fuse(next(keys), with_ancestors(outputs, nodes), outputs)

    def _without_shared_steps(
        self, nodes: Graph, sinks: list[list[Key]], keys: Iterator[Key]
    ) -> Graph:
        """Steps that several batches need become a task of their own; rows are selected afresh."""
        if not self.layout.steps or len(sinks) == 1:
            return nodes
        needs = Counter(key for outputs in sinks for key in with_ancestors(outputs, nodes))
        shared = {
            k
            for k, n in needs.items()
            if n > 1 and kind_of(k).endswith(("step", "step_sweep", "transform"))
        }
        rest = {key: node for key, node in nodes.items() if key not in shared}
        used = with_ancestors([key for outputs in sinks for key in outputs], rest)
        if outputs := sorted({dep for node in used.values() for dep in node.dependencies} & shared):
            self._fuse(next(keys), with_ancestors(outputs, nodes), outputs)
        return rest

    def _fuse(
        self, key: Key, nodes: Graph, outputs: Sequence[Key] = (), only_if: Key = None
    ) -> None:
        needed = {dep for node in nodes.values() for dep in node.dependencies}.difference(nodes)
        inputs = sorted({self.producer.get(dep, dep) for dep in needed}, key=str)
        self.graph[key] = Fused(nodes, inputs, outputs, self.context.environment, only_if).task(key)
        self.producer |= dict.fromkeys(outputs, key)
