"""Scoring the final model on a second table that has the outcome."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.checks import CheckedData
from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.errors import Arg, InputError, some
from dnest.procedure.estimators.wrappers.row_params import bind
from dnest.procedure.metrics import calibration
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.tasks.positive_class import position_of
from dnest.procedure.tasks.regression import Regression
from dnest.procedure.tasks.responses import check_rows
from dnest.procedure.tasks.target import Truth, align, is_numeric
from dnest.process_state import collected_warnings
from dnest.results import tables
from dnest.results.finished import FinishedRun
from dnest.results.new_data.overlap import is_training_data, on_overlap
from dnest.results.new_data.predicting import ready_model, refusing_unfit_rows
from dnest.results.record import RunRecord
from dnest.results.rescorer import Rescorer
from dnest.results.rescoring import is_informative, rescore
from dnest.stats.fixed_model import Sample
from dnest.stats.intervals import Interval

_ENDS = ["estimate", "low", "high"]
_MOST_CLASSES = 20  # with a row of calibration each


@dataclass(frozen=True, eq=False, repr=False)
class Validated:
    """The docstring of `Validation` describes the fields. `record` is the run's."""

    metrics: pd.DataFrame
    calibration: pd.DataFrame
    predictions: pd.DataFrame
    is_training_data: bool
    cautions: list[str]
    record: RunRecord
    markers: dict[str, Any] | None = None


def validate(run: FinishedRun, final_model: Any, data: CheckedData, scoring: Any) -> Validated:
    rescorer, dataset = Rescorer(run), data.dataset
    model = ready_model(final_model, dataset.X, dataset.per_row)
    truth = _truth(dataset, rescorer.truth)
    entries = dict(rescorer.entries(scoring))
    metrics, left_out = _metrics(rescorer, entries, truth, model, asked_for=scoring is not None)
    responses = _responses(model, dataset.X, truth, metrics)
    # The rows of a single group, such as one new hospital, can speak only for that group.
    groups = data.group_codes if data.group_codes is not None and data.group_codes.any() else None
    scorer = _Scorer(Sample(truth, groups, run.record.seed), responses, final_model, dataset)
    rows = [
        scorer.row(metric)
        | {"direction": "higher" if metric.greater_is_better else "lower"}
        | _nested(run, metric.name, entries[metric.name])
        for metric in metrics
    ]
    aspects = list(_calibration(truth, responses))
    columns: dict[str, Any] = {"row": np.arange(data.n_rows), "id": data.ids.to_flat_index()}
    columns |= {"group": dataset.per_row["groups"]} if "groups" in dataset.per_row else {}
    names = getattr(dataset.y, "columns", None)
    predictions = pd.DataFrame(columns | tables.outcomes(truth, responses, names))
    same = is_training_data(run, data)
    cautions = [*([] if same else on_overlap(run, predictions)), *_on_design(run.record, data)]
    return Validated(
        tables.metric_table(rows, [metric.name for metric in metrics]),
        tables.metric_table(list(map(scorer.row, aspects)), [one.name for one in aspects]),
        predictions,
        same,
        [*cautions, *left_out],
        run.record,
    )


def _truth(dataset: Dataset, trained: Truth) -> Truth:
    """The new outcomes, under the run's task and in its spelling of the classes."""
    truth = Truth.of(dataset, trained.task)
    if trained.y is None:
        return truth
    if truth.y is None or truth.y.shape[1:] != trained.y.shape[1:]:
        found = "is None" if truth.y is None else f"has shape {truth.y.shape}"
        raise InputError(Arg("y"), f" {found}, but had {trained.y.shape} in training.")
    if truth.classes is None:
        if is_numeric(trained.y) and not is_numeric(truth.y):
            raise InputError(Arg("y"), f" held numbers in training, but has {some(truth.y[:3])}.")
        return truth
    codes, found = pd.factorize(truth.y)
    positions = {label: position_of(label, truth.classes.tolist()) for label in found.tolist()}
    if unknown := [label for label, at in positions.items() if at is None]:
        raise InputError(
            Arg("y"),
            f" has {some(unknown)}, but the model's classes are {some(truth.classes)}. Code the "
            "outcome as in training.",
        )
    return replace(truth, y=truth.classes[np.array(list(positions.values()))[codes]])


