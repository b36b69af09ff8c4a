"""Rebuilding the outer folds and their predictions from a run's tables, to score them again."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from dnest.data.rows import Array, Rows
from dnest.errors import Arg, InputError
from dnest.graph.nodes.node_results import Pooled
from dnest.procedure.metrics import catalogue
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.costs import Costs
from dnest.procedure.splits.design import Design, Separation, Split
from dnest.procedure.tasks.registry import recorded_task
from dnest.procedure.tasks.regression import Regression
from dnest.procedure.tasks.responses import check_columns
from dnest.procedure.tasks.target import Truth
from dnest.results.finished import FinishedRun
from dnest.stats.scores import HeldOut, score

_STEMS = {"predict": "y_pred", "predict_proba": "proba", "decision_function": "decision"}


class Rescorer:
    """Scores a run's held-out predictions again, by any metric that needs nothing else."""

    def __init__(self, result: FinishedRun, prefix: str = "") -> None:
        """`prefix` picks another model's columns of predictions."""
        self.result, self._prefix = result, prefix
        self.pooling = result.record.pooling
        self.rows: Array = result.predictions["row"].to_numpy()
        found = result.predictions.groupby(["repeat", "fold"]).indices
        self._places = list(zip(result.folds["repeat"], result.folds["fold"], strict=True))
        # For each outer fold, where its rows are in the table of predictions.
        self.at: list[Array] = [found[place] for place in self._places]

    @cached_property
    def design(self) -> Design:
        """The outer splits, for intervals. Training sets are placeholders of the right size."""
        record, table, groups = self.result.record, self.result.predictions, None
        if "group" in table:
            groups = np.zeros(record.n_rows, dtype=int)
            groups[self.rows] = pd.factorize(table["group"])[0]
        sized = cache(lambda n: Rows(np.arange(n)))
        sizes = self.result.folds["n_train"]
        outer = tuple(
            Split(sized(n), Rows(self.rows[at]), *place)
            for n, at, place in zip(sizes, self.at, self._places, strict=True)
        )
        separation = Separation(record.n_rows, groups)
        facts = record.partitions, record.time_ordered, record.outer, record.inner
        return Design(outer, (), None, separation, *facts)

    @cached_property
    def truth(self) -> Truth:
        """The targets and weights of every row of the table of predictions."""
        record, table = self.result.record, self.result.predictions
        y = self._block("y_true")
        fields: Any = record.y_fields
        if fields:
            columns = [table[f"y_true_{name}"].to_numpy() for name in fields]
            y = np.asarray(np.rec.fromarrays(columns, names=fields))
        classes = None if record.classes is None or y is None else np.array(record.classes, y.dtype)
        weighted = "weight" in table
        weights = table["weight"].to_numpy() if weighted else np.ones(len(table))
        return Truth(y, weights, weighted, recorded_task(record.task, classes, record.positive))

    @cached_property
    def weights(self) -> list[Array]:
        return [self.truth.weights[at] for at in self.at]

    @cached_property
    def folds(self) -> list[HeldOut]:
        blocks = {method: self._block(self._prefix + stem) for method, stem in _STEMS.items()}
        folds = []
        for split, at in zip(self.design.outer, self.at, strict=True):
            taken = {method: block[at] for method, block in blocks.items() if block is not None}
            # The winners of different folds may offer different methods.
            responses = {method: v for method, v in taken.items() if not pd.isna(v).all()}
            folds.append(HeldOut(split.repeat, split.test, self.truth.take(at), responses))
        return folds

    def _block(self, stem: str) -> Array | None:
        table = self.result.predictions
        if stem in table:
            return table[stem].to_numpy()
        names = [name for name in table if name.startswith(f"{stem}_")]
        return table[names].to_numpy() if names else None

    def entries(self, scoring: Any) -> Sequence[tuple[str, Any]]:
        """As `catalogue.listed`. None is all of the run's metrics."""
        return catalogue.listed(list(self.result.metrics.index) if scoring is None else scoring)

    def is_own(self, entry: Any) -> bool:
        return isinstance(entry, str) and entry in self.result.metrics.index

    def has_failed(self, entry: Any) -> bool:
        return self.is_own(entry) and bool(np.isnan(self.result.metrics["estimate"][entry]))

    def as_recorded(self, name: str) -> Pooled:
        """The scores of one of the run's own metrics, read from its tables."""
        result, influence = self.result, None
        if name in result.influence:
            values = result.influence[name].to_numpy()
            influence = [values[at] for at in self.at]
        scores = result.folds["score" if name == result.metrics.index[0] else f"score_{name}"]
        return Pooled(float(result.metrics["estimate"][name]), scores.to_numpy(), influence)

    def metric(self, name: str, entry: Any) -> Metric:
        """Refuses a metric that needs more than the result holds."""
        metric = self.resolve(name, entry, self.truth)
        if not metric.methods:
            raise InputError(
                f"The metric {name!r} needs the fitted models or X, and a result keeps only "
                "predictions. Give a metric's name, make_scorer(...) or dnest.Loss(...), or run "
                "again with it in scoring."
            )
        if lacking := sum(fold.method_for(metric) is None for fold in self.folds):
            raise InputError(
                f"The metric {name!r} needs {' or '.join(metric.methods)}, which was not stored "
                f"for {lacking:,} of the {len(self.folds):,} outer folds. Choose another metric, "
                "or run again with it in scoring and a model that offers that."
            )
        return metric

    def definition(self, name: str) -> str | Costs | Metric:
        """One of the run's own metrics, in a form that can score other predictions."""
        definition = self.result.record.scoring[name]
        if not isinstance(definition, dict):
            return definition if isinstance(definition, str) else Costs(definition)
        if (found := self.result._live_metrics.get(name)) is None:
            raise InputError(
                f"The metric {name!r} is your own, and a saved result holds no code. ",
                Arg("dnest.Loss", "Pass the Loss or scorer itself, or name"),
                " other metrics.",
            )
        return found

    def resolve(self, name: str, entry: Any, truth: Truth) -> Metric:
        """For scoring `truth`. The name of one of the run's metrics means what it meant there."""
        entry = self.definition(entry) if self.is_own(entry) else entry
        if isinstance(entry, Metric):
            return entry
        if isinstance(truth.task, Regression) and catalogue.is_for_classes(entry):
            raise InputError(
                f"The metric {name!r} is for classifiers, but this run is a regression. Use a "
                "metric such as 'mse'."
            )
        return catalogue.resolve(name, entry, truth)

    def score(self, metric: Metric) -> Pooled:
        """Over all outer folds. A fold in which the metric is undefined is an error."""
        if metric.per_fold or self.pooling == "folds":
            for (repeat, number), fold in zip(self._places, self.folds, strict=True):
                if reason := metric.undefined_on(fold.truth):
                    raise InputError(
                        f"The metric {metric.name!r} is computed in each fold, but outer fold "
                        f"{number} of repeat {repeat} holds {reason}. Choose another metric, or "
                        "run again with fewer or stratified folds."
                    )
        return self.score_folds(metric, self.folds)

    def _check_columns(self, metric: Metric, fold: HeldOut) -> None:
        """Columns that none of the run's own metrics read have not been checked yet."""
        method, classes = str(fold.method_for(metric)), self.truth.classes
        if method != "predict" and classes is not None:
            check_columns(fold.responses[method], method, classes, len(classes))

    def score_folds(self, metric: Metric, folds: Sequence[HeldOut]) -> Pooled:
        try:
            self._check_columns(metric, folds[0])
            return score(metric, folds, self.pooling)
        except Exception as error:  # the metric may be the user's own
            raise InputError(
                f"The metric {metric.name!r} cannot be computed from this run's predictions. "
                f"Choose another. It says: {error}"
            ) from error
