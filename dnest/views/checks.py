"""What deserves a second look in a finished run, in plain words and with what to do."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from dnest.results.finished import FinishedRun, first_metric, sign_of, stability_of
from dnest.views import findings
from dnest.views.grid_edges import edges
from dnest.views.inner_scores import SPLIT, comparable_scores
from dnest.views.words import counted, first_line, number, p_value, settings

_AFTERWARDS = (
    "Changing the candidates after seeing the outer scores makes those scores optimistic, so "
    "report that you did."
)
_RANKING = r"roc_auc|average_precision"
_BY_CLASS = rf"{_RANKING}|f1|precision|recall|jaccard|balanced_accuracy|matthews"
# Means of per-row losses, which small folds do not bias.
_PER_ROW = r"mse|mae|accuracy|error|.*(log_loss|brier|deviance).*|neg_mean_.*"
_FEW_ROWS, _FEW_IN_FOLD, _FEW_IN_CLASS, _FEW_GROUPS = 10, 3, 10, 10


class Check(NamedTuple):
    check: str
    level: str  # a "warning" bears on what may be concluded; a "note" does not
    finding: str
    advice: str


def run_checks(result: FinishedRun) -> pd.DataFrame:
    """A row for each finding, the warnings first. No rows means that nothing was found."""
    checks = (_baseline, _undefined, _small_folds, _tuning, _failures, _warnings, _features)
    found = [one for check in checks for one in check(result)]
    found.sort(key=lambda one: one.level != "warning")
    return pd.DataFrame(found, columns=list(Check._fields))


def _baseline(result: FinishedRun) -> Iterator[Check]:
    metric = first_metric(result)
    if how := findings.shortfall(result):
        yield Check(
            "no_gain",
            "warning",
            f"The model is {how} the baseline, which ignores the features: {metric} "
            f"{number(result.metrics.estimate.iloc[0])}; "
            f"{findings.against_baseline(result, metric)}.",
            "Do not claim from this run that the features predict the target. More rows or more "
            f"informative features may show a gain, as may another model. {_AFTERWARDS}",
        )
    test = result.record.permutation_test
    if test and test["p_value"] > 0.05:
        few = test["n_permutations"] < 19
        yield Check(
            "chance",
            "warning",
            f"The permutation test does not rule out chance ({p_value(test['p_value'])}).",
            "So few permutations cannot give p ≤ 0.05; use at least 99."
            if few
            else "Report the estimate together with this p-value.",
        )


def _undefined(result: FinishedRun) -> Iterator[Check]:
    for metric in result.metrics.index[result.metrics.estimate.isna()]:
        yield Check(
            "undefined",
            "warning",
            f"{metric} is undefined in at least one outer fold, so it has no estimate. "
            f"{result.metrics.loc[metric].get('cause', '')}".strip(),
            "Mend the cause. If folds are too small, use fewer, or a metric that pools rows.",
        )


def _small_folds(result: FinishedRun) -> Iterator[Check]:
    rows = result.predictions
    by_class = [name for name in result.metrics.index if re.match(_BY_CLASS, name)]
    counts = None
    if by_class and "y_true" in rows:
        counts = rows.groupby([*SPLIT, "y_true"], observed=True).size().unstack(fill_value=0)
    smallest = result.folds.n_test.median()
    for metric, row in result.metrics.iterrows():
        in_folds = "mean of folds" in row.combined and not re.fullmatch(_PER_ROW, metric)
        few = ""
        if in_folds and smallest < _FEW_ROWS:
            few = f"only {counted(int(smallest), 'row')}"
        elif in_folds and counts is not None and metric in by_class:
            typical = counts.median()
            if typical.min() < _FEW_IN_FOLD:
                few = f"only {counted(int(typical.min()), 'row')} of class {typical.idxmin()}"
        if few:
            yield Check(
                "small_folds",
                "warning",
                f"{metric} is computed within each fold, and a typical outer fold has {few}.",
                "Use fewer folds with more repeats, or a metric that is pooled over rows, such as "
                f"{'log_loss or brier' if metric in by_class else 'mse or accuracy'}.",
            )
            return
    if counts is not None:
        totals = rows.drop_duplicates("row").y_true.value_counts().loc[lambda n: n > 0]
        if totals.min() < _FEW_IN_CLASS:
            yield Check(
                "rare_class",
                "warning",
                f"{by_class[0]} rests on only {counted(totals.min(), 'held-out row')} of class "
                f"{totals.idxmin()}.",
                "Treat the estimate and its interval as rough. Only more rows of that class, or "
                "merging it with a related one, will help.",
            )
    if "group" in rows and (n := rows.group.nunique()) < _FEW_GROUPS:
        yield Check(
            "few_groups",
            "warning",
            f"The held-out rows come from only {counted(n, 'group')}.",
            "Treat the interval as rough: it is the groups that count, not the rows in them.",
        )


def _tuning(result: FinishedRun) -> Iterator[Check]:
    if len(result.candidates) < 2 or (scores := comparable_scores(result)).empty:
        return
    means = scores.groupby("candidate")[["score", "se"]].mean()
    gain = sign_of(result) * means.score
    noise = means.se[gain.idxmax()]
    for edge, n in edges(result, gain, noise).items():
        where = "at" if result.record.search_kind == "grid" else "at or near"
        yield Check(
            "edge",
            "note",
            f"In {n:,} of {counted(len(result.folds), 'outer fold')} the winner is {where} the "
            f"edge of the values tried: the {edge.end} {edge.name}, {number(edge.value)}. The "
            "inner score is still improving there.",
            f"The estimate holds for these candidates, but {edge.end[:-3]}er values of "
            f"{edge.name} might predict better. {_AFTERWARDS}",
        )
    spread = gain.max() - gain.min()
    # The first round of halving is too noisy to tell.
    if (
        len(means) > 1
        and result.record.search_kind != "halving"
        and (not spread or spread < noise / 4)
    ):
        alike = (
            f"differ by at most {number(spread, 2)} in mean inner {first_metric(result)}, against "
            f"a standard error of {number(noise, 2)}"
        )
        yield Check(
            "flat",
            "note",
            f"The tuning surface is flat: the {len(means):,} candidates "
            f"{alike if spread else 'all have the same mean inner score'}.",
            "Read nothing into which setting won. Either these parameters matter little here, or "
            f"their range is too narrow. {_AFTERWARDS}",
        )


def _failures(result: FinishedRun) -> Iterator[Check]:
    if finding := findings.on_failures(result):
        yield Check(
            "failed",
            "warning",
            str(finding),
            "Every cause is in result.failures, which is saved as failures.parquet. Mend it, or "
            f"leave those candidates out. {_AFTERWARDS}",
        )


def _warnings(result: FinishedRun) -> Iterator[Check]:
    if (table := result.warnings).empty:
        return
    stopped = (table.category == "ConvergenceWarning") | table.message.str.contains(
        r"(?:not|failed to) converge", case=False
    )
    if stopped.any():
        fits = table[stopped].drop_duplicates([*SPLIT, "inner_fold", "candidate"])
        refits = int(fits.inner_fold.isna().sum())
        among = f"{refits:,} of them" if refits else "none of them"
        yield Check(
            "unconverged",
            "warning" if refits else "note",
            f"{counted(len(fits), 'fit')} did not converge, {among} of a winner on its whole "
            f"training set. The first was for {settings(fits.params.iloc[0])}.",
            "Scale the features inside the pipeline, or raise the model's max_iter. A fit that "
            "stops early may score differently from a finished one.",
        )
    for category, alike in table[~stopped].groupby("category", sort=False):
        yield Check(
            "warned",
            "note",
            f"Fits gave {counted(len(alike), category)}. The first: "
            f"{first_line(alike.message.iloc[0])}",
            "result.warnings, which is saved as warnings.parquet, says which fits gave them.",
        )


def _features(result: FinishedRun) -> Iterator[Check]:
    if (stability := stability_of(result)) and stability["index"] < 0.4:
        yield Check(
            "unstable_features",
            "note",
            f"The outer folds agree little on which features to keep (stability "
            f"{stability['index']:.2f}, where 1 is full agreement).",
            "Do not present the final model's features as the ones that matter. Give how often "
            "each was selected.",
        )
