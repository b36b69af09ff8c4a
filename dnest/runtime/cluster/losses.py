"""Telling when it is no use to replace jobs that end."""

import time

from dask.utils import format_bytes

from dnest.errors import WorkerError
from dnest.runtime.cluster.queues import Job, Report

_ROUNDS = 3
_REST = 60.0  # seconds without new jobs, which ends a run that has no other workers
_MOST_EXTRA = 8  # beyond one round, so that a large cluster does not flood the queue


class Losses:
    """Counts the jobs that have ended alike in a row."""

    def __init__(self) -> None:
        self._fault: WorkerError | None = None
        self._unconnected = self._out_of_memory = 0
        self._last = 0.0

    @property
    def fault(self) -> WorkerError | None:
        return self._fault if time.monotonic() - self._last < _REST else None

    def connected(self) -> None:
        self._unconnected = 0

    def add(self, job: Job, report: Report, n_jobs: int) -> None:
        self._last, self._fault = time.monotonic(), self.fault
        most = min(_ROUNDS * n_jobs, n_jobs + _MOST_EXTRA)
        if report.is_out_of_memory:
            self._out_of_memory += 1
        elif job.last_seen is None:
            self._unconnected += 1
        else:
            self._out_of_memory = 0
        if self._out_of_memory >= max(_ROUNDS, n_jobs):
            self._fault = WorkerError(
                f"The queue killed {self._out_of_memory} jobs in a row for using more than their "
                f"{format_bytes(job.script.worker_memory)} of memory. Ask for more with memory=; "
                "plan.explain() says what the data needs, and the models come on top."
            )
        elif self._unconnected >= most:
            ending = f" That of job {job.id} ends: {report.last_words:.300}"
            self._fault = WorkerError(
                f"{self._unconnected} jobs in a row ended before their workers connected. Their "
                "logs (slurm-<job>.out, or log_directory) give the cause; often the nodes lack "
                "this Python environment or cannot reach the scheduler."
                + (ending if report.last_words else "")
            )
