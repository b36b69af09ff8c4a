"""scikit-learn scorers, and the user's own, as metrics."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer
from sklearn.utils import Tags

from dnest.data.dataset import Dataset
from dnest.data.rows import Array
from dnest.errors import Arg, InputError
from dnest.procedure.metrics.base import Metric, PerFold, fold_sums
from dnest.procedure.metrics.ranking import lacks_classes
from dnest.procedure.metrics.sklearn_metrics import properties_of, unpack_scorer
from dnest.procedure.tasks.target import Truth, is_numeric
from dnest.process_state import collected_warnings

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class _StoredPredictions(BaseEstimator):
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
        model = _StoredPredictions({method: predicted.copy}, truth.classes)
        return self._call(model, None, truth.values.copy(), truth)

    def sums_of_model(self, model: Any, data: Dataset, truth: Truth) -> Array:
        data = data.copy()  # the scorer may write into it
        return fold_sums([self._call(model, data.X, data.y, truth)], truth)

    def _call(self, model: Any, X: Any, y: Any, truth: Truth) -> float:
        weights = {"sample_weight": truth.weights.copy()} if truth.weighted else {}
        score = self.scorer(model, X, y, **weights)
        number = np.asarray(score)
        if number.size != 1 or not is_numeric(number):
            found = f"shape {number.shape}" if number.size != 1 else f"{score!r:.60}"
            raise ValueError(f"A scorer must return one number; it returned {found}.")
        return float(number.item())

    def undefined_on(self, truth: Truth) -> str | None:
        if len(truth.weights) < self.rows_needed:
            return "a single row"
        if self.classes_needed and (lack := lacks_classes(truth, self.classes_needed)):
            return lack
        return super().undefined_on(truth)


def own_score(model: Any, X: Any, y: Any, **weights: Array) -> float:
    return model.score(X, **weights) if y is None else model.score(X, y, **weights)


def from_name(name: str, truth: Truth) -> Metric:
    """One of scikit-learn's scorers. If it rejects perfect predictions, y is at fault."""
    scorer, sample = get_scorer(name), _sample(truth)
    asked: list[str] = []
    _check_weights(scorer, name, truth)
    methods = _METHODS if truth.task.replays_scorers else ("predict",)
    if (error := _dry_run(scorer, sample, methods, asked)) and asked:
        raise _unsuited(name, error) from error
    return from_scorer(scorer, name, truth)


def from_scorer(scorer: Callable[..., float], name: str, truth: Truth) -> Metric:
    _check_weights(scorer, name, truth)
    if unpack_scorer(scorer) is None:
        if not accepts(scorer, None, None, None):
            raise InputError(
                f"scoring {name!r} takes {inspect.signature(scorer)}, but a scorer is called with "
                "(estimator, X, y). Wrap a function of (y_true, y_pred) in make_scorer, or in "
                "dnest.Loss if it gives a value for each row."
            )
        return Scorer(name=name, scorer=scorer, methods=())
    properties, n_classes = (
        properties_of(scorer),
        0 if truth.classes is None else len(truth.classes),
    )
    return Scorer(
        name=name,
        scorer=scorer,
        methods=_methods_asked(scorer, name, truth) if truth.task.replays_scorers else (),
        bounds=properties.bounds,
        classes_needed=int(min(n_classes, properties.classes_needed)),
        rows_needed=properties.rows_needed,
    )


def _check_weights(scorer: Callable[..., float], name: str, truth: Truth) -> None:
    function = parts.function if (parts := unpack_scorer(scorer)) else scorer
    if truth.weighted and not accepts(function, sample_weight=None):
        raise InputError(
            f"sample_weight was given, but the scorer {name!r} takes no sample_weight, so its "
            "scores would be unweighted. Give it that argument, or use dnest.Loss or a named "
            "metric."
        )


def accepts(function: Callable[..., Any], *args: Any, **keywords: Any) -> bool:
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        # A decorator that passes everything on takes what the function inside it takes.
        if any(p.kind is p.VAR_POSITIONAL for p in signature.parameters.values()):
            signature = inspect.signature(function)
        signature.bind_partial(*args, **keywords)
    except ValueError:  # compiled functions may have no signature; the call itself will tell
        return True
    except TypeError:
        return False
    return True


def _methods_asked(scorer: Callable[..., float], name: str, truth: Truth) -> tuple[str, ...]:
    """The methods that the scorer can use, best first. Each dry run hides those found so far."""
    sample = _sample(truth)
    asked: list[str] = []
    for turn in range(len(_METHODS)):
        # Made-up predictions may well upset the metric itself, once it has asked for them.
        error = _dry_run(scorer, sample, [m for m in _METHODS if m not in asked], asked)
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


def _dry_run(
    scorer: Callable[..., float], truth: Truth, methods: Sequence[str], asked: list[str]
) -> Exception | None:
    """Score a perfect model with these methods. Those that are called are added to `asked`."""

    def respond(method: str) -> Array:
        asked.append(method)
        if method == "predict" or truth.classes is None:
            return truth.values.copy()
        chances = (truth.codes[:, None] == np.arange(len(truth.classes))).astype(float)
        binary_decision = method == "decision_function" and len(truth.classes) == 2
        return chances[:, 1] if binary_decision else chances

    model = _StoredPredictions(
        {method: partial(respond, method) for method in methods}, truth.classes
    )
    weights = {"sample_weight": truth.weights} if truth.weighted else {}
    try:
        with collected_warnings():
            scorer(model, None, truth.values.copy(), **weights)
    except Exception as error:
        return error
    return None


def _unsuited(name: str, error: Exception) -> InputError:
    return InputError(
        Arg("scoring"), f" {name!r} does not suit y. Choose another metric. It says: {error}"
    )
