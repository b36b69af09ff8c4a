"""Reading the explicit graph as jobs: one for each distinct sequence of inner training rows."""

from dataclasses import dataclass, field
from typing import Any

from dask.task_spec import Task, TaskRef

from dnest.graph.fitting import fit, fit_slot, select_rows
from dnest.graph.keys import Key, ReadGraph, kind_of
from dnest.graph.layout import Layout
from dnest.graph.scoring import score
from dnest.graph.selection import propose, select
from dnest.graph.values import Menu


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
            r = rounds.round_of(slots[0]) if rounds else 0
            wanted = rounds.slots(r) if rounds else range(len(layout.recipes))
            if slots != list(wanted) or bool(given) != bool(r):
                raise Edited
            if given:
                later.append(SlotJob(use, r, TaskRef(given[0]), given[1], wanted))
            else:
                jobs.setdefault(use.train.args[1:], Job(use.train)).uses.append(use)
    return list(jobs.values()), later


def _inner_folds(graph: ReadGraph, selection: Any, layout: Layout) -> dict[Any, list[int]]:
    """The slots of each training set, validation set, fold and, in later rounds, proposal."""
    folds: dict[Any, list[int]] = {}
    recipes = layout.recipes
    for reference in selection.args[4:]:
        if getattr(graph[reference.key], "func", None) is propose:
            continue
        fitted, held_out, _, fold, slot = arguments(graph, reference.key, score, 5)
        if slot < len(recipes):
            train, recipe, _ = arguments(graph, fitted.key, fit, 3)
            place: tuple[Any, ...] = train.key, held_out.key, fold
            as_built = recipe is recipes[slot]
        else:
            train, proposal, menu, own, *_ = arguments(graph, fitted.key, fit_slot, 6)
            place, as_built = (train.key, held_out.key, fold, proposal.key, menu), own == slot
        if not as_built:
            raise Edited
        folds.setdefault(place, []).append(slot)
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
