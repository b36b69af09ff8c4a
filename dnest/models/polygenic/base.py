"""What the polygenic models share: their checks, their covariates and their predictions."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.utils import ClassifierTags, RegressorTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dnest.data.genotypes.selection import Genotypes
from dnest.data.rows import Array
from dnest.errors import InputError
from dnest.models.base import checked_weights
from dnest.models.encoder import TableEncoder
from dnest.models.polygenic.score import PolygenicScore
from dnest.sweeps.interface import Setting, Swept
from dnest.sweeps.settings import is_fraction

Rule = tuple[Callable[[Any], bool], str]  # a test of a parameter, and what passes it


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The checked rows of one fit."""

    genotypes: Genotypes
    y: Array  # for two classes, 1.0 for the second and 0.0 for the first
    classes: Array | None
    weights: Array | None
    encoder: TableEncoder | None  # fitted to the genotypes' table, if that has columns
    covariates: Array  # the encoded table, whose columns may be constant or collinear

    @property
    def shares(self) -> Array:
        """The weights, adding up to 1."""
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        return weights / weights.sum()

    def score(
        self, at: Array, weights: Array, frequencies: Array, intercept: float, coefficients: Array
    ) -> PolygenicScore:
        """The arguments are those of `PolygenicScore.of`."""
        link: Any = "identity" if self.classes is None else "logit"
        return PolygenicScore.of(
            self.genotypes, at, weights, frequencies, intercept, link, self.encoder, coefficients
        )


class PolygenicModel(BaseEstimator):
    """A subclass takes the four parameters below, adds its own to `rules`, and supplies `scores`.

    `encoder` is an unfitted `TableEncoder` for `Genotypes.table`, or None for a plain one. Every
    column of that table is fitted without a penalty.
    """

    takes_genotypes = True
    task: str
    encoder: TableEncoder | None
    min_frequency: float
    max_missing: float

    rules: ClassVar[dict[str, Rule]] = {
        "task": (
            lambda task: task in ("regression", "classification"),
            "regression or classification",
        ),
        "min_frequency": (lambda share: is_fraction(share) and share <= 0.5, "from 0 to 0.5"),
        "max_missing": (is_fraction, "from 0 to 1"),
    }

    def scores(self, training: TrainingSet, settings: Sequence[Setting]) -> list[PolygenicScore]:
        """A score for each setting of the parameters that the model's sweep varies."""
        raise NotImplementedError

    def fit(self, X: Genotypes, y: Any, sample_weight: Any = None) -> Self:
        training = self.training_set(X, y, sample_weight)
        (self.score_,) = self.scores(training, [self.get_params(deep=False)])
        self.n_features_in_ = X.shape[1]
        if training.classes is not None:
            self.classes_ = training.classes
        return self

    def sweep(
        self, settings: Sequence[Setting], X: Genotypes, y: Any, weights: Any
    ) -> "SweptScores":
        """What `fit` would learn under each setting. The estimator stays unfitted."""
        training = self.training_set(X, y, weights)
        return SweptScores(self.scores(training, settings), training.classes)

    def training_set(self, X: Genotypes, y: Any, sample_weight: Any = None) -> TrainingSet:
        name = type(self).__name__
        for parameter, (passes, rule) in self.rules.items():
            if not passes(value := getattr(self, parameter)):
                raise InputError(f"{name}'s {parameter} must be {rule}; received {value!r}.")
        if not isinstance(X, Genotypes):
            raise InputError(f"{name} takes a dnest.Genotypes; received a {type(X).__name__}.")
        if (y := np.asarray(y)).shape != (len(X),):
            raise InputError(f"y must hold one value for each of the {len(X):,} people.")
        classes, target = None, y
        if self.task == "classification":
            classes, target = np.unique(y, return_inverse=True)
            if len(classes) != 2:
                raise InputError(f"{name} needs cases and controls; y has {len(classes)} classes.")
        if target.dtype.kind not in "fiub" or not np.isfinite(target).all():
            raise InputError(f"{name} needs a finite number in y for each person.")
        weights = checked_weights(sample_weight, len(y))
        encoder, covariates = None, np.empty((len(y), 0))
        if X.table.shape[1]:
            encoder = clone(self.encoder or TableEncoder(task=self.task))
            covariates = encoder.fit_transform(X.table, y).astype(float)
        return TrainingSet(X, target.astype(float), classes, weights, encoder, covariates)

    def _classifies(self) -> bool:
        return self.task == "classification"

    def predict(self, X: Any) -> Array:
        return self._respond(X, "predict")

    @available_if(_classifies)
    def predict_proba(self, X: Any) -> Array:
        return self._respond(X, "predict_proba")

    @available_if(_classifies)
    def decision_function(self, X: Any) -> Array:
        return self._respond(X, "decision_function")

    def _respond(self, X: Any, method: str) -> Array:
        check_is_fitted(self)
        return response(self.score_.linear_predictor(X), getattr(self, "classes_", None), method)

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        """Without the encoder, which would crowd the settings out of a table of winners."""
        shown = copy.copy(self)
        shown.encoder = None
        return BaseEstimator.__repr__(shown, N_CHAR_MAX)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        if self._classifies():
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=False)
        else:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags


@dataclass
class SweptScores(Swept):
    """The models of a sweep. Settings with the same model may share one score."""

    scores: Sequence[PolygenicScore]
    classes: Array | None = None

    def predict(self, X: Any, method: str) -> Iterator[Array]:
        sums = {score: score.linear_predictor(X) for score in dict.fromkeys(self.scores)}
        return (response(sums[score], self.classes, method) for score in self.scores)


def response(linear_predictor: Array, classes: Array | None, method: str) -> Array:
    """What a method of that name returns."""
    if classes is None or method == "decision_function":
        return linear_predictor
    if method == "predict":
        return classes[(linear_predictor > 0).astype(int)]
    return expit(np.column_stack([-linear_predictor, linear_predictor]))
