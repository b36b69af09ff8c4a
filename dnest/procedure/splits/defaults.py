"""Numbers of folds that the user left open: five in each loop, or as many as fit the data."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

from dnest.errors import DnestNote, InputError, warn
from dnest.procedure.splits.arguments import DEFAULT_FOLDS, FoldArguments
from dnest.procedure.splits.design import Design
from dnest.procedure.splits.drawing import Drawer
from dnest.procedure.splits.subjects import tell_cost_of_new_groups
from dnest.procedure.tasks.base import Task


def draw_as_many_as_fit(
    folds: FoldArguments, task: Task, n_unscorable: Callable[[Design], int]
) -> tuple[FoldArguments, Design]:
    """The arguments with every number filled in, and their design.

    Folds fit if they can be drawn and every metric has a value in each, which a rare class can
    prevent. `n_unscorable` is 0 for such a design. If there is none, the one with the lowest count
    is returned, and the checks that follow name its fault.
    """
    refusals: list[InputError] = []
    best: tuple[int, FoldArguments, Design] | None = None
    reason = f"there are only {folds.n_units:,} {folds.unit}"
    for outer, inner in _choices(folds):
        filled = replace(folds, outer=outer, inner=inner)
        try:
            design = Drawer(filled, task).design()
        except InputError as refusal:
            refusals.append(refusal)
            continue
        n = n_unscorable(design)
        if best is not None and n < best[0]:
            rare = ", as a class is rare" if task.stratified else ""
            reason = f"with more, a metric would have no value in some fold{rare}"
        if best is None or n < best[0]:
            best = n, filled, design
        if n == 0:
            break
    if best is None:
        raise refusals[0]
    _, filled, design = best
    _note_fewer(folds, filled, reason)
    tell_cost_of_new_groups(design)
    if folds.data.stratify is not None and folds.data.time_ranks is not None:
        warn("Time-ordered folds cannot be stratified, so stratify has no effect beside time.")
    return filled, design


def _choices(folds: FoldArguments) -> list[tuple[Any, Any]]:
    """Pairs of outer and inner folds, the preferred first."""
    open_numbers = range(folds.most_by_default, folds.fewest - 1, -1)
    outer = open_numbers if folds.outer is None and folds.data.fold_ids is None else [folds.outer]
    inner = open_numbers if folds.inner is None else [folds.inner]
    pairs = list(product(outer, inner))
    if folds.time_ordered and outer is inner:
        # The two loops share the periods, so neither may take them all.
        pairs.sort(key=min, reverse=True)
    return pairs


def _note_fewer(given: FoldArguments, filled: FoldArguments, reason: str) -> None:
    fewer = [
        f"{n} {loop} fold{'s' if n > 1 else ''}"
        for loop in ("outer", "inner")
        if getattr(given, loop) is None
        and (n := getattr(filled, loop)) not in (None, DEFAULT_FOLDS)
    ]
    if fewer:
        warn(f"Using {' and '.join(fewer)} in place of {DEFAULT_FOLDS}: {reason}.", DnestNote)
