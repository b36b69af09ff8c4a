"""Running a study under permutations of y, a part at a time so that memory stays bounded."""

import math
import uuid
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pandas as pd
from dask.task_spec import DataNode

from dnest.api.result import Result
from dnest.api.setup import Setup
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.graph.audit.proof import audit
from dnest.graph.build import build, collector_paused
from dnest.graph.keys import Graph, kind_of
from dnest.graph.optimize.derive import optimize
from dnest.graph.optimize.fit_plan import lay_out
from dnest.graph.optimize.fused import fused_in
from dnest.graph.permutation.replicate import for_many_targets, replicate, widest_shared_sweep
from dnest.procedure.permutations.permuter import Permuter
from dnest.procedure.preparing import redrawn
from dnest.procedure.rules import TIE
from dnest.procedure.splits.arguments import check_count
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import as_target, is_numeric
from dnest.runtime.ledger import Ledger, Record
from dnest.runtime.progress import Progress
from dnest.runtime.run import Run
from dnest.runtime.schedulers import Place
from dnest.runtime.store.folder import Store

MOST_PERMUTATIONS = 100_000
_TEST = "permutation test"  # a kind of record
_NODES_AT_ONCE = 200_000
_MOST_IN_A_TASK = 50
_TASKS_PER_WORKER = 8
_CELLS = 2**24  # of coefficients or predictions that a sweep may hold, unless X itself has more


def with_stored_test(result: Result, records: list[Record], setup: Setup) -> Result:
    """The last test in the store's journal. The saved result could be another run's."""
    tests = [value for kind, _, value in records if kind == _TEST]
    if not tests or tests[-1]["drawing"] != setup.digest_of_drawing():
        return result
    return _with_test(result, np.array(tests[-1]["scores"]), tests[-1]["scheme"])


def _with_test(result: Result, scores: Array, scheme: str) -> Result:
    sign = 1 if result.metrics["direction"].iloc[0] == "higher" else -1
    worse = sign * scores < sign * result.estimate - TIE * abs(result.estimate)
    test = {
        "p_value": (1 + int(np.count_nonzero(~worse))) / (1 + len(scores)),
        "n_permutations": len(scores),
        "scheme": scheme,
    }
    table = pd.DataFrame({"permutation": np.arange(len(scores)), "score": scores})
    return replace(result, null_scores=table, about=result.about | {"permutation_test": test})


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

    def added_to(
        self,
        result: Result,
        place: Place,
        store: Store | None,
        progress: bool | None,
        timeout: float | None,
    ) -> Result:
        scheme, drawing = self.permuter.description, store and self.setup.digest_of_drawing()
        scores = self._scores(place, store, progress, timeout)
        if store:
            test = {"scores": scores.tolist(), "scheme": scheme, "drawing": drawing}
            store.journal.keep((_TEST, None, test))
        return _with_test(result, scores, scheme)

    def _scores(
        self, place: Place, store: Store | None, progress: bool | None, timeout: float | None
    ) -> Array:
        """The first metric's estimate under each permutation."""
        setup, outer = self.setup, self.study.design.outer
        sums: dict[tuple[int, int], Array] = {}
        total = self.study.n_fits * self.count
        kept = store.permutations if store else None
        with closing(Progress(total, total, progress)) as bar:
            ledger = Ledger(
                setup.layout, kept.records() if kept else (), kept.keep if kept else None
            )
            ledger.on_fits, ledger.fits_in_a_null = bar.finished, self.study.n_fits // len(outer)
            graphs = self._graphs(place.workers)
            while graph := self._next_part(graphs, place.workers):
                keys = [key for key in graph if kind_of(key) != "data"]
                rest = ledger.remaining(graph, keys)
                bar.begin_part(ledger.fits_in(graph), ledger.fits_in(rest))
                run = Run(rest, keys, setup.work, ledger, bar, bool(store and store.after_death))
                for bundle in place.run(run, timeout):
                    sums |= {key[1:]: value for key, value in bundle.items()}
        table = np.array([[sums[k, p] for p in range(self.count)] for k in range(len(outer))])
        repeats = np.array([split.repeat for split in outer])
        return self.study.metrics[0].pool(table, repeats, self.study.pooling)

    def _next_part(self, graphs: Iterator[Graph], workers: int) -> Graph:
        part, size = dict[object, object](), 0
        with collector_paused():
            for graph in graphs:
                part |= graph
                size += sum(len(f.nodes) for task in graph.values() if (f := fused_in(task)))
                if size > _NODES_AT_ONCE and len(part) > _TASKS_PER_WORKER * workers:
                    break
        return part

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
            raise InputError(f"Under permutation {p} of y: {error}") from error

    def _together(self) -> int:
        """How many permutations a sweep fits at once; 0 if each is fitted alone."""
        data, widest = self.setup.data, widest_shared_sweep(self.setup.layout)
        y = as_target(data.dataset.y)
        plain = y is not None and y.ndim == 1 and is_numeric(y) and self.study.task.classes is None
        if not (self.optimized and widest and plain) or self.permuter.moves_weights:
            return 0
        n_columns = getattr(data.dataset.X, "shape", (1,))[-1]
        most = max(_CELLS, data.n_rows * n_columns) // (widest * max(data.n_rows, n_columns))
        return int(most) if most > 1 else 0

    def _with_folds_of(self, study: Study, blocks: list[range], together: bool) -> Iterator[Graph]:
        setup = self.setup
        graph, outputs = build(study, setup.work.dataset, setup.context, self.token)
        data = {key: node for key, node in graph.items() if isinstance(node, DataNode)}
        if self.optimized:
            layout = lay_out(study, setup.data.dataset.X) if self.redraws else setup.layout
            layout = for_many_targets(layout) if together else layout
            graph = optimize(graph, outputs, layout, setup.context, 1)
        for tasks in replicate(
            graph, outputs.evaluations, blocks, self.permuter, setup.context, together
        ):
            audit(data | tasks, study.design)
            yield data | tasks
