"""scikit-learn scorers, and the user's own, as metrics."""

import inspect
import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sklearn.metrics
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
# What is known of scikit-learn's metric functions, by the starts of their names.
_NEED_EVERY_CLASS = ("roc_auc", "average_precision", "top_k", "log_loss", "d2_log", "d2_brier")
_NEED_TWO_CLASSES = ("roc_auc", "positive_likelihood", "negative_likelihood")
_NEED_TWO_ROWS = ("d2_", "explained_variance", "r2_")
_RANGES = {
    ("accuracy", "balanced_accuracy", "top_k", "roc_auc", "average_precision"): (0, 1),
    ("f1_", "fbeta", "precision", "recall", "jaccard", "rand_", "fowlkes"): (0, 1),
    ("homogeneity", "completeness", "v_measure", "normalized_mutual"): (0, 1),
    ("matthews", "cohen_kappa"): (-1, 1),
    ("d2_", "explained_variance", "r2_", "adjusted_"): (-math.inf, 1),
    ("max_error", "mean_", "median_", "root_mean", "log_loss", "brier"): (0, math.inf),
    ("mutual_info", "positive_likelihood", "negative_likelihood"): (0, math.inf),
}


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


def function_name(scorer: Any) -> str | None:
    """The name of the function inside a scorer that `make_scorer` made."""
    made = re.match(r"make_scorer\((\w+)", repr(scorer))
    return made[1] if made else None


def from_name(name: str, truth: Truth, *, replay: bool) -> Metric:
    """One of scikit-learn's scorers. If it rejects perfect predictions, y is at fault."""
    scorer, sample = get_scorer(name), _sample(truth)
    asked: list[str] = []
    error = _rehearse(scorer, name, sample, _METHODS if replay else ("predict",), asked)
    if error and asked:
        raise _unsuited(name, error) from error
    return from_scorer(scorer, name, truth, replay=replay)


def from_scorer(scorer: Callable[..., float], name: str, truth: Truth, *, replay: bool) -> Metric:
    """`replay` says whether this target's predictions are plain arrays that can be stored."""
    if type(scorer) is not type(get_scorer("accuracy")):
        _check_signature(scorer, name, truth.weighted)
        return Scorer(name=name, scorer=scorer, methods=())
    function, text = function_name(scorer) or "", repr(scorer)
    if not (hasattr(sklearn.metrics, function) or function.endswith("likelihood_ratio")):
        function = ""  # the user's own, whatever its name starts with
    n_classes = 0 if truth.classes is None else len(truth.classes)
    needs_all = function.startswith(_NEED_EVERY_CLASS) and "labels=" not in text
    needs_two = function.startswith(_NEED_TWO_CLASSES)
    ranges = (bounds for starts, bounds in _RANGES.items() if function.startswith(starts))
    low, high = next(ranges, (-math.inf, math.inf))
    if "adjusted=True" in text or "normalize=False" in text:
        low, high = -math.inf, math.inf
    return Scorer(
        name=name,
        scorer=scorer,
        methods=_methods_asked(scorer, name, truth) if replay else (),
        bounds=(-high, -low) if "greater_is_better=False" in text else (low, high),
        classes_needed=n_classes if needs_all else min(n_classes, 2 * needs_two),
        rows_needed=2 if function.startswith(_NEED_TWO_ROWS) else 1,
    )


def _check_signature(scorer: Callable[..., float], name: str, weighted: bool) -> None:
    try:
        signature = inspect.signature(scorer)
    except ValueError:  # compiled functions may have none
        return
    try:
        signature.bind_partial(None, None, None)
    except TypeError as error:
        raise InputError(
            f"scoring {name!r} takes {signature}, but a scorer is called with (estimator, X, y). "
            "Wrap a function of (y_true, y_pred) in make_scorer, or in dnest.Loss if it gives a "
            "value for each row."
        ) from error
    try:
        if weighted:
            signature.bind_partial(None, None, None, sample_weight=None)
    except TypeError as error:
        raise _takes_no_weights(name) from error


def _methods_asked(scorer: Callable[..., float], name: str, truth: Truth) -> tuple[str, ...]:
    """Watch which method the scorer calls, withhold it, and watch again."""
    sample = _sample(truth)
    asked: list[str] = []
    for turn in range(len(_METHODS)):
        # Made-up predictions may well upset the metric itself, once it has asked for them.
        error = _rehearse(scorer, name, sample, [m for m in _METHODS if m not in asked], asked)
        if error and not asked:
            raise _unsuited(name, error) from error
        if len(asked) == turn:
            break
    interchangeable = len(asked) == 1 or set(asked) == {"predict_proba", "decision_function"}
    return tuple(asked) if interchangeable and "predict_log_proba" not in asked else ()


def _sample(truth: Truth) -> Truth:
    """A few rows that count, with every class among them."""
    rows = np.flatnonzero(truth.weights)[:20]
    if truth.classes is not None:
        rows = np.union1d(rows, np.unique(truth.codes, return_index=True)[1])
    return truth.take(rows)


def _rehearse(
    scorer: Callable[..., float], name: str, truth: Truth, methods: Sequence[str], asked: list[str]
) -> Exception | None:
    """Score a perfect model with these methods. Those that are called are added to `asked`."""

    def respond(method: str) -> Array:
        asked.append(method)
        if method == "predict" or truth.classes is None:
            return truth.values.copy()
        chances = (truth.codes[:, None] == np.arange(len(truth.classes))).astype(float)
        binary_decision = method == "decision_function" and len(truth.classes) == 2
        return chances[:, 1] if binary_decision else chances

    model = _Playback({method: partial(respond, method) for method in methods}, truth.classes)
    weights = {"sample_weight": truth.weights} if truth.weighted else {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scorer(model, None, truth.values.copy(), **weights)
    except Exception as error:
        if isinstance(error, TypeError) and "sample_weight" in str(error):
            raise _takes_no_weights(name) from error
        return error
    return None


def _unsuited(name: str, error: Exception) -> InputError:
    return InputError(f"scoring {name!r} does not suit y. Choose another metric. It says: {error}")


def _takes_no_weights(name: str) -> InputError:
    return InputError(
        f"sample_weight was given, but the scorer {name!r} takes no sample_weight, so its scores "
        "would be unweighted. Give it that argument, or use dnest.Loss or a named metric."
    )
