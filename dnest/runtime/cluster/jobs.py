"""The jobs that a cluster has in a queue which may refuse, or not answer."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress

from dnest.errors import WorkerError, warn
from dnest.runtime.cluster.queues import Job, Queue, QueueError

_FIRST_RETRY, _LAST_RETRY = 3.0, 60.0  # seconds; the pause doubles
_FIRST_ANSWER_WAIT = 40.0
_DOUBT_LASTS = 600.0  # a busy controller may act on a request long after sbatch gave up
_CLOSING_TRIES, _CLOSING_PAUSE = 3, 1.0


class Jobs:
    def __init__(self, queue: Queue) -> None:
        self.held: list[Job] = []
        self.refusal: QueueError | None = None  # of the last submission
        self._queue = queue
        self._doubtful: dict[Job, float] = {}  # their submission failed, but may have gone through
        self._unwanted: list[Job] = []
        self._began, self._was_accepted = time.monotonic(), False
        self._due, self._pause = 0.0, _FIRST_RETRY

    @property
    def fault(self) -> WorkerError | None:
        """Why no job is to be expected, if so. A full queue is waited for."""
        error = self.refusal
        if self.held or error is None or error.is_full:
            return None
        is_early = time.monotonic() - self._began < _FIRST_ANSWER_WAIT
        if error.is_unanswered and (self._was_accepted or is_early):
            return None
        return WorkerError(f"A job could not be submitted. {error}")

    def drop(self, jobs: Collection[Job]) -> None:
        self.held = [job for job in self.held if job not in jobs]
        self._unwanted += jobs
        self._due = 0.0  # there is room under a submit limit
        with suppress(QueueError):
            self._cancel()

    def fill(self, wanted: int, new_job: Callable[[], Job], stopped: Callable[[], bool]) -> None:
        now = time.monotonic()
        if now < self._due or not (len(self.held) < wanted or self._doubtful or self._unwanted):
            return
        try:
            self._settle_doubts(wanted)  # nothing is submitted anew until the queue has answered
            with suppress(QueueError):
                self._cancel()
            while len(self.held) < wanted and not stopped():
                self._submit(new_job())
            self.refusal = None
        except QueueError as error:
            self.refusal = error
        if self.refusal or self._doubtful or self._unwanted:
            self._due = time.monotonic() + self._pause
            self._pause = min(2 * self._pause, _LAST_RETRY)
        else:
            self._pause = _FIRST_RETRY

    def close(self) -> None:
        self._unwanted, self.held = self._unwanted + self.held, []
        for attempt in range(_CLOSING_TRIES):
            time.sleep(_CLOSING_PAUSE if attempt else 0)
            with suppress(QueueError):
                self._cancel()
            try:
                self._settle_doubts(0)
                self._cancel()
                return
            except QueueError as error:
                failure = error
        ids = " ".join(str(job.id) for job in self._unwanted)
        warn(
            f"Jobs may be left in the queue ({failure}). Cancel them{f' ({ids})' if ids else ''}, "
            "or they end by themselves a minute after they start."
        )

    def _submit(self, job: Job) -> None:
        try:
            self._queue.submit(job)
        except QueueError as error:
            if error.is_unanswered:
                self._doubtful[job] = time.monotonic()
            raise
        self.held.append(job)
        self._was_accepted = True

    def _settle_doubts(self, wanted: int) -> None:
        for job in self._queue.find(self._doubtful) if self._doubtful else ():
            (self.held if len(self.held) < wanted else self._unwanted).append(job)
            self._doubtful.pop(job, None)
            self._was_accepted = True
        oldest = time.monotonic() - _DOUBT_LASTS
        self._doubtful = {job: at for job, at in self._doubtful.items() if at > oldest}

    def _cancel(self) -> None:
        if self._unwanted:
            self._queue.cancel(self._unwanted)
            self._unwanted = []
