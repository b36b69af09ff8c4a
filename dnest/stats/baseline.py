"""A model without skill on the same outer folds, and the run's paired difference from it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.counts import Counts, recall
from dnest.procedure.metrics.ranking import Auc
from dnest.procedure.splits.design import Design
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import Truth
from dnest.process_state import collected_warnings
from dnest.stats.differences import Difference, paired, tested
from dnest.stats.scores import HeldOut, score


def against_baseline(
    study: Study, pooled: Sequence[Pooled], metrics: pd.DataFrame, truth: Truth
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The table by metric, and the metrics of each constant. Not every task has a baseline."""
    baseline = study.task.baseline(truth)
    columns = ["estimate", *Difference._fields]
    values = np.full((len(pooled), len(columns)), np.nan)
    said: dict[str, list[str]] = {}
    for m, metric in enumerate(study.metrics):
        if baseline is None or not metric.methods or _is_recall_of_one_class(metric):
            continue
        if np.isnan(pooled[m].estimate):
            continue
        try:
            with collected_warnings(), np.errstate(all="ignore"):
                targets, constants, in_words = baseline.predict(metric, study.design)
                folds = _folds(metric, study.design, targets, constants)
                theirs = score(metric, folds, study.pooling)
                if not np.isfinite(theirs.estimate):
                    continue
                weights = [fold.truth.weights for fold in folds]
                if isinstance(metric, Auc):  # a constant's is exact, so all the error is the run's
                    ends = (metrics[end].iloc[m] for end in ("estimate", "low", "high"))
                    gap, low, high = (end - theirs.estimate for end in ends)
                    by_rows = theirs.influence is not None
                    found = tested(gap, low, high, by_rows, weights, study.design)
                else:
                    found = paired(pooled[m], theirs, weights, study.design)
        except Exception:  # a user's metric may reject constants, which must not cost the run
            continue
        values[m] = theirs.estimate, *found
        said.setdefault(in_words, []).append(metric.name)
    index = pd.Index([metric.name for metric in study.metrics], name="metric")
    return pd.DataFrame(values, index, columns), said


def _is_recall_of_one_class(metric: Metric) -> bool:
    """Without any skill it can be anything from 0 to 1."""
    return (
        isinstance(metric, Counts) and metric.formula is recall and isinstance(metric.average, int)
    )


def _folds(metric: Metric, design: Design, truth: Truth, constants: list[Array]) -> list[HeldOut]:
    folds = []
    for split, constant in zip(design.outer, constants, strict=True):
        responses = {metric.methods[0]: np.repeat(constant[None], len(split.test), axis=0)}
        folds.append(HeldOut(split.repeat, split.test, truth.take(split.test.positions), responses))
    return folds
