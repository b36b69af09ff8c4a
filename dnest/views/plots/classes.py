"""Held-out predictions of classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from dnest.data.rows import Array
from dnest.results.finished import Predicted
from dnest.views import held_out
from dnest.views.held_out import STEPS, ClassPredictions
from dnest.views.inner_scores import SPLIT
from dnest.views.plots import canvas
from dnest.views.plots.canvas import DASHES, GUIDE, HALF, PALE, SERIES, NothingToPlot, Plot
from dnest.views.words import number, shortened

_MOST_FOLDS, _MOST_CELLS, _MOST_NUMBERED = 25, 25, 12
_UNIT = (-0.02, 1.02)


def _classes(result: Predicted) -> ClassPredictions:
    if not held_out.has_classes(result):
        raise NothingToPlot("it has no predictions of one column of classes")
    return ClassPredictions.of(result)


def _shown(result: Predicted, classes: ClassPredictions) -> tuple[list[int], str]:
    """The classes that get a curve, and a sentence that says so."""
    if len(classes.labels) < 2:
        raise NothingToPlot("its held-out rows are all of one class")
    if len(classes.labels) == 2:
        code = classes.shown(result.record.positive)
        if result.record.positive is None:
            return [code], f"No class was named positive; this is for {classes.labels[code]}."
        return [code], f"The positive class is {classes.labels[code]}."
    codes, n = sorted(classes.by_size()[: len(SERIES)]), len(classes.labels)
    which = (
        "Each class" if len(codes) == n else f"Each of the {len(codes)} largest of {n:,} classes"
    )
    return codes, f"{which} is set against the rest."


def _square(n_curves: int, xlabel: str, ylabel: str) -> tuple[Figure, Axes]:
    figure, (ax,) = canvas.panels(1, HALF, 3.7 + 0.22 * (n_curves > 1) * ((n_curves + 1) // 2))
    ax.set(xlim=_UNIT, ylim=_UNIT, xlabel=xlabel, ylabel=ylabel)
    return figure, ax


def _style(i: int) -> dict[str, Any]:
    return {"color": SERIES[i], "ls": DASHES[i % len(DASHES)], "lw": 1.8}


def _name_curves(
    figure: Figure, lines: list[Any], classes: ClassPredictions, codes: list[int]
) -> None:
    if len(codes) > 1:
        names = [shortened(str(classes.labels[code]), 18) for code in codes]
        canvas.legend(figure, list(zip(lines, names, strict=True)), columns=2)


def roc(result: Predicted) -> Plot:
    axes = "False positive rate (1 − specificity)", "True positive rate (sensitivity)"
    figure, caption = _curves(result, _classes(result), held_out.roc_curve, *axes)
    figure.axes[0].plot([0, 1], [0, 1], **GUIDE)
    return Plot(figure, "ROC curve", f"{caption} The diagonal is chance.")


def precision_recall(result: Predicted) -> Plot:
    classes = _classes(result)
    figure, caption = _curves(result, classes, held_out.precision_curve, "Recall", "Precision")
    if len(classes.labels) == 2:
        hit = classes.codes == classes.shown(result.record.positive)
        figure.axes[0].axhline(float(np.average(hit, weights=classes.weights)), **GUIDE)
        caption += " The dashed line is chance."
    return Plot(figure, "Precision and recall", caption)


def _curves(
    result: Predicted,
    classes: ClassPredictions,
    curve: Callable[..., Array],
    xlabel: str,
    ylabel: str,
) -> tuple[Figure, str]:
    """Folds are averaged, because pooling them mixes the scales of different models."""
    codes, caption = _shown(result, classes)
    figure, ax = _square(len(codes), xlabel, ylabel)
    rows, weights = classes.rows, classes.weights
    has_folds = "fold" in rows  # a validation has none
    folds = list(rows.groupby(SPLIT).indices.values()) if has_folds else [np.arange(len(rows))]
    lines, pooled = [], False
    for i, code in enumerate(codes):
        if (score := classes.ranking(code)) is None:
            raise NothingToPlot("the model gives neither probabilities nor decision scores")
        hit = classes.codes == code
        mixed = [at for at in folds if 0 < hit[at].sum() < len(at)]
        if 2 * len(mixed) < len(folds):
            mixed, pooled = [np.arange(len(hit))], True
        each = np.array([curve(hit[at], score[at], weights[at]) for at in mixed])
        mean = np.average(each, axis=0, weights=[weights[at].sum() for at in mixed])
        if len(codes) == 1:
            some = [_points(one, curve) for one in each[canvas.thinned(len(each), _MOST_FOLDS)]]
            ax.add_collection(LineCollection(some, color=PALE, lw=0.8))
        lines += ax.plot(*_points(mean, curve).T, **_style(i))
    _name_curves(figure, lines, classes, codes)
    if pooled:
        caption += " Where most folds lack a class they are pooled, which can lower a curve."
    elif has_folds and len(codes) == 1:
        caption += " Grey lines are outer folds, and the heavy line is their mean."
    elif has_folds:
        caption += " Curves are means over the outer folds."
    return figure, caption


def _points(heights: Array, curve: Callable[..., Array]) -> Array:
    points = np.column_stack([STEPS, heights])
    return np.vstack([[0, 0], points]) if curve is held_out.roc_curve else points


def calibration(result: Predicted) -> Plot:
    classes = _classes(result)
    codes, caption = _shown(result, classes)
    figure, ax = _square(len(codes), "Mean predicted probability", "Observed share")
    lines = []
    for i, code in enumerate(codes):
        if (probability := classes.probability(code)) is None:
            raise NothingToPlot("the model gives no probabilities")
        hit = classes.codes == code
        rarer = min(hit.sum(), (~hit).sum()) / classes.repeats
        n_bins = int(np.clip(rarer // 10, 3, 10))
        # Bins of equal weight would leave a rare class with all its likely rows in one.
        share = np.average(probability, weights=classes.weights)
        mass = classes.weights * (probability + (share or 1))
        means = held_out.binned_means(probability, hit, classes.weights, n_bins, mass)
        lines += ax.plot(*means, marker="os^vDPX"[i], ms=4, **_style(i))
    _name_curves(figure, lines, classes, codes)
    if 0 < (reach := max(ax.dataLim.max)) < 0.5:
        ax.set(xlim=(-0.02 * reach, 1.1 * reach), ylim=(-0.02 * reach, 1.1 * reach))
    ax.plot([0, 1], [0, 1], zorder=1, **GUIDE)
    caption += " Held-out rows are sorted by probability into bins. On the "
    return Plot(figure, "Calibration", caption + "diagonal, probabilities mean what they say.")


def confusion(result: Predicted) -> Plot:
    classes = _classes(result)
    codes = sorted(classes.by_size()[:_MOST_CELLS])
    n, labels = len(codes), [classes.labels[code] for code in codes]
    # The last row and column take every other class.
    true, said = (pd.Index(labels).get_indexer(classes.rows[c]) for c in ("y_true", "y_pred"))
    cells = np.bincount(true % (n + 1) * (n + 1) + said % (n + 1), classes.weights, (n + 1) ** 2)
    totals = cells.reshape(n + 1, n + 1)[:n] / classes.repeats
    totals = totals if totals[:, n].any() else totals[:, :n]
    shares = totals / totals.sum(axis=1, keepdims=True)
    small = n <= 5
    figure, (ax,) = canvas.panels(1, *((HALF, 3.7) if small else (canvas.WIDE, 3.2 + 0.16 * n)))
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    names = [shortened(str(label), 16 if small else 28) for label in labels]
    across = [*names, "(another)"][: totals.shape[1]]
    canvas.name_ticks(ax.xaxis, across, n + 1, room=32 if small else 80)
    canvas.name_ticks(ax.yaxis, names, n)
    ax.set(xlabel="Predicted class", ylabel="True class")
    if n <= _MOST_NUMBERED:
        for (i, j), total in np.ndenumerate(totals):
            text = _amount(total) + (f"\n{shares[i, j]:.0%}" if small else "")
            ink = "white" if shares[i, j] > 0.6 else canvas.INK
            if total or small:
                ax.text(j, i, text, ha="center", va="center", color=ink, size=10 if n < 4 else 8)
    if not small:
        figure.colorbar(image, ax=ax, label="Share of the true class")
    what = "The weight of held-out rows" if "weight" in classes.rows else "Held-out rows"
    caption = f"{what}, as a mean over repeats" if classes.repeats > 1 else what
    caption += ". Colour is the share of the true class."
    if n < len(classes.labels):
        caption += f" These are the {n} largest of {len(classes.labels):,} classes."
    return Plot(figure, "Confusion matrix", caption)


def _amount(total: float) -> str:
    return f"{total:,.0f}" if 100 <= total < 1e7 else number(total, 3)
