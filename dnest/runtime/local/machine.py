"""Running a graph on this machine, with Dask's local scheduler and no open port."""

import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from dask.local import get_sync

from dnest.graph.keys import Key
from dnest.process_state import SharedSetting
from dnest.runtime.local.lanes import Lanes, start
from dnest.runtime.local.mapping import MappedDataset
from dnest.runtime.local.template import ForkTemplate, template_if_safe
from dnest.runtime.own_modules import OwnModules, note_files
from dnest.runtime.run import Run
from dnest.runtime.shipping import Unshippable

_PROCESS_START = 1.0  # seconds
_FORKED_SHARE = 0.2  # of that, for a fork and its copy of the data
_BUSY = 0.85  # the share of their cores above which threads are as good as processes
# Processes need a copy of the data, which for large data only idle cores can justify.
_LARGE_CELLS, _BUSY_IF_LARGE = 2**25, 0.6


def run_locally(run: Run, scheduler: str | None, cores: int) -> Any:
    work = run.work
    if scheduler is None and run.after_death and not work.trusted:
        scheduler = "processes"
    if scheduler == "sync" or (scheduler is None and cores == 1):
        with work.environment.applied():
            return get_sync(run.dispatched(work.dataset), run.keys, callbacks=[])
    # Trusted work seldom leaves its threads, so it does not pay for a fork.
    expects_processes = scheduler == "processes" or (scheduler is None and not work.trusted)
    with (
        template_if_safe() if expects_processes else nullcontext() as template,
        tempfile.TemporaryDirectory(prefix="dnest-", ignore_cleanup_errors=True) as scratch,
        work.environment.applied(),
        _handover,
        closing(_Machine(run, cores, Path(scratch), template)) as machine,
    ):
        return machine.run(scheduler)


class _Machine:
    def __init__(self, run: Run, cores: int, scratch: Path, template: ForkTemplate | None) -> None:
        self._run, self._cores, self._scratch = run, cores, scratch
        given = run.work.dataset
        self._data = MappedDataset(given.X, given.y, given.per_row, path=scratch / "data")
        self._lanes = Lanes(run)
        self._processes: list[Any] = []
        self._lock = threading.Lock()
        self._template = template
        note_files(run.work.settings)

    def run(self, scheduler: str | None) -> Any:
        work, lanes, cores = self._run.work, self._lanes, self._cores
        if scheduler == "processes":
            _ = self._origin  # here, where an error reaches the caller
            self._add_processes(cores, threads_after=None)
            return lanes.drive(self._data, cores)
        together = scheduler == "threads" or (work.trusted and not work.environment.exclusive)
        lanes.use(self._run.run_here, cores if together else 1)
        if scheduler == "threads":
            return lanes.drive(self._data, cores)
        return lanes.drive(self._data, cores, partial(next, self._adapt(), None))

    def _adapt(self) -> Iterator[None]:
        """Use threads while they keep the cores busy, or processes would start too late."""
        run, progress, cores = self._run, self._run.progress, self._cores
        threads, n_tasks = self._lanes.count(run.run_here), run.n_tasks
        busy, begin = float(threads), time.perf_counter()
        cost = _PROCESS_START * (_FORKED_SHARE if self._template else 1)
        enough = _BUSY_IF_LARGE if run.work.features.n_cells > _LARGE_CELLS else _BUSY
        while True:
            wall, cpu = time.perf_counter(), time.process_time()
            yield
            now = time.perf_counter()
            busy = (busy + (time.process_time() - cpu) / (now - wall)) / 2
            begun = max(progress.done + progress.wanted * threads / max(n_tasks, 1), 1)
            left = (now - begin) * (progress.wanted - begun) / begun
            if busy < enough * cores and left * (1 - busy / cores) > cost * 0.7:
                break
        kept = int(run.work.trusted)
        self._lanes.use(run.run_here, max(1, int(busy)))
        self._add_processes(cores - kept, threads_after=kept)

    def _add_processes(self, n: int, threads_after: int | None) -> None:
        """Once one is ready, `threads_after` threads remain. None: this process runs no task."""
        for _ in range(min(n, self._run.n_tasks)):
            # Not in the main thread, where Ctrl-C could fall between starting one and listing it.
            start(self._add_process, threads_after)

    @cached_property
    def _origin(self) -> ForkTemplate | OwnModules:
        return self._template or OwnModules.behind(self._run.work.settings)

    def _add_process(self, threads_after: int | None) -> None:
        from dnest.runtime.local.process import WorkerProcess  # small runs never need it

        run, optional = self._run, threads_after is not None
        with self._lock:
            if run.ended.is_set():
                return
            needed = self._data, run.work.estimators
            process = WorkerProcess(self._scratch, needed, self._origin)
            self._processes.append(process)

        def execute(task: Any, values: dict[Key, Any]) -> Any:
            try:
                return process.run(task, values, run.ledger.record)
            except Unshippable:
                if not optional:
                    raise
            return run.run_here(task, values)

        try:
            process.start()
        except Exception:  # where processes are required, the first task raises it again
            if optional:
                return
        self._lanes.use(run.run_here, min(threads_after or 0, self._lanes.count(run.run_here)))
        self._lanes.use(execute, 1)

    def close(self) -> None:
        with self._lock:
            self._lanes.close()
        for process in self._processes:
            process.kill()


@contextmanager
def _quick_handover() -> Iterator[None]:
    """Passing a task on takes several turns at the interpreter lock, each 5 ms by default."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(min(before, 0.001))
    try:
        yield
    finally:
        sys.setswitchinterval(before)


_handover = SharedSetting(_quick_handover)
