"""Predicting one column of class labels."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from dnest.data.rows import Array
from dnest.errors import Arg, InputError, some
from dnest.procedure.metrics import per_row
from dnest.procedure.metrics.base import Metric
from dnest.procedure.metrics.scorers import Scorer
from dnest.procedure.splits.design import Design
from dnest.procedure.tasks.base import Baseline, Task
from dnest.procedure.tasks.constants import Learner, best_of, in_each_fold, is_users_loss, sample_of
from dnest.procedure.tasks.target import Truth, is_numeric

_MOST_CLASSES_TRIED = 20


class Classification(Task):
    name = "classification"
    recorded_names = ("binary", "multiclass")
    default_metrics = ("log_loss", "accuracy", "balanced_accuracy")
    default_preset = "logistic"
    link = "logit"
    pooled_metrics = "'log_loss' or 'balanced_accuracy'"
    plots = ("roc", "precision_recall", "calibration", "confusion")
    stratified = True
    replays_scorers = True

    @classmethod
    def of(cls, y: Array | None) -> Self | None:
        if y is None:
            raise InputError("y is None, but classification needs labels. Give y.")
        if y.dtype.names:
            return None
        if y.dtype.kind == "f" and (fractional := y[y != np.round(y)]).size:
            raise InputError(
                Arg("y"),
                f" is continuous ({some(fractional[:3])}, ...), but the estimator or the metric "
                "is for classes. Use a regressor and a regression metric, or give class labels.",
            )
        if y.ndim > 1:
            return None
        try:
            classes = np.sort(pd.unique(y).astype(y.dtype))
        except TypeError as error:
            raise InputError(
                Arg("y"), f" mixes labels of different types ({some(pd.unique(y))}). Use one type."
            ) from error
        if len(classes) < 2:
            raise InputError(
                Arg("y"), f" has a single class, {some(classes)}; classification needs two."
            )
        return cls(classes)

    @property
    def recorded_name(self) -> str:
        return "binary" if self.classes is not None and len(self.classes) == 2 else "multiclass"

    def strata(self, y: Any) -> Array:
        return np.ravel(y)

    def baseline(self, truth: Truth) -> Baseline:
        return _ConstantClass(truth)


class _ConstantClass(Baseline):
    """Its learners give a class by its position among the labels."""

    def predict(self, metric: Metric, design: Design) -> tuple[Truth, list[Array], str]:
        truth, (learn, name) = self._truth_for(metric), self._learner(metric)
        if metric.methods[0] != "predict":
            return truth, in_each_fold(learn, design, truth.weights), name
        # Where the folds partition the rows, a class is commonest in one training set alone only
        # because its rows are few in that test set: leave-one-out on two equal classes would get
        # every row wrong. So the training sets choose one class together.
        if design.partitions:
            codes = [learn(truth.weights)] * len(design.outer)
        else:
            codes = in_each_fold(learn, design, truth.weights)
        return truth, [truth.labels[[code]].reshape(()) for code in codes], name

    def _truth_for(self, metric: Metric) -> Truth:
        """dnest's own metrics give the same for numbered classes as for text, and much sooner."""
        truth = self.truth
        if isinstance(metric, Scorer) or is_users_loss(metric) or is_numeric(truth.labels):
            return truth
        return replace(truth, y=truth.codes, task=Classification(np.arange(len(truth.labels))))

    def _learner(self, metric: Metric) -> tuple[Learner, str]:
        if metric.methods[0] == "predict_proba":
            return self._shares, "the class shares of the training rows"
        if metric.methods[0] == "decision_function":
            n = len(self.truth.labels)
            return lambda _: np.zeros(() if n == 2 else n), "the same score"
        if getattr(metric, "losses", None) in (per_row.right, per_row.wrong):
            return lambda weights: np.asarray(self._shares(weights).argmax()), "the commonest class"
        return lambda weights: self._best_class(metric, weights), "the class that scores best"

    def _shares(self, weights: Array) -> Array:
        return np.bincount(self.truth.codes, weights, len(self.truth.labels)) / weights.sum()

    def _best_class(self, metric: Metric, weights: Array) -> Array:
        labels, shares = self.truth.labels, self._shares(weights)
        tried = np.argsort(-shares, kind="stable")[:_MOST_CLASSES_TRIED]
        if isinstance(positive := getattr(metric, "average", None), int):
            return np.asarray(positive)
        # A row for each class is enough, unless the metric is a scorer, which may take no weights.
        by_rows = isinstance(metric, Scorer) and not self.truth.weighted
        truth = (
            sample_of(self.truth, weights)
            if by_rows
            else Truth(labels, shares, True, self.truth.task)
        )
        return np.asarray(tried[best_of(metric, truth, labels[tried])])
