"""The sentences that the summary, the methods paragraph and the report have in common."""

import math
from typing import Any

import pandas as pd

from dnest.errors import Arg, Message
from dnest.results.finished import (
    FinishedRun,
    baseline_of,
    first_metric,
    mean_importance,
    sign_of,
    stability_of,
)
from dnest.results.record import RunRecord
from dnest.views import about
from dnest.views.words import (
    counted,
    digits_for,
    first_line,
    is_interval,
    listed,
    number,
    p_value,
    settings,
    span,
)


def estimate_with_interval(row: Any) -> tuple[str, str]:
    """`row` is one of `Result.metrics`."""
    interval = "no interval"
    if row.low == row.high:
        interval += ", as the held-out scores show no spread"
    elif math.isfinite(row.high - row.low):
        interval = f"approximate 95% interval {span(row.low, row.high)}"
    return number(row.estimate, digits_for(row.low, row.high)), interval


def training_size(folds: pd.DataFrame) -> str:
    low, high = folds.n_train.min(), folds.n_train.max()
    return f"about {folds.n_train.mean():,.0f}" if high <= 1.1 * low else f"{low:,} to {high:,}"


def outer_design(result: FinishedRun) -> str:
    record, repeats = result.record, result.folds.repeat.nunique()
    again = f", repeated {repeats} times" if repeats > 1 else ""
    return _so_many(len(result.folds) // repeats, about.folds(record.outer, record)) + again


def inner_design(record: RunRecord) -> str:
    folds = _so_many(record.n_inner, about.folds(record.inner, record))
    return f"{folds}, and the winner was {about.rule(record.rule)}"


def _so_many(n: int, folds: str) -> str:
    return f"{n:,} " + (
        folds if n > 1 else folds.replace("folds", "fold").replace("splits", "split")
    )


def pipelines(record: RunRecord, then: str) -> str:
    """The steps, joined by `then`. Those that all pipelines start with are named once."""
    chains = about.steps(record)
    shared = 0
    while all(len(one) > shared + 1 and one[shared] == chains[0][shared] for one in chains):
        shared += 1
    rests = [" + ".join(one[shared:]) for one in chains]
    if len(rests) > 6:
        rests[6:] = [f"one of {len(rests) - 6:,} others"]
    return then.join([*chains[0][:shared], " or ".join(rests)])


def choices(record: RunRecord) -> list[str]:
    """What was decided from the data inside each outer fold, besides the parameters."""
    phrases = {
        "Boosting was": about.early_stopping(record),
        "Probabilities were": about.calibration(record),
        "The decision threshold was": about.threshold(record),
    }
    return [f"{start} {phrase}." for start, phrase in phrases.items() if phrase]


def final_settings(record: RunRecord) -> str | None:
    if record.final_params is None:
        return None
    threshold = record.final_threshold
    if threshold is None:
        return settings(record.final_params)
    cut = f"decision threshold {number(threshold)} for {record.threshold_class!r}"
    return f"{settings(record.final_params)}; {cut}"


def on_positive(record: RunRecord) -> str | None:
    return None if record.positive is None else f"The positive class is {record.positive!r}."


def pooled_caution(metric: str, row: Any) -> str:
    return (
        f"Within folds, {metric} averages {number(row.fold_mean)}. The pooled figure also "
        "takes credit for differences between the groups or periods that form the folds."
    )


def against_baseline(result: FinishedRun, metric: str) -> str | None:
    row = baseline_of(result, metric)
    return None if row is None else _against("no-skill baseline", row)


def against_covariates(record: RunRecord, metric: str) -> str | None:
    row = record.covariates_only.get(metric)
    return None if row is None or pd.isna(row["estimate"]) else _against("covariates alone", row)


def _against(model: str, row: Any) -> str:
    low, high = row["low"], row["high"]
    interval = f" ({span(low, high)})" if is_interval(low, high) else ""
    return f"{model} {number(row['estimate'])}; difference {number(row['difference'])}{interval}"


def on_covariates(result: FinishedRun) -> str | None:
    record, metric = result.record, first_metric(result)
    if not against_covariates(record, metric):
        return None
    row, sign = record.covariates_only[metric], sign_of(result)
    named = f" ({listed(record.covariates)})" if record.covariates else ""
    least, most = sorted([sign * row["low"], sign * row["high"]])
    how = "better" if least > 0 else "worse" if most < 0 else "not clearly better"
    interval = f", {span(least, most)}" if is_interval(least, most) else ""
    return (
        f"The covariates alone{named} score {number(row['estimate'])} by {metric} on the same "
        f"folds. The tuned model is {how} (gain {number(sign * row['difference'])}{interval})."
    )


def verdict(result: FinishedRun) -> str | None:
    """The first metric against its baseline: "better", "worse", "unclear" or "untested"."""
    if (row := baseline_of(result, first_metric(result))) is None or pd.isna(row.difference):
        return None
    sign = sign_of(result)
    if pd.isna(row.low) or pd.isna(row.high):
        return "untested" if sign * row.difference > 0 else "unclear"
    least, most = sorted([sign * row.low, sign * row.high])
    return "better" if least > 0 else "worse" if most < 0 else "unclear"


def shortfall(result: FinishedRun) -> str | None:
    """How the first metric stands to the baseline, unless it is ahead."""
    words = {"worse": "worse than", "unclear": "not clearly better than"}
    return words.get(verdict(result) or "")


def on_permutations(record: RunRecord) -> str | None:
    if not (test := record.permutation_test):
        return None
    n = test["n_permutations"]
    is_least = math.isclose(test["p_value"], 1 / (n + 1))
    floor = ", the least that this many can give" if is_least else ""
    return f"Permutation test: {p_value(test['p_value'])} from {n:,} permutations{floor}."


def on_accepted_changes(record: RunRecord) -> str | None:
    if not (changes := record.accepted_changes):
        return None
    return (
        "Stored work was reused despite changes that the user accepted: "
        f"{'; '.join(changes.values())}."
    )


def on_failures(result: FinishedRun, *pointer: str | Arg) -> str | None:
    """`pointer` ends the first sentence, to say where all the causes are."""
    if (failures := result.failures).empty:
        return None
    first = failures.iloc[0]
    return Message(
        f"{failures.candidate.nunique():,} of {len(result.candidates):,} candidates failed in "
        f"{counted(len(failures), 'inner fit')}, and could not win there",
        *pointer,
        f". The first cause, for {settings(first.params)}: {first_line(first.error)}",
    )


def on_stability(result: FinishedRun) -> str | None:
    if (stability := stability_of(result)) is None:
        return None
    low, high = stability["low"], stability["high"]
    interval = f" ({low:.2f} to {high:.2f})" if pd.notna(low) and pd.notna(high) else ""
    return (
        f"Stability of the feature selection: {stability['index']:.2f}{interval}, where 1 means "
        "the same features in every outer fold and 0 no more agreement than chance."
    )


def on_importance(result: FinishedRun) -> str | None:
    importance = mean_importance(result)
    if importance.empty:
        return None
    top = [
        f"{name} ({number(value, 3)})" for name, value in importance[:5].items() if value > 1e-12
    ]
    if not top:
        return "No feature worsens the held-out score when it is shuffled."
    return f"Shuffling a feature worsens held-out {result.metrics.index[0]} most for {listed(top)}."
