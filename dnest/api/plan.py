"""A study as a graph, ready to inspect and to run."""

import os
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import dask.threaded
import pandas as pd
from dask.base import DaskMethodsMixin
from dask.highlevelgraph import HighLevelGraph

from dnest.api.assemble import Assembler
from dnest.api.nulls import Nulls, with_stored_test
from dnest.api.result import Result
from dnest.api.setup import Setup
from dnest.errors import InputError
from dnest.graph.audit.proof import audit, contents, is_unchanged
from dnest.graph.build import Blueprint, explicit_graph
from dnest.graph.keys import Graph, Key, ReadGraph, label_of
from dnest.graph.optimize.derive import optimized_graph
from dnest.runtime.own_modules import OwnModules
from dnest.runtime.runner import Runner
from dnest.runtime.schedulers import active_client, count_cores, place_for, provided_slots
from dnest.runtime.sizing import Needs, needs_of
from dnest.runtime.store.changes import check_names
from dnest.views.explanation import explain


class Plan(DaskMethodsMixin):
    """An audited task graph that has fitted nothing yet. Made by `NestedCV.plan`.

    It is a Dask collection, so ``plan.compute()``, ``dask.compute`` and ``client.compute`` take it.

    Attributes
    ----------
    graph : dict
        The explicit graph. A key is ``(f"{kind}-{token}", *indices)``.
    """

    def __init__(self, setup: Setup) -> None:
        self._setup, self._study = setup, setup.study
        # Random, because a cluster answers a key that it knows with the result that it holds.
        self._token = uuid.uuid4().hex[:12]
        self._blueprint = Blueprint(setup.study, setup.work.dataset, setup.context, self._token)
        self.graph = explicit_graph(self._blueprint)
        self._assemble = Assembler(setup, self._blueprint.outputs)
        self._seen, self._as_built = audit(self.graph, setup.study.design), contents(self.graph)

    @property
    def counts(self) -> dict[str, int]:
        """The number of nodes of each kind. The final model's kinds start with "final_"."""
        return {label_of((name,)): n for name, n in Counter(key[0] for key in self.graph).items()}

    @property
    def positive(self) -> Any:
        """Of two classes, the label of the positive one. None if nothing shows which it is."""
        return self._study.task.label_at(self._study.task.positive)

    @property
    def n_folds(self) -> tuple[int, int]:
        """The outer folds of one repeat, and the inner folds in the first of them."""
        design = self._study.design
        return len(design.outer) // design.repeats, len(design.branches[0].inner)

    @property
    def worker_memory(self) -> int:
        """The bytes to give each worker of a cluster. What a model itself takes comes on top."""
        return self._needs().memory

    @property
    def max_workers(self) -> int:
        """How many workers the study can keep busy at once."""
        return self._needs().workers

    def _needs(self, n_permutations: int = 0) -> Needs:
        setup = self._setup
        return needs_of(setup.study, setup.fit_plan, setup.work.features, n_permutations)

    @property
    def _edited(self) -> bool:
        return not is_unchanged(self.graph, self._as_built)

    def optimized_graph(self, workers: int | None = None) -> Graph:
        """The graph that runs by default, batched for this many workers (default: the cores).

        If `graph` was edited in any way, this is that graph as it stands.
        """
        if self._edited:
            return dict(self.graph)
        return optimized_graph(self._blueprint, self._setup.fit_plan, count_cores(workers))

    def audit(self, graph: ReadGraph | None = None) -> pd.DataFrame:
        """Check that no held-out row can reach a fit, selection or refit that is scored on it.

        Both forms of the graph are checked, or else the one given. Raises `LeakageError` with the
        offending path; otherwise returns how many rows each outer fold's nodes can see.
        """
        if graph is None:
            seen = self.audit(self.graph)
            self.audit(self.optimized_graph())
            return seen
        if is_unchanged(graph, self._as_built):
            return self._seen.copy()
        return audit(graph, self._study.design)

    def explain(self) -> str:
        """What is merged, swept and shared, how many real fits remain, and what is not swept."""
        return explain(self.graph, self.optimized_graph(), self._setup.fit_plan, self._needs())

    def visualize(  # type: ignore[override]
        self,
        filename: str | os.PathLike[str] = "graph.html",
        *,
        optimized: bool = False,
        fold: int | None = None,
        result: Result | None = None,
    ) -> Path:
        """Draw the graph from its real dependencies, and return the file's path.

        Parameters
        ----------
        filename : path
            An .html page to explore, or a figure: .svg, .png, .pdf or .dot.
        optimized : bool
            Draw the graph that runs by default. A page has both, and opens on this one.
        fold : int, optional
            Draw this outer split in full, instead of all of them folded.
        result : Result, optional
            A run of this plan, whose times, scores, winners and failures are shown.
        """
        from dnest.views.graph import visualize

        return visualize(
            self.graph,
            self.optimized_graph,
            self._study,
            self._assemble.data,
            Path(filename).expanduser(),
            optimized=optimized,
            fold=fold,
            result=result,
        )

    def _repr_html_(self) -> str:
        from dnest.views.graph import for_notebook

        return for_notebook(self.graph, self.optimized_graph, self._study)

    def run(
        self,
        *,
        scheduler: Any = None,
        n_jobs: int | None = None,
        store: str | os.PathLike[str] | None = None,
        optimize: bool = True,
        progress: bool | None = None,
        worker_timeout: float | None = None,
        n_permutations: int = 0,
        accept_changes: Collection[str] = (),
    ) -> Result:
        """Audit the graph once more and run it.

        Parameters
        ----------
        scheduler : "sync", "threads", "processes", Client, cluster, address or None
            None uses the active Client, or else whichever of threads and processes is faster.
        n_jobs : int, optional
            Cores to use on this machine; by default all.
        store : folder, optional
            Records finished work as it arrives, and in the end the result. Running again resumes.
        optimize : bool
            False runs the explicit graph as it stands.
        progress : bool, optional
            By default a bar is shown in terminals and notebooks only.
        worker_timeout : seconds, optional
            How long a cluster may be without workers. The default is 12 hours if any were asked
            for or have been there, and otherwise a minute.
        n_permutations : int
            Follow the run with a permutation test; see `dnest.permutation_test`.
        accept_changes : list of str
            Resume `store` despite these differences, named as its refusal names them. The result
            records them in ``about["accepted_changes"]``.
        """
        setup, keys = self._setup, self._blueprint.outputs
        folder = Path(store).expanduser() if store else None
        if n_permutations and self._edited:
            raise InputError(
                "plan.graph was edited, and a permutation test would run the procedure as it was "
                "planned. Make a new plan, or leave n_permutations out."
            )
        if folder and self._edited:
            raise InputError(
                "plan.graph was edited, and a store holds only the work of a graph as it was "
                "planned. Leave store out, and keep the result with result.save."
            )
        accept = check_names(accept_changes)
        nulls = Nulls(setup, n_permutations, optimize) if n_permutations else None
        with (
            place_for(scheduler, n_jobs, lambda: self._needs(n_permutations)) as place,
            setup.store(folder, accept, bool(optimize), bool(nulls)) as kept,
        ):
            graph = self._audited(place.workers if optimize else None)
            work, after_death = setup.work.of_graph(self.graph), bool(kept and kept.after_death)
            runner = Runner(place, work, setup.fit_plan, progress, worker_timeout, after_death)
            values = runner.run([(graph, keys)], self._study, kept.journal if kept else None)
            result = self._assemble(list(values))
            record = replace(result.record, accepted_changes=kept.accepted if kept else {})
            result = replace(result, record=record)
            if folder and kept:
                result = with_stored_test(result, kept, setup)
                result.save(folder, overwrite=True)
            if nulls:
                result = nulls.added_to(result, runner, kept)
                if folder:
                    result.save(folder, overwrite=True)
            return result

    def _audited(self, workers: int | None) -> Graph:
        """The explicit graph, or given a number of workers the optimized one."""
        self.audit(self.graph)
        if workers is None:
            return self.graph
        graph = self.optimized_graph(workers)
        self.audit(graph)
        return graph

    def __repr__(self) -> str:
        counts = self.counts
        return (
            f"<dnest.Plan: {counts['refit']:,} outer folds, {self._study.candidates.n_slots:,} "
            f"candidates, {counts['fit']:,} inner fits>"
        )

    def __dask_graph__(self) -> HighLevelGraph:
        return self._layers(self._audited(None))

    def __dask_layers__(self) -> tuple[str]:
        return (f"dnest-{self._token}",)

    def __dask_keys__(self) -> list[Key]:
        return self._blueprint.outputs

    def __dask_tokenize__(self) -> str:
        return self._token

    def __dask_optimize__(
        self, graph: Mapping[Any, Any], keys: Any, **options: Any
    ) -> HighLevelGraph:
        client = active_client()
        slots = count_cores(None) if client is None else provided_slots(client, self._needs)
        optimized = self._audited(slots)
        added_by_dask = {key: node for key, node in graph.items() if key not in self.graph}
        return self._layers(optimized | added_by_dask)

    def __dask_postcompute__(self) -> tuple[Callable[..., Result], tuple[()]]:
        own_modules = OwnModules.behind(self._setup.work.settings)
        return partial(own_modules.checked, self._assemble), ()

    def __dask_postpersist__(self) -> Any:
        raise InputError("A Plan has no intermediate state to persist. Use client.compute(plan).")

    __dask_scheduler__ = staticmethod(dask.threaded.get)

    def _layers(self, graph: Graph) -> HighLevelGraph:
        return HighLevelGraph.from_collections(self.__dask_layers__()[0], graph, dependencies=())
