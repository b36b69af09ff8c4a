"""The nodes that both forms of the graph have, and the explicit form: a node for every fit."""

import gc
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from dnest.data.dataset import Dataset
from dnest.data.features import features_of
from dnest.data.rows import Rows
from dnest.graph import kinds
from dnest.graph.keys import Graph, Key, make_key
from dnest.graph.kinds import Kind
from dnest.graph.nodes.adjustment import recalibrate
from dnest.graph.nodes.fitting import fit_slot
from dnest.graph.nodes.node_results import Context, Tuning
from dnest.procedure.splits.design import Branch
from dnest.procedure.study import Study

_COSTLY_CELLS = 200_000  # of X


@contextmanager
def collector_paused() -> Iterator[None]:
    """Graphs hold no cycles, and looking for some among a million new nodes doubles the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@dataclass(frozen=True, eq=False)
class Blueprint:
    """A study with its data. Both forms of the graph are derived from this, not from each other."""

    study: Study
    dataset: Dataset
    context: Context
    token: str

    @cached_property
    def data(self) -> DataNode:
        return DataNode((f"{kinds.DATA.name}-{self.token}",), self.dataset)

    @cached_property
    def outer(self) -> list["BranchNodes"]:
        return [BranchNodes(self, one, k) for k, one in enumerate(self.study.design.branches)]

    @cached_property
    def final(self) -> list["BranchNodes"]:
        """The final model's branch, if there is one."""
        final = self.study.design.final
        return [BranchNodes(self, final, None)] if final else []

    @cached_property
    def pool(self) -> Task:
        evaluations = (TaskRef(branch.key(kinds.EVALUATE)) for branch in self.outer)
        key = (f"{kinds.POOL.name}-{self.token}",)
        return kinds.POOL.task(key, self.context, *evaluations)

    @cached_property
    def outputs(self) -> list[Key]:
        """The nodes whose values make up a result."""
        return [
            self.pool.key,
            *(branch.key(kinds.SELECT) for branch in self.outer),
            *(node.key for branch in self.outer for node in branch.assessments()),
            *(node.key for branch in self.outer for node in branch.covariates_only()[1:]),
            *(branch.key(kind) for branch in self.final for kind in (kinds.SELECT, kinds.REFIT)),
        ]


