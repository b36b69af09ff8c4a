"""The content of a finished run, and common look-ups in it. `Result` adds the public methods."""

from dataclasses import dataclass, field, fields
from typing import Any, Protocol

import pandas as pd

from dnest.procedure.metrics.base import Metric
from dnest.results.model_file import HeldModel, SavedModel
from dnest.results.record import RunRecord


class LiveMetrics(dict[str, Metric]):
    """A run's metrics by name. They may hold the user's code, so a copy or a pickle is empty."""

    def __reduce__(self) -> Any:
        return LiveMetrics, ()


@dataclass(frozen=True, eq=False, repr=False)
class FinishedRun:
    """The docstring of `Result` describes the tables."""

    metrics: pd.DataFrame
    folds: pd.DataFrame
    inner: pd.DataFrame
    predictions: pd.DataFrame
    candidates: pd.DataFrame
    failures: pd.DataFrame
    warnings: pd.DataFrame
    baseline: pd.DataFrame
    layout: pd.DataFrame
    features: pd.DataFrame
    influence: pd.DataFrame
    importance: pd.DataFrame
    null_scores: pd.DataFrame
    profile: pd.DataFrame
    record: RunRecord
    declined: dict[str, int]
    _model: HeldModel | SavedModel
    _live_metrics: LiveMetrics = field(default_factory=LiveMetrics)


class Predicted(Protocol):
    """A run or a validation, as the plots of predictions read it."""

    @property
    def record(self) -> RunRecord: ...

    @property
    def predictions(self) -> pd.DataFrame: ...


TABLES = tuple(one.name for one in fields(FinishedRun) if one.type is pd.DataFrame)


def first_metric(result: FinishedRun) -> str:
    return str(result.metrics.index[0])


def sign_of(result: FinishedRun) -> int:
    """Multiplied by this, a higher score of the first metric is a better one."""
    return 1 if result.metrics["direction"].iloc[0] == "higher" else -1


def baseline_of(result: FinishedRun, metric: str) -> pd.Series | None:
    table = result.baseline
    if metric not in table.index or pd.isna(table.loc[metric, "estimate"]):
        return None
    return table.loc[metric]


def stability_of(result: FinishedRun) -> dict[str, float] | None:
    stability = result.record.stability
    return stability if stability and pd.notna(stability["index"]) else None


def mean_importance(result: FinishedRun) -> pd.Series:
    """By feature, the largest first. A fold counts by its rows' weight."""
    table = result.importance
    if table.empty:
        return pd.Series(dtype=float)
    sizes = result.folds.set_index(["repeat", "fold"]).n_test
    if "weight" in result.predictions:
        sizes = result.predictions.groupby(["repeat", "fold"]).weight.sum()
    table = table.dropna(subset="importance").join(sizes.rename("mass"), on=["repeat", "fold"])
    table = table.assign(total=table.importance * table.mass)
    sums = table.groupby("feature", sort=False, observed=True)[["total", "mass"]].sum()
    return (sums.total / sums.mass).sort_values(ascending=False, kind="stable")


def fold_columns(folds: pd.DataFrame, *more: str) -> list[str]:
    """The columns of `folds` that are worth showing, with `more` after the score."""
    repeat = ["repeat"] if folds.repeat.nunique() > 1 else []
    threshold = ["threshold"] if "threshold" in folds and folds.threshold.notna().any() else []
    return [*repeat, "fold", "n_train", "n_test", "score", *more, *threshold]
