"""The explicit graph: a node for each set of rows, fit, score, choice, refit and evaluation."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from dask.task_spec import DataNode, Task, TaskRef

from dnest.data.dataset import Dataset
from dnest.data.rows import Rows
from dnest.graph.fitting import fit, select_rows
from dnest.graph.keys import FINAL, Graph, Key
from dnest.graph.outer import evaluate, pool, refit, select
from dnest.graph.scoring import score
from dnest.graph.values import Context, Menu
from dnest.procedure.design import Branch
from dnest.procedure.study import Study


@dataclass(frozen=True)
class Outputs:
    """The nodes whose values make up a result."""

    pool: Key
    selections: list[Key]
    evaluations: list[Key]
    final: list[Key]  # its selection and its refit, if there is a final model

    @property
    def keys(self) -> list[Key]:
        return [self.pool, *self.selections, *self.evaluations, *self.final]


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
    selections, evaluations, final = [], [], []
    for k, branch in enumerate(study.design.branches):
        selection, model = builder.tune(branch, "", (k,))
        assert branch.test is not None
        test = builder.rows("test", (k,), builder.data, branch.test, branch.train)
        evaluations.append(
            builder.add("evaluate", (k,), evaluate, model, test, context, branch.name)
        )
        selections.append(selection.key)
    repeats = np.array([split.repeat for split in study.design.outer])
    pooled = builder.add("pool", (), pool, context, repeats, *evaluations)
    if study.design.final is not None:
        final = [ref.key for ref in builder.tune(study.design.final, FINAL, ())]
    return builder.graph, Outputs(pooled.key, selections, [ref.key for ref in evaluations], final)


class _Builder:
    def __init__(self, study: Study, dataset: Dataset, context: Context, token: str) -> None:
        self.study, self.context, self.token = study, context, token
        self.menu = Menu(study.rule, study.candidates.params, study.candidates.recipes)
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
        context, scores = self.context, []
        train = self.rows(f"{prefix}train", k, self.data, branch.train, branch.train)
        fit_kind, score_kind = f"{prefix}fit", f"{prefix}score"
        for j, split in enumerate(branch.inner):
            kj = (*k, j)
            inner = self.rows(f"{prefix}inner_train", kj, train, split.train, split.train)
            held_out = self.rows(f"{prefix}inner_validation", kj, train, split.test, split.train)
            for c, recipe in enumerate(self.menu.recipes):
                fitted = self.add(fit_kind, (*kj, c), fit, inner, recipe, context)
                scores.append(
                    self.add(score_kind, (*kj, c), score, fitted, held_out, context, j, c)
                )
        repeats = np.array([split.repeat for split in branch.inner])
        chosen = self.add(
            f"{prefix}select", k, select, context, self.menu, repeats, branch.name, *scores
        )
        return chosen, self.add(f"{prefix}refit", k, refit, train, chosen, context, branch.name)
