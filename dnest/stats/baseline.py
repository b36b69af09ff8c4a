"""A model without skill on the same outer folds, and the run's paired difference from it."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.counts import Counts, recall
from dnest.procedure.metrics.ranking import Auc
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.splits.design import Design
from dnest.procedure.study import Study
from dnest.procedure.tasks.target import Truth, is_numeric
from dnest.stats.constants import Constants, Learner, is_users_loss
from dnest.stats.differences import Difference, paired, tested
from dnest.stats.scores import HeldOut, score


def against_baseline(
    study: Study,
    pooled: Sequence[Pooled],
    metrics: pd.DataFrame,
    truth: Truth,
    constants: Constants | None,
) -> tuple[pd.DataFrame, str | None]:
    """The table by metric, and the model in words. Without `constants` there is no baseline."""
    columns = ["estimate", *Difference._fields]
    values = np.full((len(pooled), len(columns)), np.nan)
    said: dict[str, list[str]] = {}
    for m, metric in enumerate(study.metrics):
        if constants is None or not metric.methods or _is_recall_of_one_class(metric):
            continue
        if np.isnan(pooled[m].estimate):
            continue
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                learn, constant = constants.suited_to(metric)
                folds = _predict(metric, learn, study.design, _for(metric, truth, constants))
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
        said.setdefault(constant, []).append(metric.name)
    index = pd.Index([metric.name for metric in study.metrics], name="metric")
    return pd.DataFrame(values, index, columns), _in_words(said)


def _is_recall_of_one_class(metric: Metric) -> bool:
    """Without any skill it can be anything from 0 to 1."""
    return (
        isinstance(metric, Counts) and metric.formula is recall and isinstance(metric.average, int)
    )


def _for(metric: Metric, truth: Truth, constants: Constants) -> Truth:
    """dnest's own metrics give the same for numbered classes as for text, and much sooner."""
    foreign = isinstance(metric, Scorer) or is_users_loss(metric)
    if truth.classes is None or foreign or is_numeric(truth.classes):
        return truth
    return Truth(constants.codes, truth.weights, truth.weighted, np.arange(len(truth.classes)))


def _predict(metric: Metric, learn: Learner, design: Design, truth: Truth) -> list[HeldOut]:
    method, n = metric.methods[0], len(truth.weights)
    labels = truth.classes if method == "predict" else None
    # Where the folds partition the rows, a class is commonest in one training set alone only
    # because its rows are few in that test set: leave-one-out on two equal classes would get
    # every row wrong. So the training sets choose one class together.
    agreed = learn(truth.weights) if labels is not None and design.partitions else None
    folds = []
    for split in design.outer:
        constant: Array = learn(truth.weights * split.train.mask(n)) if agreed is None else agreed
        if labels is not None:
            constant = labels[[constant]].reshape(())
        elif truth.classes is None:
            constant = constant.reshape(truth.values.shape[1:])
        responses = {method: np.repeat(constant[None], len(split.test), axis=0)}
        folds.append(HeldOut(split.repeat, split.test, truth.take(split.test.positions), responses))
    return folds


def _in_words(said: dict[str, list[str]]) -> str | None:
    if not said:
        return None
    parts = [f"{constant} (for {', '.join(names)})" for constant, names in said.items()]
    return f"always predicting {' or '.join(parts if len(said) > 1 else said)}"
