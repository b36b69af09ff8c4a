"""A classifier that carries a learned calibration, a learned threshold, or both."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure.tasks.target import Truth


class AdjustedClassifier(ClassifierMixin, BaseEstimator):
    """What a refit and the final model are when `threshold` or `calibration` is given.

    Parameters
    ----------
    estimator : classifier
        The user's own, fitted. `fit` fits a clone, which takes its place as ``estimator_``, and
        keeps the adjustments as they are.
    method : {"predict_proba", "decision_function"}
        Its output that the adjustments were learned on.
    calibrator : FrozenEstimator, optional
        Turns that output into probabilities.
    threshold : float, optional
        From this probability of the positive class on, that class is predicted. Without
        probabilities it applies to the decision function, signed to favour that class.
    positive : {0, 1}
        The position of the positive class in ``classes_``.
    """

    positive = 1  # for models that were pickled before this was a parameter

    def __init__(
        self,
        estimator: Any,
        method: str,
        calibrator: Any = None,
        threshold: float | None = None,
        positive: int = 1,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.calibrator = calibrator
        self.threshold = threshold
        self.positive = positive

    def fit(self, X: Any, y: Any, **params: Any) -> Self:
        model = clone(self.estimator)
        model.fit(X, y, **params)
        if self.threshold is not None and len(model.classes_) > 2:
            raise InputError("Only binary classification is supported with a threshold.")
        self.estimator_ = model
        return self

    @property
    def _model(self) -> Any:
        return vars(self).get("estimator_", self.estimator)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self._model, "classes_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.threshold is None
        if hasattr(self.estimator, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags

    def __getattr__(self, name: str) -> Any:
        """What it has learned, such as ``classes_`` and ``coef_``, and a pipeline's steps."""
        if name in ("steps", "named_steps") or (name.endswith("_") and not name.startswith("_")):
            return getattr(self._model, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __getitem__(self, step: Any) -> Any:
        return self._model[step]

    def _has_probabilities(self) -> bool:
        return self.calibrator is not None or self.method == "predict_proba"

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, **params: Any) -> Array:
        output = getattr(self._model, self.method)(X, **params)
        return output if self.calibrator is None else self.calibrator.predict_proba(output)

    @available_if(lambda self: self.calibrator is None and self._model.decision_function)
    def decision_function(self, X: Any, **params: Any) -> Array:
        return self._model.decision_function(X, **params)

    def predict(self, X: Any, **params: Any) -> Array:
        if self.threshold is None:
            codes = self.predict_proba(X, **params).argmax(axis=1)
        else:
            respond = self.predict_proba if self._has_probabilities() else self.decision_function
            reached = scores_of_class(respond(X, **params), self.positive) >= self.threshold
            codes = np.where(reached, self.positive, 1 - self.positive)
        return np.asarray(self.classes_)[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        return float(accuracy_score(y, self.predict(X, **params), sample_weight=sample_weight))


def scores_of_class(outputs: Array, position: int) -> Array:
    """From probabilities of two classes, or a decision function, which favours the second."""
    if outputs.ndim == 2:
        return outputs[:, position].astype(float)
    return outputs.astype(float) * (1 if position else -1)


def fit_calibrator(how: str, method: str, outputs: Array, truth: Truth) -> FrozenEstimator:
    """scikit-learn's own calibration, on outputs that a model has already given."""
    rows = np.arange(len(outputs))
    echo = FrozenEstimator(_Echo(method, truth.labels))
    calibrator = CalibratedClassifierCV(echo, method=how, cv=[(rows, rows)], ensemble=True)
    weights = truth.weights if truth.weighted else None
    calibrator.fit(outputs, truth.values, sample_weight=weights)
    return FrozenEstimator(calibrator.set_params(cv=None))  # the final model holds no rows


class _Echo(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its output."""

    def __init__(self, method: str, classes: Array) -> None:
        self.method = method
        self.classes = classes

    @property
    def classes_(self) -> Array:
        return self.classes

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self

    def predict(self, X: Array) -> Array:
        return self.classes[X.argmax(axis=1) if X.ndim > 1 else (X > 0).astype(int)]

    @available_if(lambda self: self.method == "decision_function")
    def decision_function(self, X: Array) -> Array:
        return X

    @available_if(lambda self: self.method == "predict_proba")
    def predict_proba(self, X: Array) -> Array:
        return X
