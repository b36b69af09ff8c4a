"""The explicit graph: a node for each set of rows, fit, score, choice, refit and evaluation."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from dnest.data.dataset import Dataset
from dnest.data.rows import Rows
from dnest.graph.keys import FINAL, Graph, Key
from dnest.graph.nodes.adjustment import calibrate, tune_threshold
from dnest.graph.nodes.fitting import fit, fit_slot, select_rows
from dnest.graph.nodes.importance import importance
from dnest.graph.nodes.node_results import Context, Menu
from dnest.graph.nodes.outer import evaluate, pool, refit
from dnest.graph.nodes.scoring import score
from dnest.graph.nodes.selection import propose, select
from dnest.procedure.splits.design import Branch
from dnest.procedure.study import Study

_COSTLY_CELLS = 200_000


@dataclass(frozen=True)
class Outputs:
    """The nodes whose values make up a result."""

    pool: Key
    selections: list[Key]
    evaluations: list[Key]
    final: list[Key]  # its selection and its refit, if there is a final model
    importances: list[Key]

    @property
    def keys(self) -> list[Key]:
        return [self.pool, *self.selections, *self.evaluations, *self.importances, *self.final]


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


@collector_paused()
def build(study: Study, dataset: Dataset, context: Context, token: str) -> tuple[Graph, Outputs]:
    builder = _Builder(study, dataset, context, token)
    selections, evaluations, importances, final = [], [], [], []
    for k, branch in enumerate(study.design.branches):
        selection, model = builder.tune(branch, "", (k,))
        assert branch.test is not None
        test = builder.rows("test", (k,), builder.data, branch.test, branch.train)
        evaluations.append(
            builder.add("evaluate", (k,), evaluate, model, test, context, branch.name)
        )
        selections.append(selection.key)
        for block in range(len(study.shuffles.blocks) if study.shuffles else 0):
            given = model, test, context, study.shuffles, block, branch.name
            importances.append(builder.add("importance", (k, block), importance, *given).key)
    repeats = np.array([split.repeat for split in study.design.outer])
    pooled = builder.add("pool", (), pool, context, repeats, *evaluations)
    if study.design.final is not None:
        final = [ref.key for ref in builder.tune(study.design.final, FINAL, ())]
    evaluated = [ref.key for ref in evaluations]
    return builder.graph, Outputs(pooled.key, selections, evaluated, final, importances)


class _Builder:
    def __init__(self, study: Study, dataset: Dataset, context: Context, token: str) -> None:
        self.study, self.context, self.token = study, context, token
        shape = getattr(dataset.X, "shape", ())
        self.menu = Menu(study.rule, study.candidates, math.prod(shape) > _COSTLY_CELLS)
        self.data = TaskRef((f"data-{token}",))
        self.graph: Graph = {self.data.key: DataNode(self.data.key, dataset)}
        self.names: dict[str, str] = {}

    def add(self, kind: str, indices: tuple[int, ...], function: Any, *args: Any) -> TaskRef:
        if kind not in self.names:
            self.names[kind] = f"{kind}-{self.token}"
        key: Key = (self.names[kind], *indices)
        self.graph[key] = Task(key, function, *args)
        return TaskRef(key)

    def rows(
        self, kind: str, indices: tuple[int, ...], source: TaskRef, rows: Rows, train: Rows
    ) -> TaskRef:
        columns = train if self.study.pairwise else None
        return self.add(kind, indices, select_rows, source, rows, columns)

    def tune(self, branch: Branch, prefix: str, k: tuple[int, ...]) -> tuple[TaskRef, TaskRef]:
        """The inner loop of one branch; returns its selection and its refit."""
        context, rounds = self.context, self.study.candidates.rounds
        train = self.rows(f"{prefix}train", k, self.data, branch.train, branch.train)
        choosing = context, self.menu, np.array([s.repeat for s in branch.inner]), branch.name
        proposal: list[TaskRef] = []
        latest = self.round(branch, prefix, k, train, 0, proposal)
        scores = list(latest)
        for r in range(1, len(rounds.sizes) if rounds else 1):
            proposal = [
                self.add(f"{prefix}propose", (*k, r), propose, *choosing, *proposal, *latest)
            ]
            latest = self.round(branch, prefix, k, train, r, proposal)
            scores += latest
        chosen = self.add(f"{prefix}select", k, select, *choosing, *proposal, *scores)
        common, adjusted = (chosen, context, branch.name), list[TaskRef]()
        if context.adjusting and context.adjusting.calibration:
            adjusted = [self.add(f"{prefix}calibrate", k, calibrate, *common)]
        if context.adjusting and context.adjusting.threshold:
            before = adjusted[0] if adjusted else None
            adjusted = [self.add(f"{prefix}threshold", k, tune_threshold, *common, before)]
        return chosen, self.add(f"{prefix}refit", k, refit, train, *common, *adjusted)

    def round(
        self,
        branch: Branch,
        prefix: str,
        k: tuple[int, ...],
        train: TaskRef,
        r: int,
        proposal: list[TaskRef],
    ) -> list[TaskRef]:
        """One round's fits and scores; a grid has a single round. Each selects its own rows."""
        study, context, scores = self.study, self.context, []
        candidates, fit_kind, score_kind = study.candidates, f"{prefix}fit", f"{prefix}score"
        slots = candidates.rounds.slots(r) if candidates.rounds else range(len(candidates))
        for j, split in enumerate(branch.inner):
            kj, place = (*k, j), (*k, j, r) if r else (*k, j)
            rows = study.rounds_train_on[split.train][r] if candidates.rounds else split.train
            inner = self.rows(f"{prefix}inner_train", place, train, rows, rows)
            held_out = self.rows(f"{prefix}inner_validation", place, train, split.test, rows)
            for c in slots:
                if r:
                    given = inner, *proposal, self.menu, c, context, 0
                    fitted = self.add(fit_kind, (*kj, c), fit_slot, *given)
                else:
                    fitted = self.add(
                        fit_kind, (*kj, c), fit, inner, candidates.recipes[c], context
                    )
                scores.append(
                    self.add(score_kind, (*kj, c), score, fitted, held_out, context, j, c)
                )
        return scores
