"""The nodes of the optimized inner loop: the layout, applied to training and validation rows."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.graph.keys import Graph, Key, kind_of, place_of, renamed
from dnest.graph.nodes.branches import enter_branch, join_branches
from dnest.graph.nodes.fitting import drop_names, fit, fit_slot, fit_step, transform
from dnest.graph.nodes.fold_summaries import relate, summarize, sweep_parts
from dnest.graph.nodes.node_results import Context
from dnest.graph.nodes.scoring import score
from dnest.graph.nodes.sweeping import pick_step, recheck, rescore, score_sweep, sweep, sweep_step
from dnest.graph.optimize.fit_plan import Layout, Plain, Slot, Sweeping, Unit
from dnest.graph.optimize.merge import Step
from dnest.graph.optimize.share import Job, SlotJob, Use
from dnest.procedure.estimators.traits import ignores_column_names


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


class Emitter:
    """Makes nodes on demand. Each is named after the selection of rows that it stems from."""

    def __init__(self, layout: Layout, context: Context, nameless: set[Step | Unit]) -> None:
        self.layout, self.context, self.nameless = layout, context, nameless
        self.nodes: Graph = {}
        self._made: dict[Hashable, TaskRef] = {}
        self._summaries: dict[Hashable, tuple[list[TaskRef], dict[tuple[int, int], TaskRef]]] = {}
        self._stems: dict[tuple[str, Key], Key] = {}

    def score_job(self, unit: Unit, job: Job) -> list[Key]:
        """Fit the unit on the job's rows; returns its scoring node for each use of the job."""
        train, context = job.train, self.context
        rows = self._input(unit, train, train)
        if isinstance(unit, Sweeping):
            swept = self._add(
                "sweep", train, unit.members.candidates[0], sweep, rows, unit.members, context
            )
            return [self._score_sweep(unit, swept, use, train) for use in job.uses]
        c, scores = unit.candidate, []
        fitted = self._add("fit", train, c, fit, rows, unit.recipe, context)
        for use in job.uses:
            held = self._input(unit, train, use.held_out)
            scores.append(
                self._add("score", use.held_out, c, score, fitted, held, context, use.fold, c).key
            )
        return scores

    def score_slot(self, slot: Slot, job: SlotJob) -> Key:
        """Fit whatever the job's proposal will put into the slot; returns its scoring node."""
        use, c, context = job.use, slot.candidate, self.context
        rows, held = (self._input(slot, use.train, side) for side in (use.train, use.held_out))
        given = rows, job.proposal, job.menu, c, context, int(slot.source is not None)
        fitted = self._add("fit", use.train, c, fit_slot, *given)
        return self._add("score", use.held_out, c, score, fitted, held, context, use.fold, c).key

    def score_parts(self, unit: Sweeping, uses: Sequence[Use]) -> list[Key]:
        """Fit the unit for each inner fold of one branch, from summaries of the other folds."""
        how, members, context, scores = unit.parts, unit.members, self.context, []
        assert how is not None
        number = members.candidates[0]
        if (how, members.weighted) not in self._summaries:
            rows = [self._input(unit, use.held_out, use.held_out) for use in uses]
            parts = [
                self._add(
                    "part", use.held_out, number, summarize, given, how, members.weighted, context
                )
                for use, given in zip(uses, rows, strict=True)
            ]
            pairs = {
                (a, b): self._add(
                    "pair", uses[a].held_out, (b, number), relate, parts[a], parts[b], how, context
                )
                for a, b in combinations(range(len(uses)) if how.relate else (), 2)
            }
            self._summaries[how, members.weighted] = parts, pairs
        parts, pairs = self._summaries[how, members.weighted]
        for j, use in enumerate(uses):
            inputs = [
                *parts[:j],
                *parts[j + 1 :],
                *(r for pair, r in pairs.items() if j not in pair),
            ]
            fixed = members, how, use.train.args[1], context, len(uses) - 1
            swept = self._add("sweep", use.train, number, sweep_parts, *fixed, *inputs)
            scores.append(self._score_sweep(unit, swept, use, use.held_out))
        return scores

    def score_shortlist(self, unit: Sweeping, use: Use, shortlist: TaskRef) -> Key:
        """Fit plainly those of the unit's candidates that will be on the shortlist."""
        train, c = use.train, unit.members.candidates[0]
        rows, held = (self._input(unit, train, side) for side in (train, use.held_out))
        fits = self._add("recheck", train, c, recheck, rows, shortlist, unit.members)
        given = fits, held, self.context, use.fold
        return self._add("rescores", use.held_out, c, rescore, *given).key

    def _score_sweep(self, unit: Sweeping, swept: TaskRef, use: Use, train: Task) -> Key:
        rows, c = self._input(unit, train, use.held_out), unit.members.candidates[0]
        return self._add(
            "scores", use.held_out, c, score_sweep, swept, rows, self.context, use.fold
        ).key

    def _input(self, consumer: Step | Unit | Slot, train: Task, rows: Task) -> TaskRef:
        """`rows` after the steps before `consumer`, which are fitted on `train`."""
        source = consumer.source
        drops_names = consumer in self.nameless and source not in self.nameless
        if (made := self._made.get(wanted := (source, rows.key, drops_names))) is None:
            made = self._output(source, train, rows)
            if drops_names:
                kind = "values" if kind_of(rows.key).endswith("train") else "held_values"
                made = self._add(kind, rows, source.number + 1 if source else 0, drop_names, made)
            self._made[wanted] = made
        return made

    def _output(self, step: Step | None, train: Task, rows: Task) -> TaskRef:
        if (step, rows.key) not in self._made:
            self._made[step, rows.key] = self._make(step, train, rows)
        return self._made[step, rows.key]

    def _make(self, step: Step | None, train: Task, rows: Task) -> TaskRef:
        if step is None:
            self.nodes[rows.key] = rows
            return TaskRef(rows.key)
        given, n, context = self._input(step, train, rows), step.number, self.context
        if rows is not train:
            return self._add(
                "transform", rows, n, transform, given, self._output(step, train, train), context
            )
        if step.recipe is None:
            return self._add("branch", rows, n, enter_branch, given, step.columns)
        common = given, step.recipe, context, step.sharers
        if step in self.layout.swept_steps:
            variants, position = self.layout.swept_steps[step]
            # Keyed by input too: some variants may be given names, and others not.
            if (variants, given.key) not in self._made:
                self._made[variants, given.key] = self._add(
                    "step_sweep", rows, n, sweep_step, given, variants, context
                )
            return self._add(
                "step", rows, n, pick_step, *common, self._made[variants, given.key], position
            )
        if not step.branches:
            return self._add("step", rows, n, fit_step, *common)
        ends = [self._output(end, train, train) for end in step.branches.values()]
        return self._add("step", rows, n, join_branches, *common, list(step.branches), *ends)

    def _add(
        self, kind: str, rows: Task, number: int | tuple[int, int], function: Any, *args: Any
    ) -> TaskRef:
        if (stem := self._stems.get((kind, rows.key))) is None:
            stem = self._stems[kind, rows.key] = renamed(rows.key, kind, *place_of(rows.key)[1])
        key = (*stem, *number) if isinstance(number, tuple) else (*stem, number)
        self.nodes[key] = Task(key, function, *args)
        return TaskRef(key)
