"""Reading the explicit graph as jobs: one for each distinct sequence of inner training rows."""

from dataclasses import dataclass, field
from typing import Any

from dask.task_spec import Task

from dnest.graph.fitting import fit, select_rows
from dnest.graph.keys import Key, ReadGraph, kind_of
from dnest.graph.layout import Layout
from dnest.graph.outer import select
from dnest.graph.scoring import score


class Edited(Exception):
    """The graph is not as dnest built it, so no rewrite is known to be right for it."""


@dataclass(frozen=True, eq=False)
class Use:
    """An inner fold that scores a job's fits for one selection."""

    selection: Key
    fold: int
    train: Task
    held_out: Task


@dataclass(frozen=True, eq=False)
class Job:
    """Equal rows give equal fits, so every inner fold that trains on them can use the same ones."""

    train: Task
    uses: list[Use] = field(default_factory=list)


def find_jobs(graph: ReadGraph, layout: Layout) -> list[Job]:
    jobs: dict[tuple[Any, ...], Job] = {}
    for key, node in graph.items():
        if getattr(node, "func", None) is not select:
            continue
        for (train, held_out, fold), candidates in _inner_folds(graph, node, layout).items():
            if candidates != list(range(len(layout.recipes))):
                raise Edited
            rows = from_data(graph, train)
            job = jobs.setdefault(rows.args[1:], Job(rows))
            job.uses.append(Use(key, fold, rows, from_data(graph, held_out)))
    return list(jobs.values())


def _inner_folds(
    graph: ReadGraph, selection: Any, layout: Layout
) -> dict[tuple[Key, Key, int], list[int]]:
    folds: dict[tuple[Key, Key, int], list[int]] = {}
    for reference in selection.args[4:]:
        fitted, held_out, _, fold, candidate = arguments(graph, reference.key, score, 5)
        train, recipe, _ = arguments(graph, fitted.key, fit, 3)
        if recipe is not layout.recipes[candidate]:
            raise Edited
        folds.setdefault((train.key, held_out.key, fold), []).append(candidate)
    return folds


def arguments(
    graph: ReadGraph, key: Key, function: Any, count: int | None = None
) -> tuple[Any, ...]:
    node = graph[key]
    if type(node) is not Task or node.func is not function or node.kwargs:
        raise Edited
    if count not in (None, len(node.args)):
        raise Edited
    return tuple(node.args)


def from_data(graph: ReadGraph, key: Key) -> Task:
    """A selection of a selection as a single one, which saves a copy of the rows."""
    source, *declared = arguments(graph, key, select_rows)
    while kind_of(source.key) != "data":
        source = arguments(graph, source.key, select_rows)[0]
    return Task(key, select_rows, source, *declared)
