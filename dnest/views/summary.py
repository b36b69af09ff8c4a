"""A result as plain text that can be pasted into an email."""

import math
import textwrap
from collections.abc import Mapping
from typing import Any

import pandas as pd

_MOST_FOLDS = 25
_WIDTH = 88
_DIGITS = 4


def summarize(
    about: Mapping[str, Any], metrics: pd.DataFrame, folds: pd.DataFrame, notes: list[str]
) -> str:
    """`about` is `Result.about`; `notes` are further paragraphs."""
    name = metrics.index[0]
    lines = [f"Nested cross-validation of {about['estimator']}", ""]
    for metric, row in metrics.iterrows():
        lines.append(f"{metric}: {_estimate(row)}")
        detail = f"  {row.combined}"
        if not math.isnan(row.fold_mean):
            spread = "" if math.isnan(row.fold_sd) else f", sd {number(row.fold_sd)}"
            detail += f"; fold mean {number(row.fold_mean)}{spread}"
        lines.append(detail)
        if metric in about["credits_fold_differences"]:
            lines += _wrap(
                f"Within folds, {metric} averages {number(row.fold_mean)}. The pooled figure also "
                "takes credit for differences between the groups or periods that form the folds.",
                "  ",
            )
    lines += ["", *_wrap(_assessed(about, folds, name)), "", *_winners(folds)]
    if about["final_params"] is not None:
        lines += [
            "",
            f"Final model, tuned and fitted on all rows: {settings(about['final_params'])}",
        ]
        lines += _wrap(
            f"Its tuned {name} of {number(about['final_inner_score'])} is optimistic by "
            "construction; report the estimate above.",
            "  ",
        )
    for note in notes:
        lines += ["", *_wrap(note)]
    return "\n".join(lines)


def _wrap(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, _WIDTH, initial_indent=indent, subsequent_indent=indent)


def _estimate(row: Any) -> str:
    digits, interval = _DIGITS, "no interval"
    if row.low == row.high:
        interval += ", as the held-out scores show no spread"
    elif math.isfinite(row.high - row.low):
        # Enough digits to show the width of a narrow interval.
        narrowness = max(abs(row.low), abs(row.high)) / (row.high - row.low)
        digits = max(digits, min(math.ceil(math.log10(narrowness)) + 1, 12))
        interval = (
            f"approximate 95% interval {number(row.low, digits)} to {number(row.high, digits)}"
        )
    return f"{number(row.estimate, digits)} ({interval}; {row.direction} is better)"


def _assessed(about: Mapping[str, Any], folds: pd.DataFrame, metric: str) -> str:
    low, high = folds.n_train.min(), folds.n_train.max()
    size = f"about {folds.n_train.mean():,.0f}" if high <= 1.1 * low else f"{low:,} to {high:,}"
    repeats = folds.repeat.nunique()
    weights = f" {about['weighted'].capitalize()} are weighted." if about["weighted"] else ""
    return (
        f"This assesses the whole tuning procedure when trained on {size} of the "
        f"{about['n_rows']:,} rows, not any one model. Outer loop: {len(folds) // repeats} "
        f"{about['outer']}{f', repeated {repeats} times' * (repeats > 1)}. In each, "
        f"{about['n_candidates']:,} candidate{'s were' if about['n_candidates'] > 1 else ' was'} "
        f"scored by {metric} on {about['n_inner']} {about['inner']}, and the winner was "
        f"{about['rule']}.{weights} Seed {about['seed']}."
    )


def _winners(folds: pd.DataFrame) -> list[str]:
    winners = folds.params.map(settings)
    if len(folds) > _MOST_FOLDS:
        return ["Folds won", *(f"{n:9,}  {text}" for text, n in winners.value_counts().items())]
    shown = ["repeat"] * int(folds.repeat.nunique() > 1) + ["fold", "n_train", "n_test"]
    table = folds[shown].assign(score=folds.score.map(number)).to_string(index=False)
    rows = zip(table.splitlines(), ["winner", *winners], strict=True)
    return [f"{row}  {winner}" for row, winner in rows]


def number(value: float, digits: int = _DIGITS) -> str:
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{digits}g}"


def settings(params: Mapping[str, Any]) -> str:
    def show(value: Any) -> str:
        value = value.item() if hasattr(value, "item") and not getattr(value, "ndim", 1) else value
        return f"{value:.4g}" if isinstance(value, float) else " ".join(repr(value).split())

    return ", ".join(f"{name}={show(value)}" for name, value in params.items()) or "(as given)"
