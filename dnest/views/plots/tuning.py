"""Inner scores against the parameters: curves for one, a heat map for two, profiles for more."""

import math
import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from dnest.results.finished import FinishedRun, sign_of
from dnest.views.inner_scores import SPLIT, Subgrid, comparable_scores, subgrids
from dnest.views.plots import canvas
from dnest.views.plots.canvas import NothingToPlot, Plot
from dnest.views.plots.tuning_panels import Panel, curves, heat_map, profile
from dnest.views.words import counted, settings, shortened

_MOST_PANELS = 9


def tuning(result: FinishedRun) -> Plot:
    if len(result.candidates) < 2:
        raise NothingToPlot("there is one candidate, so nothing was tuned")
    if (scores := comparable_scores(result)).empty:
        raise NothingToPlot("the metric is undefined within single inner folds")
    found = subgrids(result)
    wanted = _wanted(found, set(scores.candidate.unique()), result)
    shown = wanted[:_MOST_PANELS]
    columns = min(len(shown), 2 if len(found) > 1 or len(shown) == 4 else 3)
    figure, axes = canvas.panels(len(shown), height=3.9 if len(shown) < 3 else 3.1, columns=columns)
    room = {1: 90, 2: 36, 3: 22}[columns]
    entries: dict[str, Any] = {}
    maps: list[Axes] = []
    others: list[Axes] = []
    colours, extend = _colours(result, scores)
    for ax, (subgrid, names) in zip(axes, shown, strict=True):
        own = scores[scores.candidate.isin(subgrid.levels.index)]
        panel = Panel(subgrid, names, ax, result, own, room)
        if len(names) == 2:
            entries |= heat_map(panel, colours)
        else:
            entries |= curves(panel) if len(subgrid.varied) <= 1 else profile(panel)
        (maps if len(names) == 2 else others).append(ax)
        if len(found) > 1 and subgrid.varied and subgrid.fixed:
            title = shortened(settings(subgrid.fixed), 2 * room + 10)
            ax.set_title(textwrap.fill(title, room + 8), fontsize="medium")
    if maps:
        _colour_bar(figure, result, colours, extend)
    clipped = bool(others) and _one_scale(others, result, scores)
    canvas.legend(figure, [(handle, text) for text, handle in entries.items()], columns=4)
    caption = "Scores are plain means over the inner folds. They chose the winners, and do not "
    caption += "measure performance."
    if maps:
        caption += " Darker cells are better, on average over the outer folds."
    if result.record.search_kind == "halving":
        caption += " These are from the first round of halving."
    if clipped:
        caption += " The worst scores are off the scale."
    if len(wanted) > len(shown):
        caption += f" There is no room for {counted(len(wanted) - len(shown), 'more panel')}."
    return Plot(figure, "Tuning", caption)


def _wanted(
    found: list[Subgrid], scored: set[int], result: FinishedRun
) -> list[tuple[Subgrid, list[str]]]:
    wanted = []
    lone: dict[int, Any] = {}
    for subgrid in found:
        if scored.isdisjoint(subgrid.params):
            continue
        sizes = [len(subgrid.values(name)) for name in subgrid.varied]
        dense = math.prod(sizes) <= 2 * len(subgrid.params) and result.record.search_kind != "bayes"
        if len(sizes) == 2 and dense:
            wanted.append((subgrid, subgrid.varied))
        else:
            wanted += [(subgrid, [name]) for name in subgrid.varied]
        if not sizes:
            lone |= subgrid.params
    if lone:  # grids of one point share a panel
        named = {c: {"Candidate": f"{c}: {settings(params)}"} for c, params in lone.items()}
        wanted.append((Subgrid(dict(sorted(named.items()))), ["Candidate"]))
    return wanted


def _far_end(result: FinishedRun, scores: pd.DataFrame, times: float) -> float | None:
    """Where to cut the scale, if a few very bad candidates would flatten all the others."""
    sign = sign_of(result)
    gains = sign * scores.groupby("candidate").score.mean()
    usual = max(gains.max() - gains.median(), scores.se.median())
    winners = sign * scores.merge(result.folds[[*SPLIT, "candidate"]]).score
    limit = min(gains.median() - times * usual, winners.min())
    return float(sign * limit) if usual > 0 and gains.min() < limit - times * usual else None


def _one_scale(axes: list[Axes], result: FinishedRun, scores: pd.DataFrame) -> bool:
    """Give all panels one range of scores. Returns whether any are cut off."""
    ends = [end for ax in axes for end in ax.dataLim.intervaly if math.isfinite(end)]
    low, high = min(ends), max(ends)
    if (far := _far_end(result, scores, 10)) is not None:
        low, high = (max(far, low), high) if sign_of(result) > 0 else (low, min(far, high))
    for ax in axes:
        if high - low > 1e-9 * abs(high):
            ax.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
        ax.set_ylabel(canvas.score_label(result, "Inner "))
    return (low, high) != (min(ends), max(ends))


def _colours(result: FinishedRun, scores: pd.DataFrame) -> tuple[ScalarMappable, str]:
    """One scale for all heat maps, and the end at which scores go beyond it."""
    means, far = scores.groupby("candidate").score.mean(), _far_end(result, scores, 2)
    if sign_of(result) > 0:
        scale = Normalize(means.min() if far is None else far, means.max())
        return ScalarMappable(scale, "Blues"), "neither" if far is None else "min"
    scale = Normalize(means.min(), means.max() if far is None else far)
    return ScalarMappable(scale, "Blues_r"), "neither" if far is None else "max"


def _colour_bar(figure: Figure, result: FinishedRun, colours: ScalarMappable, extend: str) -> None:
    tall = len(figure.axes) > 2
    bar = figure.colorbar(
        colours, ax=figure.axes, extend=extend, shrink=0.5 if tall else 1, pad=0.02
    )
    bar.set_label(canvas.score_label(result, "Inner "))
    canvas.plain_numbers(bar.ax.yaxis)
