"""Keeping a queue system's cluster at its size, by replacing jobs that have ended."""

import subprocess
import threading
import time
import weakref
from dataclasses import dataclass
from typing import Any

from distributed import Status

from dnest.errors import WorkerError

_LOOK_EVERY = 1.0  # seconds
_ASK_EVERY = 5.0  # for the queue system, which other users share
_RESTART_GRACE = 12.0  # a nanny needs a few seconds to bring back a worker that crashed
_MOST_STILLBORN = 3  # for each job asked for

_keepers: "weakref.WeakKeyDictionary[Any, Keeper]" = weakref.WeakKeyDictionary()


def keeper_of(cluster: Any) -> "Keeper | None":
    return None if cluster is None else _keepers.get(cluster)


@dataclass
class _Job:
    last_seen: float | None = None


class Keeper:
    """Dask's own `adapt` misses jobs of several processes, and those that never connect."""

    def __init__(self, cluster: Any, n_jobs: int, is_slurm: bool) -> None:
        self._cluster, self._n_jobs, self._is_slurm = cluster, n_jobs, is_slurm
        self._jobs: dict[Any, _Job] = {}
        self._stillborn, self._asked = 0, 0.0
        self._stopped, self._submitted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, name="dnest", daemon=True)
        self.state = ""
        self.fault: WorkerError | None = None

    def start(self) -> None:
        _keepers[self._cluster] = self
        # Not in this thread: Ctrl-C would cancel a submission whose job is already in the queue.
        self._thread.start()
        self._submitted.wait()
        if self.fault:
            raise self.fault

    def stop(self) -> None:
        self._stopped.set()
        _keepers.pop(self._cluster, None)
        if self._thread.is_alive():
            self._thread.join()

    def _keep(self) -> None:
        pause = 0.0
        while not self._stopped.wait(pause):
            try:
                self._look()
                pause = _LOOK_EVERY
            except WorkerError as error:  # a full queue, say: it ends a run only without workers
                self.fault, pause = error, 10 * _ASK_EVERY
            finally:
                self._submitted.set()

    def _look(self) -> None:
        now = time.monotonic()
        names = [str(w["name"]) for w in list(self._cluster.scheduler_info["workers"].values())]
        present = {*names, *(name.rpartition("-")[0] for name in names)}
        absent = {name: job for name, job in self._jobs.items() if name not in present}
        for name in self._jobs.keys() - absent.keys():
            self._jobs[name].last_seen, self._stillborn, self.fault = now, 0, None
        self.state = f"{len(absent)} of {self._n_jobs} jobs queued or starting" if absent else ""
        ended = self._ended(list(absent)) if absent else set()
        lost = [
            n
            for n, job in absent.items()
            if n in ended or now - (job.last_seen or now) > _RESTART_GRACE
        ]
        self._stillborn += sum(absent[name].last_seen is None for name in lost)
        if self._stillborn >= _MOST_STILLBORN * self._n_jobs:
            self._stillborn = 0
            raise WorkerError(
                f"{_MOST_STILLBORN * self._n_jobs} jobs in a row ended before their workers "
                "connected. Their logs (slurm-<job>.out, or log_directory) give the cause; often "
                "the nodes lack this Python environment or cannot reach the scheduler."
            )
        if lost or len(self._jobs) < self._n_jobs:
            self._replace(lost)

    def _ended(self, names: list[Any]) -> set[Any]:
        """The jobs that Slurm no longer lists. Other systems are not asked."""
        if not self._is_slurm or time.monotonic() - self._asked < _ASK_EVERY:
            return set()
        self._asked = time.monotonic()
        command = ["squeue", "--noheader", "--me", "--format=%i", "--states=PD,R,CF,S,RQ"]
        try:
            listed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
        except (OSError, subprocess.SubprocessError):
            return set()
        ids = {name: getattr(self._cluster.workers.get(name), "job_id", None) for name in names}
        return {name for name, job_id in ids.items() if job_id not in listed.stdout.split()}

    def _replace(self, lost: list[Any]) -> None:
        cluster = self._cluster
        for name in lost:
            del self._jobs[name]
        fresh = []
        while len(self._jobs) < self._n_jobs:
            cluster.worker_spec.update(spec := cluster.new_worker_spec())
            fresh += list(spec)
            self._jobs[fresh[-1]] = _Job()
        try:
            cluster.sync(cluster.scale_down, lost)  # which also submits what is new
        except (RuntimeError, OSError, ValueError) as error:
            for name in fresh:
                if (job := cluster.workers.get(name)) is not None and job.job_id is None:
                    job.status = Status.failed  # or the cluster refuses to close
                    del self._jobs[name], cluster.worker_spec[name]
            cluster.sync(cluster.scale_down, [])  # which drops what is left of those
            raise WorkerError(f"A job could not be submitted. {error}") from error
