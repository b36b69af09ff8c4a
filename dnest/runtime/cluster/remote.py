"""Running a graph on a distributed client.

The scheduler gets the whole graph with its edges, and decides what runs where. Workers report
finished nodes as events, which the driver records as they come. No other value passes through it.
"""

import operator
import pickle
import queue
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any

import dask.config
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import DataNode, Task, TaskRef
from distributed import Client, Future, KilledWorker

from dnest.errors import WorkerError
from dnest.graph.keys import Graph, Key, describe
from dnest.runtime.cluster.delivery import delivered
from dnest.runtime.cluster.finished_work import TOPIC, remembering
from dnest.runtime.cluster.on_worker import Orders, end_guards
from dnest.runtime.cluster.parcels import Packer
from dnest.runtime.cluster.watch import Watch, scheduler_lost
from dnest.runtime.run import Run
from dnest.runtime.shipping import pack, unpack_result
from dnest.runtime.versions import versions_for

_MOST_KILLS = 5  # times that the scheduler may give a task up, each after several lost workers
_WAKE = 0.05  # seconds


def run_on_client(run: Run, client: Client, worker_timeout: float | None) -> list[Any]:
    packer = Packer(run)
    parcels = packer.parcels(run.graph)  # what cannot be sent is refused before any waiting
    # A worker's first task and a result from its peer would import dnest in two threads at once,
    # which Python can end as a deadlock. A worker that lacks dnest is refused later, by name.
    with suppress(OSError):
        client.run(exec, "import dnest", on_error="ignore")
    with ExitStack() as stack:
        delivery = stack.enter_context(delivered(client, run.work, packer.settings))
        watch = Watch(client, run, worker_timeout, delivery)
        orders = Orders(delivery.ticket, versions_for(run.work.estimators))
        graph, values = run.graph, dict[Key, Any]()
        for _ in range(_MOST_KILLS):
            try:
                _Submission(client, run, graph, values).run(parcels, orders, watch)
                return [values[key] for key in run.keys]
            except KilledWorker as error:
                killer = error.task
            if not orders.guarded:
                # From now on each task runs in a child process, which can die in its stead.
                orders = replace(orders, guarded=True)
                stack.callback(_end_guards, client)
            graph = run.ledger.remaining(run.graph, [k for k in run.keys if k not in values])
            parcels = packer.parcels(graph)
    raise WorkerError(
        f"Workers keep dying during {describe(killer)}, through no crash of a candidate. Give "
        "them more memory or a longer walltime."
    )


def _end_guards(client: Client) -> None:
    with suppress(Exception):  # the cluster may be gone
        client.run(end_guards, on_error="ignore")


class _Submission:
    """One graph on the scheduler. `values` gains the run's outputs as they arrive."""

    def __init__(self, client: Client, run: Run, graph: Graph, values: dict[Key, Any]) -> None:
        self._client, self._run, self._graph, self._values = client, run, graph, values
        stored = (key for key in run.keys if isinstance(graph.get(key), DataNode))
        values |= {key: graph[key].value for key in stored}
        self._wanted = {key for key in run.keys if key not in values}
        # A cluster answers a key that it knows with the result that it holds.
        self._token = uuid.uuid4().hex[:12]

    def run(
        self, parcels: dict[Key, tuple[bytes, list[Key]]], orders: Orders, watch: Watch
    ) -> None:
        with self._reports() as reports, remembering(self._client, self._token):
            futures = self._submit(parcels, replace(orders, token=self._token))
            try:
                while self._wanted:
                    self._receive(reports)
                    if watch.is_due():
                        self._raise_errors(futures, reports)
                        watch.look()
            finally:
                for future in futures.values():
                    future.release()

    @contextmanager
    def _reports(self) -> Iterator["queue.SimpleQueue[Any]"]:
        reports: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._client.subscribe_topic(TOPIC + self._token, reports.put)
        try:
            yield reports
        finally:
            with suppress(Exception):  # the client may be gone
                self._client.unsubscribe_topic(TOPIC + self._token)

    def _submit(
        self, parcels: dict[Key, tuple[bytes, list[Key]]], orders: Orders
    ) -> dict[Key, Future]:
        """Returns futures for the outputs. They serve for errors; values come as reports."""
        # The standard library and opaque bytes: the scheduler needs none of the user's modules.
        run_task = Task(None, pickle.loads, pack(orders))
        names = {key: self._name(key) for key in parcels}
        tasks = {
            names[key]: Task(
                names[key], operator.call, run_task, parcel, *(TaskRef(names[k]) for k in inputs)
            )
            for key, (parcel, inputs) in parcels.items()
        }
        outputs = list(self._wanted)
        layers = HighLevelGraph.from_collections(f"dnest-{self._token}", tasks, dependencies=())
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "100GB"}):
            futures = self._client.get(layers, [names[key] for key in outputs], sync=False)
        return dict(zip(outputs, futures, strict=True))

    def _name(self, key: Key) -> Key:
        name, *indices = key if isinstance(key, tuple) else (key,)
        return (f"{name}{self._token}", *indices)

    def _receive(self, reports: "queue.SimpleQueue[Any]") -> None:
        with suppress(queue.Empty):
            _, report = reports.get(timeout=_WAKE)
            key, outputs = unpack_result(report["outputs"])
            for name, value in outputs.items():
                self._run.ledger.record(name, value)
            if report["done"] and key in self._wanted:
                if key not in outputs:  # a batch, whose outputs came in several reports
                    outputs[key] = self._run.ledger.rest_of(key, self._graph[key]).value
                self._values[key] = outputs[key]
                self._wanted.remove(key)

    def _raise_errors(self, futures: dict[Key, Future], reports: "queue.SimpleQueue[Any]") -> None:
        for key, future in list(futures.items()):
            if key in self._values:
                futures.pop(key).release()  # or the scheduler would make it again if it were lost
            elif future.status == "cancelled":
                raise scheduler_lost("its tasks were cancelled")
            elif future.status == "error":
                while not reports.empty():  # finished work is kept, whatever else has failed
                    self._receive(reports)
                try:
                    future.result()
                except ImportError as error:  # the user's own modules are named by the worker
                    raise WorkerError(
                        f"A worker lacks dnest, or has another version of it ({error}). Start the "
                        "workers from the same Python environment as this process."
                    ) from None
