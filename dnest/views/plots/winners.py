"""Which candidates won, and how an adaptive search came to them."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection

from dnest.results.finished import FinishedRun, sign_of
from dnest.views.inner_scores import SPLIT, mean_scores
from dnest.views.plots import canvas
from dnest.views.plots.canvas import BLUE, GREY, WINNER, NothingToPlot, Plot
from dnest.views.words import counted, settings, shortened

_MOST_BARS, _MOST_LINES, _MOST_POINTS = 12, 300, 1000


def wins(result: FinishedRun) -> Plot:
    if len(result.candidates) < 2:
        raise NothingToPlot("there is one candidate, so nothing was tuned")
    won = result.candidates[result.candidates.wins > 0]
    won = won.sort_values("wins", ascending=False, kind="stable")
    top = won.iloc[:_MOST_BARS]
    labels = [textwrap.fill(shortened(settings(params), 170), 62) for params in top.params]
    lines = max(label.count("\n") + 1 for label in labels)
    figure, (ax,) = canvas.panels(height=0.8 + len(top) * (0.12 + 0.17 * lines))
    ax.bar_label(ax.barh(range(len(top)), top.wins, color=BLUE, height=0.65), padding=3)
    ax.set_yticks(range(len(top)), labels)
    ax.set(ylim=(len(top) - 0.4, -0.6), xlabel=f"Outer folds won, of {len(result.folds):,}")
    ax.set_xlim(0, 1.05 * min(len(result.folds), 5 * top.wins.max()))
    canvas.plain_numbers(ax.xaxis, integer=True)
    caption = "Winners may differ between folds; the estimate covers that variation."
    if len(won) > len(top):
        rest = won.wins.iloc[_MOST_BARS:]
        caption += f" {counted(len(rest), 'more setting')} won {counted(rest.sum(), 'fold')}."
    return Plot(figure, "How often each setting won", caption)


def search(result: FinishedRun) -> Plot:
    if result.record.search_kind not in ("halving", "bayes"):
        raise NothingToPlot("only halving and Bayesian searches have rounds")
    if (scores := mean_scores(result)).empty:
        raise NothingToPlot("the metric is undefined within single inner folds")
    scores = scores.astype({"round": int}).sort_values("round", kind="stable")
    figure, (ax,) = canvas.panels()
    ax.set(xlabel="Round", ylabel=canvas.score_label(result, "Inner "))
    canvas.plain_numbers(ax.xaxis, integer=True)
    if result.record.search_kind == "halving":
        paths = scores.groupby([*SPLIT, "candidate"]).indices
        points, what = scores[["round", "score"]].to_numpy(float), "a candidate in one outer fold"
        lines = [points[at] for at in paths.values() if len(at) > 1]
        caption = "Each round gives more resources to the candidates that did best in the last."
        if "resources" in scores:
            given = scores.groupby("round").resources.median()
            ax.set_xticks(given.index, [f"{r}\n({n:,.6g})" for r, n in given.items()])
            ax.set_xlabel("Round (resources)")
    else:
        sign, what = sign_of(result), "the best so far in one outer fold"
        best = (sign * scores.score).groupby([scores[key] for key in [*SPLIT, "round"]]).max()
        so_far = (sign * best.groupby(SPLIT).cummax()).reset_index()
        lines = [one[["round", "score"]].to_numpy(float) for _, one in so_far.groupby(SPLIT)]
        caption = "Each outer fold proposes candidates from its own earlier inner scores. Lines "
        caption += "that still improve at the right suggest that more rounds would help."
    lines = [lines[i] for i in canvas.thinned(len(lines), _MOST_LINES)]
    some = scores.iloc[canvas.thinned(len(scores), _MOST_POINTS)]
    winners = scores.merge(result.folds[[*SPLIT, "candidate"]]).drop_duplicates(SPLIT, keep="last")
    entries: list[tuple[Any, str]] = [
        (ax.plot(some["round"], some.score, ".", color=GREY, alpha=0.5)[0], "a score"),
        (ax.add_collection(LineCollection(lines, color=BLUE, lw=1, alpha=0.6)), what),
        (ax.plot(*np.array(winners[["round", "score"]]).T, **WINNER)[0], "a fold's winner"),
    ]
    canvas.legend(figure, entries)
    return Plot(figure, "The search, round by round", caption)
