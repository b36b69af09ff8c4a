"""Running the graphs of a run or a permutation test, with a progress bar and a store."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from dnest.graph.keys import Graph, Key
from dnest.graph.optimize.fit_plan import FitPlan
from dnest.procedure.study import Study
from dnest.runtime.events import Event, GraphStarted
from dnest.runtime.ledger import Ledger
from dnest.runtime.progress import Progress
from dnest.runtime.run import Run, Workload
from dnest.runtime.schedulers import Place
from dnest.runtime.store.journal import Journal


@dataclass(frozen=True)
class Runner:
    place: Place
    work: Workload
    fit_plan: FitPlan
    show_progress: bool | None
    worker_timeout: float | None
    after_death: bool  # see `Run`

    def run(
        self,
        graphs: Iterable[tuple[Graph, list[Key]]],
        study: Study,
        journal: Journal | None,
        times: int = 1,
    ) -> Iterator[Any]:
        """The values of each graph's keys. In all, the graphs do the study's fits `times` over."""
        with closing(Progress(study.n_fits * times, self.show_progress)) as progress:

            def announce(event: Event) -> None:
                if journal:
                    journal(event)
                progress(event)

            stored, n_branches = journal.values() if journal else {}, len(study.design.outer)
            ledger = Ledger(self.fit_plan, stored, announce, study.n_fits // n_branches)
            for graph, keys in graphs:
                rest = ledger.remaining(graph, keys)
                left = ledger.fits_in(rest)
                announce(GraphStarted(0 if rest is graph else ledger.fits_in(graph) - left, left))
                run = Run(rest, keys, self.work, ledger, progress, self.after_death)
                yield from self.place.run(run, self.worker_timeout)
