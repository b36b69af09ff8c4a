"""Which features the outer folds' models kept, and which they relied on."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from dnest.results.finished import FinishedRun, first_metric, mean_importance
from dnest.views.plots import canvas
from dnest.views.plots.canvas import BLUE, GUIDE, INK, SKY, NothingToPlot, Plot
from dnest.views.words import shortened

_MOST, _MOST_FOLDS = 20, 25


def _rows(ax: Axes, names: list[str]) -> None:
    canvas.name_ticks(ax.yaxis, names, _MOST)
    ax.set_ylim(len(names) - 0.4, -0.6)


def features(result: FinishedRun) -> Plot:
    if (table := result.features).empty:
        raise NothingToPlot("its model shows neither coefficients nor a selection of features")
    selects, linear = bool((table.selected < 1).any()), bool(table.coefficient.notna().any())
    if not (selects or linear):
        raise NothingToPlot("its model has no coefficients, and kept every feature")
    if "source" in table and linear:  # a category is shown by its levels
        has_levels = table.feature.isin(table.source[table.source != table.feature])
        table = table[~(has_levels & table.coefficient.isna())]
    ranked = table.assign(magnitude=table.coefficient.abs())
    top = ranked.sort_values(["selected", "magnitude"], ascending=False, kind="stable")[:_MOST]
    selects = selects and bool(not linear or (top.selected < 1).any())
    figure, axes = canvas.panels(selects + linear, height=0.9 + 0.23 * len(top))
    places, caption = np.arange(len(top)), []
    names = [str(name) for name in top.feature]
    if "target" in top:
        names = [
            f"{n} (for {t})" if pd.notna(t) else n for n, t in zip(names, top.target, strict=True)
        ]
        caption.append("Of each feature's coefficients, the largest in size is shown.")
    elif linear and len(classes := result.record.classes or []) == 2:
        caption.append(f"A positive coefficient favours the class {classes[1]}.")
    for ax in axes:
        _rows(ax, names)
        ax.tick_params(labelleft=ax is axes[0])
    if selects:
        axes[0].barh(places, top.selected, color=SKY, height=0.65)
        axes[0].set(xlim=(0, 1), xlabel="Outer folds that kept it")
        axes[0].xaxis.set_major_formatter(PercentFormatter(1))
    if linear:
        axes[-1].axvline(0, **GUIDE)
        axes[-1].errorbar(top.coefficient, places, xerr=top.coefficient_sd, fmt="o", color=BLUE)
        axes[-1].set_xlabel("Coefficient (mean ± sd over outer folds)")
        caption.append(
            "Coefficients are on the scale that the last step sees. Folds share training rows, so "
            "the bars are not confidence intervals."
        )
    if len(top) < len(table):
        which = "most often kept" if selects else "with the largest coefficients"
        if not selects and (table.selected < 1).any():
            which += ", among those always kept"
        caption.append(f"These are the {len(top)} of {len(table):,} features {which}.")
    title = ("Selection and coefficients" if linear else "Selection") if selects else "Coefficients"
    return Plot(figure, title, " ".join(caption))


def importance(result: FinishedRun) -> Plot:
    if (means := mean_importance(result)).empty:
        raise NothingToPlot(
            "permutation importance was not asked for in this run, or no column varies"
        )
    top, table = means.iloc[:_MOST], result.importance
    figure, (ax,) = canvas.panels(height=1.2 + 0.23 * len(top))
    bars = ax.barh(range(len(top)), top, color=SKY, height=0.65)
    each = table[table.feature.isin(top.index)].groupby("feature", observed=True).head(_MOST_FOLDS)
    (dots,) = ax.plot(each.importance, top.index.get_indexer(each.feature), ".", color=INK, ms=4)
    ax.axvline(0, **GUIDE)
    _rows(ax, [str(name) for name in top.index])
    ax.set_xlabel(f"Worsening of held-out {shortened(first_metric(result), 30)} when shuffled")
    canvas.legend(figure, [(bars, "mean of the outer folds"), (dots, "one outer fold")])
    caption = (
        "This shows what the models rely on, not what causes the target. Correlated features can "
        "stand in for each other, and then each seems to matter less."
    )
    if len(top) < len(means):
        caption += f" These are the first {len(top)} of {len(means):,} features."
    return Plot(figure, "Permutation importance", caption)
