"""An estimator that hands per-row values, such as an offset, to the methods that need them."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.metaestimators import available_if

from dnest.data.checks import OFFSETS, check_order
from dnest.data.dataset import n_rows, take
from dnest.errors import InputError
from dnest.procedure.estimators.libraries import library_of
from dnest.procedure.estimators.wrappers.base import Wrapper, forwarding, replace_parts, without
from dnest.procedure.estimators.wrappers.init_score import HOW_TO_ADD, is_lightgbm, predict_from

# Method -> its keyword -> the name of the per-row values that it is given.
Routes = Mapping[str, Mapping[str, str]]
PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function", "score_samples")


class RowParamsEstimator(Wrapper):
    """What the final model is when it needs per-row values to predict, and each step that does.

    Every method takes the values under their names in `row_params`, as in
    ``model.predict(X, base_margin=...)``, and raises `InputError` without them.

    Parameters
    ----------
    wrapped : estimator
        The user's own. Its attributes, and a pipeline's steps, can be read here.
    routes : dict
        For each of its methods, a dict from keywords to the names of the values to pass.
    names : tuple of str
        All the values that the model takes after `fit`, those for steps inside it included.
    fit_params : dict, optional
        Constant arguments of its `fit`. Each fit gets a copy.
    routed : bool
        Whether its `fit` runs with scikit-learn's metadata routing.
    """

    # Set by `bind`: values for calls that bring none, and the X that they belong to, if known.
    _values: Mapping[str, Any] = {}
    _rows: Any = None

    def __init__(
        self,
        wrapped: Any,
        routes: Routes,
        names: tuple[str, ...] = (),
        fit_params: Mapping[str, Any] | None = None,
        routed: bool = False,
    ) -> None:
        self.wrapped = wrapped
        self.routes = routes
        self.names = names
        self.fit_params = fit_params
        self.routed = routed

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        self._fit("fit", X, y, params)
        return self

    @available_if(lambda self: hasattr(self.wrapped, "fit_transform") or self.transform)
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        if has_own_fit_transform(self.wrapped):
            return self._fit("fit_transform", X, y, params)
        values = {name: params[name] for name in self.names if name in params}
        return bind(self.fit(X, y, **params), values).transform(X)

    def _fit(self, method: str, X: Any, y: Any, params: Mapping[str, Any]) -> Any:
        own = self.routes.get(method) or self.routes.get("fit", {})
        known = {*self.names, *own.values(), *self.routes.get("fit", {}).values()}
        keywords = copy.deepcopy(dict(self.fit_params or {}))
        keywords |= {name: value for name, value in params.items() if name not in known}
        keywords |= {keyword: params[name] for keyword, name in own.items() if name in params}
        with sklearn.config_context(enable_metadata_routing=self.routed):
            return getattr(self.wrapped, method)(X, y, **keywords)

    transform = forwarding("transform")
    predict = forwarding("predict")
    predict_proba = forwarding("predict_proba")
    predict_log_proba = forwarding("predict_log_proba")
    decision_function = forwarding("decision_function")
    score_samples = forwarding("score_samples")

    @available_if(lambda self: hasattr(self.wrapped, "score"))
    def score(self, X: Any, y: Any = None, **params: Any) -> Any:
        return self._call("score", X, *(() if y is None else (y,)), **params)

    def _call(self, method: str, X: Any, /, *args: Any, **params: Any) -> Any:
        given = {name: params.pop(name) for name in self.names if name in params}
        check_order({"X": X} | given)
        if "sample_weight" in given and method == "score":
            params["sample_weight"] = given["sample_weight"]
        if self._rows is not None and not _is_same(X, self._rows):
            raise InputError(
                f"The scorer gave {method} another X than it received, so dnest cannot tell which "
                f"rows of {', '.join(self.names)} go with it. Predict for X as it is, and select "
                "from the predictions."
            )
        values = {**self._values, **given}
        model = bind(self.wrapped, given) if given else self.wrapped
        if method in self.routes:
            return self._method(model, method, values)(X, *args, **params)
        # A method without the keyword may call one with it, as `score` calls `predict`.
        if others := self.routes.keys() & {"transform", *PREDICTING}:
            methods = {other: self._method(model, other, values) for other in others}
            model = copy.copy(model)
            vars(model).update(methods)
        return getattr(model, method)(X, *args, **params)

    def _method(self, model: Any, method: str, values: Mapping[str, Any]) -> Callable[..., Any]:
        def call(X: Any, *args: Any, **params: Any) -> Any:
            routed = {
                keyword: _checked(values.get(name), name, X, model, method)
                for keyword, name in self.routes[method].items()
            }
            if "init_score" in routed and is_lightgbm(model):
                return predict_from(model, method, X, **params | routed)
            for keyword in routed.keys() & OFFSETS if method in PREDICTING else ():
                if _ignores(getattr(model, method), X, routed, keyword):
                    raise InputError(
                        f"{type(model).__name__}.{method} takes {keyword!r}, but gives the same "
                        "whatever its value, although the model was fitted with it. "
                        + (HOW_TO_ADD if keyword == "init_score" else "Make it apply the value.")
                    )
            return getattr(model, method)(X, *args, **params | routed)

        return call

    def __getitem__(self, step: Any) -> Any:
        part = self.wrapped[step]
        return type(self)(part, {}, self.names) if isinstance(step, slice) else part

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=type(self).__name__)
        for method in ("fit", "fit_transform", "transform"):
            for name in self.routes.get(method, {}).values():
                request.fit.add_request(param=name, alias=routing_name(name))
        request.score.add_request(param="sample_weight", alias=True)
        return request


def routing_name(name: str) -> str:
    """Routing knows a value by one flat name, wherever in the estimator it is consumed."""
    return name.replace("__", "_")


def has_own_fit_transform(step: Any) -> bool:
    """The one that `TransformerMixin` supplies gives `transform` no arguments."""
    inherited = inspect.unwrap(TransformerMixin.fit_transform)
    return inspect.unwrap(getattr(type(step), "fit_transform", inherited)) is not inherited


def bind(model: Any, values: Mapping[str, Any], X: Any = None) -> Any:
    """A copy that predicts with these values. Given their `X`, it refuses other rows."""

    def bound(part: Any) -> Any:
        if isinstance(part, RowParamsEstimator):
            part = copy.copy(part)
            part._values = {**part._values, **values}
            copies.append(part)
        return part

    copies: list[RowParamsEstimator] = []
    model = replace_parts(model, bound)
    if copies:
        copies[-1]._rows = X  # the outermost; the others see transformed rows
    return model


def unwrapped(model: Any) -> Any:
    """The model as the user's own classes, to be inspected."""
    return without(RowParamsEstimator, model)


