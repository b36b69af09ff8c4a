"""Keeping an eye on a cluster during a run, so that no wait is silent and none is hopeless."""

import math
import time
from typing import Any, NamedTuple

from dask.utils import format_bytes
from distributed import Client

from dnest.errors import WorkerError
from dnest.runtime.cluster.delivery import Delivery
from dnest.runtime.cluster.keeper import keeper_of
from dnest.runtime.events import ClusterChanged
from dnest.runtime.run import Run

_LOOK_EVERY = 0.5  # seconds
_QUIET_WAIT = 3.0
# Without workers: if none was ever there or asked for, and if some may be in a queue.
_SHORT_WAIT, _LONG_WAIT = 60.0, 12 * 3600.0
_PAUSED_WAIT = 15.0  # Dask needs a few seconds to free what it can
_ANSWER_WAIT, _ANSWER_WAIT_PER_TASK = 45.0, 0.002  # a scheduler is silent while it reads a graph


class WorkerState(NamedTuple):
    is_paused: bool
    is_idle: bool
    memory: int
    memory_limit: int


def scheduler_lost(cause: str) -> WorkerError:
    return WorkerError(
        f"The cluster's scheduler is lost ({cause}). Start the cluster and run again: with a "
        "store, the run resumes from its finished work."
    )


class Watch:
    def __init__(self, client: Client, run: Run, timeout: float | None, delivery: Delivery) -> None:
        self._client, self._run, self._timeout, self._delivery = client, run, timeout, delivery
        self._seen: set[str] = set()
        self._looked = -math.inf
        self._staffed = self._unstuck = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._looked >= _LOOK_EVERY

    def look(self) -> None:
        workers, keeper = self._workers(), keeper_of(self._client.cluster)
        now = self._looked = time.monotonic()
        self._seen |= workers.keys()
        self._delivery.serve(workers.keys())
        if workers:
            self._staffed = now
        elif keeper and keeper.fault:
            raise keeper.fault
        if not (workers and all(one.is_paused and one.is_idle for one in workers.values())):
            self._unstuck = now

        asked_for = len(getattr(self._client.cluster, "plan", ()))
        paused, lost = (
            sum(one.is_paused for one in workers.values()),
            len(self._seen) - len(workers),
        )
        facts = [
            f"{len(workers)} workers" if workers else "waiting for workers",
            f"{paused} paused for memory" if paused else "",
            keeper.state
            if keeper
            else f"{asked_for} asked for"
            if asked_for > len(workers)
            else "",
            f"{lost} lost" if lost else "",
        ]
        state = ", ".join(filter(None, facts))
        is_waiting = now - min(self._staffed, self._unstuck) > _QUIET_WAIT
        self._run.progress(ClusterChanged(state, is_waiting))
        if now - self._unstuck > _PAUSED_WAIT:
            raise _all_paused(next(iter(workers.values())))
        self._limit_wait(now - self._staffed, state, hopeful=bool(asked_for or self._seen))

    def _workers(self) -> dict[str, WorkerState]:
        # Nested, so that cloudpickle sends it by value to a scheduler that lacks dnest.
        def states(dask_scheduler: Any) -> dict[str, tuple[Any, ...]]:
            return {
                address: (
                    one.status.name == "paused",
                    not one.executing,
                    one.metrics.get("memory", 0),
                    one.memory_limit,
                )
                for address, one in dask_scheduler.workers.items()
            }

        client, wait = self._client, _ANSWER_WAIT + _ANSWER_WAIT_PER_TASK * len(self._run.graph)

        async def ask() -> Any:
            return await client.run_on_scheduler(states)

        try:
            found = client.sync(ask, callback_timeout=wait)
        except TimeoutError:
            raise scheduler_lost(f"it has not answered for {wait:,.0f} s") from None
        except (OSError, AttributeError, RuntimeError) as error:
            raise scheduler_lost(f"{error!r:.200}") from error
        return {address: WorkerState(*state) for address, state in found.items()}

    def _limit_wait(self, waited: float, state: str, hopeful: bool) -> None:
        limit = _LONG_WAIT if hopeful else _SHORT_WAIT
        if waited > (limit if self._timeout is None else self._timeout):
            raise WorkerError(
                f"No worker has been connected for {waited:,.0f} s ({state}). Check that jobs "
                "start and can reach the scheduler, or wait longer with worker_timeout=."
            )


def _all_paused(one: WorkerState) -> WorkerError:
    return WorkerError(
        f"Dask has paused every worker for lack of memory: one holds {format_bytes(one.memory)} of "
        f"its {format_bytes(one.memory_limit)} while it runs nothing. Give the workers more "
        "memory; plan.explain() says how much."
    )
