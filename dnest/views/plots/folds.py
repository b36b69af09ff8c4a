"""Plots of the outer folds: where their rows lie, what they scored, and what chance scores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch

from dnest.data.rows import Array
from dnest.results.finished import FinishedRun, baseline_of, first_metric
from dnest.views import about
from dnest.views.plots import canvas
from dnest.views.plots.canvas import BLUE, GUIDE, INK, ORANGE, PALE, NothingToPlot, Plot
from dnest.views.words import counted, number, p_value

_MOST_OUTER, _MOST_INNER, _MOST_POINTS = 15, 10, 1000
_UNUSED, _THICKNESS = "#E8EAEC", 0.8


def layout(result: FinishedRun) -> Plot:
    table = result.layout
    is_outer, repeated = table.inner_fold.isna(), result.folds.repeat.nunique() > 1
    outer = table[is_outer].groupby(["repeat", "fold"])
    inner = table[~is_outer].groupby("inner_fold")
    strips: list[tuple[str, pd.DataFrame | None]] = [
        (f"repeat {r}, outer {k}" if repeated else f"outer {k}", outer.get_group((r, k)))
        for r, k in _some(outer, _MOST_OUTER)
    ]
    first, inner_keys = strips[0][0], _some(inner, _MOST_INNER)
    drawn = len(strips) + len(inner_keys)
    strips += [("", None)] if inner_keys else []
    strips += [(f"{first}, inner {int(j)}", inner.get_group(j)) for j in inner_keys]
    figure, (ax,) = canvas.panels(height=1.1 + 0.22 * len(strips))
    n_bins, n_rows = int(table["bin"].max()) + 1, result.record.n_rows
    shapes: dict[str, list[Array]] = {_UNUSED: [], BLUE: [], ORANGE: []}
    for place, (_, strip) in enumerate(strips):
        if strip is not None:
            shares = strip.set_index("bin")[["train", "test"]].reindex(range(n_bins), fill_value=0)
            heights = np.ones(n_bins), shares.train + shares.test, shares.test
            for outlines, height in zip(shapes.values(), heights, strict=True):
                outlines.append(_outline(np.asarray(height, float), place, n_rows))
    for colour, outlines in shapes.items():
        ax.add_collection(PolyCollection(outlines, facecolors=colour, linewidths=0))
    order = about.layout_order(result.record)
    ax.set(xlim=(0, n_rows), ylim=(len(strips) - 0.4, -0.6), xlabel=f"Rows, {order}")
    ax.set_yticks(range(len(strips)), [name for name, _ in strips])
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    keys = {BLUE: "trained on", ORANGE: "held out", _UNUSED: "not used"}
    canvas.legend(figure, [(Patch(color=colour), text) for colour, text in keys.items()])
    caption = "Each strip is one split. The inner splits divide only the training rows of their "
    caption += "outer split; those of the first are shown."
    if n_bins < n_rows:
        caption += " Rows are binned, and a colour's height is its share of the bin."
    if drawn < len(result.folds) + inner.ngroups:
        caption += " Not every split is drawn."
    return Plot(figure, "Fold layout", caption)


def _some(groups: Any, most: int) -> list[Any]:
    keys = groups.size().index.tolist()
    return [keys[i] for i in canvas.thinned(len(keys), most)]


def _outline(heights: Array, place: int, width: float) -> Array:
    starts = np.flatnonzero(np.diff(heights, prepend=-1))
    x = np.repeat(np.append(starts, len(heights)), 2) * width / len(heights)
    y = np.concatenate([[0], np.repeat(heights[starts], 2), [0]])
    return np.column_stack([x, place + _THICKNESS * (0.5 - y)])


def scores(result: FinishedRun) -> Plot:
    folds, row = result.folds, result.metrics.iloc[0]
    at = canvas.thinned(len(folds), _MOST_POINTS)
    outer, inner = folds.score.to_numpy(float)[at], folds.inner_score.to_numpy(float)[at]
    figure, (ax,) = canvas.panels(height=3.5)
    few = len(at) <= 50
    left, right = at - 0.08 - 0.08 * (len(at) > 10), at + 0.08 + 0.08 * (len(at) > 10)
    if few:
        pairs = np.column_stack([left, inner, right, outer]).reshape(-1, 2, 2)
        ax.add_collection(LineCollection(list(pairs), color=PALE))
    size = 7 if few else 3
    entries: list[tuple[Any, str]] = [
        (
            ax.plot(right, outer, "o", color=BLUE, ms=size, zorder=4)[0],
            "outer score, on held-out rows",
        ),
        (ax.plot(left, inner, ms=size - 1, **canvas.WINNER)[0], "inner score of the fold's winner"),
    ]
    if np.isfinite(row.estimate):
        entries.append((ax.axhline(row.estimate, color=BLUE, lw=1.2), "estimate"))
    if np.isfinite(row.high - row.low):
        entries.append((ax.axhspan(row.low, row.high, color=BLUE, alpha=0.1, lw=0), "95% interval"))
    caption = _on_optimism(result)
    if (baseline := baseline_of(result, first_metric(result))) is not None:
        low, high = ax.get_ylim()
        if low - (high - low) < baseline.estimate < high + (high - low):
            entries.append((ax.axhline(baseline.estimate, **GUIDE), "no-skill baseline"))
        else:
            caption += f" The baseline, {number(baseline.estimate)}, is off the scale."
    repeated = folds.repeat.nunique() > 1
    names = [
        f"{r}/{k}" if repeated else str(k) for r, k in zip(folds.repeat, folds.fold, strict=True)
    ]
    canvas.name_ticks(ax.xaxis, names, 15, room=90)
    ax.set_xlim(-0.5 - len(folds) / 100, len(folds) * 1.01 - 0.5)
    ax.set(xlabel="Repeat/outer fold" if repeated else "Outer fold")
    ax.set(ylabel=canvas.score_label(result))
    canvas.legend(figure, entries, columns=3)
    return Plot(figure, "Outer scores beside the winners' inner scores", caption)


def _on_optimism(result: FinishedRun) -> str:
    inner, estimate = result.folds.inner_score.mean(), result.metrics.estimate.iloc[0]
    return (
        f"The winners' inner scores average {number(inner)}, and the estimate is "
        f"{number(estimate)}. Choosing the best of several candidates flatters an inner score, "
        "while its smaller training sets work against it. Only outer scores measure performance."
    )


def null(result: FinishedRun) -> Plot:
    table, test = result.null_scores, result.record.permutation_test
    if not test:
        raise NothingToPlot("it has no permutations; dnest.permutation_test makes them")
    values, estimate = table.score[np.isfinite(table.score)], result.metrics.estimate.iloc[0]
    figure, (ax,) = canvas.panels(height=3)
    heights, cuts = np.histogram(values, bins=int(np.clip(len(values) ** 0.5 * 1.5, 5, 40)))
    bars = ax.stairs(heights, cuts, fill=True, color=canvas.SKY)
    line = ax.axvline(estimate, color=INK, lw=2)
    ax.set(xlabel=canvas.score_label(result).replace("\n", " "), ylabel="Permutations")
    canvas.plain_numbers(ax.yaxis, integer=True)
    canvas.legend(figure, [(bars, "with the target permuted"), (line, "with the real target")])
    caption = (
        f"The whole nested procedure, run again on {counted(test['n_permutations'], 'permutation')}"
        f" of the target ({test['scheme']}): {p_value(test['p_value'])}."
    )
    return Plot(figure, "What chance scores", caption)
