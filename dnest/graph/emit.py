"""The nodes of one job: the layout applied to one training set and the folds that score it."""

from collections.abc import Sequence
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.graph.branches import enter_branch, join_branches
from dnest.graph.fitting import drop_names, fit, fit_step, transform
from dnest.graph.keys import Graph, Key, renamed
from dnest.graph.layout import Layout, Plain, Unit
from dnest.graph.merge import Step
from dnest.graph.scoring import score, score_sweep, sweep
from dnest.graph.share import Job, Use
from dnest.graph.values import Context
from dnest.procedure.estimators import ignores_column_names


def nameless(layout: Layout) -> set[Step | Unit]:
    """The steps and units from which on nothing reads column names."""
    found: set[Step | Unit] = set()
    named: set[Step] = set()
    for unit in layout.units:
        recipe = unit.recipe if isinstance(unit, Plain) else unit.members.shared
        reads = not ignores_column_names(recipe.template.estimator)
        if not reads:
            found.add(unit)
        step = unit.source
        while step is not None:
            reads |= step.recipe is None or not ignores_column_names(step.recipe.template.estimator)
            (named if reads else found).add(step)
            step = step.source
    return found - named


class JobNodes:
    """Makes nodes on demand. `use` is None for the training rows, or else a scored fold."""

    def __init__(self, job: Job, context: Context, nameless: set[Step | Unit]) -> None:
        self.job, self.context, self.nameless = job, context, nameless
        self.nodes: Graph = {
            task.key: task for task in (job.train, *(u.held_out for u in job.uses))
        }
        self._stages: dict[tuple[Step | None, Use | None, bool], TaskRef] = {}
        self._stems: dict[tuple[str, Use | None], Key] = {}

    def score_unit(self, unit: Unit) -> Sequence[Key]:
        """Add the unit's nodes; returns its scoring node for each use of the job."""
        context, train, uses = self.context, self._input(unit, None), self.job.uses
        if isinstance(unit, Plain):
            c = unit.candidate
            fitted = self._add("fit", None, c, fit, train, unit.recipe, context)
            return [
                self._add(
                    "score", u, c, score, fitted, self._input(unit, u), context, u.fold, c
                ).key
                for u in uses
            ]
        c = unit.members.candidates[0]
        swept = self._add("sweep", None, c, sweep, train, unit.members, context)
        return [
            self._add("scores", u, c, score_sweep, swept, self._input(unit, u), context, u.fold).key
            for u in uses
        ]

    def _input(self, consumer: Step | Unit, use: Use | None) -> TaskRef:
        source = consumer.source
        if consumer not in self.nameless or source in self.nameless:
            return self._output(source, use)
        if (source, use, True) not in self._stages:
            number = 0 if source is None else source.number + 1
            values = self._add("values", use, number, drop_names, self._output(source, use))
            self._stages[source, use, True] = values
        return self._stages[source, use, True]

    def _output(self, step: Step | None, use: Use | None) -> TaskRef:
        if (step, use, False) not in self._stages:
            self._stages[step, use, False] = self._make(step, use)
        return self._stages[step, use, False]

    def _make(self, step: Step | None, use: Use | None) -> TaskRef:
        if step is None:
            return TaskRef(self._rows(use))
        rows, n, context = self._input(step, use), step.number, self.context
        if use is not None:
            return self._add(
                "transform", use, n, transform, rows, self._output(step, None), context
            )
        if step.recipe is None:
            return self._add("branch", None, n, enter_branch, rows, step.columns)
        common = rows, step.recipe, context, step.sharers
        if not step.branches:
            return self._add("step", None, n, fit_step, *common)
        ends = [self._output(end, None) for end in step.branches.values()]
        return self._add("step", None, n, join_branches, *common, list(step.branches), *ends)

    def _rows(self, use: Use | None) -> Key:
        return self.job.train.key if use is None else use.held_out.key

    def _add(self, kind: str, use: Use | None, number: int, function: Any, *args: Any) -> TaskRef:
        if (kind, use) not in self._stems:
            rows = self._rows(use)
            name = f"held_{kind}" if use is not None and kind == "values" else kind
            self._stems[kind, use] = renamed(rows, name, rows[-1])
        key = (*self._stems[kind, use], number)
        self.nodes[key] = Task(key, function, *args)
        return TaskRef(key)