def _metrics(
    rescorer: Rescorer, entries: Mapping[str, Any], truth: Truth, model: Any, asked_for: bool
) -> tuple[list[Metric], list[str]]:
    """Also why any were left out: one of the run's further metrics must not cost the rest."""
    metrics: list[Metric] = []
    left_out = []
    for name, entry in entries.items():
        try:
            metric = rescorer.resolve(name, entry, truth)
            if metric.methods and not any(hasattr(model, method) for method in metric.methods):
                raise InputError(
                    f"The metric {name!r} needs {' or '.join(metric.methods)}, which the final "
                    "model does not offer."
                )
            metrics.append(replace(metric, name=name))
        except InputError as error:
            if asked_for or not metrics:
                raise
            left_out.append(f"{name} is left out. {error}")
    return metrics, left_out


def _responses(model: Any, X: Any, truth: Truth, metrics: list[Metric]) -> dict[str, Array]:
    wanted = [("predict",), *(metric.methods for metric in metrics)]
    wanted += [] if truth.classes is None else [("predict_proba", "decision_function")]
    methods = (next((name for name in some if hasattr(model, name)), None) for some in wanted)
    responses, learned = {}, getattr(model, "classes_", None)
    with refusing_unfit_rows():
        for method in dict.fromkeys(filter(None, methods)):
            responses[method] = align(getattr(model, method)(X), method, learned, truth.classes)
            check_rows(np.shape(responses[method]), len(truth.weights))
    return responses


@dataclass(frozen=True, eq=False)
class _Scorer:
    sample: Sample
    responses: Mapping[str, Array]
    model: Any
    dataset: Dataset

    def row(self, metric: Metric) -> dict[str, Any]:
        try:
            with collected_warnings(), np.errstate(all="ignore"):
                (estimate, bounds), cause = self._score(metric), None
        except Exception as error:  # the metric may be the user's own
            estimate, bounds, cause = np.nan, Interval(np.nan, np.nan, "none"), str(error)
        ends = dict(zip(_ENDS, (estimate, bounds.low, bounds.high), strict=True))
        return ends | {"interval": bounds.method, "cause": cause or ""}

    def _score(self, metric: Metric) -> tuple[float, Interval]:
        truth = self.sample.truth
        if reason := metric.undefined_on(truth):
            raise ValueError(f"The table holds {reason}.")
        if not is_informative(metric, [truth]):
            raise ValueError("The outcomes lack a class that it needs, or do not vary.")
        if metric.methods:
            method = next(name for name in metric.methods if name in self.responses)
            return self.sample.score(metric, self.responses[method])

        def of_model(at: Array, rows: Truth) -> Array:
            assert isinstance(metric, Scorer)
            data = self.dataset.at(at)
            model = bind(self.model, data.per_row) if data.per_row else self.model
            return metric.value(metric.sums_of_model(model, data, rows)[0])

        estimate = float(of_model(np.arange(len(truth.weights)), truth))
        return estimate, self.sample.bootstrap(metric, of_model)


def _nested(run: FinishedRun, name: str, entry: Any) -> dict[str, float]:
    """The run's own estimate by this metric, if its predictions can give one."""
    ends = [np.nan] * len(_ENDS)
    with suppress(InputError):
        ends = rescore(run, {name: entry}, None)[_ENDS].iloc[0].tolist()
    return {f"nested_{end}": value for end, value in zip(_ENDS, ends, strict=True)}


def _calibration(truth: Truth, responses: Mapping[str, Array]) -> Iterator[Metric]:
    task, ratio = truth.task, calibration.ObservedOverExpected
    if task.classes is not None and "predict_proba" in responses:
        risks = ("predict_proba",)
        if task.positive is not None:
            events = {"": task.positive}
        else:
            events = {f":{label}": at for at, label in enumerate(task.classes[:_MOST_CLASSES])}
        for ending, at in events.items():
            yield ratio(name=f"observed_over_expected{ending}", event=at, methods=risks)
            if len(task.classes) == 2:
                yield calibration.Slope(name=f"slope{ending}", event=at, methods=risks)
                yield calibration.Intercept(name=f"intercept{ending}", event=at, methods=risks)
    elif isinstance(task, Regression) and truth.values.ndim == 1:
        if truth.numbers.min() >= 0:
            yield ratio(name="actual_over_expected")
        yield calibration.Slope(name="slope")
        yield calibration.Intercept(name="intercept")


def _on_design(record: RunRecord, data: CheckedData) -> Iterator[str]:
    if record.grouped and data.group_codes is None:
        yield "The run had groups and these rows have none, so they are taken as independent."
    if data.group_codes is not None and not data.group_codes.any():
        yield "The rows are all of one group, so the intervals hold for that group alone."
    if record.weighted and data.dataset.weights is None:
        yield "The run was weighted and these rows are not, so the two estimates differ in kind."
