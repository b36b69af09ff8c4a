"""Metrics and intervals from stored predictions, for all rows or by subgroup."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.counts import Counts
from dnest.procedure.metrics.r2 import R2
from dnest.procedure.tasks.target import Truth
from dnest.results.finished import FinishedRun
from dnest.results.rescorer import Rescorer
from dnest.results.subgroups import subgroups
from dnest.results.tables import COVARIATES, metric_row, metric_table
from dnest.stats.differences import paired
from dnest.stats.scores import HeldOut

_BY_SUBGROUP = ["metric", "n", "n_folds", "estimate", "low", "high", "direction", "interval"]
# The covariates' own estimate, and the run's minus that.
_GAIN = ["covariates_only", "difference", "difference_low", "difference_high"]


def rescore(result: FinishedRun, scoring: Any, by: Any) -> pd.DataFrame:
    rescorer = Rescorer(result)
    entries = rescorer.entries(scoring)
    has_covariates = result.predictions.columns.str.startswith(COVARIATES).any()
    alone = Rescorer(result, COVARIATES) if has_covariates else None
    if by is not None:
        return _by_subgroup(rescorer, alone, entries, by)
    rows = []
    for name, entry in entries:
        if rescorer.is_own(entry):
            rows.append(result.metrics.loc[entry].to_dict())
        else:
            metric = rescorer.metric(name, entry)
            setting = rescorer.weights, rescorer.design, rescorer.pooling
            rows.append(metric_row(metric, rescorer.score(metric), *setting, [rescorer.truth]))
        if alone:
            rows[-1] |= _overall_gain(rescorer, alone, name, entry)
    return metric_table(rows, [name for name, _ in entries])


def _overall_gain(rescorer: Rescorer, alone: Rescorer, name: str, entry: Any) -> dict[str, float]:
    if rescorer.is_own(entry):
        recorded = rescorer.result.record.covariates_only[entry]
        figures = (recorded[key] for key in ("estimate", "difference", "low", "high"))
        return dict(zip(_GAIN, figures, strict=True))
    try:
        ours, theirs = (one.score(one.metric(name, entry)) for one in (rescorer, alone))
    except InputError:  # the covariates' model lacks a method that the metric needs
        return dict.fromkeys(_GAIN, np.nan)
    return _gain(ours, theirs, rescorer.weights, rescorer)


def _gain(
    ours: Pooled, theirs: Pooled, weights: Sequence[Array], rescorer: Rescorer
) -> dict[str, float]:
    difference, low, high, _ = paired(ours, theirs, weights, rescorer.design)
    return dict(zip(_GAIN, (theirs.estimate, difference, low, high), strict=True))


def _by_subgroup(
    rescorer: Rescorer, alone: Rescorer | None, entries: Sequence[tuple[str, Any]], by: Any
) -> pd.DataFrame:
    result, columns = rescorer.result, _BY_SUBGROUP + (_GAIN if alone else [])
    # A metric that failed in the run may fail again. Its rows are then left empty.
    failed = {name for name, entry in entries if rescorer.has_failed(entry)}
    metrics = {name: rescorer.metric(name, entry) for name, entry in entries if name not in failed}
    codes, labels = subgroups(by, result.record.n_rows, result.predictions, columns)
    held_out = np.zeros(len(codes), bool)
    held_out[rescorer.rows] = True
    sizes = np.bincount(codes[held_out], minlength=len(labels))
    by_fold, rows = [codes[rescorer.rows[at]] for at in rescorer.at], []
    for code, n in enumerate(sizes):
        members = [np.flatnonzero(fold == code) for fold in by_fold]
        parts = {
            k: _part(fold, at)
            for k, (fold, at) in enumerate(zip(rescorer.folds, members, strict=True))
            if fold.truth.weights[at].any()
        }
        for name, entry in entries:
            row: dict[str, Any] = {"metric": name, "n": n, "n_folds": 0}
            if name in metrics:
                row |= _within(rescorer, alone, metrics[name], parts, members)
            else:
                row["direction"] = result.metrics["direction"][entry]
                with suppress(InputError):
                    row |= _within(rescorer, alone, rescorer.metric(name, entry), parts, members)
            rows.append(row)
    named = labels.take(np.repeat(np.arange(len(labels)), len(entries))).reset_index(drop=True)
    return pd.concat([named, pd.DataFrame(rows, columns=columns)], axis=1)


def _part(fold: HeldOut, at: Array) -> HeldOut:
    responses = {method: values[at] for method, values in fold.responses.items()}
    return replace(fold, truth=fold.truth.take(at), responses=responses)


def _within(
    rescorer: Rescorer,
    alone: Rescorer | None,
    metric: Metric,
    parts: dict[int, HeldOut],
    members: Sequence[Array],
) -> dict[str, Any]:
    """One metric in one subgroup, over the folds in which it is defined there."""
    if metric.per_fold or rescorer.pooling == "folds":
        parts = {
            k: part
            for k, part in parts.items()
            if not metric.undefined_on(part.truth) and is_informative(metric, [part.truth])
        }
    if not parts or not is_informative(metric, [part.truth for part in parts.values()]):
        return {"n_folds": 0, "direction": "higher" if metric.greater_is_better else "lower"}

    def spread_out(values: Sequence[Array]) -> list[Array]:
        """Other rows stay in the design with no weight, as the models were trained on them."""
        whole = [np.zeros(len(at)) for at in rescorer.at]
        for k, part in zip(parts, values, strict=True):
            whole[k][members[k]] = part
        return whole

    def scored(folds: list[HeldOut]) -> Pooled:
        pooled = rescorer.score_folds(metric, folds)
        influence = None if pooled.influence is None else spread_out(pooled.influence)
        return Pooled(pooled.estimate, pooled.fold_scores, influence)

    weights = spread_out([part.truth.weights for part in parts.values()])
    pooled = scored(list(parts.values()))
    truths = [part.truth for part in parts.values()]
    row = metric_row(metric, pooled, weights, rescorer.design, rescorer.pooling, truths)
    if alone and all(alone.folds[k].method_for(metric) for k in parts):
        theirs = scored([_part(alone.folds[k], members[k]) for k in parts])
        row |= _gain(pooled, theirs, weights, rescorer)
    return row | {"n_folds": len(parts)}


def is_informative(metric: Metric, truths: Sequence[Truth]) -> bool:
    """False for recall without positives or R² of a constant, which are 0 only by convention."""
    if isinstance(metric, R2):
        y = np.concatenate([truth.values[truth.weights > 0] for truth in truths])
        return bool((y != y[0]).any(axis=0).all())
    if not isinstance(metric, Counts) or truths[0].classes is None:
        return True
    support = np.sum([np.bincount(t.codes, t.weights, len(t.labels)) for t in truths], axis=0)
    if isinstance(metric.average, int):
        return bool(support[metric.average])
    return metric.average is not None or bool(np.count_nonzero(support) > 1)
