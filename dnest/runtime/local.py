"""Running a graph on this machine, with Dask's local scheduler and no open port."""

import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dask.local import get_async, get_sync
from dask.task_spec import DataNode

from dnest.graph.environment import Environment
from dnest.graph.fused import fused_in
from dnest.graph.keys import Graph, Key, kind_of
from dnest.runtime.lanes import Lanes
from dnest.runtime.mapping import MappedDataset
from dnest.runtime.progress import Progress

_PROCESS_START = 1.0  # seconds
_TICK = 0.1
_BUSY = 0.85  # the share of their cores above which threads are as good as processes


@dataclass(frozen=True)
class Workload:
    """What a scheduler may know of the work, beyond its graph."""

    environment: Environment
    estimators: Sequence[Any]
    # Whether all code is scikit-learn's, which is safe in threads and does not crash the driver.
    trusted: bool


def run_locally(
    graph: Graph,
    keys: list[Key],
    scheduler: str | None,
    cores: int,
    work: Workload,
    progress: Progress,
) -> Any:
    callbacks = [(None, None, None, lambda key, *_: progress.finished(key), None)]
    if scheduler == "sync" or (scheduler is None and cores == 1):
        with work.environment.applied():
            return get_sync(graph, keys, callbacks=callbacks)
    # Batches are self-contained, so all can queue at once, which keeps the refits for the end,
    # where they fill the cores together. Explicit nodes go depth first to free their rows.
    in_flight = len(graph) if any(map(fused_in, graph.values())) else cores
    with tempfile.TemporaryDirectory(prefix="dnest-", ignore_cleanup_errors=True) as scratch:
        data = next(key for key in graph if kind_of(key) == "data")
        given = graph[data].value
        mapped = MappedDataset(given.X, given.y, given.per_row, path=Path(scratch, "data"))
        graph = graph | {data: DataNode(data, mapped)}
        lanes = Lanes(Path(scratch), (mapped, work.estimators))
        with work.environment.applied(), _quick_handover(), closing(lanes):
            if scheduler == "threads":
                lanes.use_threads(cores)
            elif scheduler == "processes":
                lanes.add_processes(min(cores, len(graph)), optional=False)
            else:
                lanes.use_threads(1)
                threading.Thread(
                    target=_adapt, args=(lanes, cores, work, progress), daemon=True
                ).start()
            schedule = partial(get_async, lanes.submit, in_flight, graph, keys, chunksize=1)
            return lanes.drive(partial(schedule, callbacks=callbacks))


def _adapt(lanes: Lanes, cores: int, work: Workload, progress: Progress) -> None:
    """Use threads while they keep the cores busy, or the run is too short to start processes."""
    start = time.perf_counter()
    if work.trusted and not work.environment.exclusive:
        lanes.use_threads(cores)
    busy = float(lanes.n_threads)
    while True:
        wall, cpu = time.perf_counter(), time.process_time()
        if lanes.closed.wait(_TICK):
            return
        now = time.perf_counter()
        busy = (busy + (time.process_time() - cpu) / (now - wall)) / 2
        if busy >= _BUSY * cores:
            continue
        begun = progress.done + progress.total * lanes.n_threads / len(progress.fits)
        left = (now - start) * (progress.total - begun) / begun
        if left * (1 - busy / cores) > _PROCESS_START * 0.7:
            break
    kept = int(work.trusted)
    lanes.use_threads(max(1, int(busy)))
    lanes.add_processes(min(cores - kept, len(progress.fits)), optional=True, threads_after=kept)


@contextmanager
def _quick_handover() -> Iterator[None]:
    """Passing a task on takes several turns at the interpreter lock, each 5 ms by default."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(min(before, 0.001))
    try:
        yield
    finally:
        sys.setswitchinterval(before)
