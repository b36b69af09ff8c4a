"""One run of a graph, as every scheduler sees it."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dask.task_spec import DataNode, Task, TaskRef

from dnest.data.dataset import Dataset
from dnest.data.features import Features, features_of
from dnest.graph.keys import Graph, Key
from dnest.graph.kinds import DATA, MARKERS, kind_of
from dnest.graph.optimize.fused import fused_in
from dnest.graph.user_code.environment import Environment
from dnest.graph.user_code.supervision import Supervisor, supervised
from dnest.runtime.ledger import Ledger
from dnest.runtime.progress import Progress

# Executes one task, given the values of its dependencies, here or elsewhere.
Execute = Callable[[Any, dict[Key, Any]], Any]


@dataclass(frozen=True)
class Workload:
    """What a scheduler may know of the work, beyond its graph."""

    dataset: Dataset
    environment: Environment
    estimators: Sequence[Any]
    # Whether all code is known to be safe in threads, and not to crash its process.
    trusted: bool
    features: Features
    settings: Any  # all that may hold the user's code

    def of_graph(self, graph: Graph) -> "Workload":
        """With the data that this graph holds, which its user may have replaced."""
        held = (getattr(node, "value", node) for key, node in graph.items() if kind_of(key) is DATA)
        dataset = next(held, None)
        if dataset is self.dataset or not isinstance(dataset, Dataset):
            return self
        return replace(self, dataset=dataset, features=features_of(dataset.X))


class _ThreadExecutor(threading.local):
    execute: Execute | None = None


this_thread = _ThreadExecutor()


@dataclass(frozen=True, eq=False)
class Run:
    graph: Graph
    keys: list[Key]
    work: Workload
    ledger: Ledger
    progress: Progress
    # Whether the last run on this store died, which a crashing candidate may have caused.
    after_death: bool = False
    ended: threading.Event = field(default_factory=threading.Event)

    @property
    def n_tasks(self) -> int:
        return sum(not isinstance(node, DataNode) for node in self.graph.values())

    def in_flight(self, workers: int) -> int:
        """Batches are self-contained, so all can queue at once, which keeps the refits for the end,
        where they fill the cores together. Explicit nodes go depth first to free their rows, and
        blocks of markers so that one training set after another is finished."""
        has_blocks = any(kind_of(key) is MARKERS for key in self.graph)
        in_batches = any(map(fused_in, self.graph.values())) and not has_blocks
        return len(self.graph) if in_batches else workers

    def run_here(self, task: Any, values: dict[Key, Any]) -> Any:
        with supervised(Supervisor(self.ended.is_set, self.ledger.record)):
            return task(values)

    def dispatched(self, data: Any) -> Graph:
        """The graph for Dask's loop: each task goes to the `execute` of the thread that takes it.

        `data` stands for the data set, in a form that is cheap to send.
        """
        graph: Graph = {}
        for key, node in self.graph.items():
            if isinstance(node, DataNode):
                graph[key] = DataNode(key, data) if node.value is self.work.dataset else node
            else:
                graph[key] = Task(
                    key, self._dispatch, (key, node), *map(TaskRef, node.dependencies)
                )
        return graph

    def _dispatch(self, entry: tuple[Key, Any], *arguments: Any) -> Any:
        key, task = entry
        value = (this_thread.execute or self.run_here)(
            task, dict(zip(task.dependencies, arguments, strict=True))
        )
        self.ledger.record(key, value)
        return value
