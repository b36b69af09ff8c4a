"""Nodes that learn a calibration and a threshold from the winner's inner held-out predictions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_softmax, softmax

from dnest.data.dataset import Dataset, n_rows
from dnest.data.rows import Array, Rows
from dnest.graph.nodes.node_results import Adjustment, Context, Output, Scores, Selection
from dnest.graph.user_code.required import must_succeed
from dnest.models.adjusted import fit_calibrator, scores_of_class
from dnest.models.recalibration import Recalibration, class_scores, fit_slope
from dnest.procedure.adjusting.arguments import Labels, joined
from dnest.procedure.adjusting.thresholds import best_threshold, decided
from dnest.procedure.estimators.estimator_types import offers
from dnest.procedure.tasks.target import Truth

HeldOut = Sequence[tuple[Labels, Output]]  # one candidate's, for each inner fold


def calibrate(selection: Selection, context: Context, where: str) -> Adjustment:
    assert context.adjusting is not None
    method, outputs, truth = _pooled(selection.held_out, context)
    learn = fit_calibrator, context.adjusting.calibration, method, outputs, truth
    calibrator = must_succeed(f"Calibrating in {where}", context, *learn).value
    return Adjustment(method, calibrator, inner_risks=calibrator.predict_proba(outputs))


def recalibrate(
    selection: Selection, context: Context, where: str, train: Dataset, *inner: Rows
) -> Adjustment:
    """The calibration "logistic". Of `train` it reads only each inner fold's share of classes."""
    method, _, truth = _pooled(selection.held_out, context)
    labels = train.with_features(np.empty((n_rows(train.X), 0)))
    # A model without probabilities has scores that are no log odds.
    in_log_odds = offers(selection.recipe.build(), "predict_proba")

    def log_shares(rows: Dataset) -> Array:
        known = Truth.of(rows, context.task)
        return np.log(np.bincount(known.codes, known.weights) / known.weights.sum()) * in_log_odds

    by_fold = zip(selection.held_out, inner, strict=True)
    scores = np.concatenate(
        [
            class_scores(output, method) - log_shares(labels.select(rows))
            for (_, (_, output)), rows in by_fold
        ]
    )
    learn = fit_slope, scores, truth.codes, truth.weights
    slope, intercepts = must_succeed(f"Calibrating in {where}", context, *learn).value
    calibrator = Recalibration(method, slope, intercepts - slope * log_shares(labels))
    return Adjustment(method, calibrator, inner_risks=softmax(slope * scores + intercepts, axis=1))


def tune_threshold(
    selection: Selection, context: Context, where: str, before: Adjustment | None
) -> Adjustment:
    method, outputs, truth = _pooled(selection.held_out, context)
    if before is not None:
        outputs = before.inner_risks
    tuned = must_succeed(
        f"Tuning the threshold in {where}", context, threshold_for, outputs, truth, context
    )
    return replace(before or Adjustment(method), threshold=tuned.value)


def sums_at_own_thresholds(
    blocks: Sequence[Scores], n_folds: int, context: Context
) -> Iterator[tuple[int, Array | float]]:
    """Each candidate's sums in every inner fold, at the threshold that it would get if it won."""
    by_candidate: dict[int, dict[int, tuple[Labels, Output]]] = defaultdict(dict)
    for block in blocks:
        for c, output in block.outputs.items():
            by_candidate[c][block.fold] = block.labels, output
    for c, by_fold in by_candidate.items():
        if len(by_fold) == n_folds:
            held_out = [by_fold[j] for j in range(n_folds)]
            sums = context.environment.call(_sums_at_best, held_out, context).value
            yield c, np.nan if sums is None else sums


def with_least_log_loss(blocks: Sequence[Scores], candidates: list[int]) -> int:
    """The one whose inner predictions are the best risks; the first, if that ties too."""
    if len(candidates) == 1:
        return candidates[0]

    def loss(c: int) -> float:
        total = 0.0
        for block in {block.fold: block for block in blocks if c in block.outputs}.values():
            (method, output), labels = block.outputs[c], block.labels
            logs = log_softmax(class_scores(output, method), axis=1)
            total -= np.average(logs[np.arange(len(logs)), labels.codes], weights=labels.weights)
        return round(total, 6)

    return min(candidates, key=loss)


def _sums_at_best(held_out: HeldOut, context: Context) -> Array:
    _, outputs, pooled = _pooled(held_out, context)
    threshold, sums = threshold_for(outputs, pooled, context), []
    for labels, (_, output) in held_out:
        said = decided(scores_of_class(output, pooled.task.threshold_class) >= threshold, pooled)
        sums.append(context.metrics[0].sums(joined([labels], pooled.task), said[None])[0])
    return np.array(sums)


def threshold_for(outputs: Array, truth: Truth, context: Context) -> float:
    assert context.adjusting and context.adjusting.threshold
    if not np.isfinite(outputs).all():
        raise ValueError("The model's probabilities or decisions are not all finite.")
    usual = 0.5 if outputs.ndim == 2 else 0.0
    scores = scores_of_class(outputs, truth.task.threshold_class)
    return best_threshold(context.adjusting.threshold, truth, scores, usual)


def _pooled(held_out: HeldOut, context: Context) -> tuple[str, Array, Truth]:
    methods, outputs = zip(*(output for _, output in held_out), strict=True)
    truth = joined([labels for labels, _ in held_out], context.task)
    return methods[0], np.concatenate(outputs), truth
