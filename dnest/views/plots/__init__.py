"""The report's plots, as matplotlib figures that are not registered with pyplot."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from dnest.errors import InputError, suggest
from dnest.procedure.tasks.registry import TASKS
from dnest.results.finished import FinishedRun, Predicted
from dnest.views.held_out import has_classes, task_of
from dnest.views.plots import classes, features, folds, quantities, tuning, winners
from dnest.views.plots.canvas import NothingToPlot, Plot, disable_math_text


def _calibration(result: Predicted) -> Plot:
    return (classes if has_classes(result) else quantities).calibration(result)


KINDS: dict[str, Callable[[Any], Plot]] = {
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


_OF_PREDICTIONS = {kind for task in TASKS.values() for kind in task.plots}


def kinds_for(result: Predicted) -> list[str]:
    """The plots of the task's predictions, and for a run those of its folds and tuning too."""
    own = task_of(result).plots
    is_run = isinstance(result, FinishedRun)
    return [kind for kind in KINDS if kind in own or (is_run and kind not in _OF_PREDICTIONS)]


def draw(result: Predicted, kind: str) -> Plot:
    if not (isinstance(result, FinishedRun) or kind in _OF_PREDICTIONS):
        raise NothingToPlot("a validation has only plots of its predictions")
    drawn = KINDS[kind](result)
    disable_math_text(drawn.figure)
    return drawn


def plot(result: Predicted, kind: str) -> Figure:
    if not isinstance(kind, str) or kind not in KINDS:
        raise InputError(f"kind={kind!r:.40} is not a known plot. {suggest(kind, KINDS)}")
    try:
        return draw(result, kind).figure
    except NothingToPlot as reason:
        raise InputError(f"kind={kind!r} cannot be drawn for this result: {reason}.") from None
