"""Whether a result came from a study, as far as its record can tell."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from dnest.errors import Arg, InputError
from dnest.procedure import rules
from dnest.procedure.study import Study
from dnest.results.data_summary import DataSummary

_DIGESTS = {
    "outer folds": "the rows that each outer fold trains on and holds out",
    "y": "the values of y",
    "X": "the features",
}


def check_result(result: Any, study: Study, data: DataSummary) -> None:
    if not all(hasattr(result, table) for table in ("folds", "inner", "record")):
        raise InputError(
            f"result must be a dnest.Result; received a {type(result).__name__}. Pass what "
            "plan.run() or dnest.load(folder) returns."
        )
    if difference := next(_differences(result, study, data), None):
        raise InputError(
            Arg("result"),
            f" is of another plan: it differs in {difference}. ",
            Arg("plan.run", "Pass a run of this plan, or draw the graph without one."),
        )


def _differences(result: Any, study: Study, data: DataSummary) -> Iterator[str]:
    record, design, adjusting = result.record, study.design, study.adjusting
    has_threshold = bool(adjusting and adjusting.threshold)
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
        "the calibration": (record.calibration, adjusting and adjusting.calibration),
        "having a threshold": (bool(record.threshold_metric), has_threshold),
    }
    for name, (theirs, ours) in facts.items():
        if theirs != ours:
            yield f"{name} ({theirs} in the run, {ours} here)"
    if not all(map(_same_settings, result.candidates.params, study.candidates.params)):
        yield "the candidates' parameters"
    digests = data.digests()
    yield from (words for part, words in _DIGESTS.items() if record.digests[part] != digests[part])


def _same_settings(theirs: Mapping[str, Any], ours: Mapping[str, Any]) -> bool:
    """A saved run keeps only the text of a value that is an object, so those are not compared."""
    return theirs.keys() == ours.keys() and all(
        value == theirs[name] or value != value
        for name, value in ours.items()
        if isinstance(value, int | float | str | np.integer | None)
    )
