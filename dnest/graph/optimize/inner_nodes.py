"""The nodes of the optimized inner loop: the fit_plan, applied to training and validation rows."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.data.rows import Rows
from dnest.graph import kinds
from dnest.graph.build import BranchNodes
from dnest.graph.keys import Graph, Key, make_key, place_of, token_of
from dnest.graph.kinds import Kind, kind_of, setting_of
from dnest.graph.nodes.branches import BranchColumns, join_branches
from dnest.graph.nodes.fitting import fit_slot
from dnest.graph.nodes.fold_summaries import sweep_parts
from dnest.graph.nodes.marker_blocks import sweep_blocks
from dnest.graph.nodes.node_results import Context
from dnest.graph.nodes.sweeping import pick_step
from dnest.graph.optimize.fit_plan import FitPlan, Plain, Slot, Sweeping, Unit
from dnest.graph.optimize.merge import Step
from dnest.procedure.estimators.traits import ignores_column_names


@dataclass(frozen=True, eq=False)
class InnerFold:
    """Inner fold `j` of a branch, with the nodes that select its rows."""

    branch: BranchNodes
    j: int
    train: Task
    held_out: Task

    @property
    def training_rows(self) -> Rows:
        rows: Rows = setting_of(self.train, Rows)
        return rows


def nameless(fit_plan: FitPlan) -> set[Step | Unit]:
    """The steps and units from which on nothing reads column names."""
    found: set[Step | Unit] = set()
    named: set[Step] = set()
    for unit in fit_plan.units:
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


class InnerNodes:
    """Makes nodes on demand. Each has the indices of the selection of rows that it stems from."""

    def __init__(self, fit_plan: FitPlan, context: Context, nameless: set[Step | Unit]) -> None:
        self.fit_plan, self.context, self.nameless = fit_plan, context, nameless
        self.nodes: Graph = {}
        self._made: dict[Hashable, TaskRef] = {}
        self._summaries: dict[Hashable, tuple[list[TaskRef], dict[tuple[int, int], TaskRef]]] = {}
        self._stems: dict[tuple[Kind, Key], Key] = {}

    def score_unit(self, unit: Unit, folds: Sequence[InnerFold]) -> list[Key]:
        """Fit once on the training rows that the folds share; returns a scoring node for each."""
        train = folds[0].train
        rows = self._input(unit, train, train)
        if isinstance(unit, Sweeping):
            c, scoring = unit.members.candidates[0], kinds.SWEEP_SCORES
            fitted = self._sweep(unit, train, rows)
        else:
            c, scoring = unit.candidate, kinds.SCORE
            fitted = self._add(kinds.FIT, train, c, rows, unit.recipe, self.context)
        return [self._score(scoring, unit, c, fitted, fold, train) for fold in folds]

    def _sweep(self, unit: Sweeping, train: Task, rows: TaskRef) -> TaskRef:
        c, given = unit.members.candidates[0], (unit.members, self.context)
        if not unit.n_blocks:
            return self._add(kinds.SWEEP, train, c, rows, *given)
        null = self._add(kinds.NULL_MODEL, train, c, rows, *given)
        blocks = (
            self._add(kinds.MARKERS, train, (b, c), null, *given, b) for b in range(unit.n_blocks)
        )
        return self._add(kinds.SWEEP, train, c, rows, null, *given, *blocks, function=sweep_blocks)

    def score_slot(self, slot: Slot, fold: InnerFold, proposal: TaskRef) -> Key:
        """Fit whatever the proposal will put into the slot; returns its scoring node."""
        train, c = fold.train, slot.candidate
        given = proposal, fold.branch.tuning, c, self.context, int(slot.source is not None)
        rows = self._input(slot, train, train)
        fitted = self._add(kinds.FIT, train, c, rows, *given, function=fit_slot)
        return self._score(kinds.SCORE, slot, c, fitted, fold, train)

    def score_shortlist(self, unit: Sweeping, fold: InnerFold, shortlist: TaskRef) -> Key:
        """Fit plainly those of the unit's candidates that will be on the shortlist."""
        train, c = fold.train, unit.members.candidates[0]
        rows = self._input(unit, train, train)
        fitted = self._add(kinds.RECHECK, train, c, rows, shortlist, unit.members, self.context)
        return self._score(kinds.RESCORES, unit, c, fitted, fold, train)

    def score_parts(self, unit: Sweeping, folds: Sequence[InnerFold]) -> list[Key]:
        """Fit the unit for each inner fold of one branch, from summaries of the other folds."""
        members, c, scores = unit.members, unit.members.candidates[0], []
        if (unit.parts, members.weighted) not in self._summaries:
            self._summaries[unit.parts, members.weighted] = self._summarize(unit, folds)
        parts, pairs = self._summaries[unit.parts, members.weighted]
        for j, fold in enumerate(folds):
            inputs = [*parts[:j], *parts[j + 1 :], *(r for two, r in pairs.items() if j not in two)]
            given = members, unit.parts, fold.training_rows, self.context, len(folds) - 1, *inputs
            fitted = self._add(kinds.SWEEP, fold.train, c, *given, function=sweep_parts)
            scores.append(self._score(kinds.SWEEP_SCORES, unit, c, fitted, fold, fold.held_out))
        return scores

    def _summarize(
        self, unit: Sweeping, folds: Sequence[InnerFold]
    ) -> tuple[list[TaskRef], dict[tuple[int, int], TaskRef]]:
        how, c, context, parts = unit.parts, unit.members.candidates[0], self.context, []
        for rows in (fold.held_out for fold in folds):
            given = self._input(unit, rows, rows), how, unit.members.weighted, context
            parts.append(self._add(kinds.PART, rows, c, *given))
        return parts, {
            (a, b): self._add(
                kinds.PAIR, folds[a].held_out, (b, c), parts[a], parts[b], how, context
            )
            for a, b in combinations(range(len(folds)) if how and how.relate else (), 2)
        }

    def _score(
        self, kind: Kind, unit: Unit | Slot, c: int, fitted: TaskRef, fold: InnerFold, train: Task
    ) -> Key:
        given = fitted, self._input(unit, train, fold.held_out), self.context, fold.j
        candidate = (c,) if kind is kinds.SCORE else ()  # a sweep knows its own
        return self._add(kind, fold.held_out, c, *given, *candidate).key

    def _input(self, consumer: Step | Unit | Slot, train: Task, rows: Task) -> TaskRef:
        """`rows` after the steps before `consumer`, which are fitted on `train`."""
        source = consumer.source
        drops_names = consumer in self.nameless and source not in self.nameless
        if (made := self._made.get(wanted := (source, rows.key, drops_names))) is None:
            made = self._output(source, train, rows)
            if drops_names:
                kind = kinds.VALUES if kind_of(rows.key).rows == "training" else kinds.SCORED_VALUES
                made = self._add(kind, rows, source.number + 1 if source else 0, made)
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
            fitted = self._output(step, train, train)
            return self._add(kinds.TRANSFORM, rows, n, given, fitted, context)
        if step.recipe is None:
            return self._add(kinds.COLUMNS, rows, n, given, BranchColumns(step.columns))
        common = kinds.STEP, rows, n, given, step.recipe, context, step.sharers
        if step in self.fit_plan.swept_steps:
            variants, position = self.fit_plan.swept_steps[step]
            # Keyed by input too: some variants may be given names, and others not.
            if (swept := (variants, given.key)) not in self._made:
                self._made[swept] = self._add(kinds.STEP_SWEEP, rows, n, given, variants, context)
            return self._add(*common, self._made[swept], position, function=pick_step)
        if not step.branches:
            return self._add(*common)
        ends = [self._output(end, train, train) for end in step.branches.values()]
        return self._add(*common, list(step.branches), *ends, function=join_branches)

    def _add(
        self,
        kind: Kind,
        rows: Task,
        number: int | tuple[int, int],
        *args: Any,
        function: Any = None,
    ) -> TaskRef:
        if (stem := self._stems.get((kind, rows.key))) is None:
            k, indices = place_of(rows.key)
            stem = self._stems[kind, rows.key] = make_key(
                kind.name, token_of(rows.key), k, *indices
            )
        key = (*stem, *number) if isinstance(number, tuple) else (*stem, number)
        self.nodes[key] = Task(key, function or kind.function, *args)
        return TaskRef(key)
