"""How the work on one training set is cut into tasks."""

import math
from collections.abc import Sequence

from dnest.graph.nodes.sweeping import Variants
from dnest.graph.optimize.fit_plan import FitPlan, Unit
from dnest.graph.optimize.merge import Step

_TASKS_PER_WORKER = 16  # enough that the last task to finish leaves little idle time
_MOST_UNITS = 50  # in one task, so that progress shows
_STARVED = 3  # tasks for each worker, below which it pays to ship transformed rows between tasks


def cut(
    fit_plan: FitPlan, units: Sequence[Unit], n_training_sets: int, workers: int
) -> list[list[Unit]]:
    """The units of each task. A sweep is never cut, and the cuts never change a result."""
    blocks = _sharing_steps(fit_plan, units)
    wanted = round(_TASKS_PER_WORKER * workers / n_training_sets)
    if workers > 1 and n_training_sets * len(blocks) < _STARVED * workers:
        blocks = [[unit] for unit in units]
    n_tasks = min(len(blocks), max(wanted, math.ceil(len(units) / _MOST_UNITS)))
    # Dealt in turn, because neighbours in a grid tend to cost alike.
    return [[unit for block in blocks[i::n_tasks] for unit in block] for i in range(n_tasks)]


def cut_slots(slots: range, n_training_sets: int, workers: int) -> list[range]:
    """The slots of each task, for one of the inner folds that run a round together."""
    wanted = max(
        round(_TASKS_PER_WORKER * workers / n_training_sets), math.ceil(len(slots) / _MOST_UNITS)
    )
    n_tasks = min(len(slots), wanted)
    return [slots[i::n_tasks] for i in range(n_tasks)]


def _sharing_steps(fit_plan: FitPlan, units: Sequence[Unit]) -> list[list[Unit]]:
    """Blocks of units with no fitted step in common, ordered so that steps are dropped early."""
    leader = {step.number: step.number for step in fit_plan.steps}

    def find(number: int) -> int:
        while leader[number] != number:
            leader[number] = leader[leader[number]]
            number = leader[number]
        return number

    for step in fit_plan.steps:
        for before in (step.source, *step.branches.values()):
            if before is not None:
                leader[find(step.number)] = find(before.number)
    firsts: dict[Variants, Step] = {}
    for step, (variants, _) in fit_plan.swept_steps.items():
        leader[find(step.number)] = find(firsts.setdefault(variants, step).number)
    blocks: dict[object, list[Unit]] = {}
    for unit in sorted(units, key=lambda unit: _path(unit.source)):
        blocks.setdefault(unit if unit.source is None else find(unit.source.number), []).append(
            unit
        )
    return list(blocks.values())


def _path(step: Step | None) -> tuple[int, ...]:
    return () if step is None else (*_path(step.source), step.number)
