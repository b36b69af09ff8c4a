"""How each boosting library is told to stop early on given validation rows."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.metrics import log_loss, mean_pinball_loss, mean_squared_error

from dnest.data.dataset import Dataset
from dnest.procedure.estimators.estimator_types import kind
from dnest.procedure.estimators.wrappers.labels import LabelEncodedClassifier

STOPPING_PARAMS = (
    "early_stopping",
    "n_iter_no_change",
    "early_stopping_round",
    "early_stopping_rounds",
)
_PATIENCE = 10  # rounds without a gain, unless the model has a number of its own


class Booster(ABC):
    # Whether the library can draw validation rows on its own, at random.
    splits_itself = False

    def asks(self, model: Any) -> bool:
        return bool(self.patience(model))

    def patience(self, model: Any) -> int | None:
        """The model's own number of rounds without a gain, by default under scikit-learn's name."""
        return model.n_iter_no_change

    @abstractmethod
    def fit(self, model: Any, train: Dataset, held: Dataset, **params: Any) -> None: ...

    @abstractmethod
    def rounds(self, model: Any) -> int:
        """How many the fitted model predicts with."""


@contextmanager
def _set(model: Any, **settings: Any) -> Iterator[None]:
    """For one fit. A final model with its own settings can be cloned and fitted without dnest."""
    own = {name: getattr(model, name) for name in settings}
    model.set_params(**settings)
    yield
    model.set_params(**own)


class _Histogram(Booster):
    splits_itself = True

    def asks(self, model: Any) -> bool:
        return model.early_stopping is True

    def fit(self, model: Any, train: Dataset, held: Dataset, **params: Any) -> None:
        validation = {"X_val": held.X, "y_val": held.y, "sample_weight_val": held.weights}
        with _set(model, early_stopping=True):
            model.fit(train.X, train.y, **train.per_row, **validation, **params)

    def rounds(self, model: Any) -> int:
        return int(model.n_iter_)


class _Gradient(Booster):
    splits_itself = True

    def fit(self, model: Any, train: Dataset, held: Dataset, **params: Any) -> None:
        patience = model.n_iter_no_change or _PATIENCE
        # A generator, so each loss is computed only once its stage has been fitted.
        losses, seen = self._losses(model, held), list[float]()

        monitor = params.pop("monitor", None)

        def is_done(*state: Any) -> bool:
            seen.append(next(losses))
            return bool(monitor and monitor(*state)) or (
                len(seen) > patience and min(seen[-patience:]) > min(seen[:-patience]) - model.tol
            )

        with _set(model, n_iter_no_change=None):
            model.fit(train.X, train.y, monitor=is_done, **train.per_row, **params)

    def _losses(self, model: Any, held: Dataset) -> Iterator[float]:
        y, weights = held.y, held.weights
        if kind(model) == "classifier":
            for chances in model.staged_predict_proba(held.X):
                yield log_loss(y, chances, sample_weight=weights, labels=model.classes_)
            return
        quantile = model.alpha if model.loss == "quantile" else 0.5
        for predicted in model.staged_predict(held.X):
            if model.loss == "squared_error":
                yield mean_squared_error(y, predicted, sample_weight=weights)
            else:
                yield mean_pinball_loss(y, predicted, sample_weight=weights, alpha=quantile)

    def rounds(self, model: Any) -> int:
        return int(model.n_estimators_)


class _XGBoost(Booster):
    def patience(self, model: Any) -> int | None:
        return model.early_stopping_rounds

    def fit(self, model: Any, train: Dataset, held: Dataset, **params: Any) -> None:
        beside = {f"{name}_eval_set": [values] for name, values in held.per_row.items()}
        validation = {"eval_set": [(held.X, held.y)], "verbose": False, **beside, **params}
        with _set(model, early_stopping_rounds=self.patience(model) or _PATIENCE):
            model.fit(train.X, train.y, **train.per_row, **validation)

    def rounds(self, model: Any) -> int:
        return (
            int(getattr(model, "best_iteration", model.get_booster().num_boosted_rounds() - 1)) + 1
        )


class _LightGbm(Booster):
    def patience(self, model: Any) -> int | None:
        params = model.get_params()
        given = (params.get(name) or 0 for name in STOPPING_PARAMS)
        return next((rounds for rounds in given if rounds > 0), None)  # 0 and below mean never

    def fit(self, model: Any, train: Dataset, held: Dataset, **params: Any) -> None:
        from lightgbm import early_stopping

        beside = {f"eval_{name}": [values] for name, values in held.per_row.items()}
        stop = early_stopping(self.patience(model) or _PATIENCE, verbose=False)
        # Its successor, eval_y, does not encode class labels. The filter ends with the run.
        warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
        validation = [(held.X, np.asarray(held.y))]
        params["callbacks"] = [*(params.get("callbacks") or ()), stop]
        model.fit(train.X, train.y, eval_set=validation, **train.per_row, **beside, **params)

    def rounds(self, model: Any) -> int:
        return int(model.best_iteration_ or model.n_estimators_)


_BOOSTERS = {
    "HistGradientBoosting": _Histogram(),
    "RelativeBoosting": _Histogram(),
    "GradientBoosting": _Gradient(),
    "XGB": _XGBoost(),
    "LGBM": _LightGbm(),
}


def booster_for(model: Any) -> Booster | None:
    """Exact classes only: a subclass may fit in any way."""
    model = model.wrapped if isinstance(model, LabelEncodedClassifier) else model
    library, name = type(model).__module__.partition(".")[0], type(model).__name__
    family = name.removesuffix("Classifier").removesuffix("Regressor")
    return _BOOSTERS.get(family) if library in ("sklearn", "dnest", "xgboost", "lightgbm") else None
