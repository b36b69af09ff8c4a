"""From the values of a graph's nodes to the tables of a result."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.features import feature_names
from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Evaluation, Pooled
from dnest.graph.user_code.environment import Failure
from dnest.procedure.metrics.base import Metric, Pooling
from dnest.procedure.splits.design import Design
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import Truth
from dnest.results.data_summary import DataSummary
from dnest.results.trials import Trials
from dnest.stats.intervals import Interval, interval

COVARIATES = "covariates_"  # before the columns that the covariates alone predict


def metrics(study: Study, pooled: Sequence[Pooled], folds: Sequence[Evaluation]) -> pd.DataFrame:
    truths = [fold.truth for fold in folds]
    weights = [truth.weights for truth in truths]
    rows = [
        metric_row(metric, one, weights, study.design, study.pooling, truths)
        for metric, one in zip(study.metrics, pooled, strict=True)
    ]
    return metric_table(rows, [metric.name for metric in study.metrics])


def metric_table(rows: Sequence[Mapping[Any, Any]], names: Sequence[str]) -> pd.DataFrame:
    """It has the column `cause` only if an estimate or an interval could not be had."""
    table = pd.DataFrame(rows, index=pd.Index(names, name="metric"))
    causes = [row.get("cause", "") for row in rows]
    return (
        table.assign(cause=causes) if any(causes) else table.drop(columns="cause", errors="ignore")
    )


def metric_row(
    metric: Metric,
    pooled: Pooled,
    weights: Sequence[Array],
    design: Design,
    pooling: Pooling,
    truths: Sequence[Truth],
) -> dict[str, Any]:
    scores, cause = pooled.fold_scores, pooled.cause
    bounds = Interval(np.nan, np.nan, "none")
    if np.isnan(pooled.estimate):
        cause = cause or "Its value over all folds is NaN."
    else:
        try:
            given = pooled.estimate, scores, pooled.influence, weights, design, truths
            bounds = interval(metric, *given)
        except Exception as error:  # the estimate stands without it
            cause = Failure.of(error).error
    return {
        "estimate": pooled.estimate,
        "low": bounds.low,
        "high": bounds.high,
        "fold_mean": scores.mean(),
        "fold_sd": scores.std(ddof=1) if len(scores) > 1 else np.nan,
        "direction": "higher" if metric.greater_is_better else "lower",
        "combined": metric.combined if pooling == "rows" else "plain mean of folds",
        "interval": bounds.method,
        "cause": cause,
    }


def importance(study: Study, blocks: Sequence[Array], names: pd.Index | None) -> pd.DataFrame:
    """`blocks` have a row for each feature and a column for each shuffle, fold after fold."""
    if not blocks:
        return empty({"repeat": int, "fold": int, "feature": str, "importance": float, "sd": float})
    outer, values = study.design.outer, np.concatenate(blocks)
    n = len(values) // len(outer)
    features = feature_names(names, n)
    return pd.DataFrame(
        {
            "repeat": np.repeat([split.repeat for split in outer], n),
            "fold": np.repeat([split.fold for split in outer], n),
            "feature": features * len(outer),
            "importance": values.mean(axis=1),
            "sd": values.std(axis=1),
        }
    )


def influence(study: Study, pooled: Sequence[Pooled]) -> pd.DataFrame:
    """In the order of the table of predictions."""
    outer, n = study.design.outer, study.design.separation.n_rows
    places = np.concatenate([split.repeat * n + split.test.positions for split in outer])
    order = np.argsort(places, kind="stable")
    return pd.DataFrame(
        {
            metric.name: np.concatenate(one.influence)[order]
            for metric, one in zip(study.metrics, pooled, strict=True)
            if one.influence is not None
        }
    )


def empty(columns: Mapping[str, type]) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in columns.items()})


def folds(
    study: Study, pooled: Sequence[Pooled], trials: Trials, evaluations: Sequence[Evaluation]
) -> pd.DataFrame:
    outer = study.design.outer
    others, winners = zip(study.metrics[1:], pooled[1:], strict=True), trials.winners[: len(outer)]
    learned: dict[str, list[Any]] = {
        "threshold": [fold.threshold for fold in evaluations],
        "rounds": [fold.rounds for fold in evaluations],
    }
    return pd.DataFrame(
        {
            "repeat": [split.repeat for split in outer],
            "fold": [split.fold for split in outer],
            "n_train": [len(split.train) for split in outer],
            "n_test": [len(split.test) for split in outer],
            "candidate": winners,
            "params": [dict(trials.params[c]) for c in winners],
            "inner_score": [chosen.score for chosen in trials.selections[: len(outer)]],
            "score": pooled[0].fold_scores,
            **{f"score_{metric.name}": one.fold_scores for metric, one in others},
            **{name: values for name, values in learned.items() if set(values) != {None}},
        }
    )


def predictions(
    study: Study, evaluations: Sequence[Evaluation], alone: Sequence[Evaluation], data: DataSummary
) -> pd.DataFrame:
    """`alone` are the folds of the covariates alone, if there are any."""
    tables = []
    for k, (split, fold) in enumerate(zip(study.design.outer, evaluations, strict=True)):
        at = fold.rows.positions
        columns = {
            "row": at,
            "id": data.ids.to_flat_index()[at],
            "repeat": split.repeat,
            "fold": split.fold,
        }
        if data.groups is not None:
            columns["group"] = data.groups[at]
        if data.subjects is not None:
            columns["subject"] = data.subjects[at]
        columns |= outcomes(fold.truth, fold.responses, data.target_names)
        if alone:
            theirs = _outputs(fold.truth, alone[k].responses, data.target_names)
            columns |= {COVARIATES + name: values for name, values in theirs.items()}
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    return table.take(np.lexsort((table["row"], table["repeat"]))).reset_index(drop=True)


def outcomes(truth: Truth, responses: Mapping[str, Any], target_names: Any) -> dict[str, Any]:
    """The columns of a table of predictions that hold y, the model's output and the weights."""
    columns = named_columns("y_true", truth.y, target_names)
    columns |= _outputs(truth, responses, target_names)
    return columns | ({"weight": truth.weights} if truth.weighted else {})


def _outputs(truth: Truth, responses: Mapping[str, Any], target_names: Any) -> dict[str, Any]:
    columns = named_columns("y_pred", responses.get("predict"), target_names)
    return columns | _class_columns(responses, truth.classes)


def named_columns(stem: str, values: Array | None, names: Sequence[Any] | None) -> dict[str, Any]:
    if values is None:
        return {}
    if values.dtype.names:
        return {f"{stem}_{name}": values[name] for name in values.dtype.names}
    if values.ndim != 2:
        return {stem: values if values.ndim == 1 else list(values)}
    if names is None or len(set(map(str, names))) != values.shape[1]:
        names = range(values.shape[1])
    return {f"{stem}_{name}": column for name, column in zip(names, values.T, strict=True)}


def _class_columns(responses: Mapping[str, Any], classes: Array | None) -> dict[str, Any]:
    if classes is None:
        return {}
    # A model that has probabilities was asked for decisions only if a metric ranks by them.
    chances = named_columns("proba", responses.get("predict_proba"), classes.tolist())
    return chances | named_columns("decision", responses.get("decision_function"), classes.tolist())
