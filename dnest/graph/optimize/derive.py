"""The optimized graph: equal work is shared, merged and swept, then batched into fused tasks."""

import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from dask.task_spec import Task, TaskRef

from dnest.graph import kinds
from dnest.graph.build import Blueprint, BranchNodes, collector_paused, rounds_of
from dnest.graph.keys import Graph, Key, make_key
from dnest.graph.kinds import Kind, kind_of
from dnest.graph.nodes.marker_blocks import refit_from_blocks
from dnest.graph.nodes.swept_refit import refit_by_sweep
from dnest.graph.optimize.batching import cut, cut_slots
from dnest.graph.optimize.fit_plan import FitPlan, Slot, Sweeping, Unit
from dnest.graph.optimize.fused import Fused, with_ancestors
from dnest.graph.optimize.inner_nodes import InnerFold, InnerNodes, nameless


@collector_paused()
def optimized_graph(blueprint: Blueprint, fit_plan: FitPlan, workers: int) -> Graph:
    """A graph with the outputs of the explicit one."""
    return _Optimizer(blueprint, fit_plan, workers).build()


class _Optimizer:
    def __init__(self, blueprint: Blueprint, fit_plan: FitPlan, workers: int) -> None:
        self.blueprint, self.fit_plan, self.workers = blueprint, fit_plan, workers
        self.graph: Graph = {blueprint.data.key: blueprint.data}
        self.nameless = nameless(fit_plan)
        # Batches depend on the number of workers, and a cluster trusts equal keys to be equal work.
        self.token = blueprint.token + uuid.uuid4().hex[:12]
        self.producer: dict[Key, Key] = {}  # the task that each output of a batch is in
        self.scores: dict[BranchNodes, list[Key]] = defaultdict(list)

    def build(self) -> Graph:
        blueprint, units = self.blueprint, self.fit_plan.units
        folds = {branch: _inner_folds(branch, 0) for branch in blueprint.outer + blueprint.final}
        # Equal rows give equal fits, so all inner folds that train on them can use the same ones.
        sharing: dict[object, list[InnerFold]] = defaultdict(list)
        for fold in (fold for own in folds.values() for fold in own):
            sharing[fold.training_rows].append(fold)

        sweeps = [unit for unit in units if isinstance(unit, Sweeping)]
        if from_parts := [unit for unit in sweeps if unit.parts]:
            for own in folds.values():
                self._batch_parts(own, from_parts)
        if others := [unit for unit in units if not (isinstance(unit, Sweeping) and unit.parts)]:
            batches = cut(self.fit_plan, others, len(sharing), self.workers)
            for alike in sharing.values():
                self._batch(alike, batches)
        for branch, own in folds.items():
            self._recheck(own, [unit for unit in sweeps if unit.members.sweep.iterative])
            self._search_and_select(branch, len(sharing))

        for branch in blueprint.outer:
            self._assess(branch)
            if nodes := branch.covariates_only():
                self._fuse([branch.train(), branch.test(), *nodes])
        for branch in blueprint.final:
            self._fuse([branch.train(), *self._refit(branch)])
        return self.graph | {blueprint.pool.key: blueprint.pool}

    def _batch_parts(self, folds: Sequence[InnerFold], units: Sequence[Sweeping]) -> None:
        """One task for each branch, since all its inner folds draw on the same summaries."""
        made, branch = self._inner_nodes(), folds[0].branch
        outputs = [key for unit in units for key in made.score_parts(unit, folds)]
        self.scores[branch] += outputs
        self._add_batch(self._key("batch_of_parts", branch), made.nodes, outputs)

    def _batch(self, folds: Sequence[InnerFold], batches: Sequence[Sequence[Unit]]) -> None:
        """The tasks for inner folds that have the same training rows."""
        made, sinks = self._inner_nodes(), list[list[Key]]()
        for units in batches:
            sinks.append([])
            for unit in units:
                for fold, key in zip(folds, made.score_unit(unit, folds), strict=True):
                    self.scores[fold.branch].append(key)
                    sinks[-1].append(key)
        name, first = "shared_batch" if len(folds) > 1 else "batch", folds[0]
        keys = (self._key(name, first.branch, first.j, i) for i in range(len(batches) + 1))
        nodes = self._without_shared_steps(self._without_blocks(made.nodes), sinks, keys)
        for outputs in sinks:
            self._add_batch(next(keys), nodes, outputs)

    def _without_blocks(self, nodes: Graph) -> Graph:
        """Each block of markers becomes a task of its own, as does the null model before them."""
        rest = dict(nodes)
        for key in nodes:
            if kind_of(key) in (kinds.NULL_MODEL, kinds.MARKERS):
                self._fuse(list(with_ancestors([key], rest).values()))
                del rest[key]
        return rest

    def _without_shared_steps(
        self, nodes: Graph, sinks: list[list[Key]], keys: Iterator[Key]
    ) -> Graph:
        """Steps that several batches need become a task of their own; rows are selected afresh."""
        if not self.fit_plan.steps or len(sinks) == 1:
            return nodes
        needs = Counter(key for outputs in sinks for key in with_ancestors(outputs, nodes))
        steps = kinds.STEP, kinds.STEP_SWEEP, kinds.TRANSFORM
        shared = {key for key, n in needs.items() if n > 1 and kind_of(key) in steps}
        rest = {key: node for key, node in nodes.items() if key not in shared}
        used = with_ancestors([key for outputs in sinks for key in outputs], rest)
        if outputs := sorted({dep for node in used.values() for dep in node.dependencies} & shared):
            self._add_batch(next(keys), nodes, outputs)
        return rest

    def _recheck(self, folds: Sequence[InnerFold], units: Sequence[Sweeping]) -> None:
        """Plain fits for what iterative sweeps leave open."""
        if not units:
            return
        branch = folds[0].branch
        self._fuse([shortlist := branch.choice(kinds.SHORTLIST, self.scores[branch], 1)])
        for fold in folds:
            made = self._inner_nodes()
            outputs = [made.score_shortlist(unit, fold, TaskRef(shortlist.key)) for unit in units]
            self.scores[branch] += outputs
            key = self._key("batch_of_rechecks", branch, fold.j)
            self._add_batch(key, made.nodes, outputs, only_if=shortlist.key)

    def _search_and_select(self, branch: BranchNodes, n_training_sets: int) -> None:
        rounds, latest = rounds_of(branch.study), list(self.scores[branch])
        for r, slots in enumerate(rounds[1:], 1):
            self._fuse([proposal := branch.choice(kinds.PROPOSE, latest, r)])
            latest = []
            for fold in _inner_folds(branch, r):
                # What a slot will hold is unknown, and with it whether column names matter.
                made = InnerNodes(self.fit_plan, branch.context, set())
                for i, batch in enumerate(cut_slots(slots, n_training_sets, self.workers)):
                    held = (Slot(self.fit_plan.before_slots, c) for c in batch)
                    outputs = [made.score_slot(slot, fold, TaskRef(proposal.key)) for slot in held]
                    self._add_batch(self._key("batch", branch, fold.j, r, i), made.nodes, outputs)
                    latest += outputs
            self.scores[branch] += latest
        self._fuse([branch.choice(kinds.SELECT, self.scores[branch], len(rounds))])

    def _assess(self, branch: BranchNodes) -> None:
        refit = self._on_values(branch, branch.train(), kinds.VALUES, self._refit(branch))
        if len(assessments := branch.assessments()) > 1:  # each of their tasks needs the model
            self._fuse(refit)
            refit = []
        for node in assessments:
            self._fuse(refit + self._on_values(branch, branch.test(), kinds.SCORED_VALUES, [node]))

    def _refit(self, branch: BranchNodes) -> list[Task]:
        *adjustments, refit = branch.refit()
        sweeps = (unit.members for unit in self.fit_plan.units if isinstance(unit, Sweeping))
        if self.fit_plan.n_blocks:
            common, adjusted = refit.args[:4], refit.args[4:]
            blocks = [self._refit_block(branch, b) for b in range(self.fit_plan.n_blocks)]
            refit = Task(refit.key, refit_from_blocks, *common, *blocks, *adjusted)
        elif branch.k is not None and any(members.exact for members in sweeps):
            # Not the final model: what users take away comes from their estimator's own fit.
            refit = Task(refit.key, refit_by_sweep, *refit.args)
        return [*adjustments, refit]

    def _refit_block(self, branch: BranchNodes, b: int) -> TaskRef:
        train, key = branch.train(), branch.key(kinds.REFIT_MARKERS, b)
        given = TaskRef(train.key), TaskRef(branch.key(kinds.SELECT)), branch.context, b
        self._fuse([train, kinds.REFIT_MARKERS.task(key, *given)])
        return TaskRef(key)

    def _on_values(
        self, branch: BranchNodes, rows: Task, kind: Kind, nodes: list[Task]
    ) -> list[Task]:
        """The rows and then the nodes, of which the last reads them without names if it may."""
        if not self.fit_plan.nameless_refits:
            return [rows, *nodes]
        values = kind.task(branch.key(kind), TaskRef(rows.key))
        return [rows, values, *nodes[:-1], nodes[-1].substitute({rows.key: values.key})]

    def _inner_nodes(self) -> InnerNodes:
        return InnerNodes(self.fit_plan, self.blueprint.context, self.nameless)

    def _key(self, name: str, branch: BranchNodes, *indices: int) -> Key:
        return make_key(name, self.token, branch.k, *indices)

    def _add_batch(self, key: Key, nodes: Graph, outputs: list[Key], only_if: Key = None) -> None:
        self._add(key, with_ancestors(outputs, nodes), outputs, only_if)
        self.producer |= dict.fromkeys(outputs, key)

    def _fuse(self, nodes: Sequence[Task]) -> None:
        """One task, with the key and the value of the last node."""
        self._add(nodes[-1].key, {node.key: node for node in nodes}, (), None)

    def _add(self, key: Key, nodes: Graph, outputs: Sequence[Key], only_if: Key) -> None:
        needed = {dep for node in nodes.values() for dep in node.dependencies}.difference(nodes)
        inputs = sorted({self.producer.get(dep, dep) for dep in needed}, key=str)
        environment = self.blueprint.context.environment
        self.graph[key] = Fused(nodes, inputs, outputs, environment, only_if).task(key)


def _inner_folds(branch: BranchNodes, r: int) -> list[InnerFold]:
    """Their rows are selected straight from the data, which saves a copy of the outer fold's."""
    folds = range(len(branch.branch.inner))
    return [InnerFold(branch, j, *branch.inner_rows(branch.data, j, r)) for j in folds]
