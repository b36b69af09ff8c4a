"""Checks that each fold has the classes and weights that fitting and scoring need."""

from collections.abc import Iterator, Sequence

import numpy as np

from dnest.data.rows import Rows
from dnest.errors import Arg, InputError, Message, some, warn
from dnest.procedure.metrics.base import Metric, Pooling
from dnest.procedure.rules import ONE_SE
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.target import Truth


def check_training_sets(design: Design, truth: Truth) -> None:
    if not truth.weighted and truth.classes is None:
        return
    lacking: dict[str, list[object]] = {}
    for where, rows in _training_sets(design):
        at = rows.positions
        if not truth.weights[at].any():
            raise InputError(
                f"Every training row of {where} has zero weight. Drop the rows of zero weight."
            )
        if truth.classes is not None:
            absent = np.bincount(truth.codes[at], minlength=len(truth.classes)) == 0
            if absent.any():
                lacking[where] = truth.classes[absent].tolist()
    if lacking:
        where, classes = next(iter(lacking.items()))
        warn(
            f"{len(lacking)} training set(s) lack a class: {where} has no row of class "
            f"{some(classes)}. Models fitted there give that class probability 0. Merge rare "
            "classes, or stratify the folds."
        )


def _training_sets(design: Design) -> Iterator[tuple[str, Rows]]:
    yield from ((branch.name, branch.train) for branch in design.branches)
    for branch in design.all_branches:
        for j, split in enumerate(branch.inner):
            yield f"inner fold {j} of {branch.name}", split.train


def check_held_out_sets(
    design: Design, truth: Truth, metrics: Sequence[Metric], pooling: Pooling, needs_se: bool
) -> None:
    """Refuse a first metric that has no value in a fold where it needs one; warn of others."""
    for metric, error in _unscorable(design, truth, metrics, pooling, needs_se):
        if metric is metrics[0]:
            raise error
        warn(Message(error, " As it is, this metric will be NaN."))


def count_unscorable(
    design: Design, truth: Truth, metrics: Sequence[Metric], pooling: Pooling, needs_se: bool
) -> int:
    """The metrics that would have no estimate. Without the first, none has one."""
    lost = [metric for metric, _ in _unscorable(design, truth, metrics, pooling, needs_se)]
    return len(metrics) if lost and lost[0] is metrics[0] else len(lost)


def _unscorable(
    design: Design, truth: Truth, metrics: Sequence[Metric], pooling: Pooling, needs_se: bool
) -> Iterator[tuple[Metric, InputError]]:
    for metric in metrics:
        try:
            if metric.per_fold or pooling == "folds":
                for split, branch in zip(design.outer, design.branches, strict=True):
                    _check_defined(metric, truth, split.test, branch.name, pooling)
            if metric is metrics[0]:
                _check_inner_folds(design, truth, metric, pooling, needs_se)
        except InputError as error:
            yield metric, error


def _check_inner_folds(
    design: Design, truth: Truth, metric: Metric, pooling: Pooling, needs_se: bool
) -> None:
    for branch in design.all_branches:
        if needs_se and len(branch.inner) < 2:
            raise InputError(
                ONE_SE, " needs at least 2 inner folds for a standard error; there is 1."
            )
        if metric.per_fold or pooling == "folds" or needs_se:
            for j, split in enumerate(branch.inner):
                where = f"inner fold {j} of {branch.name}"
                _check_defined(metric, truth, split.test, where, pooling)


def _check_defined(metric: Metric, truth: Truth, rows: Rows, where: str, pooling: Pooling) -> None:
    if reason := metric.undefined_on(truth.take(rows.positions)):
        if not metric.per_fold:
            way_out: str = Arg("dnest.Best", "the rule dnest.Best()")
            if pooling == "folds":
                way_out = Arg("pooling", 'pooling="rows"', "rows")
        else:
            way_out = f"a metric that pools rows, such as {truth.task.pooled_metrics}"
        raise InputError(
            Arg("scoring"),
            f" {metric.name!r} is undefined in {where}, which holds {reason}. Use fewer or "
            "stratified folds, or ",
            way_out,
            ".",
        )
