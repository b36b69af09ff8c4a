"""Running a graph on a distributed client.

Tasks are submitted as they become ready, and their results are fetched at once. The cluster thus
holds nothing but work in flight, so losing any or all of its workers loses no more than that.
"""

import itertools
import pickle
import uuid
import zlib
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache
from typing import Any

from dask.task_spec import DataNode
from distributed import Client, KilledWorker

from dnest.errors import WorkerError
from dnest.graph.keys import Key, describe
from dnest.graph.user_code.supervision import Abandoned
from dnest.runtime.cluster.delivery import delivered
from dnest.runtime.cluster.on_worker import Orders
from dnest.runtime.cluster.watch import Watch
from dnest.runtime.local.lanes import Lanes
from dnest.runtime.run import Run
from dnest.runtime.shipping import pack, unpack_result

_MOST_LANES = 4096
_MOST_KILLS = 5  # times that the scheduler may give a task up, each after several lost workers


def run_on_client(run: Run, client: Client, worker_timeout: float | None) -> Any:
    remote = _Remote(run, client, Watch(client, run, worker_timeout))
    pack(run.work.estimators)  # what cannot be sent is refused before any waiting
    with delivered(client, run.work) as data, closing(remote), closing(Lanes(run)) as lanes:

        def look() -> None:
            remote.watch.look()
            # Twice the threads, so that each has its next task at hand.
            lanes.use(
                remote.run_task, min(max(2 * remote.watch.slots, 8), _MOST_LANES, run.n_tasks)
            )

        look()
        try:
            return lanes.drive(data, max(2 * remote.watch.slots, 2), look)
        except Exception:
            with suppress(OSError):
                remote.watch.check_new_workers()  # an unfit worker explains more than its error
            raise


@cache
def _entry() -> Callable[[bytes, bytes], Any]:
    # Local, so that it travels whole: a worker dies of a task that it cannot unpickle.
    def run_task(orders: bytes, message: bytes) -> Any:
        from dnest.runtime.cluster import on_worker

        return on_worker.run_task(pickle.loads(orders), message)

    return run_task


class _Remote:
    def __init__(self, run: Run, client: Client, watch: Watch) -> None:
        self.run, self.client, self.watch = run, client, watch
        self.topic = f"dnest-{uuid.uuid4().hex}"
        self._numbers = itertools.count()
        self._reporters: dict[Key, str] = {}  # the worker that each task last reported from
        # Once tasks are seen to kill workers, each runs in a process that can die in their stead.
        self._guarded = False
        client.subscribe_topic(self.topic, self._receive)

    def run_task(self, task: Any, values: dict[Key, Any]) -> Any:
        key, kills = task.key, 0
        while True:
            try:
                if (packed := self._attempt(task, values)) is not None:
                    return unpack_result(packed)
            except KilledWorker:
                self._guarded = True
                if (kills := kills + 1) >= _MOST_KILLS:
                    raise WorkerError(
                        f"Workers keep dying during {describe(key)}, through no crash of a "
                        "candidate. Give them more memory or a longer walltime."
                    ) from None
            task = self.run.ledger.rest_of(key, task)
            if isinstance(task, DataNode):
                return task.value

    def _attempt(self, task: Any, values: dict[Key, Any]) -> bytes | None:
        """None if the task should be sent afresh: less is left of it, or it now needs a guard."""
        orders = Orders(self.topic, self._guarded, self.watch.expected)
        # Opaque bytes: the scheduler needs none of the user's modules.
        message = zlib.compress(pack((task, values)), 1)
        name = (*task.key, f"{self.topic[-6:]}{next(self._numbers)}")
        future = self.client.submit(_entry(), pack(orders), message, key=name)
        try:
            while not self.run.ended.is_set():
                with suppress(TimeoutError):
                    future.exception(timeout=0.5)
                    result: bytes | None = future.result()
                    return result
                reporter = self._reporters.get(name)
                if reporter is not None and reporter not in self.watch.addresses:
                    return None
                if self._guarded and not orders.guarded and reporter is None:
                    return None
            raise Abandoned
        finally:
            self._reporters.pop(name, None)
            future.release()

    def _receive(self, event: tuple[float, dict[str, Any]]) -> None:
        _, report = event
        self.watch.addresses.add(report["worker"])
        name, outputs = unpack_result(report["outputs"])
        self._reporters[name] = report["worker"]
        with suppress(OSError):  # a store that cannot be written says so when the task ends
            for key, value in outputs:
                self.run.ledger.record(key, value)

    def close(self) -> None:
        with suppress(Exception):  # the client may be gone
            self.client.unsubscribe_topic(self.topic)
