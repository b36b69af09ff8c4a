"""Which literals a node may hold. Any other might be data that no node has declared."""

from functools import partial
from types import BuiltinFunctionType, FunctionType
from typing import Any

from dask.task_spec import Alias, List, Task, TaskRef

from dnest.data.rows import Rows
from dnest.graph.nodes.branches import BranchColumns
from dnest.graph.nodes.node_results import Context, Tuning
from dnest.graph.nodes.sweeping import Members, Variants
from dnest.procedure.estimators.recipe import Recipe
from dnest.procedure.importance import Shuffles
from dnest.sweeps.interface import InParts

# References, and what was fixed in the plan.
PLANNED = (Context, Tuning, Members, Variants, Recipe, InParts, Rows, BranchColumns, Shuffles)
_SETTINGS = (TaskRef, Alias, *PLANNED, int, str, type(None))
_EXACT = frozenset(_SETTINGS)


def undeclared_literal(task: Task) -> Any:
    """The first thing in the task, its function or its nested tasks that might be data, or None."""
    function, arguments = task.func, task.args
    is_plain = type(function) is FunctionType and not (
        function.__closure__ or function.__defaults__ or function.__kwdefaults__
    )
    if is_plain and not task.kwargs and _EXACT.issuperset(map(type, arguments)):
        return None  # nearly every node
    return _first_among((function, *arguments, *task.kwargs.values()), set())


def _first_among(things: Any, visited: set[int]) -> Any:
    for thing in things:
        if type(thing) in _EXACT or isinstance(thing, _SETTINGS) or id(thing) in visited:
            continue
        visited.add(id(thing))
        contents = _contents(thing)
        found = thing if contents is None else _first_among(contents, visited)
        if found is not None:
            return found
    return None


def _contents(thing: Any) -> list[Any] | None:
    """What a task, function or container holds; None if it cannot be cleared by looking inside."""
    if isinstance(thing, List):
        return _contents(thing.args)
    if isinstance(thing, Task):
        return [thing.func, *thing.args, *thing.kwargs.values()]
    if isinstance(thing, partial):
        return [thing.func, *thing.args, *thing.keywords.values()]
    if isinstance(thing, FunctionType):
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [*cells, *(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
    if isinstance(thing, type | BuiltinFunctionType):
        return []
    if isinstance(thing, dict):
        return list(thing.values())
    # Whole numbers pass one at a time, as indices; a list of them might be labels.
    if isinstance(thing, list | tuple) and not any(isinstance(item, int) for item in thing):
        return list(thing)
    return None