class BranchNodes:
    """Makes the nodes of one outer fold `k`, or for None of the final model."""

    def __init__(self, blueprint: Blueprint, branch: Branch, k: int | None) -> None:
        self.study, self.context, self.token = blueprint.study, blueprint.context, blueprint.token
        self.branch, self.k, self.data = branch, k, TaskRef(blueprint.data.key)
        self.tuning = Tuning(
            self.study.rule,
            self.study.candidates,
            np.array([split.repeat for split in branch.inner]),
            branch.name,
            math.prod(features_of(blueprint.dataset.X).shape) > _COSTLY_CELLS,
        )

    def key(self, kind: Kind, *indices: int) -> Key:
        return make_key(kind.name, self.token, self.k, *indices)

    def _rows(self, key: Key, source: TaskRef, rows: Rows, train: Rows) -> Task:
        """Of a kernel or distance matrix, the columns are the training rows."""
        return kinds.TRAIN.task(key, source, rows, train if self.study.pairwise else None)

    def train(self) -> Task:
        return self._rows(self.key(kinds.TRAIN), self.data, self.branch.train, self.branch.train)

    def test(self) -> Task:
        assert self.branch.test is not None
        return self._rows(self.key(kinds.TEST), self.data, self.branch.test, self.branch.train)

    def inner_rows(self, source: TaskRef, j: int, r: int) -> tuple[Task, Task]:
        """The training and validation rows of inner fold `j`. Each round `r` selects its own."""
        split, place = self.branch.inner[j], (j, r) if r else (j,)
        rounds = self.study.candidates.rounds
        rows = self.study.rounds_train_on[split.train][r] if rounds else split.train
        return (
            self._rows(self.key(kinds.INNER_TRAIN, *place), source, rows, rows),
            self._rows(self.key(kinds.INNER_VALIDATION, *place), source, split.test, rows),
        )

    def choice(self, kind: Kind, scores: Sequence[Key], r: int) -> Task:
        """A node that chooses by inner scores, after `r` rounds."""
        proposal = [self.key(kinds.PROPOSE, r - 1)] if r > 1 else []
        key = self.key(kind, r) if kind is kinds.PROPOSE else self.key(kind)
        return kind.task(key, self.context, self.tuning, *map(TaskRef, [*proposal, *scores]))

    def refit(self) -> list[Task]:
        """The calibration and the threshold, where they are asked for, and then the refit."""
        adjusting, nodes = self.context.adjusting, list[Task]()
        common = TaskRef(self.key(kinds.SELECT)), self.context, self.branch.name
        if adjusting and adjusting.calibration == "logistic":
            rows = TaskRef(self.key(kinds.TRAIN)), *(one.train for one in self.branch.inner)
            nodes.append(Task(self.key(kinds.CALIBRATE), recalibrate, *common, *rows))
        elif adjusting and adjusting.calibration:
            nodes.append(self._node(kinds.CALIBRATE, *common))
        if adjusting and adjusting.threshold:
            nodes.append(
                self._node(kinds.THRESHOLD, *common, TaskRef(nodes[0].key) if nodes else None)
            )
        adjusted = (TaskRef(node.key) for node in nodes[-1:])
        return [*nodes, self._node(kinds.REFIT, TaskRef(self.key(kinds.TRAIN)), *common, *adjusted)]

    def assessments(self) -> list[Task]:
        """The nodes that try the refit on the held-out rows."""
        given = TaskRef(self.key(kinds.REFIT)), TaskRef(self.key(kinds.TEST)), self.context
        shuffles, kind, where = self.study.shuffles, kinds.IMPORTANCE, self.branch.name
        return [self._node(kinds.EVALUATE, *given, where)] + [
            kind.task(self.key(kind, block), *given, shuffles, block, where)
            for block in range(len(shuffles.blocks) if shuffles else 0)
        ]

    def covariates_only(self) -> list[Task]:
        """The fit of the covariates alone and then its evaluation, if the study has any."""
        if (recipe := self.study.covariates_only) is None:
            return []
        train, test = TaskRef(self.key(kinds.TRAIN)), TaskRef(self.key(kinds.TEST))
        common = self.context, self.branch.name
        fit = self._node(kinds.FIT_COVARIATES, train, recipe, *common)
        return [fit, self._node(kinds.COVARIATES_ONLY, TaskRef(fit.key), test, *common)]

    def _node(self, kind: Kind, *arguments: Any) -> Task:
        return kind.task(self.key(kind), *arguments)


def rounds_of(study: Study) -> list[range]:
    """The slots of each round of the search. A grid has one round."""
    rounds = study.candidates.rounds
    if rounds is None:
        return [range(len(study.candidates))]
    return [rounds.slots(r) for r in range(len(rounds.sizes))]


@collector_paused()
def explicit_graph(blueprint: Blueprint) -> Graph:
    nodes: list[Any] = [blueprint.data]
    for branch in blueprint.outer:
        nodes += [*_tuning(branch), branch.test(), *branch.assessments(), *branch.covariates_only()]
    nodes.append(blueprint.pool)
    for branch in blueprint.final:
        nodes += _tuning(branch)
    return {node.key: node for node in nodes}


def _tuning(branch: BranchNodes) -> Iterator[Any]:
    """From the training rows to the refit."""
    rounds, scores = rounds_of(branch.study), list[list[Key]]()
    yield (train := branch.train())
    for r, slots in enumerate(rounds):
        if r:
            yield branch.choice(kinds.PROPOSE, scores[-1], r)
        scores.append([])
        for j in range(len(branch.branch.inner)):
            rows = branch.inner_rows(TaskRef(train.key), j, r)
            yield from rows
            for fit, score in _fits(branch, rows, j, r, slots):
                yield from (fit, score)
                scores[-1].append(score.key)
    yield branch.choice(kinds.SELECT, [key for keys in scores for key in keys], len(rounds))
    yield from branch.refit()


def _fits(
    branch: BranchNodes, rows: tuple[Task, Task], j: int, r: int, slots: range
) -> Iterator[tuple[Task, Task]]:
    train, held_out = (TaskRef(node.key) for node in rows)
    context, recipes = branch.context, branch.study.candidates.recipes
    fit_key, score_key = branch.key(kinds.FIT, j), branch.key(kinds.SCORE, j)
    proposal = TaskRef(branch.key(kinds.PROPOSE, r))
    for c in slots:
        if r:
            fit = Task((*fit_key, c), fit_slot, train, proposal, branch.tuning, c, context, 0)
        else:
            fit = kinds.FIT.task((*fit_key, c), train, recipes[c], context)
        yield fit, kinds.SCORE.task((*score_key, c), TaskRef(fit.key), held_out, context, j, c)
