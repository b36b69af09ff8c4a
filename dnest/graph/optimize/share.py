"""Reading the explicit graph as jobs: one for each distinct sequence of inner training rows."""

from dataclasses import dataclass, field
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.graph.keys import Key, ReadGraph, kind_of
from dnest.graph.nodes.fitting import select_rows
from dnest.graph.nodes.node_results import Menu
from dnest.graph.nodes.selection import propose, select
from dnest.graph.optimize.fit_plan import Layout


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


@dataclass(frozen=True, eq=False)
class SlotJob:
    """One inner fold in a later round of a search."""

    use: Use
    round: int
    proposal: TaskRef
    menu: Menu
    slots: range


def find_jobs(graph: ReadGraph, layout: Layout) -> tuple[list[Job], list[SlotJob]]:
    jobs: dict[tuple[Any, ...], Job] = {}
    later, rounds = [], layout.candidates.rounds
    for key, node in graph.items():
        if getattr(node, "func", None) is not select:
            continue
        for (train, held_out, fold, *given), slots in _inner_folds(graph, node, layout).items():
            use = Use(key, fold, from_data(graph, train), from_data(graph, held_out))
            if rounds and given:
                r = rounds.round_of(slots[0])
                later.append(SlotJob(use, r, TaskRef(given[0]), given[1], rounds.slots(r)))
            else:
                jobs.setdefault(use.train.args[1:], Job(use.train)).uses.append(use)
    return list(jobs.values()), later


def _inner_folds(graph: ReadGraph, selection: Any, layout: Layout) -> dict[Any, list[int]]:
    """The slots of each training set, validation set, fold and, in later rounds, proposal."""
    folds: dict[Any, list[int]] = {}
    for reference in selection.args[4:]:
        if graph[reference.key].func is propose:
            continue
        fitted, held_out, _, fold, slot = graph[reference.key].args
        train, *given = graph[fitted.key].args
        proposed = (given[0].key, given[1]) if slot >= len(layout.recipes) else ()
        folds.setdefault((train.key, held_out.key, fold, *proposed), []).append(slot)
    return folds


def from_data(graph: ReadGraph, key: Key) -> Task:
    """A selection of a selection as a single one, which saves a copy of the rows."""
    source, *declared = graph[key].args
    while kind_of(source.key) != "data":
        source = graph[source.key].args[0]
    return Task(key, select_rows, source, *declared)
