"""The report's plots, as matplotlib figures that are not registered with pyplot."""

from collections.abc import Callable

from matplotlib.figure import Figure

from dnest.errors import InputError, suggest
from dnest.procedure.tasks.registry import TASKS
from dnest.results.finished import FinishedRun
from dnest.views.held_out import has_classes, task_of
from dnest.views.plots import classes, features, folds, quantities, tuning, winners
from dnest.views.plots.canvas import NothingToPlot, Plot, disable_math_text


def _calibration(result: FinishedRun) -> Plot:
    return (classes if has_classes(result) else quantities).calibration(result)


KINDS: dict[str, Callable[[FinishedRun], Plot]] = {
    "layout": folds.layout,
    "scores": folds.scores,
    "null": folds.null,
    "tuning": tuning.tuning,
    "search": winners.search,
    "wins": winners.wins,
    "predicted": quantities.predicted,
    "residuals": quantities.residuals,
    "roc": classes.roc,
    "precision_recall": classes.precision_recall,
    "calibration": _calibration,
    "confusion": classes.confusion,
    "features": features.features,
    "importance": features.importance,
}


def kinds_for(result: FinishedRun) -> list[str]:
    """All but the plots that belong to other tasks."""
    of_some_task = {kind for task in TASKS.values() for kind in task.plots}
    return [kind for kind in KINDS if kind in task_of(result).plots or kind not in of_some_task]


def draw(result: FinishedRun, kind: str) -> Plot:
    drawn = KINDS[kind](result)
    disable_math_text(drawn.figure)
    return drawn


def plot(result: FinishedRun, kind: str) -> Figure:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind={kind!r:.40} is not a known plot. {suggest(kind, KINDS)}")
    try:
        return draw(result, kind).figure
    except NothingToPlot as reason:
        raise InputError(f"kind={kind!r} cannot be drawn for this result: {reason}.") from None
