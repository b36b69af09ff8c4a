"""The sentences that the summary, the methods paragraph and the report have in common."""

import math
import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from dnest.views.finished import Finished, baseline_of, mean_importance, stability_of
from dnest.views.words import digits_for, listed, number, p_value, settings, span

_CHOICES = {
    "early_stopping": "Boosting was",
    "calibration": "Probabilities were",
    "threshold": "The decision threshold was",
}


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


def outer_design(about: Mapping[str, Any], folds: pd.DataFrame) -> str:
    repeats = folds.repeat.nunique()
    again = f", repeated {repeats} times" * (repeats > 1)
    return f"{len(folds) // repeats:,} {about['outer']}{again}"


def pipelines(about: Mapping[str, Any], then: str) -> str:
    """The steps, joined by `then`. Those that all pipelines start with are said once."""
    chains = about.get("steps") or [one.split(" → ") for one in about["estimator"].split(" or ")]
    shared = 0
    while all(len(one) > shared + 1 and one[shared] == chains[0][shared] for one in chains):
        shared += 1
    rests = [" + ".join(one[shared:]) for one in chains]
    rests[6:] = [f"one of {len(rests) - 6:,} others"] * (len(rests) > 6)
    return then.join([*chains[0][:shared], " or ".join(rests)])


def baseline_model(about: Mapping[str, Any], metric: str) -> str | None:
    """Where metrics have different baselines, the words for this one's alone."""
    words: str | None = about.get("baseline")
    for constant, names in re.findall(r"(?:predicting|or) (.+?) \(for (.+?)\)", words or ""):
        if metric in names.split(", "):
            return f"always predicting {constant}"
    return words


def choices(about: Mapping[str, Any]) -> list[str]:
    """What was decided from the data inside each outer fold, besides the parameters."""
    return [f"{start} {about[key]}." for key, start in _CHOICES.items() if about.get(key)]


def final_settings(about: Mapping[str, Any]) -> str | None:
    if about["final_params"] is None:
        return None
    threshold = about.get("final_threshold")
    cut = "" if threshold is None else f"; decision threshold {number(threshold)}"
    return settings(about["final_params"]) + cut


def pooled_caution(metric: str, row: Any) -> str:
    return (
        f"Within folds, {metric} averages {number(row.fold_mean)}. The pooled figure also "
        "takes credit for differences between the groups or periods that form the folds."
    )


def against_baseline(result: Finished, metric: str) -> str | None:
    if (row := baseline_of(result, metric)) is None:
        return None
    known = math.isfinite(row.high - row.low) and row.high > row.low
    interval = f" ({span(row.low, row.high)})" if known else ""
    return (
        f"no-skill baseline {number(row.estimate)}; difference {number(row.difference)}{interval}"
    )


def verdict(result: Finished, metric: str) -> str | None:
    """Against the baseline: "better", "worse", "unclear", or "untested" without an interval."""
    if (row := baseline_of(result, metric)) is None or pd.isna(row.difference):
        return None
    sign = 1 if result.metrics.loc[metric, "direction"] == "higher" else -1
    if pd.isna(row.low) or pd.isna(row.high):
        return "untested" if sign * row.difference > 0 else "unclear"
    least, most = sorted([sign * row.low, sign * row.high])
    return "better" if least > 0 else "worse" if most < 0 else "unclear"


def on_permutations(about: Mapping[str, Any]) -> str | None:
    if not (test := about.get("permutation_test")):
        return None
    n = test["n_permutations"]
    floor = ", the least that this many can give" * math.isclose(test["p_value"], 1 / (n + 1))
    return f"Permutation test: {p_value(test['p_value'])} from {n:,} permutations{floor}."


def on_accepted_changes(about: Mapping[str, Any]) -> str | None:
    if not (changes := about.get("accepted_changes")):
        return None
    return (
        "Stored work was reused despite changes that the user accepted: "
        f"{'; '.join(changes.values())}."
    )


def on_stability(result: Finished) -> str | None:
    if (stability := stability_of(result)) is None:
        return None
    low, high = stability["low"], stability["high"]
    interval = f" ({low:.2f} to {high:.2f})" if pd.notna(low) and pd.notna(high) else ""
    return (
        f"Stability of the feature selection: {stability['index']:.2f}{interval}, where 1 means "
        "the same features in every outer fold and 0 no more agreement than chance."
    )


def on_importance(result: Finished) -> str | None:
    importance = mean_importance(result)
    if importance.empty:
        return None
    top = [
        f"{name} ({number(value, 3)})" for name, value in importance[:5].items() if value > 1e-12
    ]
    if not top:
        return "No feature worsens the held-out score when it is shuffled."
    return f"Shuffling a feature worsens held-out {result.metrics.index[0]} most for {listed(top)}."