def _checked(values: Any, name: str, X: Any, model: Any, method: str) -> Any:
    if values is None:
        raise InputError(
            f"{type(model).__name__}.{method} was evaluated with {name!r}, and would give other "
            f"numbers without it. Pass {name}=, with a value for each row of X."
        )
    count = n_rows(values) if np.iterable(values) else "no"
    if count != n_rows(X):
        raise InputError(f"{name} has {count} rows but X has {n_rows(X)}. Give a value for each.")
    return values


def _ignores(method: Any, X: Any, routed: Mapping[str, Any], keyword: str) -> bool:
    """Whether a few rows get the same output for a huge offset as for its negative."""
    if library_of(method) in ("xgboost", "glum"):
        return False
    rows = np.arange(min(n_rows(X), 5))
    try:
        few = {name: take(values, rows) for name, values in routed.items()}
        given = few[keyword] if hasattr(few[keyword], "shape") else np.asarray(few[keyword])
        # Unequal between classes, since the same shift of all leaves probabilities as they are.
        huge = 0.0 * given + 1e6 * np.arange(1, given.size + 1).reshape(given.shape)
        with np.errstate(all="ignore"):
            up, down = (method(take(X, rows), **few | {keyword: one}) for one in (huge, -huge))
    except Exception:  # a method that rejects such values reads them
        return False
    return np.array_equal(up, down)


def _is_same(X: Any, other: Any) -> bool:
    if sparse.issparse(X) and sparse.issparse(other):
        X, other = X.tocsr(), other.tocsr()
        parts = ("data", "indices", "indptr")
        return all(_is_same(getattr(X, part), getattr(other, part)) for part in parts)
    if isinstance(X, list | tuple) and isinstance(other, list | tuple):
        return len(X) == len(other) and all(map(_is_same, X, other))
    X, other = np.asarray(X), np.asarray(other)
    return X.shape == other.shape and pd.Series(X.ravel()).equals(pd.Series(other.ravel()))
