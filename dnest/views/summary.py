"""A result as plain text that can be pasted into an email."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dnest.views import findings
from dnest.views.finished import Finished, has_thresholds
from dnest.views.words import number, settings

_MOST_FOLDS = 25
_WIDTH = 88


def summarize(result: Finished, notes: list[str]) -> str:
    """`notes` are further paragraphs."""
    about, metrics, folds = result.about, result.metrics, result.folds
    name = metrics.index[0]
    lines = [f"Nested cross-validation of {findings.pipelines(about, ' → ')}", ""]
    for metric, row in metrics.iterrows():
        estimate, interval = findings.estimate_with_interval(row)
        lines.append(f"{metric}: {estimate} ({interval}; {row.direction} is better)")
        detail = f"  {row.combined}"
        if not math.isnan(row.fold_mean):
            spread = "" if math.isnan(row.fold_sd) else f", sd {number(row.fold_sd)}"
            detail += f"; fold mean {number(row.fold_mean)}{spread}"
        lines += _wrap(cause, "  ") if (cause := row.get("cause")) else [detail]
        if baseline := findings.against_baseline(result, metric):
            lines += _wrap(baseline, "  ")
        if metric in about["credits_fold_differences"]:
            lines += _wrap(findings.pooled_caution(metric, row), "  ")
    if (verdict := findings.verdict(result, name)) in ("worse", "unclear"):
        how = "worse than" if verdict == "worse" else "not clearly better than"
        lines += ["", *_wrap(f"By {name}, this is {how} the baseline.")]
    if accepted := findings.on_accepted_changes(about):
        lines += ["", *_wrap(accepted)]
    if tested := findings.on_permutations(about):
        lines += ["", *_wrap(tested)]
    lines += ["", *_wrap(_assessed(about, folds, name)), "", *_winners(folds)]
    if final := findings.final_settings(about):
        lines += ["", f"Final model, tuned and fitted on all rows: {final}"]
        lines += _wrap(
            f"Its tuned {name} of {number(about['final_inner_score'])} is optimistic by "
            "construction; report the estimate above.",
            "  ",
        )
    for note in filter(
        None, [findings.on_importance(result), findings.on_stability(result), *notes]
    ):
        lines += ["", *_wrap(note)]
    return "\n".join(lines)


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)


def _assessed(about: Mapping[str, Any], folds: pd.DataFrame, metric: str) -> str:
    n = about["n_candidates"]
    scored = f"{n:,} candidate{'s were' if n > 1 else ' was'}"
    if search := about.get("search"):
        scored = f"candidates from {search['description']} were"
    sentences = [
        f"This assesses the whole tuning procedure when trained on {findings.training_size(folds)} "
        f"of the {about['n_rows']:,} rows, not any one model.",
        f"Outer loop: {findings.outer_design(about, folds)}.",
        f"In each, {scored} scored by {metric} on {about['n_inner']} {about['inner']}, and the "
        f"winner was {about['rule']}.",
        *findings.choices(about),
        *([f"{about['weighted'].capitalize()} are weighted."] if about["weighted"] else []),
        f"Seed {about['seed']}.",
    ]
    return " ".join(sentences)


def _winners(folds: pd.DataFrame) -> list[str]:
    winners = folds.params.map(settings)
    if len(folds) > _MOST_FOLDS:
        return ["Folds won", *(f"{n:9,}  {text}" for text, n in winners.value_counts().items())]
    shown = ["repeat"] * int(folds.repeat.nunique() > 1) + ["fold", "n_train", "n_test"]
    figures = {n: folds[n].map(number) for n in ["score"] + ["threshold"] * has_thresholds(folds)}
    table = folds[shown].assign(**figures).to_string(index=False)
    rows = zip(table.splitlines(), ["winner", *winners], strict=True)
    return [f"{row}  {winner}" for row, winner in rows]
