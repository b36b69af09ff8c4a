"""Running a study under permutations of y, a part at a time so that memory stays bounded."""

import math
import uuid
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dnest.api.result import Result
from dnest.api.setup import Setup
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.graph.audit.proof import audit
from dnest.graph.build import Blueprint, collector_paused, explicit_graph
from dnest.graph.keys import Graph, Key
from dnest.graph.optimize.derive import optimized_graph
from dnest.graph.optimize.fit_plan import plan_fits
from dnest.graph.optimize.fused import fused_in
from dnest.graph.permutation.replicate import for_many_targets, replicate, widest_shared_sweep
from dnest.procedure.permutations.permuter import Permuter
from dnest.procedure.preparing import redrawn
from dnest.procedure.rules import TIE
from dnest.procedure.splits.arguments import check_count
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import as_target, is_numeric
from dnest.results.record import PermutationFacts
from dnest.runtime.runner import Runner
from dnest.runtime.store.folder import Store

MOST_PERMUTATIONS = 100_000
_TEST = "permutation test", ()  # where a journal keeps the finished test
_NODES_AT_ONCE = 200_000
_MOST_IN_A_TASK = 50
_TASKS_PER_WORKER = 8
_CELLS = 2**24  # of coefficients or predictions that a sweep may hold, unless X itself has more


def with_stored_test(result: Result, store: Store, setup: Setup) -> Result:
    """The last test in the store's journal. The saved result could be another run's."""
    test = store.permutations.values().get(_TEST)
    if test is None or test["drawing"] != setup.digest_of_drawing():
        return result
    return _with_test(result, np.array(test["scores"]), test["scheme"])


def _with_test(result: Result, scores: Array, scheme: str) -> Result:
    sign = 1 if result.metrics["direction"].iloc[0] == "higher" else -1
    worse = sign * scores < sign * result.estimate - TIE * abs(result.estimate)
    test: PermutationFacts = {
        "p_value": (1 + int(np.count_nonzero(~worse))) / (1 + len(scores)),
        "n_permutations": len(scores),
        "scheme": scheme,
    }
    table = pd.DataFrame({"permutation": np.arange(len(scores)), "score": scores})
    return replace(result, null_scores=table, record=replace(result.record, permutation_test=test))


class Nulls:
    def __init__(self, setup: Setup, count: int, optimized: bool) -> None:
        check_count("n_permutations", count, 1)
        if count > MOST_PERMUTATIONS:
            raise InputError(
                f"n_permutations is {count:,}, over the limit of {MOST_PERMUTATIONS:,}."
            )
        self.setup, self.count, self.optimized = setup, int(count), optimized
        self.permuter = Permuter.of(setup.procedure, setup.study, setup.data)
        self.procedure = replace(setup.procedure, final=False)
        design = replace(setup.study.design, final=None)
        self.study = replace(setup.study, design=design, shuffles=None)
        self.redraws = self.permuter.changes_folds(self.procedure, self.study, setup.data)
        self.token = uuid.uuid4().hex[:12]

    def added_to(self, result: Result, runner: Runner, store: Store | None) -> Result:
        scheme, outer, metric = (
            self.permuter.description,
            self.study.design.outer,
            self.study.metrics[0],
        )
        parts, journal = self._parts(runner.place.workers), store.permutations if store else None
        bundles = runner.run(parts, self.study, journal, self.count)
        sums = {key[1:]: value for bundle in bundles for key, value in bundle.items()}
        table = np.array([[sums[k, p] for p in range(self.count)] for k in range(len(outer))])
        scores = metric.pool(table, self.setup.context.repeats, self.study.pooling)
        if journal:
            drawing = self.setup.digest_of_drawing()
            journal.keep(
                (*_TEST, {"scores": scores.tolist(), "scheme": scheme, "drawing": drawing})
            )
        return _with_test(result, scores, scheme)

    def _parts(self, workers: int) -> Iterator[tuple[Graph, list[Key]]]:
        """Graphs of a bounded size, with their outputs."""
        graphs = self._graphs(workers)
        while True:
            part, size = Graph(), 0
            with collector_paused():
                for graph in graphs:
                    part |= graph
                    size += sum(len(f.nodes) for task in graph.values() if (f := fused_in(task)))
                    if size > _NODES_AT_ONCE and len(part) > _TASKS_PER_WORKER * workers:
                        break
            if not part:
                return
            yield part, [key for key, task in part.items() if fused_in(task)]

    def _graphs(self, workers: int) -> Iterator[Graph]:
        """Audited graphs, each for some permutations that have the same folds."""
        if self.redraws:
            for p in range(self.count):
                yield from self._with_folds_of(self._redrawn(p), [range(p, p + 1)], False)
            return
        # A sweep's block is fixed by the plan alone, since it could change the last digits.
        size = (together := self._together()) or math.ceil(
            self.count * len(self.study.design.outer) / (_TASKS_PER_WORKER * workers)
        )
        size = min(size, _MOST_IN_A_TASK)
        blocks = [range(p, min(p + size, self.count)) for p in range(0, self.count, size)]
        yield from self._with_folds_of(self.study, blocks, bool(together))

    def _redrawn(self, p: int) -> Study:
        try:
            return redrawn(self.study, self.procedure, self.permuter.permuted(self.setup.data, p))
        except InputError as error:
            raise InputError(f"Under permutation {p} of y: ", error) from error

    def _together(self) -> int:
        """How many permutations a sweep fits at once; 0 if each is fitted alone."""
        data, widest = self.setup.data, widest_shared_sweep(self.setup.fit_plan)
        y = as_target(data.dataset.y)
        plain = y is not None and y.ndim == 1 and is_numeric(y) and self.study.task.classes is None
        if not (self.optimized and widest and plain) or self.permuter.moves_weights:
            return 0
        n_columns = data.features.shape[-1] if len(data.features.shape) > 1 else 1
        most = max(_CELLS, data.n_rows * n_columns) // (widest * max(data.n_rows, n_columns))
        return int(most) if most > 1 else 0

    def _with_folds_of(self, study: Study, blocks: list[range], together: bool) -> Iterator[Graph]:
        setup = self.setup
        blueprint = Blueprint(study, setup.work.dataset, setup.context, self.token)
        data = {blueprint.data.key: blueprint.data}
        if self.optimized:
            fit_plan = plan_fits(study, setup.data.dataset.X) if self.redraws else setup.fit_plan
            graph = optimized_graph(
                blueprint, for_many_targets(fit_plan) if together else fit_plan, 1
            )
        else:
            graph = explicit_graph(blueprint)
        for tasks in replicate(graph, blueprint, blocks, self.permuter, together):
            audit(data | tasks, study.design)
            yield data | tasks
