"""What the views read of a result. None of it needs the final model."""

from typing import Any, Protocol

import pandas as pd


class Finished(Protocol):
    @property
    def about(self) -> dict[str, Any]: ...
    @property
    def metrics(self) -> pd.DataFrame: ...
    @property
    def folds(self) -> pd.DataFrame: ...
    @property
    def inner(self) -> pd.DataFrame: ...
    @property
    def predictions(self) -> pd.DataFrame: ...
    @property
    def candidates(self) -> pd.DataFrame: ...
    @property
    def failures(self) -> pd.DataFrame: ...
    @property
    def warnings(self) -> pd.DataFrame: ...
    @property
    def baseline(self) -> pd.DataFrame: ...
    @property
    def features(self) -> pd.DataFrame: ...
    @property
    def layout(self) -> pd.DataFrame: ...
    @property
    def importance(self) -> pd.DataFrame: ...
    @property
    def null_scores(self) -> pd.DataFrame: ...


def first_metric(result: Finished) -> str:
    return str(result.metrics.index[0])


def sign_of(result: Finished) -> int:
    """Multiplied by this, a higher score of the first metric is a better one."""
    return 1 if result.metrics["direction"].iloc[0] == "higher" else -1


def search_kind(result: Finished) -> str:
    return str((result.about.get("search") or {"kind": "grid"})["kind"])


def baseline_of(result: Finished, metric: str) -> pd.Series | None:
    table = result.baseline
    if metric not in table.index or pd.isna(table.loc[metric, "estimate"]):
        return None
    return table.loc[metric]


def stability_of(result: Finished) -> dict[str, float] | None:
    stability: dict[str, float] | None = result.about.get("stability")
    return stability if stability and pd.notna(stability["index"]) else None


def mean_importance(result: Finished) -> pd.Series:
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


def has_thresholds(folds: pd.DataFrame) -> bool:
    return "threshold" in folds and bool(folds.threshold.notna().any())
