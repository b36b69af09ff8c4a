"""Keeping a queue system's cluster at the size that its study needs.

The keeper holds the jobs itself. Dask's `scale` cannot close after one refused submission, and
its `adapt` misses jobs of several processes, and those that never connect.
"""

import itertools
import math
import threading
import time
import weakref
from collections import Counter
from contextlib import suppress
from typing import Any

from dnest.errors import WorkerError, warn
from dnest.runtime.cluster.jobs import Jobs
from dnest.runtime.cluster.losses import Losses
from dnest.runtime.cluster.queues import Job, Queue, QueueError, Report
from dnest.runtime.cluster.resources import (
    LEAST_WORKER_MEMORY,
    Settings,
    is_memory_given,
    requests,
)
from dnest.runtime.sizing import MOST_JOBS, Needs

_LOOK_EVERY = 1.0  # seconds
_ASK_EVERY, _ASK_AT_LEAST_EVERY = 5.0, 60.0  # for the queue system, which other users share
_RESTART_GRACE = 12.0  # a nanny needs a few seconds to bring back a worker that crashed

_keepers: "weakref.WeakKeyDictionary[Any, Keeper]" = weakref.WeakKeyDictionary()


def keeper_of(cluster: Any) -> "Keeper | None":
    return None if cluster is None else _keepers.get(cluster)


class Kept:
    """A mixin for a cluster, whose `plan` then counts the workers that its keeper wants."""

    @property
    def plan(self) -> set[Any]:
        keeper = keeper_of(self)
        return super().plan | set(range(keeper.n_workers if keeper else 0))  # type: ignore[misc]


class Keeper:
    """`state` says what is waited for, and `fault` why no more workers will come."""

    def __init__(self, cluster: Any, queue: Queue, settings: Settings, n_jobs: int | None) -> None:
        self._cluster, self._queue, self._settings = cluster, queue, settings
        self._options = cluster.new_spec["options"]  # which `cluster.job_script()` reads too
        self._n_jobs, self._is_count_given = n_jobs or 1, n_jobs is not None
        self._jobs, self._losses, self._numbers = Jobs(queue), Losses(), itertools.count()
        self._asked, self._changed = -math.inf, time.monotonic()
        self._lock = threading.Lock()
        self._stopped, self._submitted = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep, name="dnest", daemon=True)
        self.state = ""
        self.fault: WorkerError | None = None

    @property
    def n_workers(self) -> int:
        return int(self._n_jobs * self._options["processes"])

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

    def slots_for(self, needs: Needs) -> int:
        return int(self._jobs_for(needs) * self._options["cores"])

    def provide(self, needs: Needs) -> None:
        """Grow to what a run needs, in whatever the user has left open. Nothing shrinks."""
        with self._lock:
            self._n_jobs = self._jobs_for(needs)
            if self._losses.fault:  # of an earlier run
                self._losses, self.fault = Losses(), None
            has = self._options["memory"] / self._options["cores"]
            if needs.memory <= has:
                return
            if is_memory_given(self._settings):
                warn(
                    f"The jobs have {has / 1e9:.1f} GB for each worker, and this study may need "
                    f"{needs.memory / 1e9:.1f} GB. Raise memory, or leave it out."
                )
                return
            whole = max(LEAST_WORKER_MEMORY, math.ceil(needs.memory / 1e9) * 10**9)
            self._options.update(requests(self._settings, whole))
            too_small = {job.name for job in self._jobs.held}
            self._jobs.drop(self._jobs.held)
        deadline = time.monotonic() + _RESTART_GRACE
        while too_small & self._present() and time.monotonic() < deadline:
            time.sleep(0.05)  # or their workers would be given the run's first tasks

    def _jobs_for(self, needs: Needs) -> int:
        useful = min(math.ceil(needs.workers / self._options["cores"]), MOST_JOBS)
        return self._n_jobs if self._is_count_given else max(self._n_jobs, useful)

    def _keep(self) -> None:
        try:
            while not self._stopped.is_set():
                with self._lock:
                    self._look()
                self._submitted.set()
                self._stopped.wait(_LOOK_EVERY)
        except Exception as error:  # or the run would wait for jobs that nobody submits
            self.fault = WorkerError(f"Jobs can no longer be submitted: {error!r}")
            self._submitted.set()
            self._stopped.wait()
        finally:
            self._jobs.close()

    def _look(self) -> None:
        jobs, now = self._jobs, time.monotonic()
        present = self._present()
        for job in jobs.held:
            if job.name in present:
                if job.last_seen is None:
                    self._losses.connected()
                job.last_seen, job.reason = now, ""
        self._drop_lost([job for job in jobs.held if job.name not in present], now)
        jobs.fill(0 if self._losses.fault else self._n_jobs, self._new_job, self._stopped.is_set)
        absent = [job for job in jobs.held if job.name not in present]
        self.state = self._describe(absent)
        self.fault = self._losses.fault or jobs.fault or self._stuck()

    def _present(self) -> set[str]:
        """Holds the name of each job that has a worker connected."""
        names = [str(w["name"]) for w in list(self._cluster.scheduler_info["workers"].values())]
        return {*names, *(name.rpartition("-")[0] for name in names)}

    def _drop_lost(self, absent: list[Job], now: float) -> None:
        overdue = [job for job in absent if now - (job.last_seen or now) > _RESTART_GRACE]
        pause = min(max(_ASK_EVERY, (now - self._changed) / 10), _ASK_AT_LEAST_EVERY)
        reports: dict[Job, Report] = {}
        if overdue or (absent and now - self._asked >= pause):
            with suppress(QueueError):  # silence says nothing of a job
                reports = self._queue.reports(absent)
            self._asked = time.monotonic()
        for job, report in reports.items():
            job.reason = report.reason
        lost = [job for job in absent if job in overdue or reports.get(job, Report()).has_ended]
        for job in lost:
            self._losses.add(job, reports.get(job, Report()), len(self._jobs.held))
        if lost:
            self._jobs.drop(lost)

    def _new_job(self) -> Job:
        cluster, name = self._cluster, f"dnest-{next(self._numbers)}"
        self._changed = time.monotonic()
        address = cluster.scheduler.contact_address or cluster.scheduler.address
        return Job(name, cluster.job_cls(address, name=name, **self._options))

    def _describe(self, absent: list[Job]) -> str:
        facts = []
        if absent:
            reasons = Counter(job.reason for job in absent if job.reason).most_common(3)
            why = f" ({', '.join(reason for reason, _ in reasons)})" if reasons else ""
            facts.append(f"{len(absent)} of {self._n_jobs} jobs queued or starting{why}")
        if (missing := self._n_jobs - len(self._jobs.held)) and self._jobs.refusal:
            facts.append(f"{missing} to be submitted again ({self._jobs.refusal!s:.160})")
        return ", ".join(facts)

    def _stuck(self) -> WorkerError | None:
        reasons = {job.reason for job in self._jobs.held}
        if not (reasons and all(map(self._queue.never_starts, reasons))):
            return None
        return WorkerError(
            f"The queue will never start these jobs ({', '.join(sorted(reasons))}). Ask for a "
            "shorter walltime, less memory or fewer cores, or for another queue."
        )
