"""The three ways to draw inner scores on one pair of axes. Each returns its legend's entries."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection

from dnest.results.finished import FinishedRun, sign_of
from dnest.views.inner_scores import SPLIT, Subgrid, is_number
from dnest.views.plots import canvas
from dnest.views.plots.canvas import BLUE, INK, ORANGE, PALE, WINNER
from dnest.views.words import number, shortened

_MOST_CURVES, _MOST_POINTS = 25, 600


@dataclass(frozen=True, eq=False)
class Panel:
    subgrid: Subgrid
    names: list[str]  # two for a heat map
    ax: Axes
    result: FinishedRun
    scores: pd.DataFrame  # of this subgrid's candidates
    room: int  # characters across

    @property
    def winners(self) -> pd.DataFrame:
        return self.scores.merge(self.result.folds[[*SPLIT, "candidate"]])

    @property
    def means(self) -> pd.Series:
        return self.scores.groupby("candidate").score.mean()


def _names(values: list[Any]) -> list[str]:
    return [number(value) if is_number(value) else _unquoted(value) for value in values]


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def _ranks(subgrid: Subgrid, name: str) -> pd.Series:
    return subgrid.levels[name].map({value: i for i, value in enumerate(subgrid.values(name))})


def _x_axis(panel: Panel) -> pd.Series:
    """Prepares the axis, and returns each candidate's place on it."""
    subgrid, (name,), ax = panel.subgrid, panel.names, panel.ax
    values = subgrid.values(name)
    ax.set_xlabel(shortened(name, panel.room + 8))
    if not subgrid.is_numeric(name) or (
        values[0] <= 0 and _is_skewed([v for v in values if v > 0])
    ):
        canvas.name_ticks(ax.xaxis, _names(values), max(8, panel.room // 4), panel.room)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return _ranks(subgrid, name)
    if _is_skewed(values):
        canvas.log_x(ax, values[0], values[-1], most=min(10, panel.room // 6 + 1))
    else:
        canvas.plain_numbers(ax.xaxis, integer=all(value.is_integer() for value in values))
        ax.locator_params("x", nbins=min(8, panel.room // 6))
    return subgrid.levels[name]


def _is_skewed(values: list[float]) -> bool:
    """Whether rising values lie more evenly on a log scale."""
    if len(values) < 3 or values[0] <= 0 or values[-1] < 10 * values[0]:
        return False
    return bool(np.median(values) - values[0] < 0.3 * (values[-1] - values[0]))


def curves(panel: Panel) -> dict[str, Any]:
    x, ax = _x_axis(panel), panel.ax
    scores = panel.scores.assign(x=panel.scores.candidate.map(x))
    line = "-" if any(map(is_number, panel.subgrid.values(panel.names[0]))) else ""
    entries: dict[str, Any] = {}
    if panel.result.record.search_kind == "bayes":  # each outer fold tried its own values
        some = scores.iloc[canvas.thinned(len(scores), _MOST_POINTS)]
        entries["a candidate"] = ax.plot(some.x, some.score, ".", color=BLUE, alpha=0.5)[0]
    else:
        table = scores.groupby(["x", *SPLIT]).score.mean().unstack(SPLIT)
        table = table.iloc[canvas.thinned(len(table), _MOST_POINTS if line else 100)]
        some = table.iloc[:, canvas.thinned(table.shape[1], _MOST_CURVES)]
        curves = [np.column_stack([some.index, column]) for column in some.to_numpy().T]
        if line:
            entries["one outer fold"] = ax.add_collection(LineCollection(curves, color=PALE, lw=1))
        else:
            entries["one outer fold"] = ax.plot(*np.vstack(curves).T, "o", color=PALE, ms=4)[0]
        marker = "o" if len(table) <= 40 or not line else ""
        mean = ax.plot(table.mean(axis=1), color=BLUE, lw=2, ls=line, marker=marker, ms=5)
        entries["mean of the outer folds"] = mean[0]
    winners = panel.winners.iloc[:_MOST_POINTS]
    entries["a fold's winner"] = ax.plot(x[winners.candidate], winners.score, **WINNER)[0]
    return entries


def profile(panel: Panel) -> dict[str, Any]:
    x, means, ax = _x_axis(panel), panel.means, panel.ax
    some = means.iloc[canvas.thinned(len(means), _MOST_POINTS)]
    entries = {"a candidate": ax.plot(x[some.index], some, ".", color=canvas.GREY, alpha=0.5)[0]}
    sign = sign_of(panel.result)
    best = sign * (sign * means).groupby(x).max()
    if 2 * len(best) <= len(means):
        line = "-" if panel.subgrid.is_numeric(panel.names[0]) else ""
        entries["the best at each value"] = ax.plot(best, color=BLUE, ls=line, marker="_", ms=12)[0]
    won = panel.winners.candidate.unique()[:_MOST_POINTS]
    entries["a fold's winner"] = ax.plot(x[won], means[won], **WINNER)[0]
    return entries


def heat_map(panel: Panel, colours: ScalarMappable) -> dict[str, Any]:
    subgrid, ax = panel.subgrid, panel.ax
    across, up = sorted(panel.names, key=lambda name: -len(subgrid.values(name)))
    x, y, means = _ranks(subgrid, across), _ranks(subgrid, up), panel.means
    cells = np.full((y.max() + 1, x.max() + 1), np.nan)
    cells[y[means.index], x[means.index]] = means
    scale = {"cmap": colours.get_cmap(), "norm": colours.norm}
    ax.imshow(cells, origin="lower", aspect="auto", interpolation="none", **scale)  # type: ignore[arg-type]
    ax.set_facecolor(PALE)
    canvas.name_ticks(ax.xaxis, _names(subgrid.values(across)), panel.room // 4, panel.room - 12)
    canvas.name_ticks(ax.yaxis, [shortened(n, 24) for n in _names(subgrid.values(up))], 10)
    ax.set(xlabel=shortened(across, panel.room), ylabel=shortened(up, 32))
    wins = panel.winners.candidate.value_counts()
    roomy = cells.shape[1] <= panel.room / 2.5 and cells.shape[0] <= 14
    if wins.empty:
        entries = {}
    elif not roomy:
        entries = {"a fold's winner": ax.plot(x[wins.index], y[wins.index], **WINNER)[0]}
    else:
        marks = ax.plot(x[wins.index], y[wins.index], "o", color=ORANGE, mec=INK, ms=15)[0]
        entries = {"outer folds won": marks}
        for candidate, n in wins.items():
            ax.text(x[candidate], y[candidate], str(n), ha="center", va="center_baseline", size=8)
    if np.isnan(cells).any():
        entries["failed, or not tried"] = ax.plot([], [], "s", color=PALE, ms=10)[0]
    return entries
