"""Nodes that learn a calibration and a threshold from the winner's inner held-out predictions."""

from dataclasses import replace

import numpy as np

from dnest.data.dataset import Dataset
from dnest.data.rows import Array, Rows
from dnest.graph.required import must_succeed
from dnest.graph.values import Adjustment, Context, Selection
from dnest.models.adjusted import fit_calibrator
from dnest.procedure.target import Truth
from dnest.procedure.thresholds import best_threshold


def calibrate(train: Dataset, selection: Selection, context: Context, where: str) -> Adjustment:
    assert context.adjusting is not None
    method, outputs, truth = _held_out(train, selection, context)
    learn = fit_calibrator, context.adjusting.calibration, method, outputs, truth
    return Adjustment(method, must_succeed(f"Calibrating in {where}", context, *learn).value)


def tune_threshold(
    train: Dataset, selection: Selection, context: Context, where: str, before: Adjustment | None
) -> Adjustment:
    assert context.adjusting is not None
    method, outputs, truth = _held_out(train, selection, context)
    if before is not None:
        outputs = before.calibrator.predict_proba(outputs)
    scores, usual = (outputs[:, 1], 0.5) if outputs.ndim == 2 else (outputs, 0.0)
    search = best_threshold, context.adjusting.threshold, truth, scores, usual
    threshold = must_succeed(f"Tuning the threshold in {where}", context, *search).value
    return replace(before or Adjustment(method), threshold=threshold)


def _held_out(train: Dataset, selection: Selection, context: Context) -> tuple[str, Array, Truth]:
    rows = Rows(np.concatenate([rows.positions for rows, _ in selection.held_out]))
    methods, outputs = zip(*(output for _, output in selection.held_out), strict=True)
    truth = Truth.of(train, context.classes).take(train.locate(rows))
    return methods[0], np.concatenate(outputs), truth
