"""scikit-learn scorers, and the user's own, as metrics."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import Tags

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.procedure.metrics.base import Metric, PerFold, fold_sums
from dnest.procedure.metrics.ranking import lacks_classes
from dnest.procedure.target import Truth

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class _Playback(BaseEstimator):
    """Stands in for a model whose predictions are already made."""

    def __init__(self, answers: dict[str, Callable[[], Array]], classes: Array | None) -> None:
        self.answers = answers
        self.classes = classes

    def __getattr__(self, name: str) -> Any:
        if name == "classes_":
            return self.classes
        if name not in _METHODS or name not in self.answers:
            raise AttributeError(name)

        def method(X: Any) -> Array:
            return self.answers[name]()

        method.__name__ = name  # scorers tell probabilities from decisions by this
        return method

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        return tags


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer(PerFold):
    """With `methods`, the scorer is fed stored predictions; without, it gets the model."""

    scorer: Callable[..., float]
    classes_needed: int = 0
    rows_needed: int = 1

    def score(self, truth: Truth, predicted: Array) -> float:
        # Any of its methods will do: only binary probabilities need to be told from the rest.
        method = self.methods[0]
        if len(self.methods) > 1 and {"predict_proba", "decision_function"} <= set(self.methods):
            method = "predict_proba" if predicted.ndim == 2 else "decision_function"
        model = _Playback({method: predicted.copy}, truth.classes)
        return self._call(model, None, truth.values.copy(), truth)

    def sums_of_model(self, model: Any, data: Dataset, truth: Truth) -> Array:
        data = data.copy()  # the scorer may write into it
        return fold_sums([self._call(model, data.X, data.y, truth)], truth)

    def _call(self, model: Any, X: Any, y: Any, truth: Truth) -> float:
        weights = {"sample_weight": truth.weights.copy()} if truth.weighted else {}
        score = self.scorer(model, X, y, **weights)
        if np.size(score) != 1 or isinstance(score, dict):
            raise ValueError(f"A scorer must return one number; it returned {score!r:.60}.")
        return float(np.ravel(score)[0])

    def undefined_on(self, truth: Truth) -> str | None:
        if len(truth.weights) < self.rows_needed:
            return "a single row"
        if self.classes_needed and (lack := lacks_classes(truth, self.classes_needed)):
            return lack
        return super().undefined_on(truth)


def own_score(model: Any, X: Any, y: Any, **weights: Array) -> float:
    return model.score(X, **weights) if y is None else model.score(X, y, **weights)


def from_scorer(scorer: Callable[..., float], name: str, truth: Truth, *, replay: bool) -> Metric:
    """`replay` says whether this target's predictions are plain arrays that can be stored."""
    made_by_sklearn = type(scorer) is type(get_scorer("accuracy"))
    methods = _methods_asked(scorer, name, truth) if made_by_sklearn and replay else ()
    if truth.weighted and not made_by_sklearn:
        try:
            inspect.signature(scorer).bind(None, None, None, sample_weight=None)
        except TypeError as error:
            raise _takes_no_weights(name) from error
    n_classes = 0 if truth.classes is None else len(truth.classes)
    needs_two = name.startswith("roc_auc") or "likelihood_ratio" in name
    needs_all = name.startswith(("average_precision", "roc_auc_ovo", "top_k", "d2_log", "d2_brier"))
    return Scorer(
        name=name,
        scorer=scorer,
        methods=methods,
        classes_needed=n_classes if needs_all else min(n_classes, 2 * needs_two),
        rows_needed=2 if name.startswith(("d2_", "explained_variance", "r2")) else 1,
    )


def _methods_asked(scorer: Callable[..., float], name: str, truth: Truth) -> tuple[str, ...]:
    """Watch which method the scorer calls, withhold it, and watch again."""
    sample = truth.take(np.arange(min(len(truth.weights), 20)))
    weights = {"sample_weight": sample.weights} if truth.weighted else {}
    asked: list[str] = []

    def answer(method: str) -> Callable[[], Array]:
        def respond() -> Array:
            asked.append(method)
            if method == "predict" or truth.classes is None:
                return sample.values.copy()
            chances = np.eye(len(truth.classes))[sample.codes]
            binary_decision = method == "decision_function" and len(truth.classes) == 2
            return chances[:, 1] if binary_decision else chances

        return respond

    for turn in range(len(_METHODS)):
        model = _Playback({m: answer(m) for m in _METHODS if m not in asked}, truth.classes)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                scorer(model, None, sample.values.copy(), **weights)
        except Exception as error:  # made-up predictions may well upset the metric itself
            if isinstance(error, TypeError) and "sample_weight" in str(error):
                raise _takes_no_weights(name) from error
            if not asked:
                raise InputError(f"scoring {name!r} does not suit y: {error}") from error
        if len(asked) == turn:
            break
    interchangeable = len(asked) == 1 or set(asked) == {"predict_proba", "decision_function"}
    return tuple(asked) if interchangeable and "predict_log_proba" not in asked else ()


def _takes_no_weights(name: str) -> InputError:
    return InputError(
        f"sample_weight was given, but the scorer {name!r} takes no sample_weight, so its scores "
        "would be unweighted. Give it that argument, or use dnest.Loss or a named metric."
    )
