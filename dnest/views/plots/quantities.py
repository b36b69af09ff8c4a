"""Held-out predictions of numbers."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from dnest.data.rows import Array
from dnest.results.finished import Predicted
from dnest.views.held_out import binned_means, numeric_targets, rows_with_weight
from dnest.views.plots import canvas
from dnest.views.plots.canvas import BLUE, GUIDE, RED, NothingToPlot, Plot
from dnest.views.words import shortened

_MOST_TARGETS, _MOST_POINTS, _CELLS = 6, 1500, 60
# Draws one target from its predictions, observations and weights, and says how.
_Draw = Callable[[Axes, Array, Array, Array], str]


def predicted(result: Predicted) -> Plot:
    def draw(ax: Axes, x: Array, y: Array, weights: Array) -> str:
        ax.set(xlabel="Predicted", ylabel="Observed")
        how = _cloud(ax, x, y, weights)
        _diagonal(ax)
        return f"{how} On the dashed line, the prediction is exact."

    return _for_each_target(result, "Predicted against observed", draw)


def residuals(result: Predicted) -> Plot:
    def draw(ax: Axes, x: Array, y: Array, weights: Array) -> str:
        ax.set(xlabel="Predicted", ylabel="Observed − predicted")
        how = _cloud(ax, x, y - x, weights)
        ax.axhline(0, **GUIDE)
        ax.plot(*binned_means(x, y - x, weights, _n_bins(x)), "o-", color=RED, ms=4)
        return f"{how} The solid line joins local means, which should stay near zero."

    return _for_each_target(result, "Residuals", draw)


def calibration(result: Predicted) -> Plot:
    def draw(ax: Axes, x: Array, y: Array, weights: Array) -> str:
        ax.set(xlabel="Mean predicted", ylabel="Mean observed")
        ax.plot(*binned_means(x, y, weights, _n_bins(x)), "o-", color=BLUE)
        _diagonal(ax)
        return (
            "Held-out rows are sorted by prediction into bins of equal weight. On the dashed "
            "line, predictions are right on average."
        )

    return _for_each_target(result, "Calibration", draw)


def _for_each_target(result: Predicted, title: str, draw: _Draw) -> Plot:
    if not (targets := numeric_targets(result)):
        raise NothingToPlot("it has no predictions of a numeric target")
    rows, weights = rows_with_weight(result)
    shown, caption = targets[:_MOST_TARGETS], ""
    size = (canvas.HALF, 3.7) if len(shown) == 1 else (canvas.WIDE, 3.0)
    figure, axes = canvas.panels(len(shown), *size)
    for ax, ending in zip(axes, shown, strict=True):
        x, y = (rows[stem + ending].to_numpy(float) for stem in ("y_pred", "y_true"))
        if (known := np.isfinite(x) & np.isfinite(y)).any():
            caption = draw(ax, x[known], y[known], weights[known])
        if ending:
            ax.set_title(shortened(ending[1:], 28), fontsize="medium")
    if len(targets) > len(shown):
        caption += f" These are the first {len(shown)} of {len(targets):,} targets."
    return Plot(figure, title, caption)


def _n_bins(x: Array) -> int:
    return int(np.clip(len(x) // 20, 3, 10))


def _diagonal(ax: Axes) -> None:
    middle = float(np.mean(ax.get_xlim()))
    ax.axline((middle, middle), slope=1, **GUIDE)


def _cloud(ax: Axes, x: Array, y: Array, weights: Array) -> str:
    weighted = bool(np.ptp(weights))
    if len(x) <= _MOST_POINTS:
        area = 18 if len(x) < 300 else 9
        # A few sizes, since a drawing holds a separate outline for each.
        widths = np.sqrt(area * weights / weights.mean()).clip(1, 20)
        widths = 2 ** (np.round(3 * np.log2(widths)) / 3)
        for width in np.unique(widths):
            at = widths == width
            ax.plot(x[at], y[at], "o", ms=width, color=BLUE, alpha=0.5, mew=0)
        return f"A point is a held-out row{', with its weight as its area' if weighted else ''}."
    (column, left, right), (row, bottom, top) = _cells(x), _cells(y)
    totals = np.bincount(row * _CELLS + column, weights, _CELLS**2).reshape(_CELLS, _CELLS)
    # The scale starts below the lightest cell, so that a lone outlier can be seen.
    least = max(totals[totals > 0].min(), totals.max() / 1e6)
    ax.imshow(
        np.where(totals > 0, np.maximum(totals, least), np.nan),
        norm=LogNorm(least / max(totals.max() / least, 2) ** 0.35, totals.max()),
        extent=(left, right, bottom, top),
        cmap="Blues",
        origin="lower",
        aspect="auto",
        interpolation="none",
    )
    return f"Darker cells hold more {'weight' if weighted else 'held-out rows'}, on a log scale."


def _cells(values: Array) -> tuple[Array, float, float]:
    margin = np.ptp(values) / 30 or abs(values[0]) / 30 or 1
    low, high = values.min() - margin, values.max() + margin
    return np.minimum((values - low) / (high - low) * _CELLS, _CELLS - 1).astype(int), low, high
