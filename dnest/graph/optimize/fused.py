"""A task made of many nodes. It keeps their edges, which the audit reads and execution follows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dask.task_spec import DataNode, GraphNode, Task, TaskRef

from dnest.graph.keys import Graph, Key
from dnest.graph.user_code import supervision
from dnest.graph.user_code.environment import Environment


class Bundle(dict[Key, Any]):
    """The values of a fused task's outputs, by their own keys."""


@dataclass(eq=False, repr=False)
class Fused:
    """`nodes` come in an order that they can run in. `inputs` are the keys of the task's arguments.

    With `outputs`, the task gives a Bundle of those; without, the value of its last node.
    If the input `only_if` is empty, no node runs and every output is None.
    """

    nodes: Graph
    inputs: Sequence[Key]
    outputs: Sequence[Key]
    environment: Environment
    only_if: Key = None

    def __call__(self, *arguments: Any) -> Any:
        values: dict[Key, Any] = {}
        for key, argument in zip(self.inputs, arguments, strict=True):
            values |= argument if isinstance(argument, Bundle) else {key: argument}
        if self.only_if and not values[self.only_if]:
            return Bundle.fromkeys(self.outputs)
        kept = self.outputs or [next(reversed(self.nodes))]
        uses = Counter(dep for node in self.nodes.values() for dep in node.dependencies)
        uses.update(kept)
        overseer, reported = supervision.current(), set(self.outputs)
        with self.environment.applied():
            for key, node in self.nodes.items():
                if overseer.is_abandoned():
                    raise supervision.Abandoned
                values[key] = node({dep: values[dep] for dep in node.dependencies})
                if key in reported:
                    overseer.report(key, values[key])
                for dep in node.dependencies:
                    uses[dep] -= 1
                    if not uses[dep]:
                        del values[dep]
        return Bundle({key: values[key] for key in kept}) if self.outputs else values[kept[0]]

    def __repr__(self) -> str:
        return f"<{len(self.nodes):,} fused nodes>"

    def task(self, key: Key) -> Task:
        return Task(key, self, *map(TaskRef, self.inputs))


def fused_in(node: GraphNode) -> Fused | None:
    function = getattr(node, "func", None)
    return function if isinstance(function, Fused) else None


def without_finished(key: Key, task: Any, finished: Mapping[Key, Any]) -> Any:
    """What is left of a task, given its own value or those of some of its outputs."""
    if key in finished:
        return DataNode(key, finished[key])
    if not (finished and (fused := fused_in(task))):
        return task
    if not (left := [output for output in fused.outputs if output not in finished]):
        return DataNode(key, Bundle(finished))
    known = {output: DataNode(output, value) for output, value in finished.items()}
    return replace(fused, nodes=known | with_ancestors(left, fused.nodes)).task(key)


def with_ancestors(sinks: Iterable[Key], graph: Graph) -> Graph:
    """The sinks and what they need from `graph`, depth first, so that values are dropped early."""
    found: Graph = {}
    # No recursion, since the rounds of a search make long chains.
    path: list[tuple[Key, Iterator[Any]]] = [(None, map(TaskRef, sinks))]
    while path:
        key, arguments = path[-1]
        for argument in arguments:
            if type(argument) is TaskRef and argument.key not in found and argument.key in graph:
                path.append((argument.key, iter(graph[argument.key].args)))
                break
        else:
            path.pop()
            if path:
                found[key] = graph[key]
    return found
