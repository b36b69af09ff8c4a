"""Which arguments an estimator's methods take, by signature and by metadata request."""

import inspect
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object

from dnest.procedure.estimators.libraries import class_name
from dnest.procedure.estimators.traits import children
from dnest.procedure.estimators.wrappers.row_params import PREDICTING

AFTER_FIT = ("transform", *PREDICTING)
# These predict for held-out rows while they are fitted. See `inner_rows`.
HOLD_ROWS_OUT = (
    "sklearn.CalibratedClassifierCV",
    "sklearn.TunedThresholdClassifierCV",
    "sklearn.StackingClassifier",
    "sklearn.StackingRegressor",
)
SEARCHES = ("sklearn.GridSearchCV", "sklearn.RandomizedSearchCV")


def routing(part: Any) -> Any:
    """Its metadata routing. None if it is frozen, or cannot describe its routing."""
    try:
        return None if isinstance(part, FrozenEstimator) else get_routing_for_object(part)
    except (NotImplementedError, RecursionError):  # AdaBoost, and RidgeCV with its default scorer
        return None


def requests_of(part: Any) -> dict[str, dict[str, Any]]:
    """What the user said with `set_<method>_request`: method -> keyword -> name, or False."""
    if isinstance(part, FrozenEstimator):
        return requests_of(part.estimator) | {"fit": {}}
    request = None if type(part) is Pipeline else routing(part)
    if isinstance(request, MetadataRouter) and not class_name(part).startswith("sklearn."):
        request = next((pair.router for name, pair in request if name == "$self_request"), None)
    if not isinstance(request, MetadataRequest):
        return {}
    methods = (m for m in ("fit", *AFTER_FIT, "score") if hasattr(request, m))
    return {
        m: {
            k: k if v is True else v
            for k, v in getattr(request, m).requests.items()
            if v is not None
        }
        for m in methods
    }


def method_requests(part: Any, method: str = "fit") -> dict[str, Any]:
    return requests_of(part).get(method, {})


def keywords_of(part: Any, method: str) -> dict[str, inspect.Parameter]:
    """The parameters that a method names, after X. Empty if there is no such method."""
    if not hasattr(part, method):
        return {}
    parameters = list(inspect.signature(getattr(part, method)).parameters.values())[1:]
    return {p.name: p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}


def takes_any_keyword(part: Any, method: str = "fit") -> bool:
    if not hasattr(part, method):
        return False
    parameters = inspect.signature(getattr(part, method)).parameters.values()
    return any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters)


def members(step: Any) -> dict[str, Any]:
    """The predictors inside a wrapper that can route arguments to them."""
    if not isinstance(routing(step), MetadataRouter):
        return {}
    return {name: child for name, child in children(step).items() if hasattr(child, "predict")}
