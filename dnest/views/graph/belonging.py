"""Whether a result came from a study, as far as the result's own tables can tell."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dnest.errors import Arg, InputError
from dnest.procedure import rules
from dnest.procedure.study import Study
from dnest.stats.digests import digest_of_features


def check_result(result: Any, study: Study, dataset: Any) -> None:
    if not all(hasattr(result, table) for table in ("folds", "inner", "record")):
        raise InputError(
            f"result must be a dnest.Result; received a {type(result).__name__}. Pass what "
            "plan.run() or dnest.load(folder) returns."
        )
    if difference := next(_differences(result, study, dataset), None):
        raise InputError(
            Arg("result"),
            f" is of another plan: it differs in {difference}. ",
            Arg("plan.run", "Pass a run of this plan, or draw the graph without one."),
        )


def _differences(result: Any, study: Study, dataset: Any) -> Iterator[str]:
    record, design = result.record, study.design
    facts = {
        "the number of rows": (record.n_rows, design.separation.n_rows),
        "the number of outer folds": (len(result.folds), len(design.outer)),
        "the number of inner folds": (record.n_inner, len(design.branches[0].inner)),
        "the inner folds": (record.inner, design.inner_kind),
        "the search": (record.search, study.search),
        "the number of candidates": (record.n_candidates, study.candidates.n_tried),
        "the estimator": (record.estimator, study.candidates.description),
        "the metric": (result.metrics.index[0], study.metrics[0].name),
        "the rule": (record.rule, rules.name_of(study.rule) or record.rule),
        "the pooling": (record.pooling, study.pooling),
        "the seed": (record.seed, study.seed),
        "having a final model": (record.final_params is not None, design.final is not None),
    }
    for name, used in {
        "calibration": record.calibration,
        "threshold": record.threshold_metric,
    }.items():
        ours = getattr(study.adjusting, name, None)
        facts[f"having a {name}"] = bool(used), ours is not None
    for name, (theirs, ours) in facts.items():
        if theirs != ours:
            yield f"{name} ({theirs} in the run, {ours} here)"
    if not all(map(_same_settings, result.candidates.params, study.candidates.params)):
        yield "the candidates' parameters"
    predictions = result.predictions
    rows, at = predictions.row.to_numpy(), predictions.groupby(["repeat", "fold"]).indices
    for split in design.outer:
        held_out = rows[at.get((split.repeat, split.fold), [])]
        if not np.array_equal(np.sort(held_out), np.sort(split.test.positions)):
            yield f"the rows that outer fold {split.fold} holds out"
    y = np.asarray(getattr(dataset, "y", None))
    if y.ndim == 1 and "y_true" in predictions and not _same_values(y[rows], predictions.y_true):
        yield "the values of y"
    if dataset is not None and record.digests["X"] != digest_of_features(dataset.X):
        yield "the features"


def _same_settings(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> bool:
    """A saved run keeps only the text of a value that is an object, so those are not compared."""
    return theirs.keys() == ours.keys() and all(
        value == theirs[name] or value != value
        for name, value in ours.items()
        if isinstance(value, int | float | str | np.integer | None)
    )


def _same_values(ours: Any, theirs: Any) -> bool:
    theirs = np.asarray(theirs)
    if ours.dtype.kind in "biuf" and theirs.dtype.kind in "biuf":
        return np.allclose(ours, theirs, rtol=1e-6, atol=0, equal_nan=True)
    return bool((ours == theirs).all()) or np.array_equal(ours.astype(str), theirs.astype(str))
