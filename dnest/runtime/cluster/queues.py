"""What the keeper needs of a queue system, done through dask-jobqueue, which cannot list jobs."""

import asyncio
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

COMMAND_TIMEOUT = 30.0  # seconds
_UNANSWERED = re.compile(
    r"timed? ?out|temporarily|try again|unable to contact|(cannot|can't|failed to) connect|"
    r"connection (refused|reset)|not responding|zero bytes were|unexpected message|standby mode",
    re.IGNORECASE,
)
_FULL = re.compile(
    r"submit.?(job|limit)|would exceed .*limit|maximum number of jobs|jobs are allowed|"
    r"job threshold|MAX_JOBS|too many jobs",
    re.IGNORECASE,
)
# Slurm says "job submit limit, user's size and/or time limits" for all, after naming the one.
_OTHER_LIMIT = re.compile(r"\b(QOS|Assoc)(Max|Min|Grp)(?!Submit)")


class QueueError(Exception):
    """A command failed, in the queue's own words."""

    @property
    def is_unanswered(self) -> bool:
        return bool(_UNANSWERED.search(str(self)))

    @property
    def is_full(self) -> bool:
        return bool(_FULL.search(str(self))) and not _OTHER_LIMIT.search(str(self))


@dataclass(eq=False)
class Job:
    name: str  # of its worker, or the stem of its workers' names
    script: Any  # dask-jobqueue's Job
    id: str | None = None
    cluster: str | None = None  # of several that one Slurm serves
    last_seen: float | None = None
    reason: str = ""  # for which it is pending


@dataclass(frozen=True)
class Report:
    has_ended: bool = False
    is_out_of_memory: bool = False
    reason: str = ""
    last_words: str = ""  # of its log


class Queue:
    def submit(self, job: Job) -> None:
        _wait_for(job.script.start())
        job.id = job.script.job_id

    def cancel(self, jobs: Collection[Job]) -> None:
        for job in jobs:
            _wait_for(job.script.close())

    def reports(self, jobs: Collection[Job]) -> dict[Job, Report]:
        return {}

    def find(self, jobs: Collection[Job]) -> list[Job]:
        """Those that are in the queue although `submit` failed. They gain their ids."""
        return []

    def never_starts(self, reason: str) -> bool:
        return False


def _wait_for(command: Any) -> None:
    try:
        asyncio.run(asyncio.wait_for(command, COMMAND_TIMEOUT))
    except TimeoutError:
        raise QueueError(f"the queue's command timed out after {COMMAND_TIMEOUT:.0f} s") from None
    except (RuntimeError, OSError, ValueError) as error:
        words = str(error).rpartition("stdout:\n")[2].replace("stderr:\n", "")
        raise QueueError(" ".join((words.strip() or str(error)).split())) from error
